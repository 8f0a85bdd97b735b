//! `--heads`: which arrays of a capture have a slice for each head, and which all heads share.

use super::request::Requested;
use super::view::{Axis, View};
use crate::base::error::{Result, bail};

/// The array of one input.
pub struct Captured<'a> {
    /// How a message names it.
    pub place: String,
    pub input: &'a Requested,
    pub view: View,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    EachHead,
    AllHeads,
    /// It may be `[steps, width]` for all, or `[steps, heads]`.
    Either,
}

pub struct Heads {
    pub count: u64,
    axis: usize,
    /// For each array.
    are_split: Vec<bool>,
}

impl Captured<'_> {
    /// It has an axis of heads if the other axes are enough for its steps and its width.
    fn owner(&self, axis: usize) -> Owner {
        let axes = &self.view.axes;
        if axes.get(axis).is_none_or(|axis| axis.len == 1) || self.view.long_axes() == 1 {
            return Owner::AllHeads;
        }
        let has_width = self.view.long_axes() > 2 || axes.last().is_some_and(|last| last.len == 1);
        match self.input {
            input if has_width || input.is_scalar() => Owner::EachHead,
            input if input.is_sized => Owner::Either,
            _ => Owner::AllHeads,
        }
    }
}

impl Heads {
    /// `of_params` is how many numbers a param has, if one has several.
    pub fn new(axis: usize, arrays: &[Captured<'_>], of_params: Option<u64>) -> Result<Self> {
        let mut owners: Vec<Owner> = arrays.iter().map(|array| array.owner(axis)).collect();
        if owners == [Owner::Either] {
            owners[0] = Owner::EachHead;
        }
        let len = |array: &Captured<'_>| array.view.axes.get(axis).map(|axis| axis.len);
        let split = arrays.iter().zip(&owners).filter(|each| *each.1 == Owner::EachHead).map(|each| each.0);
        let most = split.max_by_key(|array| len(array));
        let has_unit_axis = arrays.iter().any(|array| len(array) == Some(1));
        let Some(count) = most.and_then(len).or(has_unit_axis.then_some(of_params.unwrap_or(1))).filter(|n| *n > 0)
        else {
            bail!(
                "{} has the shape {:?}, with no heads along axis {axis}; axes count from 0, \
                 so `--heads 1` is for [steps, heads, width]",
                arrays[0].place,
                arrays[0].view.shape()
            );
        };
        for (array, owner) in arrays.iter().zip(&owners) {
            let (place, shape) = (&array.place, array.view.shape());
            match (owner, most) {
                (Owner::EachHead, Some(most)) if shape[axis] != count => bail!(
                    "{place} has {} heads along axis {axis}, but {} has {count}; if a group of heads shares it, \
                     repeat it for each, as `repeat_interleave` does",
                    shape[axis],
                    most.place
                ),
                (Owner::Either, _) if shape[axis] == count => bail!(
                    "{place} has the shape {shape:?}, so all {count} heads may share it, or each may have a slice; \
                     give it a new axis of length 1: at {axis} if they share it, and otherwise last"
                ),
                _ => {}
            }
        }
        let is_split = |(array, owner): (&Captured<'_>, Owner)| owner == Owner::EachHead || len(array) == Some(1);
        Ok(Self { count, axis, are_split: arrays.iter().zip(owners).map(is_split).collect() })
    }

    /// What a head reads of the array at `position`.
    pub fn slice(&self, position: usize, view: &View, head: u64) -> View {
        if !self.are_split[position] {
            return view.clone();
        }
        let mut slice = view.clone().pick(self.axis, head % view.axes[self.axis].len);
        // What is left of `[1, steps, heads]` is not one step.
        if self.axis == slice.axes.len() && slice.long_axes() < 2 {
            slice.axes.push(Axis::UNIT);
        }
        slice
    }
}
