//! The values that an If, Loop or Scan reads from within its subgraphs, which it does not list among its inputs.

use prost::DecodeError;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::proto::Node;

/// The messages on the way to a name.
#[derive(Clone, Copy)]
enum Part {
    Graph,
    Node,
    Attribute,
    Output,
    Name,
}

/// The first of the names that the subgraphs of `node` read for which `known` gives something.
///
/// A subgraph is never decoded, so neither its size nor its depth costs memory. One that is damaged reads nothing.
pub fn find_read<T>(node: &Node, known: impl Fn(&str) -> Option<T>) -> Option<T> {
    let graphs = node.attributes.iter().map(|attribute| (Part::Graph, attribute.graph.as_slice()));
    let mut open: Vec<(Part, &[u8])> = graphs.collect();
    while let Some((part, mut rest)) = open.pop() {
        if let Part::Name = part {
            match str::from_utf8(rest).ok().and_then(&known) {
                Some(found) => return Some(found),
                None => continue,
            }
        }
        let Ok((tag, content)) = next_field(&mut rest) else { continue };
        if !rest.is_empty() {
            open.push((part, rest));
        }
        let child = match (part, tag) {
            (Part::Graph, 1) => Part::Node,
            (Part::Graph, 12) => Part::Output,
            (Part::Node, 5) => Part::Attribute,
            (Part::Attribute, 6) => Part::Graph,
            (Part::Node | Part::Output, 1) => Part::Name,
            _ => continue,
        };
        open.extend(content.map(|content| (child, content)));
    }
    None
}

/// Takes a field off the front of a message. Tells its tag, and its content if that is a message or a string.
pub fn next_field<'a>(rest: &mut &'a [u8]) -> Result<(u32, Option<&'a [u8]>), DecodeError> {
    let (tag, wire_type) = decode_key(rest)?;
    let mut field = *rest;
    skip_field(wire_type, tag, rest, DecodeContext::default())?;
    if wire_type != WireType::LengthDelimited {
        return Ok((tag, None));
    }
    let len = decode_varint(&mut field)?;
    Ok((tag, Some(&field[..len as usize])))
}
