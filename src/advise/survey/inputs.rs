//! The recordings or words of a row, as steps in doubles.

use itertools::Itertools;

use crate::base::error::Result;
use crate::number::Value;
use crate::search::Search;
use crate::task::{Samples, Word};

/// So many of the words of a task are followed, and a recording for so many steps at least.
const MOST_WORDS: usize = 16;
const LEAST_STEPS: u64 = 16;

/// How many steps an input has, and the numbers of each.
pub type Steps<'a> = (u64, Box<dyn Iterator<Item = Result<Vec<f64>>> + 'a>);

/// Together they have about `most` steps at most, and a word has no more than `longest`.
pub fn inputs(row: &Search, most: u64, longest: u64) -> Vec<Steps<'_>> {
    if row.the_task().signal().is_some() {
        let every = (row.recordings().len() as u64 * LEAST_STEPS).div_ceil(most) as usize;
        let last = row.last_size().min(most / row.recordings().len().div_ceil(every) as u64);
        return row.all_samples(last).step_by(every).map(of_signal).collect();
    }
    // A word of some size may have several blocks of that length.
    let longest = longest.min(most);
    let size = row.last_size().min(longest / 4).max(row.the_task().least_size());
    let words = row.bounded(Some(size.into())).furthest_words().flatten().take(MOST_WORDS).collect_vec();
    let width = row.model.0.graph.inputs;
    let of_word = |word: Word| -> Steps<'_> {
        let symbols = word.symbols().take(longest as usize).collect_vec();
        let one_hot = move |symbol| Ok((0..width).map(|at| f64::from(at == symbol)).collect());
        (symbols.len() as u64, Box::new(symbols.into_iter().map(one_hot)))
    };
    let mut left = most;
    let has_room = |input: &Steps<'_>| {
        let had_room = left > 0;
        left = left.saturating_sub(input.0);
        had_room
    };
    words.into_iter().map(of_word).take_while(has_room).collect()
}

fn of_signal(mut samples: Samples<'_>) -> Steps<'_> {
    let doubles = |row: &[Value]| row.iter().map(Value::approximate).collect();
    (samples.steps, Box::new(std::iter::from_fn(move || samples.step().map(|row| row.map(doubles)).transpose())))
}
