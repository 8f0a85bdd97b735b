//! The equations of a model file as they are written, and the weights that they name.

use super::tensor::Tensor;
use crate::base::error::{Result, bail};
use crate::graph::MAX_WEIGHTS;
use crate::import::runtime::Written;
use crate::model::blueprint::Entry;

#[derive(Default)]
pub struct Equations {
    /// The network as its framework defines it.
    pub text: String,
    /// The same as a runtime computes it, with the formats that that pins.
    pub in_runtime: String,
    pub pins: Vec<(String, Entry)>,
    pub weights: Vec<(String, Tensor)>,
    size: usize,
}

impl Equations {
    /// A line that is the same in any runtime.
    pub fn shared_line(&mut self, line: String) {
        self.in_runtime += &line;
        self.in_runtime.push('\n');
        self.line(line);
    }

    /// Adds a runtime's equations for a stage, and tells their output.
    pub fn follow(&mut self, written: Written) -> String {
        self.in_runtime += &written.equations;
        self.pins.extend(written.pins);
        written.output
    }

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
