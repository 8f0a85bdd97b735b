//! The l1 norms of the impulse responses of `next = A * state + b * source`, with all that is left out bounded.
//!
//! A response is run in plain doubles. It is then the true response to a slightly other input: each step's roundings,
//! and last what is left of the state, enter as impulses of their own. So the true response is no further from it than
//! those *residues* times the sum of the `|A^t|`. That sum is bounded in the same way, in terms of itself.

use itertools::Itertools;

use crate::number::Interval;

/// The most products in all the runs of one circuit.
const MOST_WORK: u64 = 600_000_000;
/// A run ends once each state has fallen to this share of all that it has been.
const FADED: f64 = 1e-10;

/// The factors that are not 0, each with its position.
pub type Row = Vec<(usize, Interval)>;

/// How one output answers one channel, over all steps but the present.
#[derive(Clone, Copy)]
pub struct Gain {
    /// The sums of the positive and of the negative terms of the response that was run, and the range of its partial sums.
    sums: [f64; 2],
    partial: Interval,
    /// How far off the sum of the magnitudes of its terms can be.
    slack: f64,
}

impl Gain {
    const NONE: Self = Self { sums: [0.0; 2], partial: Interval::ZERO, slack: 0.0 };

    /// The output, given the range of the channel and the sum of the magnitudes of its sources.
    pub fn of(&self, [range, size]: [Interval; 2]) -> Interval {
        let [positive, negative] = self.sums.map(Interval::point);
        let at_worst = positive * range.hull(Interval::ZERO) + negative * range.hull(Interval::ZERO);
        if !range.is_bounded() {
            return at_worst + size * Interval::point(self.slack);
        }
        // The middle of the range is a step, whose response is known.
        let about_middle =
            self.partial * Interval::point(range.middle()) + (positive - negative) * Interval::within(range.radius());
        at_worst.narrowed(about_middle) + size * Interval::point(self.slack)
    }
}

/// For each state, those that it can ever move, itself included.
pub fn reach(feedback: &[Row]) -> Vec<Vec<bool>> {
    let mut readers = vec![Vec::new(); feedback.len()];
    for (reader, row) in feedback.iter().enumerate() {
        row.iter().for_each(|term| readers[term.0].push(reader));
    }
    let from = |first: usize| {
        let (mut is_reached, mut open) = (vec![false; feedback.len()], vec![first]);
        while let Some(state) = open.pop() {
            if !std::mem::replace(&mut is_reached[state], true) {
                open.extend(&readers[state]);
            }
        }
        is_reached
    };
    (0..feedback.len()).map(from).collect()
}

fn middles(row: &Row) -> Vec<(usize, f64)> {
    row.iter().map(|(at, factor)| (*at, factor.middle())).collect()
}

#[inline]
fn dot(row: &[(usize, f64)], state: &[f64]) -> f64 {
    row.iter().map(|(at, factor)| factor * state[*at]).sum()
}

/// The share of the sum of their magnitudes by which a sum of so many terms or products can be off in doubles.
fn rounding_of(terms: u64) -> Interval {
    Interval::point((terms + 2) as f64 * f64::EPSILON)
}

/// One response.
struct Run {
    /// For each state, the sum over time of its magnitudes, and that of its residues.
    sums: Vec<Interval>,
    residues: Vec<Interval>,
    steps: u64,
}

impl Run {
    /// The sum over time of the errors of a [`dot`] of this `row` with the state. The last term is for underflow.
    fn errors_of(&self, row: &Row) -> Interval {
        let of_term = |&(at, factor): &(usize, Interval)| match self.sums[at] {
            Interval::ZERO => Interval::ZERO,
            sum => {
                let off = Interval::point(factor.radius())
                    + rounding_of(row.len() as u64) * Interval::point(factor.magnitude());
                off * sum + Interval::point(self.steps as f64 * f64::MIN_POSITIVE)
            }
        };
        row.iter().map(of_term).fold(Interval::ZERO, |sum, term| sum + term)
    }
}

pub struct Responses<'a> {
    feedback: &'a [Row],
    reach: Vec<Vec<bool>>,
    /// How many terms a response has, if they are not endless.
    terms: Option<u64>,
    work: u64,
    /// For each state, the sum over time of the magnitude of each state's response to a 1 there.
    norms: Vec<Vec<Interval>>,
}

impl<'a> Responses<'a> {
    /// Over `steps` steps, the last of which starts from the state that the others have left.
    pub fn new(feedback: &'a [Row], steps: Option<u64>) -> Option<Self> {
        let (terms, all) = (steps.map(|steps| steps.saturating_sub(1)), 0..feedback.len());
        let mut responses = Self { feedback, reach: reach(feedback), terms, work: 0, norms: Vec::new() };
        let runs: Vec<Run> =
            all.clone().map(|state| responses.run(&vec![(state, Interval::ONE)], 0, |_| ())).collect::<Option<_>>()?;
        // With M the sums and R the residues, the norms are N <= M + N R.
        let totals =
            runs.iter().map(|run| run.residues.iter().fold(Interval::ZERO, |sum, each| sum + *each)).collect_vec();
        let worst = totals.iter().map(|total| total.high).fold(0.0, f64::max);
        if worst >= 0.5 {
            return None;
        }
        let largest = |state: usize| runs.iter().map(|run| run.sums[state].high).fold(0.0, f64::max);
        let largest = all
            .clone()
            .map(|state| Interval::point(largest(state)) / (Interval::ONE - Interval::point(worst)))
            .collect_vec();
        let norm = |from: usize, to: usize| match responses.reach[from][to] {
            true => runs[from].sums[to] + largest[to] * totals[from],
            false => Interval::ZERO,
        };
        let norms = all.clone().map(|from| all.clone().map(|to| norm(from, to)).collect()).collect();
        Some(Self { norms, ..responses })
    }

