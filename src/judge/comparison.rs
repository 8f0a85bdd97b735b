//! Judges one step of a run against its reference and its assertions.

use itertools::izip;
use rug::Integer;

use super::departure::Departed;
use super::errors::difference;
use super::history::{History, Memory};
use super::jumps;
use super::limit::{Closeness, Limit};
use super::pair::Pair;
use super::readout::{self, decision};
use super::row::Row;
use super::tolerance::{Basis, Bound, Tolerance};
use super::watched::Watched;
use crate::number::Value;
use crate::tape::{Jump, Variable};

/// What is asked of each watched variable.
#[derive(Clone)]
pub enum Test {
    Drift(Bound),
    /// The decisions may differ at a share of the steps.
    Agree {
        level: Value,
        flips: Limit,
    },
}

/// How a run stands after a step.
#[derive(Clone, Copy)]
pub enum Ruling {
    Passes,
    /// It fails, and so does every longer run.
    Fails(Excess),
    /// Under a test of the whole run: the run of this length fails, though a longer one may hold.
    Lapses(Excess),
    /// Likewise, the reference is too rough to judge the run of this length.
    Unsure,
    /// The reference is too rough to judge this step, or any later one.
    Lost,
    /// The answer takes a number too large to compute.
    TooLarge,
}

/// What has failed. [`Comparison::departed`] puts it in words.
#[derive(Clone, Copy)]
pub enum Excess {
    Assertion {
        index: usize,
        element: usize,
    },
    /// With no `element`, it is the one that is furthest off.
    Variable {
        index: usize,
        element: Option<usize>,
        peak: f64,
        is_lasting: bool,
    },
}

pub struct Comparison {
    pub(super) test: Test,
    pub(super) pairs: Vec<Pair>,
    pub(super) assertions: Vec<Variable>,
    pub(super) assertion_jumps: Vec<[Jump; 2]>,
    /// In the reference and in its shadow.
    pub(super) jumps: Vec<[Jump; 2]>,
    pub(super) is_sure_of_specials: bool,
    last_bits: f64,
    pub needs_readout: bool,
    /// Whether it looks at more than the states and the readout, which are all that a cruise shows.
    pub needs_locals: bool,
}

impl Comparison {
    pub fn new(
        test: Test,
        own: &Watched,
        reference: &Watched,
        shadow: Option<&Watched>,
        is_sure_of_specials: bool,
    ) -> Self {
        let of_shadow = &shadow.unwrap_or(reference).variables;
        let pairs: Vec<Pair> = izip!(&own.variables, &reference.variables, of_shadow)
            .map(|(own, reference, shadow)| Pair {
                variable: own.0.clone(),
                spans: [own.0.span, reference.0.span, shadow.0.span],
                from_start: own.1 && reference.1,
            })
            .collect();
        let jumps = reference.jumps.iter().zip(shadow.iter().flat_map(|shadow| &shadow.jumps));
        Self {
            test,
            needs_locals: !own.assertions.is_empty() || pairs.iter().any(|pair| !pair.from_start),
            pairs,
            assertions: own.assertions.clone(),
            assertion_jumps: own.assertion_jumps.clone(),
            jumps: jumps.map(|(first, second)| [*first, *second]).collect(),
            is_sure_of_specials,
            last_bits: own.last_bits,
            needs_readout: own.needs_readout,
        }
    }

    /// Passes every step, but has the readout run.
    pub fn reading_out() -> Self {
        let nothing = Watched { needs_readout: true, ..Watched::default() };
        Self::new(Test::Drift(Tolerance::none().bound), &nothing, &nothing, None, true)
    }

    /// Of a run that has not begun.
    pub fn history(&self) -> History {
        History(vec![Memory::default(); self.pairs.len()])
    }

