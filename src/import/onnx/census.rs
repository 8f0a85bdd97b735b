//! Counts what a file holds before it is decoded, since an empty message takes 2 bytes there and 200 in memory.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost::{DecodeError, Message};

use super::proto;
use crate::base::error::{Error, Result, bail};

const MAX_NODES: usize = 100_000;
const MAX_PARTS: usize = 2_000_000;

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the ONNX model is cut short or damaged ({cause}); export or copy it again"))
}

pub fn decode_model(bytes: &[u8]) -> Result<proto::Model> {
    decode(Part::Model, bytes)
}

pub fn decode_graph(bytes: &[u8]) -> Result<proto::Graph> {
    decode(Part::Graph, bytes)
}

fn decode<M: Message + Default>(part: Part, bytes: &[u8]) -> Result<M> {
    let mut census = Census::default();
    census.count(part, bytes).map_err(damaged)?;
    for (found, most, what) in
        [(census.nodes, MAX_NODES, "nodes"), (census.parts, MAX_PARTS, "names, attributes and tensors")]
    {
        if found > most {
            bail!("the graph has more than the limit of {most} {what}; export a part of the network");
        }
    }
    M::decode(bytes).map_err(damaged)
}

/// Takes a field off the front of a message. Tells its tag, and its content if that is a message or a string.
fn next_field<'a>(rest: &mut &'a [u8]) -> Result<(u32, Option<&'a [u8]>), DecodeError> {
    let (tag, wire_type) = decode_key(rest)?;
    let mut field = *rest;
    skip_field(wire_type, tag, rest, DecodeContext::default())?;
    if wire_type != WireType::LengthDelimited {
        return Ok((tag, None));
    }
    let len = decode_varint(&mut field)?;
    Ok((tag, Some(&field[..len as usize])))
}

/// The parts of `proto` that hold lists of messages or strings.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Model,
    Graph,
    Function,
    Node,
    Attribute,
    Tensor,
    SparseTensor,
    Other,
}

impl Part {
    /// What is kept of the field `tag`, if it is one of a list or leads to one.
    fn child(self, tag: u32) -> Option<Self> {
        Some(match (self, tag) {
            (Self::Model, 7) => Self::Graph,
            (Self::Model, 25) => Self::Function,
            (Self::Graph, 1) | (Self::Function, 7) => Self::Node,
            (Self::Node, 5) | (Self::Function, 11) => Self::Attribute,
            (Self::Graph, 15) => Self::SparseTensor,
            (Self::Graph | Self::Attribute, 5) | (Self::SparseTensor, 1 | 2) => Self::Tensor,
            (Self::Model, 8)
            | (Self::Graph, 11..=13)
            | (Self::Node, 1 | 2 | 9)
            | (Self::Function, 4 | 5)
            | (Self::Attribute, 9)
            | (Self::Tensor, 13) => Self::Other,
            _ => return None,
        })
    }
}

#[derive(Default)]
struct Census {
    nodes: usize,
    /// Nodes, their inputs, outputs and attributes, tensors, and the like.
    parts: usize,
}

impl Census {
    fn count(&mut self, part: Part, mut rest: &[u8]) -> Result<(), DecodeError> {
        self.nodes += usize::from(part == Part::Node);
        self.parts += 1;
        while part != Part::Other && !rest.is_empty() {
            if let (tag, Some(content)) = next_field(&mut rest)?
                && let Some(child) = part.child(tag)
            {
                self.count(child, content)?;
            }
        }
        Ok(())
    }
}

#[test]
fn floods_of_empty_messages_are_refused_before_they_are_decoded() {
    let field = |tag: u8, content: Vec<u8>| {
        let mut bytes = vec![tag << 3 | 2];
        prost::encoding::encode_varint(content.len() as u64, &mut bytes);
        [bytes, content].concat()
    };
    let paths: [&[u8]; 13] = [
        &[8],
        &[7, 1],
        &[7, 5],
        &[7, 11],
        &[7, 12],
        &[7, 13],
        &[7, 15],
        &[7, 15, 1, 13],
        &[7, 1, 1],
        &[7, 1, 5],
        &[7, 5, 13],
        &[7, 1, 5, 9],
        &[7, 1, 5, 5, 13],
    ];
    for path in paths {
        let (last, outer) = path.split_last().unwrap();
        let flood = field(*last, Vec::new()).repeat(MAX_PARTS);
        let bytes = outer.iter().rfold(flood, |content, tag| field(*tag, content));
        let error = decode_model(&bytes).err().unwrap().to_string();
        assert!(error.contains("more than the limit"), "{path:?}: {error}");
    }
}
