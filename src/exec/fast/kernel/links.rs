//! Joins instructions into chains.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::broadcast::Meets;
use super::carrier::Carrier;
use super::chain::{self, Chain, LENGTHS, Link, MOST_WEIGHTS, Weights, Work};
use super::method::Method;
use super::quick::Kernels;
use super::rounder::{Keep, Rounder};
use super::shortcut::Shortcut;
use crate::exec::domain::in_doubles;
use crate::number::double::DoubleRounding;
use crate::tape::{Action, Tape};

/// What a machine of one lane does next.
pub enum Turn<N> {
    Site(usize),
    Chain(Chain<N>),
}

/// The links so far, and their rounder if any needs one, with the instruction that it was made for.
struct Open<T> {
    links: Vec<Link<T>>,
    rounder: Option<(Rounder<T>, usize)>,
}

/// Puts links that do not wait for each other, such as those of different gates, side by side. The processor overlaps those.
///
/// A register has one writer, so any order will do in which that comes before its readers.
fn by_depth<T>(links: Vec<Link<T>>) -> Vec<Link<T>> {
    let mut depths = FxHashMap::default();
    let with_depth = |link: Link<T>| {
        let read = link.operands.iter().flat_map(|operand| operand.range());
        let depth = read.filter_map(|register| depths.get(&register)).max().map_or(0, |deepest| deepest + 1);
        depths.extend(link.result.range().map(|register| (register, depth)));
        (depth, link)
    };
    links.into_iter().map(with_depth).sorted_by_key(|link| link.0).map(|link| link.1).collect()
}

impl<T: Carrier> Kernels<T> {
    /// Turns that do the work of `sites`, which are in order.
    pub fn turns(&self, tape: &Tape, grids: &[DoubleRounding], sites: &[usize]) -> Vec<Turn<T>> {
        let (mut turns, mut open) = (Vec::new(), Open { links: Vec::new(), rounder: None });
        let close = |open: &mut Open<T>| {
            let rounder = open.rounder.take().map_or(Rounder::Keep(Keep), |rounder| rounder.0);
            (!open.links.is_empty())
                .then(|| Turn::Chain(chain::chain(self.isa, rounder, by_depth(std::mem::take(&mut open.links)))))
        };
        for &site in sites {
            let Some((link, rounder)) = self.link(tape, &grids[site], site) else {
                turns.extend(close(&mut open));
                turns.push(Turn::Site(site));
                continue;
            };
            if let Some(rounder) = rounder {
                // A rounder depends on its format alone, if there is one at all.
                if open.rounder.is_some_and(|(_, first)| grids[first].format != grids[site].format) {
                    turns.extend(close(&mut open));
                }
                open.rounder = Some((rounder, site));
            }
            open.links.push(link);
        }
        turns.extend(close(&mut open));
        turns
    }

    fn link(&self, tape: &Tape, grid: &DoubleRounding, site: usize) -> Option<(Link<T>, Option<Rounder<T>>)> {
        let instruction = &tape.instructions[site];
        let result = instruction.result;
        let is_short = result.span.len == 1 || LENGTHS.contains(&result.span.len);
        if !self.has(site) && instruction.format.stand_in.is_some() {
            return None;
        }
        if !is_short || instruction.can_be_invalid || instruction.format.is_stochastic() {
            return None;
        }
        let (work, operands, method) = match instruction.action {
            Action::Map(op, [a, _]) if let Some(table) = self.table(site) => {
                let grid = grid.clone();
                let function = move |x: T| in_doubles(&grid, op, [&x; 3], 0).0;
                (Work::Lookup(table, Box::new(function)), [a.span; 2], None)
            }
            Action::Map(op, operands @ [a, b]) => {
                let is_plain = |operand| matches!(Meets::of(operand, instruction.shape), Meets::Each | Meets::One);
                if !operands.iter().all(is_plain) {
                    return None;
                }
                match instruction.format.stand_in {
                    None => (Work::of(op)?, [a.span, b.span], Some(Method::for_map(op, a.envelope, b.envelope, grid)?)),
                    Some(_) => (Work::shaken(op)?, [a.span, b.span], None),
                }
            }
            Action::MatVec { matrix, vector, fma: false } if tape.matrices[matrix].len() <= MOST_WEIGHTS => {
                let matrix = &tape.matrices[matrix];
                let method = Method::for_dot(matrix.envelope, vector.envelope, result.envelope, false, grid)?;
                let weights = Weights::new(matrix, Shortcut::new(matrix, vector.envelope, grid));
                (Work::MatVec(weights), [vector.span; 2], Some(method))
            }
            _ => return None,
        };
        let odd = method.is_some_and(|method| method.odd);
        Some((Link { work, operands, result: result.span, odd }, method.map(|method| method.rounder)))
    }
}
