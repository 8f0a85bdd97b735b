//! Files that a framework really writes, but seldom. Each is read right, or the import says what it lacks.

use itertools::Itertools;

use super::{import, outputs, refused};
use crate::shell::{ROOT, Shell, parse_csv, source};

const CASES: &str = "$ROOT/tests/cases/files";
const UNUSUAL: &str = "$ROOT/tests/imports/unusual";

fn read(path: &str) -> Vec<u8> {
    std::fs::read(path.replace("$ROOT", ROOT)).unwrap()
}

/// Checks that a file is taken whole, and that its last `y` is what the framework gave in float32.
#[track_caller]
fn ends_at(arguments: &str, signal: &str, want: &str) -> String {
    let shell = Shell::new();
    let said = import(&shell, arguments);
    let want = want.split(' ').map(|value| value.parse::<f64>().unwrap()).collect_vec();
    let got = outputs(&shell, &format!("--signal {signal}"));
    let last = &got[got.len() - want.len()..];
    assert!(last.iter().zip(&want).all(|(got, want)| (got - want).abs() < 1e-6), "{arguments}\n{last:?}\n{said}");
    assert!(!said.contains("left out"), "{arguments}\n{said}");
    said
}

#[test]
fn a_weight_in_disguise_is_read() {
    for (file, want, words) in [
        ("numpy-bias.pt", "0.1135894 0.1559705", "took `fc`"),
        ("quantised-head.pt", "0.1122555 0.1588762", "quantised weights"),
        ("tied.safetensors", "-0.1581294 0.2434340 2.1460075 -0.6447743 -1.1563711", "took `embedding`"),
        ("if-before-head.onnx", "0.2493773 -0.2698354", "from `x` to `107`"),
        ("joined-states.onnx", "0.4269576 -0.2469070", "from `x` to `98`"),
        ("keras-gru.onnx", "-0.2260631 -0.1068955", "to `dense_2`"),
        ("weight-norm.pt", "0.0093855 -0.1650199", "weight norm"),
    ] {
        let said = ends_at(&format!("{CASES}/{file}"), &format!("{CASES}/{file}.input.csv"), want);
        assert!(said.contains(words), "{said}");
    }
    let rows = parse_csv(&source("tests/imports/unusual/expected.csv"));
    assert_eq!(rows.len(), 21);
    for row in rows {
        let flags = if row["file"].starts_with("twice") { "--layers first,second" } else { "" };
        ends_at(&format!("{UNUSUAL}/{} {flags}", row["file"]), &format!("{UNUSUAL}/input.csv"), &row["y"]);
    }
}

#[test]
fn a_layer_used_twice_is_not_taken_for_one() {
    for file in ["twice.pt", "twice.safetensors"] {
        refused(&read(&format!("{UNUSUAL}/{file}")), "", &["`first`, `second`", "--layers"]);
    }
}

#[test]
fn an_entry_that_is_not_read_is_named() {
    for (file, words) in [
        ("list-bias.pt", ["`fc.bias`", "neither a tensor nor an array"]),
        ("meta-bias.pt", ["`fc.bias`", "`meta` device"]),
        ("parametrised-bias.pt", ["`fc.parametrizations.bias.original`", "remove_parametrizations"]),
        ("float8-bias.pt", ["such as float8", "`.float()`"]),
        ("packed.pt", ["`quantize_dynamic`", "before quantising"]),
    ] {
        refused(&read(&format!("{UNUSUAL}/{file}")), "", &words);
    }
    for (file, left) in [("settings.pt", "`fc_gain`, `temperature`"), ("activation.pt", "`activation`")] {
        refused(&read(&format!("{UNUSUAL}/{file}")), "", &[left, "`--head fc`"]);
        let said = import(&Shell::new(), &format!("{UNUSUAL}/{file} --head fc"));
        assert!(said.contains(&format!("left out {left}\n")), "{said}");
    }
}

