//! Moves words through a machine, judging them as they go.

use std::ops::Range;

use smallvec::SmallVec;

use super::track::{Status, Track, Unit, Verdict};
use crate::exec::{Arithmetic, Machine, Number, Program};
use crate::judge::readout::strictly_largest;
use crate::judge::{Comparison, Departed, Goal, History, Lane, Logits, Rule, Ruling};
use crate::number::Flags;
use crate::search::budget::{Budget, Stop};
use crate::tape::{Halt, Span};

/// What every walker of one search shares.
pub struct WalkContext<'a, A: Arithmetic> {
    pub program: &'a Program<'a, A>,
    pub rule: &'a Rule,
    pub budget: &'a Budget<'a>,
    /// Whether words that have failed are run to their ends, to measure their errors.
    pub measures: bool,
}

pub struct Walker<'a, A: Arithmetic> {
    context: &'a WalkContext<'a, A>,
    pub machine: Machine<'a, A>,

    /// For each lane, its word, but for the state, which is in the machine.
    status: Vec<Status>,
    is_determined: Vec<bool>,
    histories: Vec<History>,
    /// How the first word to leave the reference did so.
    pub departure: Option<Departed>,
}

impl<'a, A: Arithmetic> Walker<'a, A> {
    pub fn new(context: &'a WalkContext<'a, A>, lanes: usize) -> Self {
        Self {
            context,
            machine: Machine::new(context.program, lanes),
            status: vec![Status::Open; lanes],
            is_determined: vec![false; lanes],
            histories: vec![History::default(); lanes],
            departure: None,
        }
    }

    /// The word that has read nothing.
    pub fn start(&mut self) -> Result<Track<A::Number>, Stop> {
        let numbers = self.context.program.start().iter().cloned().collect();
        let history = self.context.rule.steps.as_ref().map(Comparison::history).unwrap_or_default();
        let mut track = Track { numbers, history, status: Status::Open, is_determined: false, steps: 0, error: None };
        self.load(0, &track);
        // Not yet measured.
        track.steps = u64::MAX;
        self.compare(0..1)?;
        self.save(0, &mut track);
        Ok(track)
    }

    /// Has each of `tracks`, at most one a lane, read `unit` its count of times. The counts must not decrease.
    pub fn advance(&mut self, tracks: &mut [Track<A::Number>], counts: &[u64], unit: Unit<'_>) -> Result<(), Stop> {
        tracks.iter().enumerate().for_each(|(lane, track)| self.load(lane, track));
        let (mut done, len) = (0, tracks.len());
        for (lane, (track, &count)) in tracks.iter_mut().zip(counts).enumerate() {
            while done < count {
                unit.symbols.iter().try_for_each(|&symbol| self.read(symbol, unit.determines, lane..len))?;
                done += 1;
                if unit.symbols.len() == 1 && self.machine.lanes() == 1 && count - done > 1 {
                    // The last step is a plain one, which brings every register up to date.
                    done += self.cruise(count - done - 1)?;
                }
                let settled_from = if self.context.measures { Status::Unsure } else { Status::Wrong };
                if self.status[lane..len].iter().all(|&status| status >= settled_from) {
                    done = u64::MAX;
                }
            }
            self.save(lane, track);
        }
        Ok(())
    }

    /// Judges each of `tracks`, at most one a lane, as a whole word.
    pub fn finish(&mut self, tracks: &[Track<A::Number>], verdicts: &mut Vec<Verdict>) -> Result<(), Stop> {
        if let Goal::Nothing = self.context.rule.goal {
            // Such words are judged as they read.
            verdicts.extend(tracks.iter().map(|track| Verdict {
                status: track.status,
                error: track.error,
                class: None,
            }));
            return Ok(());
        }
        tracks.iter().enumerate().for_each(|(lane, track)| self.load(lane, track));
        self.conclude(tracks.len(), verdicts)
    }

    /// Puts the word that has read nothing into each of the first lanes.
    pub fn start_each(&mut self, words: usize) -> Result<(), Stop> {
        let mut track = self.start()?;
        track.steps = 0;
        (0..words).for_each(|lane| self.load(lane, &track));
        Ok(())
    }

    /// Has the word in each of the first lanes read a symbol of its own.
    pub fn read_each(&mut self, symbols: &[usize]) -> Result<(), Stop> {
        self.foresee(|lane| Some(symbols[lane]), 0..symbols.len())?;
        self.machine.step_each(symbols)?;
        self.collect_faults();
        self.compare(0..symbols.len())
    }

