//! An operator that a file's own runtime computes in integers, written beside the equations that it stands for.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::draft::{Builder, Role};
use super::value::{Binding, Term, Value};
use crate::base::error::{Place, Result};
use crate::graph::{READOUT, rename};
use crate::import::tensor::Tensor;

/// Two sets of equations that assign `y`. Each line is an equation, or the start or end of a loop.
pub struct Kernel {
    pub exact: String,
    /// A comment at the end of a line is the format of its variable. A float operator has no such equations.
    pub integer: Option<String>,
    /// What the equations may name, each with the shape in which they read it. They may assign one that is a state.
    pub operands: Vec<(String, Value, Vec<usize>)>,
}

/// The variable that a line assigns or counts with.
fn assigned(line: &str) -> Option<&str> {
    match line.strip_prefix("for ") {
        Some(rest) => rest.split(' ').next(),
        None => line.split_once(" = ").map(|sides| sides.0),
    }
}

/// A format that holds each element as it is.
fn lossless(tensor: &Tensor) -> &'static str {
    let all = |test: fn(f64) -> bool| tensor.values.iter().all(|value| test(*value));
    match tensor.is_integer {
        true if all(|value| (-128.0..128.0).contains(&value)) => "int8",
        true => "int32",
        false if all(|value| f64::from(value as f32) == value) => "fp32",
        false => "fp64",
    }
}

impl Builder<'_> {
    /// Pins the format of a variable, a state or an input.
    pub fn pin(&mut self, value: &Value, format: &str) {
        if let Value::Term(term) = value {
            self.out.pin(&term.text, format);
        }
    }

    /// Pins the format of `y`.
    pub fn pin_output(&mut self, format: &str) {
        self.out.pin(READOUT, format);
    }

    /// Writes the kernel as the present module, and tells its `y`, which has the shape `form`.
    pub fn kernel(&mut self, kernel: &Kernel, description: &str, form: Vec<usize>) -> Result<Value> {
        if kernel.integer.is_some() {
            self.begin_quantised()?;
        }
        let module = self.names.fresh(&self.module);
        self.out.heading(&module, description);
        let mut names = FxHashMap::from_iter([(READOUT, module.clone())]);
        let texts = [(Some(&kernel.exact), false), (kernel.integer.as_ref(), true)];
        for (text, is_integer) in texts {
            for line in text.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty()) {
                let (line, format) = line.split_once('#').unwrap_or((line, ""));
                let (line, format) = (line.trim(), format.trim());
                let words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect_vec();
                for (own, value, form) in kernel.operands.iter().filter(|operand| words.contains(&&*operand.0)) {
                    let term = self.term(value, form, Role::Factor)?;
                    if is_integer && let Some(tensor) = value.known() {
                        self.out.pin(&format!("weights.{}", term.text), lossless(tensor));
                    }
                    names.insert(own, term.bound(Binding::Atom));
                }
                if let Some(own) = assigned(line) {
                    let fresh = || self.names.fresh(&format!("{module}_{}", own.trim_start_matches("y_")));
                    let name = names.entry(own).or_insert_with(fresh);
                    if !format.is_empty() {
                        self.out.pin(name, format);
                    }
                }
                let line = rename(&Place::new("recipe", line), |own| names.get(own).cloned())?;
                match (is_integer, &kernel.integer) {
                    (true, _) => self.out.in_runtime += &(line + "\n"),
                    (false, Some(_)) => self.out.line(line),
                    (false, None) => self.out.shared_line(line),
                }
            }
        }
        self.fitting(Term::atom(module, form.clone(), form))
    }
}
