//! The equations of a model file as they are written, and the weights that they name.

use super::tensor::Tensor;
use crate::base::error::{Result, bail};
use crate::base::text::shorten;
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
    /// The table `[choices]`, if the pins are those of integer kernels.
    pub choices: Option<Vec<(String, Entry)>>,
    pub weights: Vec<(String, Tensor)>,
    size: usize,
    is_in_loop: bool,
}

impl Equations {
    /// A line that is the same in any runtime.
    pub fn shared_line(&mut self, line: String) {
        let line = if self.is_in_loop { format!("  {line}") } else { line };
        self.in_runtime += &line;
        self.in_runtime.push('\n');
        self.line(line);
    }

    pub fn open_loop(&mut self, line: String) {
        self.shared_line(line);
        self.is_in_loop = true;
    }

    pub fn close_loop(&mut self) {
        self.is_in_loop = false;
        self.shared_line("end".to_owned());
    }

    /// A comment. `name` is from a file, so nothing is left in it that means something to TOML or to equations.
    pub fn heading(&mut self, name: &str, description: &str) {
        let name = shorten(name, 60).replace(|c: char| !c.is_ascii_alphanumeric() && !"_./:- ".contains(c), "?");
        self.shared_line(format!("{}# {name}: {description}", if self.text.is_empty() { "" } else { "\n" }));
    }

    /// Adds a runtime's equations for a stage, and tells their output.
    pub fn follow(&mut self, written: Written) -> String {
        self.in_runtime += &written.equations;
        self.pins.extend(written.pins);
        written.output
    }

    /// Pins a format for what would follow a `+`, unless it has one.
    pub fn pin(&mut self, key: &str, format: &str) {
        if self.pins.iter().all(|pin| pin.0 != key) {
            self.pins.push((key.to_owned(), format.into()));
        }
    }

    pub fn line(&mut self, line: String) {
        self.text += &line;
        self.text.push('\n');
    }

    /// Keeps a weight under a name that is free, and tells it.
    pub fn weight(&mut self, name: String, tensor: Tensor) -> Result<String> {
        self.size += tensor.values.len();
        if self.size > MAX_WEIGHTS {
            bail!("the network has more than the limit of 10^8 weights; take fewer layers with `--layers`");
        }
        self.weights.push((name.clone(), tensor));
        Ok(name)
    }
}
