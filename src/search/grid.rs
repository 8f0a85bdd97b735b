//! The rows of a command, each made when it is needed, so that many take no more memory than few.

use std::str::FromStr;

use super::budget::Limits;
use super::query::Search;
use super::spool::Spool;
use crate::base::error::{Error, Result, bail};
use crate::model::Params;
use crate::number::{MAX_ROWS, Precision};

/// A search for each row.
pub trait Searches: Sync {
    fn count(&self) -> usize;

    fn get(&self, index: usize) -> Search;
}

impl Searches for [Search] {
    fn count(&self) -> usize {
        self.len()
    }

    fn get(&self, index: usize) -> Search {
        self[index].clone()
    }
}

/// The Kth of every N rows. It is read from `K/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// K - 1.
    first: usize,
    of: usize,
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/').map(|(share, of)| [share, of].map(|number| number.trim().parse::<usize>())) {
            Some([Ok(share), Ok(of)]) if (1..=of).contains(&share) && of <= MAX_ROWS => {
                Ok(Self { first: share - 1, of })
            }
            _ => bail!("expected K/N with K from 1 to N, such as 2/8, and N at most {MAX_ROWS}"),
        }
    }
}

/// By model, then params, precision, recording and seed.
pub struct Grid {
    /// A checked search of each model, and the params to give it.
    models: Vec<(Search, Vec<Params>)>,
    precisions: Vec<Precision>,
    seeds: Vec<u64>,
    /// Whether each recording has its own rows.
    is_split: bool,
    pub shard: Shard,
}

impl Grid {
    /// Refuses the whole if any row could not be run.
    pub fn new(mut models: Vec<(Search, Vec<Params>)>, precisions: &[Precision], seeds: &[u64]) -> Result<Self> {
        for ((base, _), precision) in itertools::iproduct!(&models, precisions) {
            let mut search = base.clone();
            search.precision = precision.clone();
            search.checked()?;
        }
        let spool = Spool::default();
        for (base, _) in &mut models {
            let seeds_share = seeds.len() > 1 && base.the_task().signal().is_some_and(|signal| !signal.takes_seed());
            base.spool = (precisions.len() > 1 || seeds_share).then(|| spool.clone());
        }
        Ok(Self {
            models,
            precisions: precisions.to_vec(),
            seeds: seeds.to_vec(),
            is_split: false,
            shard: Shard { first: 0, of: 1 },
        })
    }

    /// Refuses a question that no model, under any of its params, gives anything to go by.
    pub fn admit_references(&self, limits: &Limits) -> Result<()> {
        let mut first = None;
        for (base, params) in &self.models {
            for (params, seed) in itertools::iproduct!(params, &self.seeds) {
                let mut search = base.clone().seed(*seed);
                search.params = params.clone();
                let Some(idleness) = search.idleness(&limits.start_quietly())? else { return Ok(()) };
                first.get_or_insert(idleness);
            }
        }
        first.map_or(Ok(()), |idleness| Err(Error::new(idleness)))
    }

    /// Gives each recording its own rows.
    pub fn split_recordings(&mut self) -> Result<()> {
        self.models().try_for_each(|base| base.each_recording().map(drop))?;
        self.is_split = true;
        Ok(())
    }

    /// How many rows a model has for each of its params, precisions and seeds.
    fn splits(&self, base: &Search) -> usize {
        if self.is_split { base.recordings().len() } else { 1 }
    }

    /// Whether two rows have one model, params and precision, and are of single recordings.
    pub fn are_ranked_together(&self, first: usize, second: usize) -> bool {
        let [first, second] = [first, second]
            .map(|index| self.locate(index))
            .map(|(model, rest)| (model, rest / (self.seeds.len() * self.splits(&self.models[model].0))));
        self.is_split && first == second
    }

    fn rows_of(&self, (base, params): &(Search, Vec<Params>)) -> usize {
        params.len() * self.precisions.len() * self.splits(base) * self.seeds.len()
    }

    /// The model of a row, and its place among all the rows of that model.
    fn locate(&self, index: usize) -> (usize, usize) {
        let mut rest = self.shard.first + index * self.shard.of;
        for (position, model) in self.models.iter().enumerate() {
            let Some(later) = rest.checked_sub(self.rows_of(model)) else { return (position, rest) };
            rest = later;
        }
        unreachable!("row {index} is past the last")
    }

    /// One search for each model.
    pub fn models(&self) -> impl Iterator<Item = &Search> {
        self.models.iter().map(|model| &model.0)
    }
}

impl Searches for Grid {
    fn count(&self) -> usize {
        let all: usize = self.models.iter().map(|model| self.rows_of(model)).sum();
        all.saturating_sub(self.shard.first).div_ceil(self.shard.of)
    }

    fn get(&self, index: usize) -> Search {
        let (model, mut rest) = self.locate(index);
        let (base, params) = &self.models[model];
        let [seed, recording, precision] = [self.seeds.len(), self.splits(base), self.precisions.len()].map(|count| {
            let place = rest % count;
            rest /= count;
            place
        });
        let mut search = base.clone().seed(self.seeds[seed]);
        (search.params, search.precision) = (params[rest].clone(), self.precisions[precision].clone());
        if self.is_split { search.alone(recording) } else { search }
    }
}