    /// Judges `step`, which is 0 for the start state. `rows` are those of the run, the reference and its shadow.
    /// A reference without a shadow is given twice.
    #[inline(always)]
    pub fn judge<R: Row>(&self, rows: [&R; 3], step: u64, history: &mut History) -> Ruling {
        if step > 0 && !self.assertion_jumps.iter().all(|jumps| jumps::is_sure(jumps.each_ref(), [rows[0]; 2])) {
            return Ruling::Lost;
        }
        for (index, assertion) in self.assertions.iter().enumerate().filter(|_| step > 0) {
            let is_broken = |value: Value| value.is_zero() || value.is_nan();
            if let Some(element) = assertion.span.range().position(|place| is_broken(rows[0].value(place))) {
                return Ruling::Fails(Excess::Assertion { index, element });
            }
        }
        if !self.is_sure_of_jumps(rows, step) {
            return Ruling::Lost;
        }
        let mut ruling = Ruling::Passes;
        for (index, (pair, memory)) in self.pairs.iter().zip(&mut history.0).enumerate() {
            if step == 0 && !pair.from_start {
                continue;
            }
            let of_pair = match &self.test {
                Test::Drift(Bound::Step { limit, basis }) => self.judge_step(index, rows, limit, *basis, memory),
                Test::Drift(Bound::Peak(limit)) => self.judge_peak(index, rows, limit, memory),
                _ if step == 0 => Ruling::Passes,
                Test::Drift(Bound::Squares { ratio, .. }) => self.judge_squares(index, rows, *ratio, memory),
                Test::Agree { level, flips } => self.judge_decision(rows, step, level, flips, memory),
            };
            ruling = match (ruling, of_pair) {
                (_, Ruling::Fails(_) | Ruling::TooLarge) => return of_pair,
                (Ruling::Lost, _) | (Ruling::Lapses(_), Ruling::Lapses(_) | Ruling::Unsure) | (_, Ruling::Passes) => {
                    ruling
                }
                _ => of_pair,
            };
        }
        ruling
    }

    /// Whether the reference has surely taken the true side of every jump of this step.
    #[inline(always)]
    pub fn is_sure_of_jumps<R: Row>(&self, [_, reference, shadow]: [&R; 3], step: u64) -> bool {
        let mut present = self.jumps.iter().filter(|jumps| step > 0 || jumps[0].is_in_readout);
        present.all(|jumps| jumps::is_sure(jumps.each_ref(), [reference, shadow]))
    }

    #[inline(always)]
    fn judge_step<R: Row>(
        &self,
        index: usize,
        rows: [&R; 3],
        limit: &Limit,
        basis: Basis,
        memory: &mut Memory,
    ) -> Ruling {
        let pair = &self.pairs[index];
        let extremes @ [top, error, doubt] = pair.extremes(rows);
        if basis != Basis::Element && limit.has_share() {
            pair.raise_peak(rows, top, memory);
        }
        let are_equal = error + doubt == 0.0 && rows.iter().all(|row| row.are_doubles());
        if !top.is_finite() || !(are_equal || limit.clears(error + doubt, memory.rough_peak)) {
            let ruling = self.judge_elements(index, rows, limit, basis, memory);
            if !matches!(ruling, Ruling::Passes) {
                return ruling;
            }
        }
        if basis != Basis::Recent {
            return Ruling::Passes;
        }
        match memory.recent.judge(extremes, memory.rough_peak, limit, self.last_bits) {
            Closeness::Within => Ruling::Passes,
            Closeness::Beyond => {
                Ruling::Fails(Excess::Variable { index, element: None, peak: memory.rough_peak, is_lasting: true })
            }
            Closeness::Unsure | Closeness::TooLarge => Ruling::Lost,
        }
    }

    fn judge_elements<R: Row>(
        &self,
        index: usize,
        rows: [&R; 3],
        limit: &Limit,
        basis: Basis,
        memory: &Memory,
    ) -> Ruling {
        let mut ruling = Ruling::Passes;
        for element in 0..self.pairs[index].variable.span.len {
            let values = self.pairs[index].values(rows, element);
            let of = if basis == Basis::Element { &values[1].abs() } else { &memory.peak };
            match self.judge_specials(values.each_ref()).unwrap_or_else(|| limit.admits(values.each_ref(), of)) {
                Closeness::Within => {}
                Closeness::Beyond => {
                    let (element, peak) = (Some(element), of.approximate());
                    return Ruling::Fails(Excess::Variable { index, element, peak, is_lasting: false });
                }
                Closeness::Unsure => ruling = Ruling::Lost,
                Closeness::TooLarge => return Ruling::TooLarge,
            }
        }
        ruling
    }

