//! The files of Neural Amp Modeler and RTNeural. `tests/imports/amps/make.py` makes the samples.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{import, outputs, refused};
use crate::shell::{Shell, source};

fn sample(name: &str) -> Value {
    json5::from_str(&source(&format!("tests/imports/amps/{name}"))).unwrap()
}

/// The sample, with the member at a path such as `/config/head` set.
fn edited(name: &str, path: &str, value: Value) -> Vec<u8> {
    let (mut file, (parent, key)) = (sample(name), path.rsplit_once('/').unwrap());
    file.pointer_mut(parent).unwrap()[key] = value;
    file.to_string().into_bytes()
}

#[track_caller]
fn gives_the_outputs_of(name: &str, bytes: &[u8], tolerance: f64) {
    let shell = Shell::new();
    import(shell.write("net", bytes), "net");
    let got = outputs(&shell, "--signal $ROOT/tests/imports/amps/input.csv");
    let want = source(&format!("tests/imports/amps/{name}.expected.csv"));
    let want = want.lines().map(|line| line.parse::<f64>().unwrap()).collect_vec();
    let is_near = got.iter().zip_eq(&want).all(|(got, want)| (got - want).abs() < tolerance);
    assert!(is_near && want.len() >= 24, "{name}\n{got:?}\n{want:?}\n{}", shell.read("m.toml"));
}

#[test]
fn an_amp_gives_what_its_package_gave() {
    for name in ["lstm", "wavenet", "gated", "unusual"] {
        gives_the_outputs_of(name, sample(&format!("{name}.nam")).to_string().as_bytes(), 1e-12);
    }
}

#[test]
fn a_file_of_rtneural_gives_what_keras_gave_in_fp32() {
    for name in ["recurrent", "convolutions"] {
        gives_the_outputs_of(name, sample(&format!("{name}.json")).to_string().as_bytes(), 1e-6);
    }
}

#[test]
fn a_wavenet_of_version_0_5_is_the_same_network() {
    let array = json!({
        "input_size": 1, "condition_size": 1, "head_size": 1, "channels": 2, "kernel_size": 3, "dilations": [1, 2],
        "activation": "Tanh", "gated": true, "head_bias": true,
    });
    let mut file = sample("gated.nam");
    (file["version"], file["config"]["layers"]) = (json!("0.5.4"), json!([array]));
    gives_the_outputs_of("gated", file.to_string().as_bytes(), 1e-12);
}

#[test]
fn an_amp_is_read_as_people_save_it() {
    let text = format!("\u{feff}{:#}", sample("lstm.nam")).replace('\n', "\r\n").replace("\"lstm\"", "NaN");
    gives_the_outputs_of("lstm", text.as_bytes(), 1e-12);
}

#[test]
fn what_is_not_read_is_refused_by_name() {
    let cases = [
        ("lstm.nam", "/architecture", json!("ConvNet"), "`ConvNet`"),
        ("lstm.nam", "/version", json!("0.8.0"), "`0.8.0`"),
        ("lstm.nam", "/gain", json!(2), "`gain`"),
        ("lstm.nam", "/config/parametric", json!({}), "`parametric`"),
        ("lstm.nam", "/config/num_layers", json!(1), "`config` calls for 70"),
        ("lstm.nam", "/config/num_layers", json!(3), "`config` calls for more"),
        ("lstm.nam", "/config/hidden_size", json!(0), "`hidden_size`"),
        ("lstm.nam", "/weights", json!([1, null]), "element 1"),
        ("wavenet.nam", "/config/head", json!({"channels": 2}), "`head`"),
        ("wavenet.nam", "/config/condition_dsp", json!({}), "`condition_dsp`"),
        ("wavenet.nam", "/config/layers", json!([]), "`layers`"),
        ("wavenet.nam", "/config/layers/0/conv_pre_film/active", json!(true), "`conv_pre_film`"),
        ("wavenet.nam", "/config/layers/0/head1x1/active", json!(true), "`head1x1`"),
        ("wavenet.nam", "/config/layers/0/layer1x1/active", json!(false), "`layer1x1`"),
        ("wavenet.nam", "/config/layers/0/groups_input", json!(3), "`groups_input`"),
        ("wavenet.nam", "/config/layers/0/gating_mode", json!("blended"), "`blended`"),
        ("wavenet.nam", "/config/layers/0/activation", json!("Fasttanh"), "`Fasttanh`"),
        ("wavenet.nam", "/config/layers/0/activation", json!({"type": "Tanh", "gain": 2}), "`gain`"),
        ("wavenet.nam", "/config/layers/0/dilations", json!([1, 1 << 24]), "limit"),
        ("wavenet.nam", "/config/layers/0/kernel_sizes", json!([3]), "`kernel_sizes`"),
        ("wavenet.nam", "/config/layers/0/head/out_channels", json!(1), "the head before it"),
        ("wavenet.nam", "/config/layers/1/input_size", json!(2), "`input_size`"),
        ("recurrent.json", "/in_skip", json!(1), "`in_skip`"),
        ("recurrent.json", "/in_shape", json!([null, null, 4, 1]), "`in_shape`"),
        ("recurrent.json", "/layers/0/type", json!("conv2d"), "`conv2d`"),
        ("recurrent.json", "/layers/0/activation", json!("gelu"), "`gelu`"),
        ("recurrent.json", "/layers/0/weights", json!([[[1, 2], [3]]]), "differ in length"),
        ("recurrent.json", "/layers/1/activation", json!("relu"), "relu"),
        ("recurrent.json", "/layers/1/go_backwards", json!(true), "`go_backwards`"),
        ("recurrent.json", "/layers/2/shape", json!([null, null, 4]), "shapes"),
        ("convolutions.json", "/layers/0/strides", json!([2]), "`strides`"),
        ("convolutions.json", "/layers/0/padding", json!("same"), "`padding`"),
        ("convolutions.json", "/layers/2/weights", json!([[[1, 2], [3, 4]]]), "PReLU"),
    ];
    for (name, path, value, word) in cases {
        refused(&edited(name, path, value), "", &[word]);
    }
    refused(sample("lstm.nam").to_string().as_bytes(), "--head none", &["`--head`", "taken whole"]);
}

#[test]
fn a_state_dict_may_name_its_architecture() {
    let file = json!({"architecture": "RNN", "weights": {"cell.weight_ih": [[2]], "cell.weight_hh": [[1]]}});
    let shell = Shell::new();
    import(shell.write("net", file.to_string()).write("x.csv", "1\n2\n"), "net --activation relu");
    assert_eq!(outputs(&shell, "--signal x.csv"), [2.0, 6.0]);
}
