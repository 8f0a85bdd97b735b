//! Removes or spoils each tensor and node of the sample networks in turn. The import must then be the same, or be refused.

use std::io::{Cursor, Read};

use itertools::Itertools;
use prost::encoding::{DecodeContext, decode_key, decode_varint, skip_field};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::dicts::zip;
use super::onnx::{Bytes, field, number};
use super::{SAMPLES, sample};
use crate::shell::Shell;

/// An import to compare others with.
struct Original {
    shell: Shell,
    flags: &'static str,
    files: [Bytes; 2],
}

impl Original {
    fn of(bytes: &[u8], flags: &'static str) -> Self {
        let shell = Shell::new();
        shell.write("net", bytes).ok(&format!("cp {SAMPLES}/*.data ."));
        super::import(&shell, &format!("net {flags}"));
        Self { files: written(&shell), shell, flags }
    }

    #[track_caller]
    fn check(&self, spoilt: &[u8], how: &str) {
        let done = self.shell.write("net", spoilt).run(&format!("exec tarpit import net {} -o m.toml", self.flags));
        match done.status {
            Some(2) => assert!(done.stderr.starts_with("error: "), "{how}\n{}", done.stderr),
            Some(0) => assert!(written(&self.shell) == self.files, "{how}\n{}", done.stderr),
            status => panic!("{how}: {status:?}\n{}", done.stderr),
        }
    }
}

fn written(shell: &Shell) -> [Bytes; 2] {
    ["m.toml", "m.safetensors"].map(|name| std::fs::read(shell.path(name)).unwrap())
}

/// `bytes` with one letter in `range` changed.
fn misspelt(bytes: &[u8], range: std::ops::Range<usize>, random: &mut ChaCha8Rng) -> Bytes {
    let mut bytes = bytes.to_vec();
    bytes[random.random_range(range)] = b'Q';
    bytes
}

pub fn members(archive: &[u8]) -> Vec<(String, Bytes)> {
    let mut archive = zip::ZipArchive::new(Cursor::new(archive)).unwrap();
    let names = archive.file_names().flatten().map(String::from).collect_vec();
    let member = |name: String| {
        let mut bytes = Vec::new();
        archive.by_name(&name).unwrap().read_to_end(&mut bytes).unwrap();
        (name, bytes)
    };
    names.into_iter().map(member).collect()
}

/// The archive with another member, or none, at `index`.
pub fn with_member(members: &[(String, Bytes)], index: usize, new: Option<(&str, &[u8])>) -> Bytes {
    let mut members = members.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())).collect_vec();
    members.splice(index..=index, new);
    zip(&members)
}

#[test]
fn each_tensor_of_a_safetensors_file() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let bytes = sample("lstm2.safetensors");
    let (original, file) = (Original::of(&bytes, ""), SafeTensors::deserialize(&bytes).unwrap());
    let tensors = file.tensors().into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).collect_vec();
    assert_eq!(tensors.len(), 10);
    for (index, (name, view)) in tensors.iter().enumerate() {
        let (data, shape) = (view.data(), view.shape().to_vec());
        let mut with_nan = data.to_vec();
        with_nan[4 * random.random_range(0..data.len() / 4)..][..4].copy_from_slice(&f32::NAN.to_le_bytes());
        let other_name = String::from_utf8(misspelt(name.as_bytes(), 0..name.len(), &mut random)).unwrap();
        let new = |dtype, shape, data| Some((name.clone(), TensorView::new(dtype, shape, data).unwrap()));
        for (how, tensor) in [
            ("removed", None),
            ("misspelt", Some((other_name, view.clone()))),
            ("moved inward", Some((format!("{name}.data"), view.clone()))),
            ("with a NaN", new(Dtype::F32, shape.clone(), &with_nan)),
            ("of another rank", new(Dtype::F32, [&[1], &shape[..]].concat(), data)),
            ("of an unknown type", new(Dtype::F8_E8M0, shape.clone(), &data[..data.len() / 4])),
        ] {
            let mut tensors = tensors.clone();
            tensors.splice(index..=index, tensor);
            original.check(&safetensors::serialize(tensors, None).unwrap(), &format!("{name} {how}"));
        }
    }
}