    /// `None` if all three are finite. A NaN always fails, and an infinity unless the truth is the same one.
    pub(super) fn judge_specials(&self, [own, reference, shadow]: [&Value; 3]) -> Option<Closeness> {
        if reference.is_finite() && shadow.is_finite() {
            return (!own.is_finite()).then_some(Closeness::Beyond);
        }
        Some(match self.is_sure_of_specials && reference.identical(shadow) {
            true if own == reference => Closeness::Within,
            true => Closeness::Beyond,
            false => Closeness::Unsure,
        })
    }

    /// What ends a test of the whole run, if some number of this step is not finite as a double.
    #[cold]
    fn end_at_specials<R: Row>(&self, index: usize, rows: [&R; 3], peak: f64) -> Option<Ruling> {
        let pair = &self.pairs[index];
        (0..pair.variable.span.len).find_map(|element| {
            let values = pair.values(rows, element);
            match self.judge_specials(values.each_ref()) {
                Some(Closeness::Within) => None,
                Some(Closeness::Beyond) => {
                    Some(Ruling::Fails(Excess::Variable { index, element: Some(element), peak, is_lasting: false }))
                }
                // Such a test is made in doubles, which cannot hold this value.
                None if values.iter().all(|value| value.approximate().is_finite()) => None,
                _ => Some(Ruling::Lost),
            }
        })
    }

    fn judge_peak<R: Row>(&self, index: usize, rows: [&R; 3], limit: &Limit, memory: &mut Memory) -> Ruling {
        let pair = &self.pairs[index];
        let [top, error, doubt] = pair.extremes(rows);
        pair.raise_peak(rows, top, memory);
        if !(top + error + doubt).is_finite()
            && let Some(end) = self.end_at_specials(index, rows, memory.rough_peak)
        {
            return end;
        }
        let [least, most] = &mut memory.worst;
        (*least, *most) = (least.max(error - doubt), most.max(error + doubt));
        let closeness = limit.allows((*most + *least) / 2.0, (*most - *least) / 2.0, &memory.peak);
        match of_whole_run(closeness, index, memory.rough_peak) {
            Ruling::Lapses(excess) if memory.is_final_peak => Ruling::Fails(excess),
            ruling => ruling,
        }
    }

    #[inline(always)]
    fn judge_squares<R: Row>(&self, index: usize, rows: [&R; 3], ratio: f64, memory: &mut Memory) -> Ruling {
        let (mut noise, mut signal, mut are_finite) = (memory.noise, memory.signal, true);
        self.pairs[index].look(
            rows,
            #[inline(always)]
            |[reference, error, doubt]| {
                are_finite &= (reference + error + doubt).is_finite();
                noise[0].add((error - doubt).max(0.0));
                noise[1].add(error + doubt);
                signal.add(if reference.is_finite() { reference } else { 0.0 });
            },
        );
        (memory.noise, memory.signal) = (noise, signal);
        // Only whether it is 0 matters.
        let peak = if signal.is_zero() { 0.0 } else { f64::INFINITY };
        if !are_finite && let Some(end) = self.end_at_specials(index, rows, peak) {
            return end;
        }
        let closeness = match noise.map(|noise| noise.is_within(&signal, ratio)) {
            [_, true] => Closeness::Within,
            [true, false] => Closeness::Unsure,
            [false, false] => Closeness::Beyond,
        };
        of_whole_run(closeness, index, peak)
    }

