//! Searches a list of labelled words, length by length.

use rayon::prelude::*;
use rug::Integer;

use super::Search;
use super::finding::{Failure, Reach, Tally};
use super::walk::{Status, Unit, WalkContext, WalkerPool};
use crate::exec::Arithmetic;
use crate::judge::Criterion;
use crate::task::{Listed, WordList};

impl Search {
    /// The first word that fails, or with `take`, the tally of each length that has words.
    pub(super) fn judge_list<'a, A: Arithmetic + Send + Sync>(
        &self,
        context: &'a WalkContext<'a, A>,
        list: &WordList,
        mut take: Option<&mut dyn FnMut(Tally)>,
    ) -> Reach {
        let (pool, alphabet, sizes) =
            (WalkerPool::new(context), &self.model.0.alphabet, self.first_size()..=self.last_size());
        let judge = |listed: &&Listed| {
            let word = listed.word(alphabet);
            let blocks = word.blocks().map(|(symbols, count)| (Unit { symbols, determines: false }, count));
            context.budget.check().and_then(|()| pool.with(1, |walker| walker.judge_word(blocks)))
        };
        let mut reach = Reach::before(self.first_size());
        reach.failure = (|| {
            for group in list.0.chunk_by(|a, b| a.len == b.len).filter(|group| sizes.contains(&group[0].len)) {
                let mut tally = Tally::new(group[0].len);
                context.budget.report(tally.size);
                reach.cleared = Integer::from(tally.size) - 1;
                let judged: Vec<_> =
                    group.iter().filter(|word| word.is_member || self.criterion == Criterion::Decide).collect();
                pool.spend(tally.size.saturating_mul(judged.len() as u64), 1)?;
                for (listed, verdict) in judged.iter().zip(judged.par_iter().map(judge).collect::<Vec<_>>()) {
                    let (verdict, is_member) = (verdict?, listed.is_member);
                    let passes = verdict.status.passes(is_member)?;
                    if !passes && take.is_none() {
                        let (word, is_invalid) = (listed.word(alphabet), verdict.status == Status::Invalid);
                        return Ok(Some(Failure {
                            size: listed.len.into(),
                            word,
                            is_member,
                            pattern: None,
                            is_invalid,
                            departed: None,
                        }));
                    }
                    tally.add(Integer::ONE, passes, verdict.error);
                }
                if let Some(take) = take.as_mut().filter(|_| !judged.is_empty()) {
                    take(tally);
                }
            }
            Ok(None)
        })();
        reach
    }
}