#[test]
fn each_member_of_an_archive() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for file in ["gru.npz", "gru.checkpoint.pth", "lstm2.pt", "lstm-proj.pt", "lstm-nobias.pt"] {
        let (original, members) = (Original::of(&sample(file), ""), members(&sample(file)));
        for (index, (name, bytes)) in members.iter().enumerate() {
            let other_name = String::from_utf8(misspelt(name.as_bytes(), 0..name.len(), &mut random)).unwrap();
            let cut = &bytes[..random.random_range(0..bytes.len())];
            for (how, member) in
                [("removed", None), ("misspelt", Some((&*other_name, &bytes[..]))), ("cut", Some((&**name, cut)))]
            {
                original.check(&with_member(&members, index, member), &format!("{file}: {name} {how}"));
            }
        }
    }
}

/// Where each key of a JSON text is.
fn keys(text: &[u8]) -> Vec<std::ops::Range<usize>> {
    let quotes = text.iter().positions(|byte| *byte == b'"').tuples();
    quotes.filter(|(_, end)| text[end + 1] == b':').map(|(start, end)| start + 1..end).collect()
}

#[test]
fn each_member_key_and_link_of_a_keras_file() {
    let mut random = ChaCha8Rng::seed_from_u64(5);
    for file in ["chain", "block"].map(super::keras::sample) {
        let (original, members) = (Original::of(&file, ""), members(&file));
        for (index, (name, bytes)) in members.iter().enumerate() {
            let check = |how: String, spoilt: &[u8]| {
                original.check(&with_member(&members, index, Some((name, spoilt))), &format!("{name} {how}"));
            };
            (0..5).for_each(|_| check("cut".to_owned(), &bytes[..random.random_range(0..bytes.len())]));
            // In HDF5, the names of the groups and the weights, and the marks of the nodes that list them.
            let words =
                ["vars\0", "cell\0", "layers\0", "dense", "gru", "\x000\0", "\x001\0", "\x002\0", "SNOD", "TREE"];
            let marks =
                (0..bytes.len()).filter(|&at| words.iter().any(|word| bytes[at..].starts_with(word.as_bytes())));
            let places = if name.ends_with(".h5") { marks.map(|at| at + 1..at + 2).collect() } else { keys(bytes) };
            for place in places {
                check(format!("misspelt at {place:?}"), &misspelt(bytes, place, &mut random));
            }
            original.check(&with_member(&members, index, None), &format!("{name} removed"));
        }
    }
}

/// Where each tensor's key ends in a pickle from `torch.save`, and where the call that makes the tensor does.
fn pickled_tensors(pickle: &[u8]) -> Vec<(std::ops::Range<usize>, usize)> {
    let key = |start: usize| {
        let &[b'X', len, 0, 0, 0, ref rest @ ..] = &pickle[start..] else { return None };
        let text = str::from_utf8(rest.get(..len.into())?).ok()?;
        (text.contains(".weight") || text.contains(".bias")).then_some(start + 5..start + 5 + text.len())
    };
    // The call is a TUPLE, a BINPUT and a REDUCE.
    let end = |from: usize| (from..).find(|&at| matches!(pickle[at..], [b't', b'q', _, b'R', ..])).unwrap() + 4;
    (0..pickle.len()).filter_map(key).map(|key| (key.clone(), end(key.end))).collect()
}

#[test]
fn each_tensor_of_a_pickle() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    for (file, flags, count) in [
        ("gru.checkpoint.pth", "", 6),
        ("lstm2.pt", "", 10),
        ("lstm-proj.pt", "", 7),
        ("lstm-nobias.pt", "--head none", 4),
        ("rnn-relu.pt", "--activation relu", 6),
    ] {
        let (original, members) = (Original::of(&sample(file), flags), members(&sample(file)));
        let (index, (name, pickle)) = members.iter().find_position(|member| member.0.ends_with("data.pkl")).unwrap();
        let tensors = pickled_tensors(pickle);
        assert_eq!(tensors.len(), count, "{file}");
        for (key, end) in tensors {
            // Opcodes that put something else in the place of the tensor: None, a float, text, a list and a dict that
            // hold it, an object that holds it, and one that does not.
            let others = [
                "0N",
                "0F0.5\n",
                "0Vx\n",
                "p999\n0(g999\nl",
                "p999\n0(Vx\ng999\nd",
                "p999\n0cm\nf\n(g999\ntR",
                "0cm\nf\n)R",
            ];
            let replaced = others.map(|other| (other, [&pickle[..end], other.as_bytes(), &pickle[end..]].concat()));
            for (how, spoilt) in replaced.into_iter().chain([("misspelt", misspelt(pickle, key.clone(), &mut random))])
            {
                let how = format!("{file}: {} {how:?}", String::from_utf8_lossy(&pickle[key.clone()]));
                original.check(&with_member(&members, index, Some((name, &spoilt))), &how);
            }
        }
    }
}

