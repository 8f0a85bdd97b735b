//! Judges sizes in order, in batches: shared prefixes once, and the rest side by side and across threads.

use std::ops::ControlFlow;

use super::merge::{Sightings, next_check};
use super::plan::{Node, Plan, Words};
use crate::exec::{Arithmetic, Domain, Engine, Number};
use crate::judge::Goal;
use crate::search::Stop;
use crate::search::walk::{Status, Track, Verdict, WalkContext, WalkerPool};

/// Hears of each size in turn, with each pattern's verdict, unless it has no word of that size.
pub type Visit<'v> = &'v mut dyn FnMut(u64, &[Option<Verdict>]) -> ControlFlow<()>;

/// How a scan ended.
#[derive(PartialEq, Eq)]
pub enum End {
    /// The last size was reached, or the visitor had seen enough.
    Visited,
    /// Every later size fares as one of those visited.
    Repeats,
}

/// A batch is grown while it is less [work](crate::search::effort::step_work) than this. Verdicts do not depend on batches.
const BATCH_WORK: u64 = 100_000_000;
/// How many threads a batch is made for, where its size must be the same on every machine.
const NOMINAL_THREADS: usize = 2;
const LARGEST_BATCH: usize = 2048;
/// The most sizes of a single recurrence that are run between two batches.
const LONGEST_LEAP: u64 = 1 << 21;
/// How many numbers a batch may hold at the ends of its nodes.
const BATCH_NUMBERS: usize = 1 << 18;
/// A word that has not merged after this many checks may well run to its end.
const UNMERGED_AFTER: u64 = 256;

type Tracks<A> = Vec<Track<<A as Domain>::Number>>;

/// Visits the sizes from `first` to `last`. With `may_skip`, it may leave out sizes that pass, and it ends
/// early if they start to repeat.
pub fn scan<'a, A: Arithmetic + Send + Sync>(
    context: &'a WalkContext<'a, A>,
    words: Words<'a>,
    (first, last): (u64, u64),
    may_skip: bool,
    visit: Visit<'_>,
) -> Result<End, Stop> {
    let program = context.program;
    let is_deterministic = program.engine != Engine::Exhaustive && !program.tape.is_stochastic();
    let pool = WalkerPool::new(context);

    let (mut from, mut batch) = (first, 1);
    // A word that is judged as it reads has passed if a longer one with it as a prefix has.
    let (may_leap, mut leap) = (may_skip && matches!(context.rule.goal, Goal::Nothing), LONGEST_LEAP);
    let mut row = vec![None; words.patterns.len()];
    loop {
        let plan = Plan::new(words, from);
        let mut progress: Vec<Progress<A>> = plan.nodes.iter().map(|_| Progress::default()).collect();
        // Where sizes are leapt over, or work is counted, batches decide which sizes are looked at.
        let is_free = !plan.has_constant_tails() && !context.budget.counts_work();
        let full = program.lanes() * if is_free { rayon::current_num_threads() } else { NOMINAL_THREADS };
        let mut repeats = RepeatFinder::default();
        let largest = (BATCH_NUMBERS / (plan.nodes.len() * program.start().len())).min(LARGEST_BATCH).max(full);
        let may_repeat = may_skip && is_deterministic && plan.until == u64::MAX && plan.has_constant_tails();
        while from <= plan.until {
            let work_before = context.budget.work();
            let mut len = (batch - 1).min((last.min(plan.until) - from).try_into().unwrap_or(usize::MAX)) + 1;
            let mut verdicts = vec![Vec::new(); plan.nodes.len()];
            for (index, node) in plan.nodes.iter().enumerate() {
                let (before, [this, ..]) = progress.split_at_mut(index) else { unreachable!() };
                match before.get(node.parent) {
                    None => this.ends = vec![pool.with(1, |walker| walker.start())?; len],
                    Some(parent) if node.is_trunk => this.extend_trunk(&pool, node, &parent.ends[0], from, len)?,
                    Some(parent) => this.branch(&pool, node, &parent.ends, from, is_deterministic)?,
                }
                len = this.ends.len();
                if !node.ends.is_empty() {
                    pool.finish(&this.ends, &mut verdicts[index])?;
                }
                progress[..=index].iter_mut().for_each(|node| node.cut(from, len));
            }
            for at in 0..len {
                for (node, verdicts) in plan.nodes.iter().zip(&verdicts) {
                    node.ends.iter().for_each(|&word| row[word] = Some(verdicts[at]));
                }
                if visit(from + at as u64, &row).is_break() || from + at as u64 == last {
                    return Ok(End::Visited);
                }
                let trunks = plan.nodes.iter().zip(&progress).filter(|node| node.0.is_trunk);
                if may_repeat && repeats.has_seen(from + at as u64, trunks.map(|node| &node.1.ends[at])) {
                    return Ok(End::Repeats);
                }
            }
            let work = context.budget.work() - work_before;
            from += len as u64;
            if let (true, [_, node], [_, trunk]) = (may_leap, plan.nodes.as_slice(), progress.as_mut_slice()) {
                let sizes = leap.min(from).min(last.min(plan.until).saturating_sub(from));
                if trunk.leap(&pool, node, sizes)? {
                    from += sizes;
                    if visit(from - 1, &row).is_break() {
                        return Ok(End::Visited);
                    }
                } else {
                    leap = sizes / 4;
                }
            }
            context.budget.report(from);
            context.budget.check()?;
            if batch < full {
                batch = (2 * batch).min(full);
            } else if work < BATCH_WORK && 2 * batch <= largest {
                batch *= 2;
            } else if work > 8 * BATCH_WORK {
                batch = (batch / 2).max(full);
            }
        }
    }
}

