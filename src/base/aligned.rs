//! Storage that starts on a cache line, so that no vector of lanes straddles two.

use std::ops::{Deref, DerefMut};

const LINE: usize = 64;

#[derive(Default)]
pub struct Aligned<T> {
    padded: Vec<T>,
    start: usize,
}

impl<T: Clone> Aligned<T> {
    pub fn new(items: Vec<T>) -> Self {
        match items.first() {
            Some(first) => Self::collect(items.len(), first.clone(), items),
            None => Self { padded: items, start: 0 },
        }
    }

    /// Makes no second copy of its `len` items. `filler` goes before them.
    pub fn collect(len: usize, filler: T, items: impl IntoIterator<Item = T>) -> Self {
        let mut padded: Vec<T> = Vec::with_capacity(len + LINE);
        let start = Some(padded.as_ptr().align_offset(LINE)).filter(|&start| start < LINE).unwrap_or(0);
        padded.resize(start, filler);
        padded.extend(items);
        Self { start, padded }
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.padded[self.start..]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.padded[self.start..]
    }
}

/// An array on the stack that starts a cache line. A vector stored across two lines is slow to load again.
#[repr(align(64))]
#[derive(Clone)]
pub struct Buffer<T, const LEN: usize>(pub [T; LEN]);
