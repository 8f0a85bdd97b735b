//! `.keras` files. `tests/imports/keras/make.py` makes the samples, and `python/tests/frameworks` tries every layer.

use itertools::Itertools;
use serde_json::{Value, json};

use super::spoil::{members, with_member};
use super::{import, outputs, refused};
use crate::shell::{ROOT, Shell, source};

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{ROOT}/tests/imports/keras/{name}.keras")).unwrap()
}

/// The sample, with the member of its layers at a path such as `/1/config/units` set.
fn edited(name: &str, path: &str, value: Value) -> Vec<u8> {
    let members = members(&sample(name));
    let index = members.iter().position(|member| member.0 == "config.json").unwrap();
    let mut config: Value = serde_json::from_slice(&members[index].1).unwrap();
    let (parent, key) = path.rsplit_once('/').unwrap();
    config.pointer_mut(&format!("/config/layers{parent}")).unwrap()[key] = value;
    with_member(&members, index, Some(("config.json", config.to_string().as_bytes())))
}

#[test]
fn a_model_gives_what_keras_gave_in_fp32() {
    for (name, line) in [("chain", "state h1, c1"), ("block", "state memory_h")] {
        let shell = Shell::new();
        let said = import(shell.write("net", sample(name)), "net");
        let got = outputs(&shell, "--signal $ROOT/tests/imports/amps/input.csv");
        let want = source(&format!("tests/imports/keras/{name}.expected.csv"));
        let want = want.lines().map(|line| line.parse::<f64>().unwrap()).collect_vec();
        let is_near = got.iter().zip_eq(&want).all(|(got, want)| (got - want).abs() < 1e-6);
        assert!(is_near && want.len() >= 24, "{name}\n{got:?}\n{want:?}");
        assert!(shell.read("m.toml").contains(line) && !said.contains("left out"), "{name}\n{said}");
    }
}

#[test]
fn what_is_not_read_is_refused_by_name() {
    let history = "/2/inbound_nodes/0/args/0/config/keras_history";
    let cases = [
        ("chain", "/0/config/batch_shape", json!([null, null, 1, 1]), "`[batch, time, channels]`"),
        ("chain", "/1/config/go_backwards", json!(true), "`lstm`: it runs backwards"),
        ("chain", "/1/config/return_sequences", json!(false), "`gru`: a layer that runs along another axis"),
        ("chain", "/1/config/units", json!(3), "not [1, 12]"),
        ("chain", "/1/config/use_bias", json!(false), "more weights"),
        ("chain", "/1/config/time_major", json!(true), "`time_major`"),
        ("chain", "/2/config/reset_after", json!(false), "not [6]"),
        ("chain", "/3/config/activation", json!("sparsemax"), "`sparsemax`"),
        ("chain", "/3/config/dtype", json!("int8_from_float32"), "int8_from_float32"),
        ("chain", "/3/module", json!("mine"), "`Dense` of the module `mine`"),
        ("chain", "/3/class_name", json!("Dropout"), "no layer has `/layers/dense/vars/0`"),
        ("block", "/1/config/layers/1/config/padding", json!("same"), "`encoder/conv1d`: its `padding`"),
        ("block", "/1/config/layers/2/config/axis", json!(1), "`axis`"),
        ("block", "/2/inbound_nodes/0/kwargs/training", json!(true), "`training`"),
        ("block", history, json!(["head", 0, 0]), "do not connect"),
    ];
    for (name, path, value, words) in cases {
        refused(&edited(name, path, value), "", &[words]);
    }
    refused(&sample("chain"), "--head none", &["`--head`", "taken whole"]);
}
