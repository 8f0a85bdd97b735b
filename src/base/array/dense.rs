//! An array in memory.

use std::sync::Arc;

use super::element::{Element, Scalar};
use crate::base::error::{Result, bail};

/// Weights or a signal in memory, row by row. The numbers keep their type, and clones share them.
#[derive(Clone)]
pub struct Array {
    pub(crate) shape: Vec<usize>,
    pub(crate) element: Element,
    /// Little-endian.
    pub(crate) bytes: Arc<[u8]>,
}

impl Array {
    /// Copies `values`, of which there must be as many as `shape` has elements.
    pub fn of_f32(shape: &[usize], values: &[f32]) -> Result<Self> {
        Self::new(shape, Element::F32, values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    /// Copies `values`, of which there must be as many as `shape` has elements.
    pub fn of_f64(shape: &[usize], values: &[f64]) -> Result<Self> {
        Self::new(shape, Element::F64, values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    pub(crate) fn new(shape: &[usize], element: Element, bytes: Arc<[u8]>) -> Result<Self> {
        let array = Self { shape: shape.to_vec(), element, bytes };
        if shape.iter().try_fold(1usize, |size, &len| size.checked_mul(len)) != Some(array.len()) {
            bail!("an array of the shape {shape:?} cannot be made of {} numbers", array.len());
        }
        Ok(array)
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len() / self.element.bytes()
    }

    pub(crate) fn get(&self, position: usize) -> Scalar {
        self.element.read(&self.bytes[position * self.element.bytes()..], false)
    }
}

impl std::fmt::Debug for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Array").field(&self.element).field(&self.shape).finish()
    }
}