    /// Makes `verdicts` those of the words in the first lanes, as if they ended here. They can read on afterwards.
    pub fn judge_each(&mut self, words: usize, verdicts: &mut Vec<Verdict>) -> Result<(), Stop> {
        verdicts.clear();
        if let Goal::Nothing = self.context.rule.goal {
            verdicts.extend((0..words).map(|lane| Verdict {
                status: self.status[lane],
                error: self.error(lane),
                class: None,
            }));
            return Ok(());
        }
        // A model that halts moves on from its state.
        let moved = if matches!(self.context.rule.goal, Goal::Sign(_, Some(_))) { words } else { 0 };
        let state = |lane| self.machine.read(self.context.program.tape.state, lane).cloned().collect();
        let states: Vec<Vec<A::Number>> = (0..moved).map(state).collect();
        let steps = self.machine.steps(0);
        let status = SmallVec::<[Status; 64]>::from_slice(&self.status);
        self.conclude(words, verdicts)?;
        self.status.copy_from_slice(&status);
        states.iter().enumerate().for_each(|(lane, state)| self.machine.load(lane, state, steps));
        Ok(())
    }

    /// Ends the words in the first lanes, under a rule that judges them at their ends.
    fn conclude(&mut self, words: usize, verdicts: &mut Vec<Verdict>) -> Result<(), Stop> {
        match &self.context.rule.goal {
            Goal::Sign(readout, Some(halt)) => self.run_to_halt(*readout, halt, words)?,
            Goal::Sign(readout, None) => {
                self.readout()?;
                (0..words).for_each(|lane| self.judge_sign(*readout, lane));
            }
            Goal::Class(_) => self.readout()?,
            _ => self.foresee(|_| None, 0..words)?,
        }
        let class = |lane| match &self.context.rule.goal {
            Goal::Class(readout) => strictly_largest(self.machine.read(*readout, lane)),
            _ => None,
        };
        verdicts.extend((0..words).map(|lane| Verdict { status: self.status[lane], error: None, class: class(lane) }));
        Ok(())
    }

    #[inline]
    fn judge_sign(&mut self, readout: Span, lane: usize) {
        if !self.machine.is_positive(readout, lane) {
            self.status[lane].worsen(Status::Rejected);
        }
    }

    /// Judges each word at the step at which its model halts. One that never does is rejected.
    fn run_to_halt(&mut self, readout: Span, halt: &Halt, words: usize) -> Result<(), Stop> {
        let mut halted = vec![None; words];
        for extra in 0..=halt.max_extra_steps {
            self.readout()?;
            for (lane, verdict) in halted.iter_mut().enumerate().filter(|lane| lane.1.is_none()) {
                if self.status[lane] >= Status::Wrong || self.machine.is_positive(halt.span, lane) {
                    self.judge_sign(readout, lane);
                    *verdict = Some(self.status[lane]);
                }
            }
            if extra == halt.max_extra_steps || halted.iter().all(Option::is_some) {
                break;
            }
            if !self.machine.step(halt.symbol)? && !self.context.program.tape.is_stochastic() {
                self.collect_faults();
                break;
            }
        }
        for (status, halted) in self.status.iter_mut().zip(halted) {
            *status = halted.unwrap_or(Status::Rejected.max(*status));
        }
        Ok(())
    }

    #[inline]
    fn load(&mut self, lane: usize, track: &Track<A::Number>) {
        self.machine.load(lane, &track.numbers, track.steps);
        self.histories[lane].clone_from(&track.history);
        (self.status[lane], self.is_determined[lane]) = (track.status, track.is_determined);
    }

    #[inline]
    fn save(&self, lane: usize, track: &mut Track<A::Number>) {
        let steps = self.machine.steps(lane);
        // A word that has read nothing here keeps its error: the registers are another word's.
        if steps != track.steps {
            track.error = self.error(lane);
        }
        let numbers = self.machine.read(self.context.program.tape.state, lane);
        track.numbers.iter_mut().zip(numbers).for_each(|(kept, number)| kept.clone_from(number));
        track.history.clone_from(&self.histories[lane]);
        (track.status, track.is_determined, track.steps) = (self.status[lane], self.is_determined[lane], steps);
    }

    /// The largest distance from the reference just now, if that is being measured.
    #[inline]
    fn error(&self, lane: usize) -> Option<f64> {
        let comparison = self.context.rule.steps.as_ref().filter(|_| self.context.measures)?;
        comparison.largest_error([&Lane(&self.machine, lane); 3], self.machine.steps(lane))
    }

    /// Has the words in `lanes` read one symbol.
    #[inline]
    fn read(&mut self, symbol: usize, determines: bool, lanes: Range<usize>) -> Result<(), Stop> {
        self.foresee(|_| Some(symbol), lanes.clone())?;
        self.machine.step(symbol)?;
        self.collect_faults();
        if determines {
            self.is_determined.fill(true);
        }
        self.compare(lanes)
    }

