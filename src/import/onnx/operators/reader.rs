//! What is kept while a graph is read once.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};

use crate::base::error::Result;
use crate::graph::Stretch;
use crate::import::builder::{Builder, Value};
use crate::import::message::Note;
use crate::import::onnx::data::Folder;
use crate::import::onnx::flow::{Along, Flow, Time};
use crate::import::onnx::proto::{Function, Node};
use crate::import::options::Options;

/// What holds for all the graphs of a file.
#[derive(Clone, Copy)]
pub struct File<'f> {
    pub opset: i64,
    pub functions: &'f [Function],
    pub folder: Option<&'f Folder>,
    pub options: &'f Options,
}

pub struct Reader<'f> {
    pub file: File<'f>,
    pub builder: Builder<'f>,
    /// How many steps the signal is taken to have. It is 1 if no axis is time.
    pub steps: usize,
    /// The inputs that start a recurrent node, and whether the graph is given any state.
    pub starts: Vec<String>,
    pub is_given_states: bool,
    /// Whether time has reached a recurrent node or a loop as its sequence, and a kernel that slides along it.
    pub has_recurred: bool,
    pub has_slid: bool,
    pub notes: Vec<Note>,
    /// The scale and the zero point of each variable that stands for codes, but holds their real values.
    pub grids: FxHashMap<String, [f64; 2]>,
    pub visits: usize,
    /// Each node so far, with a digest of what it has written.
    pub trail: Vec<(String, u64)>,
    weights_seen: usize,
}

impl<'f> Reader<'f> {
    pub fn new(file: File<'f>, steps: usize) -> Self {
        let (starts, is_given_states, has_recurred, has_slid, notes, visits, trail, weights_seen) = Default::default();
        let builder = Builder::new(file.options);
        Self {
            file,
            builder,
            steps,
            starts,
            is_given_states,
            has_recurred,
            has_slid,
            notes,
            grids: FxHashMap::default(),
            visits,
            trail,
            weights_seen,
        }
    }

    /// Tells the user, unless that has been done.
    pub fn remark_once(&mut self, text: &str) {
        if !self.notes.iter().any(|note| matches!(note, Note::Remark(made) if made == text)) {
            self.notes.push(Note::Remark(text.to_owned()));
        }
    }

    /// Adds a node to the trail.
    pub fn note(&mut self, node: &Node, results: &[Flow]) {
        let (mut digest, (text, weights)) = (FxHasher::default(), self.builder.written());
        text.hash(&mut digest);
        weights[self.weights_seen..]
            .iter()
            .flat_map(|weight| weight.1.values.iter())
            .for_each(|value| digest.write_u64(value.to_bits()));
        for result in results {
            if let Value::Term(term) = &result.value {
                (&term.text, &term.dims).hash(&mut digest);
            }
        }
        self.weights_seen = weights.len();
        self.trail.push((node.describe(), digest.finish()));
    }

    /// The value as it is at the present step, if zeros have been put before its first.
    pub fn in_its_place(&mut self, flow: Flow) -> Result<Flow> {
        let Time::Along(along @ Along { lead: 1.., .. }) = flow.time else { return Ok(flow) };
        let window = self.builder.with_past(&flow.value, along.axis, along.lead, None)?;
        let value = self.builder.part(&window, along.axis, Stretch::of(0, 1))?;
        Ok(Flow { value, time: Time::Along(Along { lead: 0, ..along }) })
    }
}