    /// Shows `see` each state of the response to `column`. That takes `cost` products. `None` once the work is used up.
    fn run(&mut self, column: &Row, cost: usize, mut see: impl FnMut(&[f64])) -> Option<Run> {
        let len = self.feedback.len();
        let moved = (0..len).filter(|&state| column.iter().any(|term| self.reach[term.0][state]));
        let rows = moved.map(|state| (state, middles(&self.feedback[state]))).collect_vec();
        let cost = (cost + rows.iter().map(|row| 4 + row.1.len()).sum::<usize>()) as u64;
        let [mut state, mut next, mut sums] = [(); 3].map(|()| vec![0.0; len]);
        middles(column).into_iter().for_each(|(at, factor)| state[at] = factor);
        let mut steps = 0;
        while Some(steps) != self.terms && rows.iter().any(|(at, _)| f64::abs(state[*at]) > FADED * sums[*at]) {
            see(&state);
            for (at, row) in &rows {
                sums[*at] += state[*at].abs();
                next[*at] = dot(row, &state);
            }
            std::mem::swap(&mut state, &mut next);
            (steps, self.work) = (steps + 1, self.work + cost);
            if self.work > MOST_WORK {
                return None;
            }
        }
        if !sums.iter().chain(&state).all(|number| number.is_finite()) {
            return None;
        }
        let sums = sums.into_iter().map(|sum| Interval::point(sum) * (Interval::ONE + rounding_of(steps))).collect();
        let mut run = Run { sums, residues: Vec::new(), steps };
        let left = |at: usize| Interval::point(if Some(steps) == self.terms { 0.0 } else { state[at].abs() });
        run.residues = (0..len).map(|at| run.errors_of(&self.feedback[at]) + left(at)).collect();
        column.iter().for_each(|(at, factor)| run.residues[*at] = run.residues[*at] + Interval::point(factor.radius()));
        Some(run)
    }

    /// For each of `outputs`, its gain from each of `columns` that reaches it.
    pub fn gains(mut self, columns: &[Row], outputs: &[Row]) -> Option<Vec<Vec<(usize, Gain)>>> {
        // Many nodes differ only by a source of this step.
        let key = |row: &&Row| row.iter().map(|(at, of)| (*at, of.low.to_bits(), of.high.to_bits())).collect_vec();
        let distinct = outputs.iter().sorted_by_cached_key(key).dedup().collect_vec();
        let mut all = vec![Vec::new(); distinct.len()];
        for (channel, column) in columns.iter().enumerate() {
            let is_moved =
                (0..self.feedback.len()).map(|to| column.iter().any(|term| self.reach[term.0][to])).collect_vec();
            let reached = distinct.iter().enumerate().filter(|output| output.1.iter().any(|term| is_moved[term.0]));
            let mut reached = reached.map(|(at, row)| (at, middles(row), 0.0, Gain::NONE)).collect_vec();
            self.work += (distinct.len() + is_moved.len() * is_moved.len()) as u64;
            let run = self.run(column, reached.iter().map(|each| 4 + each.1.len()).sum(), |state| {
                for (_, row, total, Gain { sums, partial, .. }) in &mut reached {
                    let term = dot(row, state);
                    *total += term;
                    *sums = [sums[0] + term.max(0.0), sums[1] + term.min(0.0)];
                    *partial = partial.hull(Interval::point(*total));
                }
            })?;
            let residues = run.residues.iter().zip(&self.norms).filter(|each| *each.0 != Interval::ZERO).collect_vec();
            let distance =
                |to: usize| residues.iter().fold(Interval::ZERO, |sum, (residue, norms)| sum + **residue * norms[to]);
            let distances = (0..is_moved.len()).map(distance).collect_vec();
            for (at, _, _, gain) in reached {
                let own = rounding_of(2 * run.steps) * (Interval::point(gain.sums[0]) - Interval::point(gain.sums[1]));
                let off =
                    distinct[at].iter().map(|(state, factor)| Interval::point(factor.magnitude()) * distances[*state]);
                let slack = off.fold(own + run.errors_of(distinct[at]), |sum, term| sum + term).high;
                all[at].push((channel, Some(Gain { slack, ..gain }).filter(|_| slack.is_finite())?));
            }
        }
        let position = |row: &Row| distinct.binary_search_by_key(&key(&row), key).expect("it is among them");
        Some(outputs.iter().map(|row| all[position(row)].clone()).collect())
    }
}
