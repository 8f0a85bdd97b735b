//! State dicts of the kinds that the samples lack.

use std::io::{Cursor, Write};

use itertools::Itertools;

use super::{assert_outputs, import, refused};
use crate::shell::Shell;

/// An `nn.RNNCell` that with ReLU gives `h = 2 x + h`.
const CELL: &str = r#""cell.weight_ih": [[2]], "cell.weight_hh": [[1]]"#;
const RELU: &str = "--activation relu";

fn json(members: &[&str]) -> Vec<u8> {
    format!("{{{}}}", members.join(", ")).into_bytes()
}

/// Imports a file, and checks `y` on the signal 1, 2.
#[track_caller]
fn gives(bytes: &[u8], flags: &str, want: &[f64]) -> String {
    let shell = Shell::new();
    let said = import(shell.write("net", bytes).write("x.csv", "1\n2\n"), &format!("net {RELU} {flags}"));
    assert_outputs(&shell, "--signal x.csv", want);
    said
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A key and a tensor on storage 0, in the pickle opcodes that are text.
fn tensor(name: &str, class: &str, offset: i64, dims: [i64; 2], strides: [i64; 2]) -> String {
    let [dims, strides] = [dims, strides].map(|[a, b]| format!("(I{a}\nI{b}\nt"));
    let storage = format!("(Vstorage\nctorch\n{class}Storage\nV0\nVcuda:0\nI8\ntQ");
    format!("V{name}\nctorch._utils\n_rebuild_tensor_v2\n({storage}I{offset}\n{dims}{strides}tR")
}

fn checkpoint(items: &str, storage: &[u8]) -> Vec<u8> {
    zip(&[("any/data.pkl", format!("({items}d.").as_bytes()), ("any/data/0", storage)])
}

/// [`CELL`], on a storage of the bfloat16 values 1 and 2.
fn pickled_cell() -> (String, [u8; 4]) {
    let weight = |name, offset| tensor(name, "BFloat16", offset, [1, 1], [1, 1]);
    (weight("weight_ih", 1) + &weight("weight_hh", 0), [0x80, 0x3f, 0, 0x40])
}

#[test]
fn modules_are_chosen_and_never_guessed() {
    let (second, head) = (r#""top.weight_ih": [[3]], "top.weight_hh": [[0]]"#, r#""a.weight": [[5]], "a.bias": [1]"#);
    refused(&json(&[CELL, second]), RELU, &["`cell`, `top`", "--layers"]);
    gives(&json(&[CELL, second, head]), "--layers cell,top", &[31.0, 91.0]);
    gives(&json(&[CELL, second]), "--layers top", &[3.0, 6.0]);
    refused(&json(&[CELL, second, head]), &format!("{RELU} --layers top"), &["`a` fits as the head", "--head"]);
    let said = gives(&json(&[CELL, second, head]), "--layers top --head none", &[3.0, 6.0]);
    assert!(said.contains("left out `a`, `cell`"), "{said}");

    let two_heads = json(&[CELL, head, r#""b.weight": [[-1]], "b.bias": [0]"#]);
    refused(&two_heads, RELU, &["`a`, `b`", "--head"]);
    gives(&two_heads, "--head b", &[-2.0, -6.0]);
    gives(&two_heads, "--head none", &[2.0, 6.0]);
    refused(&json(&[CELL, r#""a.weight": [[5]]"#]), RELU, &["head or an embedding"]);
    refused(&json(&[head]), "", &["`weight_ih`", "`a`"]);
}

#[test]
fn every_entry_is_taken_or_named() {
    let modules =
        (10..40).map(|index| format!(r#""m{index}": {{"a": {{"mean": [1], "var": [1]}}, "b": [1]}}"#)).join(", ");
    let crowded = json(&[CELL, &modules, r#""cell.h0": [1], "gain": 2"#]);
    refused(&crowded, RELU, &["`cell.h0`, `gain`, `m10`", "`--head none`"]);
    let said = gives(&crowded, "--head none", &[2.0, 6.0]);
    let names = (10..40).map(|index| format!("`m{index}`")).join(", ");
    assert!(said.contains(&format!("left out `cell.h0`, `gain`, {names}\n")), "{said}");

    let one_bias = json(&[CELL, r#""cell.bias_ih": [1]"#]);
    refused(&one_bias, RELU, &["lacks some of its biases", "`--zero-biases`"]);
    gives(&one_bias, "--zero-biases", &[3.0, 8.0]);
    let head = r#""fc": {"weight": [[5]], "bias": [1], "activation": "tanh"}"#;
    refused(&json(&[CELL, head]), RELU, &["`fc.activation`", "`--head fc`"]);
    assert!(gives(&json(&[CELL, head]), "--head fc", &[11.0, 31.0]).contains("left out `fc.activation`"));
    let optimizer =
        r#""adam": {"state": {"0": {"step": 3, "exp_avg": [[1]]}}, "param_groups": [{"lr": 0.1, "params": [0]}]}"#;
    assert!(gives(&json(&[&format!(r#""net": {{{CELL}}}"#), optimizer]), "", &[2.0, 6.0]).contains("left out `adam"));
    for bias in ["1", r#""1""#, r#"["1"]"#, r#"{"data": [1]}"#] {
        refused(&json(&[CELL, &format!(r#""cell.bias_ih": {bias}"#)]), RELU, &["`cell.bias_ih"]);
    }
}

#[test]
fn an_embedding_reads_symbols() {
    for (name, flags) in [("embed", ""), ("table", ""), ("table", "--layers table,cell")] {
        let shell = Shell::new();
        shell.write("net", json(&[CELL, &format!(r#""{name}.weight": [[1], [10]]"#)]));
        import(&shell, &format!("net {RELU} --alphabet a,b {flags}"));
        assert_outputs(&shell, "--word 'b a'", &[20.0, 22.0]);
    }
}

#[test]
fn skip_adds_the_input_to_the_output() {
    let weights = format!(r#""state_dict": {{{CELL}, "lin.weight": [[10]], "lin.bias": [0]}}"#);
    gives(&json(&[r#""model_data": {"skip": 1, "loss": NaN}"#, &weights]), "", &[21.0, 62.0]);
    gives(&json(&[r#""model_data": {"skip": 0}"#, &weights]), "", &[20.0, 60.0]);
}

#[test]
fn json_numbers_keep_every_digit() {
    let (shell, number) = (Shell::new(), "0.21987654321098765");
    shell.write("net", json(&[&CELL.replace('2', number)])).write("x.csv", "1\n");
    import(&shell, &format!("net {RELU}"));
    let values = shell.cells("tarpit trace m.toml -p fp64 --signal x.csv --watch y", &["value"]);
    assert_eq!(values[1].parse::<f64>(), number.parse());
}

#[test]
fn bad_weights_are_named() {
    for (weight, cause) in
        [("[NaN]", "NaN"), ("[1e999]", "finite"), ("[1], [1, 2]", "equal length"), ("[1], [2]", "shape")]
    {
        refused(&json(&[&CELL.replace("[2]", weight)]), RELU, &["`cell.weight_ih`", cause]);
    }
    refused(&json(&[CELL, r#""cell.bias_ih_orig": [1]"#]), RELU, &["pruning"]);
    refused(&json(&[CELL])[..30], RELU, &["line 1"]);
    refused(format!(r#"{{"a": {}"#, "[".repeat(100_000)).as_bytes(), "", &["64 levels"]);
}

#[test]
fn names_from_the_file_stay_text() {
    let shell = Shell::new();
    shell.write("net", json(&[&CELL.replace("cell", r#"\u001b[2J\"\"\"\n; h = 7 #"#)])).write("x.csv", "1\n2\n");
    assert!(!(import(&shell, &format!("net {RELU}")) + &shell.read("m.toml")).contains('\x1b'));
    assert_outputs(&shell, "--signal x.csv", &[2.0, 6.0]);
}

#[test]
fn tensors_are_windows_on_a_storage() {
    let storage = [9.0, 1.0, 0.0, 2.0, 0.0].into_iter().flat_map(|value| half::f16::from_f32(value).to_le_bytes());
    // W = [[1], [2]], and U = [[1, 2], [0, 0]] as the transpose of what is stored.
    let items = tensor("weight_ih", "Half", 1, [2, 1], [2, 1]) + &tensor("weight_hh", "Half", 1, [2, 2], [1, 2]);
    gives(&checkpoint(&items, &storage.collect_vec()), "", &[1.0, 2.0, 7.0, 4.0]);
}

#[test]
fn a_pickle_is_only_data() {
    let (cell, storage) = pickled_cell();
    let (call, cycle) = ("Vhook\ncos\nsystem\n(Vtouch called\ntR", "Vloop\n]p0\ng0\na");
    let doubling = (0..200).map(|level| format!("V{level}\n(g{level}\ng{level}\ntp{}\n", level + 1)).join("");
    let deep = format!("Vdeep\n{}{}", "(".repeat(100_000), "t".repeat(100_000));
    let module = format!("Vmodel\ncmine\nNet\n)R(V_parameters\n({cell}ddb");
    let shell = Shell::new();
    shell
        .write("net", checkpoint(&[call, cycle, &doubling, &deep, &module].concat(), &storage))
        .write("x.csv", "1\n2\n");
    assert!(import(&shell, &format!("net {RELU} --head none")).contains("took `model`"));
    assert_outputs(&shell, "--signal x.csv", &[2.0, 6.0]);
    assert!(!shell.path("called").exists());
}

#[test]
fn a_tensor_cannot_outgrow_its_file() {
    let (cell, storage) = pickled_cell();
    for (offset, dims, strides, cause) in [
        (2, [1, 1], [1, 1], "cut short"),
        (0, [1, 2], [1, i64::MAX], "cut short"),
        (0, [1, 50_000_000], [0, 0], "`.contiguous()`"),
        (0, [1, 1 << 60], [0, 0], "10^8"),
        (-1, [1, 1], [1, 1], "damaged"),
    ] {
        let items = cell.replace("weight_ih", "other") + &tensor("weight_ih", "Half", offset, dims, strides);
        refused(&checkpoint(&items, &storage), RELU, &["`weight_ih`", cause]);
    }
    refused(&checkpoint(&cell, &vec![0; 40 << 20]), RELU, &["unpacks to"]);
}

#[test]
fn npz_arrays_come_in_any_order_of_bytes_and_axes() {
    let npy = |kind: &str, shape: &str, values: &[f64]| {
        let header = format!("{{'descr': '{kind}', 'fortran_order': True, 'shape': {shape}, }}\n");
        let data = values.iter().flat_map(|value| value.to_be_bytes()).collect_vec();
        [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), &data].concat()
    };
    let recurrent = npy(">f8", "(2, 2)", &[1.0, 0.0, 2.0, 0.0]);
    let file = |input: &[u8]| zip(&[("weight_ih.npy", input), ("weight_hh.npy", &recurrent)]);
    gives(&file(&npy(">f8", "(2, 1)", &[1.0, 2.0])), "", &[1.0, 2.0, 7.0, 4.0]);
    refused(&file(&npy("<V2", "(2, 1)", &[1.0])), RELU, &["ml_dtypes"]);
    refused(&file(&npy(">f8", "(2, 9999)", &[1.0])), RELU, &["cut short"]);
}
