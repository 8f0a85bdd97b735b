//! The one list of weights, which each layer takes its share of in turn.

use crate::base::error::{Result, bail};
use crate::import::tensor::{Tensor, size};

pub struct Weights {
    all: Vec<f64>,
    taken: usize,
}

impl Weights {
    /// A number that is not finite comes as `None`.
    pub fn new(all: Vec<Option<f64>>) -> Result<Self> {
        if let Some(position) = all.iter().position(Option::is_none) {
            bail!("element {position} of `weights` is no finite number; weights must be finite");
        }
        Ok(Self { all: all.into_iter().flatten().collect(), taken: 0 })
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn take(&mut self, dims: &[usize]) -> Result<Tensor> {
        let Some(values) = self.all[self.taken..].get(..size(dims)?) else {
            bail!("`weights` has {} numbers, and `config` calls for more; export the model again", self.len());
        };
        self.taken += values.len();
        Ok(Tensor::new(dims.to_vec(), values))
    }

    pub fn finish(self) -> Result<()> {
        if self.taken != self.len() {
            bail!(
                "`weights` has {} numbers, and `config` calls for {}; export the model again",
                self.len(),
                self.taken
            );
        }
        Ok(())
    }
}