/// Brent's cycle finder. Once the trunks are back where they were at a smaller size, they go round for ever.
struct RepeatFinder<N> {
    saved: Vec<Track<N>>,
    /// The first size that was seen, and how far past it the next saving is.
    first: Option<u64>,
    next_saving: u64,
}

impl<N> Default for RepeatFinder<N> {
    fn default() -> Self {
        Self { saved: Vec::new(), first: None, next_saving: 0 }
    }
}

impl<N: Number> RepeatFinder<N> {
    fn has_seen<'t>(&mut self, size: u64, trunks: impl Iterator<Item = &'t Track<N>> + Clone) -> bool
    where
        N: 't,
    {
        if self.first.is_some() && trunks.clone().zip(&self.saved).all(|(trunk, saved)| trunk.same_future(saved)) {
            return true;
        }
        let distance = size - *self.first.get_or_insert(size);
        if distance >= self.next_saving {
            self.saved = trunks.cloned().collect();
            self.next_saving = distance.saturating_mul(2).saturating_add(1);
        }
        false
    }
}

/// How far one node of the plan has got.
struct Progress<A: Arithmetic> {
    /// For each size of the latest batch, the word at the end of the node.
    ends: Tracks<A>,
    /// In a branch, the ends of the batch before.
    older_ends: Tracks<A>,
    sightings: Sightings<A::Number>,
    /// How many words of the latest batch ran far without merging.
    unmerged: usize,
    has_merged: bool,
}

impl<A: Arithmetic> Default for Progress<A> {
    fn default() -> Self {
        Self {
            ends: Vec::new(),
            older_ends: Vec::new(),
            sightings: Sightings::default(),
            unmerged: 0,
            has_merged: false,
        }
    }
}

impl<A: Arithmetic + Send + Sync> Progress<A> {
    /// Keeps only the first `len` sizes of the batch that starts at `from`.
    fn cut(&mut self, from: u64, len: usize) {
        if len < self.ends.len() {
            self.ends.truncate(len);
            self.sightings.forget_from(from + len as u64);
        }
    }