/// The fields of a message, each with its tag and all its bytes.
fn fields(mut rest: &[u8]) -> Vec<(u32, &[u8])> {
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let start = rest;
        let (tag, wire_type) = decode_key(&mut rest).unwrap();
        skip_field(wire_type, tag, &mut rest, DecodeContext::default()).unwrap();
        fields.push((tag, &start[..start.len() - rest.len()]));
    }
    fields
}

fn content(mut field: &[u8]) -> &[u8] {
    decode_key(&mut field).and_then(|_| decode_varint(&mut field)).unwrap();
    field
}

fn contents(message: &[u8], tag: u32) -> impl Iterator<Item = &[u8]> {
    fields(message).into_iter().filter(move |field| field.0 == tag).map(|field| content(field.1))
}

fn without(message: &[u8], tag: u32) -> Bytes {
    fields(message).into_iter().filter(|field| field.0 != tag).flat_map(|field| field.1.to_vec()).collect()
}

/// What may stand in the place of a node. Of two values for one field, the later counts.
fn spoilt_nodes(node: &[u8], random: &mut ChaCha8Rng) -> Vec<(&'static str, Bytes)> {
    let operator = contents(node, 4).next().unwrap();
    let unknown = misspelt(operator, 0..operator.len(), random);
    let outputs: Bytes = contents(node, 2).flat_map(|name| field(2, name)).collect();
    let branch = field(5, [field(1, "then_branch"), field(6, field(1, node))].concat());
    vec![
        ("unknown", field(1, [node, &field(4, unknown)].concat())),
        ("of another domain", field(1, [node, &field(7, "com.example")].concat())),
        ("inside an If", field(1, [outputs, field(4, "If"), branch].concat())),
        ("without its inputs", field(1, without(node, 1))),
    ]
}

fn spoilt_tensors(tensor: &[u8], random: &mut ChaCha8Rng) -> Vec<(&'static str, Bytes)> {
    let name = contents(tensor, 8).next().unwrap();
    vec![
        ("made an input", field(11, field(1, name))),
        ("of an unknown type", field(5, [tensor, &number(2, random.random_range(17..24))].concat())),
        ("longer", field(5, [tensor, &number(1, random.random_range(2..9))].concat())),
        ("without its data", field(5, without(&without(tensor, 9), 13))),
    ]
}

#[test]
fn each_node_and_tensor_of_a_graph() {
    let mut random = ChaCha8Rng::seed_from_u64(4);
    for file in ["gru.onnx", "gru.dynamo.onnx", "lstm2.onnx", "lstm2.dynamo.onnx", "rnn-relu.onnx", "rnn-tanh.onnx"] {
        let model = sample(file);
        let (original, parts) = (Original::of(&model, ""), fields(contents(&model, 7).next().unwrap()));
        assert!(parts.iter().filter(|part| matches!(part.0, 1 | 5)).count() > 5);
        for (index, &(tag, part)) in parts.iter().enumerate() {
            let others = match tag {
                1 => spoilt_nodes(content(part), &mut random),
                5 => spoilt_tensors(content(part), &mut random),
                _ => continue,
            };
            for (how, other) in others.into_iter().chain([("removed", Vec::new())]) {
                let mut graph = parts.iter().map(|part| part.1).collect_vec();
                graph[index] = &other;
                let spoilt = [without(&model, 7), field(7, graph.concat())].concat();
                original.check(&spoilt, &format!("{file}: part {index} {how}"));
            }
        }
    }
}
