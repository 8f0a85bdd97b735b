//! Signals that know nothing of the model: steps, tones and noise, and random changes to another signal.

use itertools::Itertools;

use crate::number::Interval;
use crate::number::random::{BITS, Stream};
use crate::search::bound::query::Query;

/// Random numbers that are the same in every run.
#[derive(Default)]
pub struct Dice(u64);

fn end(range: Interval, is_high: bool) -> f64 {
    if is_high { range.high } else { range.low }
}

impl Dice {
    /// From 0 up to 1.
    pub fn share(&mut self) -> f64 {
        self.0 += 1;
        f64::from(Stream::new(0, self.0, 0).draw(0, 0)) / f64::from(1 << BITS)
    }

    pub fn below(&mut self, count: usize) -> usize {
        (self.share() * count as f64) as usize
    }

    /// From 1 to `most`, each binade as likely as the next.
    fn length(&mut self, most: usize) -> usize {
        let binade = self.below(most.ilog2() as usize + 1);
        ((1 << binade) + self.below(1 << binade)).min(most)
    }

    pub fn anywhere(&mut self, range: Interval) -> f64 {
        let share = self.share();
        (range.low * (1.0 - share) + range.high * share).clamp(range.low, range.high)
    }

    /// Off `sample` by any small or large part of the range. What would leave the range is mirrored back.
    pub fn near(&mut self, sample: f64, range: Interval) -> f64 {
        let offset = (2.0 * self.share() - 1.0) * range.radius() / self.length(1 << 11) as f64;
        if range.contains(sample + offset) { sample + offset } else { sample - offset }.clamp(range.low, range.high)
    }

    /// `signal`, carried on to so many `steps`, with one stretch changed.
    pub fn mutant(&mut self, query: &Query, signal: &[f64], steps: usize) -> Vec<f64> {
        let (ranges, width) = (&query.inputs.inner, query.width());
        let own = (signal.len() / width).max(1);
        // What follows the end repeats what came a while before it.
        let period = self.length(own) * width;
        let mut mutant = signal.to_vec();
        mutant.resize(mutant.len().max(width), ranges[0].low);
        (mutant.len()..steps * width).for_each(|at| mutant.push(mutant[at - period]));
        mutant.truncate(steps * width);
        let first = steps - self.length(steps);
        let (last, kind) = ((first + self.length(steps)).min(steps), self.below(5));
        let (only, levels) = (self.below(2 * width), ranges.iter().map(|range| self.anywhere(*range)).collect_vec());
        for (at, sample) in mutant.iter_mut().enumerate().take(last * width).skip(first * width) {
            let (column, range) = (at % width, ranges[at % width]);
            *sample = match kind {
                _ if only < width && only != column => *sample,
                0 => end(range, *sample < range.middle()),
                1 => end(range, levels[column] > range.middle()),
                2 => levels[column],
                3 => self.near(*sample, range),
                _ => end(range, self.share() < 0.5),
            }
            .clamp(range.low, range.high);
        }
        mutant
    }
}

/// So many signals of so many steps. The first few are the likeliest to do harm.
pub fn probes(query: &Query, count: usize, steps: usize) -> Vec<Vec<f64>> {
    let (ranges, mut dice) = (&query.inputs.inner, Dice(1 << 40));
    let probe = |number: usize| {
        let levels = ranges.iter().map(|range| dice.anywhere(*range)).collect_vec();
        let half_period = if number == 4 { 1.0 } else { dice.length(steps) as f64 + dice.share() };
        let samples = (0..steps).cartesian_product(ranges.iter().zip(&levels));
        let sample = |(step, (&range, &level)): (usize, (&Interval, &f64))| match (number, number % 8) {
            (0 | 1, _) => end(range, number == 0),
            (_, 0) => level,
            (_, 1) => end(range, level > range.middle()),
            (_, 2) => dice.anywhere(range),
            (_, 3) => end(range, dice.share() < 0.5),
            _ => end(range, ((step as f64 / half_period) as usize).is_multiple_of(2) == (level > range.middle())),
        };
        samples.map(sample).collect()
    };
    (0..count).map(probe).collect()
}

/// Signals that hold each sample at one end of its range, which is where gates stay open and counters run away.
/// Which gates those are depends on the loudness, so each is also turned down by up to 2^7.
pub fn corners(query: &Query, steps: usize) -> impl Iterator<Item = Vec<f64>> {
    let mut dice = Dice(1 << 41);
    (0..8).cycle().map(move |halvings| {
        let sample = |range: &Interval| {
            (end(*range, dice.share() < 0.5) / f64::from(1 << halvings)).clamp(range.low, range.high)
        };
        query.inputs.inner.iter().map(sample).collect_vec().repeat(steps)
    })
}