    fn judge_decision<R: Row>(
        &self,
        rows: [&R; 3],
        step: u64,
        level: &Value,
        flips: &Limit,
        memory: &mut Memory,
    ) -> Ruling {
        let Some(is_flip) = self.is_flip(rows, level) else { return Ruling::Lost };
        memory.flips += u64::from(is_flip);
        if memory.flips == 0 {
            return Ruling::Passes;
        }
        match of_whole_run(flips.allows(memory.flips as f64, 0.0, &Value::Double(step as f64)), 0, f64::INFINITY) {
            Ruling::Lapses(excess) if !flips.has_share() => Ruling::Fails(excess),
            ruling => ruling,
        }
    }

    /// `None` if the true decision is in doubt.
    pub(super) fn is_flip<R: Row>(&self, rows: [&R; 3], level: &Value) -> Option<bool> {
        let spans = self.pairs[0].spans;
        let [own, reference] = [0, 1].map(|run| decision(rows[run], spans[run], level));
        let is_sure = match reference {
            Some(decided) => readout::is_sure([rows[1], rows[2]], [spans[1], spans[2]], level, decided),
            None => self.is_sure_of_specials,
        };
        (is_sure || own.is_none()).then_some(own.is_none() || own != reference)
    }

    /// Whether no longer run can hold. The recording has `steps` steps, and `whole` is a history of all of them, in any precision.
    pub fn is_hopeless(&self, history: &History, steps: u64, whole: Option<&History>) -> bool {
        /// That history may have had another reference.
        const ROOM: f64 = 2.0;
        let mut memories = history.0.iter().zip(whole.iter().flat_map(|whole| &whole.0));
        match &self.test {
            Test::Agree { flips, .. } => history.0[0].flips as f64 > flips.roughly(steps as f64) + 1.0,
            Test::Drift(Bound::Squares { ratio, .. }) => {
                memories.any(|(now, whole)| !now.noise[0].is_within(&whole.signal, ratio / ROOM))
            }
            Test::Drift(_) => false,
        }
    }

    /// Puts in words what [`Self::judge`] has just found in these rows.
    pub fn departed<R: Row>(&self, excess: Excess, rows: [&R; 3], step: Integer) -> Departed {
        let (index, element, peak, is_lasting) = match excess {
            Excess::Assertion { index, element } => {
                let assertion = &self.assertions[index];
                return Departed::from_assertion(
                    step,
                    assertion,
                    element,
                    &rows[0].value(assertion.span.start + element),
                );
            }
            Excess::Variable { index, element, peak, is_lasting } => (index, element, peak, is_lasting),
        };
        let pair = &self.pairs[index];
        let depart = |element: usize, peak| {
            let [own, reference, _] = pair.values(rows, element);
            Departed::from_reference(step.clone(), (&pair.variable, element), [own, reference], peak)
        };
        let element = element.unwrap_or_else(|| pair.furthest_off(rows));
        match &self.test {
            _ if is_lasting => depart(element, None).lasting(),
            Test::Drift(Bound::Step { limit, basis }) => {
                let is_share_of_peak = limit.has_share() && limit.distance.is_zero() && *basis != Basis::Element;
                depart(element, is_share_of_peak.then_some(peak))
            }
            Test::Drift(_) => depart(element, Some(peak)),
            Test::Agree { level, .. } => match [0, 1].map(|run| decision(rows[run], pair.spans[run], level)) {
                [Some(own), Some(reference)] if pair.variable.span.len > 1 => {
                    let error = |element| {
                        let [own, reference, _] = pair.values(rows, element);
                        difference(&own, &reference).abs()
                    };
                    let name = &pair.variable.name;
                    let text = format!("step {step}: the largest of {name} is element {own}, not {reference}");
                    Departed { text, ..depart(if error(own) >= error(reference) { own } else { reference }, None) }
                }
                _ => depart(element, None),
            },
        }
    }
}

fn of_whole_run(closeness: Closeness, index: usize, peak: f64) -> Ruling {
    match closeness {
        Closeness::Within => Ruling::Passes,
        Closeness::Beyond => Ruling::Lapses(Excess::Variable { index, element: None, peak, is_lasting: false }),
        Closeness::Unsure => Ruling::Unsure,
        Closeness::TooLarge => Ruling::TooLarge,
    }
}