    /// Has the word in the only lane read its last symbol again, up to `most` times, while that surely leaves its
    /// status alone. Tells how many steps that was.
    fn cruise(&mut self, most: u64) -> Result<u64, Stop> {
        Ok(match (&self.context.rule.goal, &self.context.rule.steps) {
            (Goal::Sign(..) | Goal::Class(_), None) => self.machine.cruise(most, false, |_| true)?,
            (Goal::Nothing, Some(comparison)) if !comparison.needs_locals => {
                let (is_open, history) = (self.status[0] == Status::Open, &mut self.histories[0]);
                // A step that does not pass is taken and judged again, and does not pass then either.
                self.machine.cruise(most, comparison.needs_readout, |frame| {
                    !is_open || matches!(comparison.judge([frame; 3], 1, history), Ruling::Passes)
                })?
            }
            _ => 0,
        })
    }

    #[inline]
    fn readout(&mut self) -> Result<(), Stop> {
        self.machine.readout()?;
        self.collect_faults();
        Ok(())
    }

    #[inline]
    fn collect_faults(&mut self) {
        // NaN stands in for a value too large, and may make a later result of the step invalid.
        let status = |faults: Flags| if faults.contains(Flags::TOO_LARGE) { Status::TooLarge } else { Status::Invalid };
        self.machine.take_faults(|lane, faults| self.status[lane].worsen(status(faults)));
    }

    /// Judges a predictor on the symbol that comes next in each lane, or on the end of the word.
    #[inline]
    fn foresee(&mut self, next: impl Fn(usize) -> Option<usize>, lanes: Range<usize>) -> Result<(), Stop> {
        let (Goal::Likely(Logits { readout, elements }, _) | Goal::Largest(Logits { readout, elements })) =
            &self.context.rule.goal
        else {
            return Ok(());
        };
        self.readout()?;
        for lane in lanes {
            let element = elements[next(lane).unwrap_or(elements.len() - 1)];
            let (Some(element), Status::Open) = (element, self.status[lane]) else {
                continue;
            };
            let (logits, chosen) = (self.machine.read(*readout, lane), self.machine.get(readout.start + element, lane));
            self.status[lane] = if let Goal::Likely(_, softmax) = &self.context.rule.goal {
                let estimate = softmax.estimate(logits.clone().map(Number::approximate), element, chosen.approximate());
                match estimate.or_else(|| softmax.decide(&logits.map(Number::to_value).collect::<Vec<_>>(), element)) {
                    Some(true) => Status::Open,
                    Some(false) => Status::Rejected,
                    None => Status::TooLarge,
                }
            } else {
                let chosen = chosen.to_value();
                let is_largest = || {
                    !chosen.is_nan() && logits.enumerate().all(|(at, logit)| at == element || chosen > logit.to_value())
                };
                if !self.is_determined[lane] || is_largest() { Status::Open } else { Status::Wrong }
            };
        }
        Ok(())
    }

    /// Judges the step that has just been taken.
    #[inline]
    fn compare(&mut self, lanes: Range<usize>) -> Result<(), Stop> {
        let Some(comparison) = &self.context.rule.steps else { return Ok(()) };
        if comparison.needs_readout {
            self.readout()?;
        }
        for lane in lanes {
            let (registers, step) = (Lane(&self.machine, lane), self.machine.steps(lane));
            let rows = [&registers; 3];
            // The index that was out of its table may have been the reference's own.
            if self.status[lane] == Status::Invalid && !comparison.is_sure_of_jumps(rows, step) {
                self.status[lane] = Status::Unsure;
            }
            if self.status[lane] >= Status::Wrong {
                continue;
            }
            self.status[lane] = match comparison.judge(rows, step, &mut self.histories[lane]) {
                Ruling::Passes => continue,
                Ruling::Fails(excess) | Ruling::Lapses(excess) => {
                    self.departure.get_or_insert_with(|| comparison.departed(excess, rows, step.into()));
                    Status::Wrong
                }
                Ruling::Unsure | Ruling::Lost => Status::Unsure,
                Ruling::TooLarge => Status::TooLarge,
            };
        }
        Ok(())
    }

    /// Runs one whole word in the first lane.
    pub fn judge_word<'w>(&mut self, blocks: impl Iterator<Item = (Unit<'w>, u64)>) -> Result<Verdict, Stop> {
        let mut track = [self.start()?];
        for (unit, count) in blocks {
            self.advance(&mut track, &[count], unit)?;
        }
        let mut verdicts = Vec::new();
        self.finish(&track, &mut verdicts)?;
        Ok(verdicts[0])
    }
}
