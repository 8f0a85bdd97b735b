//! Writes ONNX models, field by field. Messages are joined by putting their bytes together.

use prost::encoding::encode_varint;

pub type Bytes = Vec<u8>;

pub fn number(tag: u64, value: i64) -> Bytes {
    let mut bytes = Vec::new();
    encode_varint(tag << 3, &mut bytes);
    encode_varint(value as u64, &mut bytes);
    bytes
}

pub fn field(tag: u64, content: impl AsRef<[u8]>) -> Bytes {
    let mut bytes = Vec::new();
    encode_varint(tag << 3 | 2, &mut bytes);
    encode_varint(content.as_ref().len() as u64, &mut bytes);
    [&bytes, content.as_ref()].concat()
}

fn numbers(tag: u64, values: &[i64]) -> Bytes {
    values.iter().flat_map(|&value| number(tag, value)).collect()
}

fn singles(values: &[f64]) -> Bytes {
    values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect()
}

pub fn initializer(name: &str, dims: &[i64], data_type: i64, data: Bytes) -> Bytes {
    field(5, [numbers(1, dims), number(2, data_type), field(8, name), data].concat())
}

pub fn weight(name: &str, dims: &[i64], values: &[f64]) -> Bytes {
    initializer(name, dims, 1, field(4, singles(values)))
}

pub fn list(name: &str, dims: &[i64], values: &[i64]) -> Bytes {
    initializer(name, dims, 7, numbers(7, values))
}

/// A size of 0 is left open.
pub fn input(name: &str, dims: &[i64]) -> Bytes {
    let shape: Bytes = dims.iter().flat_map(|&dim| field(1, number(1, dim))).collect();
    field(11, [field(1, name), field(2, field(1, field(2, shape)))].concat())
}

pub fn output(name: &str) -> Bytes {
    field(12, field(1, name))
}

/// Reads `OPERATOR IN,IN OUT,OUT NAME=VALUE...`. A list ends in a comma, and a float has a point.
pub fn node(line: &str) -> Bytes {
    let words: Vec<&str> = line.split(' ').collect();
    let names = |tag, list: &str| list.split(',').flat_map(|name| field(tag, name)).collect::<Bytes>();
    let attribute = |word: &&str| {
        let (name, values) = word.split_once('=').unwrap();
        let is_list = values.ends_with(',');
        let value = |text: &str| match (text.parse::<i64>(), text.parse::<f64>()) {
            (Ok(integer), _) => number(if is_list { 8 } else { 3 }, integer),
            (_, Ok(float)) => [vec![if is_list { 7 } else { 2 } << 3 | 5], singles(&[float])].concat(),
            _ => field(if is_list { 9 } else { 4 }, text),
        };
        field(5, [field(1, name), values.split_terminator(',').flat_map(value).collect()].concat())
    };
    let attributes = words[3..].iter().flat_map(attribute).collect();
    field(1, [names(1, words[1]), names(2, words[2]), field(4, words[0]), attributes].concat())
}

/// `nodes` are separated by `; `. If `values` declare no output, it is the first of the last node.
pub fn model(values: &[Bytes], nodes: &str) -> Bytes {
    let mut graph = [values.concat(), nodes.split("; ").flat_map(node).collect()].concat();
    if !values.iter().any(|value| value[0] == output("")[0]) {
        let outputs = nodes.rsplit("; ").next().unwrap().split(' ').nth(2).unwrap();
        graph.extend(output(outputs.split(',').next().unwrap()));
    }
    [number(1, 10), field(7, graph), field(8, number(2, 22))].concat()
}
