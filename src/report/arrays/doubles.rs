//! A trace as arrays of float64.

use std::fs::File;
use std::io;

use rustc_hash::FxHashSet;

use super::npz::Npz;
use super::spool::Spool;
use crate::base::error::Result;
use crate::exec::Sample;
use crate::graph::Shape;
use crate::number::Value;
use crate::tape::Variable;

#[derive(Default)]
pub struct TraceArrays {
    arrays: Vec<Doubles>,
    /// Where those of the latest run start.
    first_of_run: usize,
    /// The array and the step of the first value that no double holds.
    pub first_inexact: Option<(String, u64)>,
}

struct Doubles {
    key: String,
    variable: String,
    shape: Shape,
    spool: Spool,
}

impl TraceArrays {
    /// The keys have the `precision` after an `@`, if one is given.
    pub fn begin_run(&mut self, variables: &[&Variable], precision: Option<&str>) {
        self.first_of_run = self.arrays.len();
        for Variable { name, shape, .. } in variables {
            let key = precision.map_or_else(|| name.clone(), |precision| format!("{name}@{precision}"));
            self.arrays.push(Doubles { key, variable: name.clone(), shape: *shape, spool: Spool::new(u64::BITS) });
        }
    }

    pub fn push(&mut self, sample: &Sample<'_>) -> Result<()> {
        // Only states have a value at the start, and the rows of all variables must line up.
        if sample.step == 0 {
            return Ok(());
        }
        let array = self.arrays[self.first_of_run..].iter_mut().find(|array| array.variable == sample.variable.name);
        let array = array.expect("the run began with this variable");
        for value in sample.values {
            let double = value.approximate();
            if self.first_inexact.is_none() && value.is_finite() && Value::Double(double) != *value {
                self.first_inexact = Some((array.key.clone(), sample.step));
            }
            array.spool.push(double.to_bits())?;
        }
        Ok(())
    }

    pub fn write(&mut self, file: &mut File) -> io::Result<()> {
        let mut npz = Npz::new(file);
        let mut written = FxHashSet::default();
        for Doubles { key, shape, spool, .. } in &mut self.arrays {
            // A precision may be given twice.
            if !written.insert(key.clone()) {
                continue;
            }
            let steps = spool.len / shape.len() as u64;
            let shape = match *shape {
                Shape::Matrix(..) | Shape::Tensor(_) => {
                    [steps].into_iter().chain(shape.dims().into_iter().map(|dim| dim as u64)).collect()
                }
                Shape::Scalar | Shape::Vector(_) => vec![steps, shape.len() as u64],
            };
            npz.add(key, "<f8", &shape, spool.bytes()?)?;
        }
        npz.finish()
    }
}
