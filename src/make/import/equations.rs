//! The equations of a model file as they are written, and the weights that they name.

use super::tensor::Tensor;
use crate::base::error::{Result, bail};
use crate::cell::MAX_WEIGHTS;

#[derive(Default)]
pub struct Equations {
    pub text: String,
    pub weights: Vec<(String, Tensor)>,
    size: usize,
}

impl Equations {
    pub fn line(&mut self, line: String) {
        self.text += &line;
        self.text.push('\n');
    }

    /// Keeps a weight, and tells its name: `name`, with a number if that is taken.
    pub fn weight(&mut self, name: String, tensor: Tensor) -> Result<String> {
        self.size += tensor.values.len();
        if self.size > MAX_WEIGHTS {
            bail!("the network has more than the limit of 10^8 weights; take fewer layers with `--layers`");
        }
        let mut free = name.clone();
        for number in 2.. {
            if self.weights.iter().all(|weight| weight.0 != free) {
                break;
            }
            free = format!("{name}_{number}");
        }
        self.weights.push((free.clone(), tensor));
        Ok(free)
    }
}
