//! Counts what a file holds before it is decoded, since an empty message takes 2 bytes there and 200 in memory.

use prost::DecodeError;

use super::subgraph::next_field;

/// The parts of `proto` that hold lists of messages or strings.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Model,
    Graph,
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
            (Self::Graph, 1) => Self::Node,
            (Self::Node, 5) => Self::Attribute,
            (Self::Graph, 15) => Self::SparseTensor,
            (Self::Graph | Self::Attribute, 5) | (Self::SparseTensor, 1 | 2) => Self::Tensor,
            (Self::Model, 8)
            | (Self::Graph, 11..=13)
            | (Self::Node, 1 | 2)
            | (Self::Attribute, 9)
            | (Self::Tensor, 13) => Self::Other,
            _ => return None,
        })
    }
}

#[derive(Default)]
pub struct Census {
    pub nodes: usize,
    /// Nodes, their inputs, outputs and attributes, tensors, and the like.
    pub parts: usize,
}

impl Census {
    pub fn of(model: &[u8]) -> Result<Self, DecodeError> {
        let mut census = Self::default();
        census.count(Part::Model, model).map(|()| census)
    }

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
        let flood = field(*last, Vec::new()).repeat(super::MAX_PARTS);
        let bytes = outer.iter().rfold(flood, |content, tag| field(*tag, content));
        let error = super::chain(&bytes, None, &super::Options::default()).err().unwrap().to_string();
        assert!(error.contains("more than the limit"), "{path:?}: {error}");
    }
}