    /// Each size carries on from the one before.
    fn extend_trunk(
        &mut self,
        pool: &WalkerPool<'_, A>,
        node: &Node<'_>,
        start: &Track<A::Number>,
        from: u64,
        len: usize,
    ) -> Result<(), Stop> {
        let (track, mut count) =
            self.ends.pop().map_or_else(|| (start.clone(), node.block.count(from)), |last| (last, node.block.slope));
        let mut track = [track];
        self.ends.clear();
        let readings = count.saturating_add(node.block.slope.saturating_mul(len as u64 - 1));
        pool.spend(readings.saturating_mul(node.unit.symbols.len() as u64), 1)?;
        pool.with(1, |walker| {
            for _ in 0..len {
                walker.advance(&mut track, &[count], node.unit)?;
                self.ends.push(track[0].clone());
                count = node.block.slope;
            }
            Ok(())
        })
    }

    /// Moves a trunk on by many sizes at once, if its word still passes after them. Tells whether it did.
    fn leap(&mut self, pool: &WalkerPool<'_, A>, node: &Node<'_>, sizes: u64) -> Result<bool, Stop> {
        let mut track = [self.ends[self.ends.len() - 1].clone()];
        pool.advance(&mut track, &[sizes.saturating_mul(node.block.slope)], node.unit)?;
        let passes = track[0].status == Status::Open;
        self.ends.extend(track.into_iter().filter(|_| passes));
        Ok(passes)
    }

    /// Each size carries on from its own end of the parent. The batch may be cut short.
    fn branch(
        &mut self,
        pool: &WalkerPool<'_, A>,
        node: &Node<'_>,
        starts: &Tracks<A>,
        from: u64,
        may_merge: bool,
    ) -> Result<(), Stop> {
        std::mem::swap(&mut self.ends, &mut self.older_ends);
        self.ends.clone_from(starts);
        let count = |at: usize| node.block.count(from + at as u64);
        if !may_merge || node.block.slope == 0 {
            return pool.advance(&mut self.ends, &(0..starts.len()).map(count).collect::<Vec<_>>(), node.unit);
        }

        self.sightings.next_batch();
        let mut merged_into = vec![None; starts.len()];
        let (mut running, mut positions): (Tracks<A>, Vec<usize>) = (starts.clone(), (0..starts.len()).collect());
        let (mut done, most_unmerged) = (0, 2 * std::mem::take(&mut self.unmerged) + 1);
        while !running.is_empty() {
            let mut position = positions.iter();
            let mut still_running = Vec::with_capacity(positions.len());
            running.retain_mut(|track| {
                let at = *position.next().expect("each running word has a position");
                if count(at) <= done {
                    std::mem::swap(&mut self.ends[at], track);
                    return false;
                }
                merged_into[at] = self.sightings.meet(track, count(at) - done, from + at as u64);
                still_running.extend(merged_into[at].is_none().then_some(at));
                merged_into[at].is_none()
            });
            self.has_merged |= merged_into.iter().any(Option::is_some);
            positions = still_running;
            // Words stop merging where a counter breaks. The first such word is likely the last that matters.
            if self.has_merged && done / node.block.slope == UNMERGED_AFTER {
                if let Some(&first_dropped) = positions.get(most_unmerged) {
                    self.cut(from, first_dropped);
                    merged_into.truncate(first_dropped);
                    positions.truncate(most_unmerged);
                    running.truncate(most_unmerged);
                }
                self.unmerged = positions.len();
            }
            let until = next_check(done, node.block.slope);
            pool.advance(
                &mut running,
                &positions.iter().map(|&at| count(at).min(until) - done).collect::<Vec<_>>(),
                node.unit,
            )?;
            done = until;
        }
        // A word merges into a smaller size, whose end is therefore already in place.
        for (at, size) in merged_into.into_iter().enumerate() {
            self.ends[at] = match size {
                Some(size) if size >= from => self.ends[(size - from) as usize].clone(),
                Some(size) => self.older_ends[self.older_ends.len() - (from - size) as usize].clone(),
                None => continue,
            };
        }
        Ok(())
    }
}
