//! `tarpit import`, on models that PyTorch saved and on files made here.

mod amps;
mod dicts;
mod graphs;
mod keras;
mod networks;
pub mod onnx;
mod quantized;
mod spoil;
mod tflite;
mod unusual;

use itertools::Itertools;

use crate::shell::{ROOT, Shell, parse_csv, source};

const SAMPLES: &str = "$ROOT/tests/imports/pytorch";

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{ROOT}/tests/imports/pytorch/{name}")).unwrap()
}

/// Imports to `m.toml`, and tells what was said.
#[track_caller]
fn import(shell: &Shell, arguments: &str) -> String {
    let done = shell.run(&format!("tarpit import {arguments} -o m.toml"));
    assert!(done.status == Some(0) && done.stdout.is_empty(), "{arguments}\n{}", done.stderr);
    done.stderr
}

#[track_caller]
fn refused(bytes: &[u8], flags: &str, words: &[&str]) {
    let shell = Shell::new();
    shell.write("net", bytes).refused(&format!("tarpit import net {flags} -o m.toml"), words);
    assert_eq!(shell.ok("ls -A"), "net\n");
}

/// Every element of `y`, at every step of `m.toml`.
#[track_caller]
fn outputs(shell: &Shell, input: &str) -> Vec<f64> {
    let rows = shell.rows(&format!("tarpit trace m.toml -p fp64 {input} --watch y"));
    rows.iter().filter(|row| row["step"] != "0").map(|row| row["value"].parse().unwrap()).collect()
}

#[track_caller]
fn assert_outputs(shell: &Shell, input: &str, want: &[f64]) {
    let got = outputs(shell, input);
    let is_near = got.len() == want.len() && got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-12);
    assert!(is_near, "{got:?}\n{want:?}\n{}", shell.read("m.toml"));
}

#[test]
fn every_sample_gives_what_pytorch_gave() {
    let mut count = 0;
    for folder in ["tests/imports/pytorch", "tests/imports/pytorch-wide"] {
        for entry in std::fs::read_dir(format!("{ROOT}/{folder}")).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let model = name.split('.').next().unwrap();
            if model == "bilstm" || name.ends_with(".csv") || name.ends_with(".data") {
                continue;
            }
            let activation = model.strip_prefix("rnn-").filter(|_| name.ends_with(".pt"));
            let flag = activation.map(|name| format!("--activation {name}")).unwrap_or_default();
            let shell = Shell::new();
            let said = import(&shell, &format!("$ROOT/{folder}/{name} {flag}"));
            assert!(!said.contains("left out") && !said.contains("warning"), "{name}\n{said}");
            let rows = parse_csv(&source(&format!("{folder}/{model}.expected.csv")));
            let want = rows.iter().flat_map(|row| row.values()).map(|value| value.parse().unwrap()).collect_vec();
            assert_outputs(&shell, &format!("--signal $ROOT/{folder}/input.csv"), &want);
            count += 1;
        }
    }
    assert_eq!(count, 17);
}

#[test]
fn the_equations_keep_the_order_of_the_framework() {
    let shell = Shell::new();
    for (file, line) in [
        ("gru.pt", "n = tanh(Wn @ x + bxn + r * (Un @ h + bhn))\nh = (h - n) * z + n\n"),
        ("gru.onnx", "h = (1 - z) * n + z * h\n"),
        ("lstm2.pt", "i2 = sigmoid(Wi2 @ h1 + bxi2 + (Ui2 @ h2 + bhi2))\n"),
        ("lstm2.pt --head none", "readout = \"h2\"\n"),
        ("lstm2.onnx --head none", "readout = \"h2\"\n"),
        ("lstm2.onnx --layers /rnn/LSTM", "readout = \"h\"\n"),
    ] {
        import(&shell, &format!("{SAMPLES}/{file}"));
        assert!(shell.read("m.toml").contains(line), "{}", shell.read("m.toml"));
    }
}

#[test]
fn what_a_file_leaves_open_is_asked_for() {
    refused(&sample("rnn-relu.pt"), "", &["`rnn`", "--activation tanh", "--activation relu"]);
    refused(&sample("bilstm.pt"), "", &["`rnn`", "bidirectional"]);
    refused(&sample("bilstm.onnx"), "", &["`/rnn/LSTM`", "bidirectional"]);
    refused(&sample("gru.pt"), "--layers rnm", &["did you mean `rnn`?"]);
    refused(&sample("gru.onnx"), "--layers rnn", &["`/rnn/GRU`"]);
    refused(&sample("gru.onnx"), "--head tail", &["`/head/Add`"]);
    refused(&sample("gru.pt"), "--alphabet a,b", &["2 symbols", "3 inputs"]);
    refused(&sample("gru.pt"), "--alphabet a,b,a", &["listed twice"]);
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for name in ["gru.pt", "lstm2.legacy.pt", "gru.npz", "lstm2.safetensors", "gru.onnx"] {
        let bytes = sample(name);
        for len in [20, bytes.len() / 3, bytes.len() / 2, bytes.len() - 1] {
            refused(&bytes[..len], "", &["cut short"]);
        }
    }
    refused(b"", "", &["empty"]);
    refused(b"x,y\n1,2\n", "", &["not a PyTorch, ONNX"]);
}

#[test]
fn a_corrupt_file_never_crashes() {
    use rand::{RngExt, SeedableRng};
    let (shell, mut random) = (Shell::new(), rand_chacha::ChaCha8Rng::seed_from_u64(0));
    for name in ["gru.pt", "lstm2.legacy.pt", "gru.npz", "lstm2.safetensors", "lstm2.onnx"] {
        for round in 0..60 {
            let mut bytes = sample(name);
            let position = random.random_range(0..bytes.len());
            bytes[position] = random.random();
            let done = shell.write("net", bytes).run("tarpit import net -o m.toml");
            assert!(matches!(done.status, Some(0 | 2)), "{name}, round {round}: {}", done.stderr);
        }
    }
}

#[test]
fn no_input_is_overwritten() {
    let (shell, weights) = (Shell::new(), sample("lstm2.safetensors"));
    shell.write("m.safetensors", &weights);
    for file in ["m.safetensors", &format!("{SAMPLES}/gru.pt")] {
        assert!(import(&shell, file).contains("`m.weights.safetensors`"));
    }
    shell.refused("tarpit import m.safetensors -o m.safetensors", &["also reads"]);
    assert_eq!(std::fs::read(shell.path("m.safetensors")).unwrap(), weights);

    shell.ok(&format!("cp {SAMPLES}/gru.dynamo.* . && for _ in 1 2; do tarpit import gru.dynamo.onnx -o g.toml; done"));
    assert_eq!(shell.ok("ls g.*"), "g.safetensors\ng.toml\n");
    shell.refused("tarpit import gru.dynamo.onnx -o gru.dynamo.onnx.data", &["also reads"]);
    shell.refused("tarpit import gru.dynamo.onnx -o -", &["must name a file"]);
}