#[test]
fn a_graph_that_is_not_followed_to_its_output_says_where_and_why() {
    let file = format!("{CASES}/divides-by-length.onnx");
    refused(&read(&file), "", &["Div node `/Div`", "the number of steps", "--head"]);
    let shell = Shell::new();
    import(&shell, &format!("{file} --head none"));
    assert!(!shell.read("m.toml").contains(" / "));
}

#[test]
fn a_head_that_is_not_plain_is_refused_with_the_reason() {
    for file in ["packed-head.pt", "adapted-head.pt"] {
        let path = format!("{UNUSUAL}/{file}");
        refused(&read(&path), "", &["`fc` fits as the head, but is not a plain linear", "`--head none`"]);
        assert!(import(&Shell::new(), &format!("{path} --head none")).contains("left out `fc"));
        refused(&read(&path), "--head fc", &["`fc` is not a plain linear module"]);
    }
}

#[test]
fn a_flag_does_not_overrule_the_activation_that_a_file_records() {
    let path = format!("{UNUSUAL}/relu-module.pt");
    assert!(import(&Shell::new(), &format!("{path} --activation relu")).contains("relu RNN"));
    refused(&read(&path), "--activation tanh", &["records another activation"]);
    for file in ["gru.pt", "rnn-tanh.onnx"] {
        refused(&super::sample(file), "--activation relu", &["`--activation`", "leave"]);
    }
}

#[test]
fn a_cast_that_rounds_is_named() {
    let said = import(&Shell::new(), &format!("{UNUSUAL}/half.onnx"));
    assert!(said.contains("in place of the cast to 16 bits `/Cast`"), "{said}");
}

#[test]
fn other_files_of_keras_are_refused_as_such() {
    for file in [
        super::dicts::zip(&[("metadata.json", br#"{"keras_version": "2.15.0"}"#), ("model.weights.h5", b"\x89HDF")]),
        b"\x89HDF\r\n\x1a\n".to_vec(),
        br#"{"gru/gru_cell/recurrent_kernel": [[1, 2, 3]]}"#.to_vec(),
    ] {
        refused(&file, "", &["only the `.keras` of Keras 3"]);
    }
}

#[test]
fn a_language_model_gets_its_logits() {
    let (shell, tied) = (Shell::new(), format!("{CASES}/tied.safetensors"));
    refused(&read(&tied), "--alphabet s,a,b,c,d", &["looks like a language model", "`--logits`", "`--classifier`"]);
    import(&shell, &format!("{tied} --alphabet s,a,b,c,d --classifier"));
    assert!(!shell.read("m.toml").contains("logits"));
    // Without an alphabet it judges no word.
    import(&shell, &tied);
    shell.refused("tarpit sweep m.toml -p fp16 --task anbn", &["alphabet"]);

    let flags = "--alphabet s,a,b,c,d --logits '<end>,a,b,c,d'";
    import(&shell, &format!("{tied} {flags} --threshold 0.125"));
    let keys = "logits = [\"<end>\", \"a\", \"b\", \"c\", \"d\"]\nthreshold = 0.125\n";
    assert!(shell.read("m.toml").ends_with(keys), "{}", shell.read("m.toml"));
    assert_eq!(outputs(&shell, "--word 'a b'").len(), 10);

    let tied = read(&tied);
    refused(&tied, &format!("{flags} --threshold 1"), &["below 1"]);
    refused(&tied, &format!("{flags} --threshold NaN"), &["threshold"]);
    refused(&tied, "--alphabet s,a,b,c,d --logits a,b", &["2 symbols", "5 elements"]);
    refused(&tied, "--alphabet s,a,b,c,d --logits s,a,b,c,e", &["`e`"]);
    refused(&tied, "--logits s,a,b,c,d", &["--alphabet"]);
    refused(&tied, "--alphabet s,a,b,c,d --threshold 0.1", &["--logits"]);
}
