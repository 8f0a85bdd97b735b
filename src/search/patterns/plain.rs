//! The reference engine's search: every word of every size, from its first symbol to its last.

use super::plan::Words;
use super::scan::Visit;
use crate::exec::Arithmetic;
use crate::search::Stop;
use crate::search::effort::PROVING;
use crate::search::walk::{WalkContext, Walker};

/// Visits the sizes from `first` to `last`.
pub fn scan<'a, A: Arithmetic>(
    context: &'a WalkContext<'a, A>,
    words: Words<'a>,
    (first, last): (u64, u64),
    visit: Visit<'_>,
) -> Result<(), Stop> {
    let mut walker = Walker::new(context, 1);
    // A single recurrence is one long word that is judged as it goes.
    let recurrence = match words.patterns {
        [only] if only.blocks.len() == 1 => Some((&only.blocks[0], only.least_size().max(first))),
        _ => None,
    };
    let mut track = [walker.start()?];
    for n in first..=last {
        let mut row = Vec::new();
        let steps = if recurrence.is_some() { 1 } else { n.saturating_mul(2 * words.patterns.len() as u64) };
        context.budget.spend(steps.saturating_mul(context.program.tape.cost() * PROVING))?;
        if let Some((block, start)) = recurrence.filter(|recurrence| recurrence.1 <= n) {
            walker.advance(
                &mut track,
                &[if n == start { block.count(n) } else { block.slope }],
                words.unit(0, block),
            )?;
            let mut verdicts = Vec::new();
            walker.finish(&track, &mut verdicts)?;
            row.push(verdicts.pop());
        } else {
            for (index, pattern) in words.patterns.iter().enumerate() {
                row.push((pattern.least_size() <= n).then(|| walker.judge_word(words.spell(index, n))).transpose()?);
            }
        }
        if visit(n, &row).is_break() {
            break;
        }
        context.budget.report(n);
        context.budget.check()?;
    }
    Ok(())
}
