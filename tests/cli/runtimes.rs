//! `import --as`, against what the real runtimes gave; `table-lstm`; and `+bias`.

use itertools::Itertools;

use crate::import::onnx::{input, list, model, weight};
use crate::shell::{ROOT, Row, Shell, parse_csv, source};

const CASES: &str = "$ROOT/tests/cases/runtimes";
const SAMPLES: &str = "$ROOT/tests/imports/pytorch";
const RUNTIMES: [&str; 5] = ["cudnn", "hls4ml", "onednn", "torch-cpu", "torch-cuda"];
const HLS_TYPES: [&str; 3] = ["ap_fixed<16,6>", "ap_fixed<16,6,AP_RND,AP_SAT>", "ap_fixed<32,16>"];

/// Every value that `trace` gives after the start.
#[track_caller]
fn trace(shell: &Shell, arguments: &str) -> Vec<f64> {
    let rows = shell.rows(&format!("tarpit trace {arguments}"));
    rows.iter().filter(|row| row["step"] != "0").map(|row| row["value"].parse().unwrap()).collect()
}

/// The values of an npy file of float32.
fn recording(name: &str) -> Vec<f64> {
    let bytes = std::fs::read(format!("{ROOT}/tests/cases/runtimes/{name}")).unwrap();
    let start = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
    bytes[start..].chunks(4).map(|value| f32::from_le_bytes(value.try_into().unwrap()).into()).collect()
}

#[track_caller]
fn largest_difference(got: &[f64], want: &[f64]) -> f64 {
    assert!(!want.is_empty());
    got.iter().zip_eq(want).map(|(got, want)| (got - want).abs()).max_by(f64::total_cmp).unwrap()
}

/// Checks the message, and that nothing is written.
#[track_caller]
fn refused(shell: &Shell, arguments: &str, words: &[&str]) {
    let before = shell.ok("ls -A");
    shell.refused(&format!("tarpit import {arguments} -o m.toml"), words);
    assert_eq!(shell.ok("ls -A"), before);
}

#[test]
fn each_runtime_gives_its_recordings() {
    let cases = crate::shell::cases("runtimes/cases.csv");
    assert_eq!(cases.iter().map(|case| &case["runtime"]).unique().sorted().collect_vec(), RUNTIMES);
    for case in &cases {
        let (shell, network) = (Shell::new(), &case["model"]);
        shell.ok(&format!("tarpit import {CASES}/{network}.safetensors --as {} -o m.toml", case["runtime"]));
        let signal = format!("--signal {CASES}/{network}.input.npy");
        let got = trace(&shell, &format!("m.toml -p '{}' {signal} --watch y", case["precision"]));
        let want = recording(&case["recording"]);
        let equal = got.iter().zip_eq(&want).filter(|(got, want)| got == want).count();
        let share = equal as f64 / want.len() as f64;
        assert!(share >= case["least_equal"].parse::<f64>().unwrap(), "{case:?}: {share}");
    }
}

/// Pairs of thresholds for the ten trained LSTMs: as `runtime`, and as the GPU had them.
fn thresholds(runtime: &str, way: &str, dtype: &str) -> Vec<(f64, f64)> {
    let measured = parse_csv(&source("data/h200-thresholds.csv"));
    let pair = |row: &Row| {
        let shell = Shell::new();
        shell.ok(&format!("tarpit import {} --as {runtime} -o m.toml", row["model"]));
        let ours = shell.rows(&format!("tarpit sweep m.toml -p {dtype} --criterion accept --max 2100"));
        (ours[0]["first_failure"].parse().unwrap(), row["first_failure"].parse().unwrap())
    };
    let pairs = measured.iter().filter(|row| row["way"] == way && row["dtype"] == dtype).map(pair).collect_vec();
    assert_eq!(pairs.len(), 10);
    pairs
}

#[test]
fn torch_cuda_gives_the_thresholds_of_a_gpu() {
    for dtype in ["float16", "bfloat16"] {
        let pairs = thresholds("torch-cuda", "nn.LSTMCell", dtype);
        assert!(pairs.iter().all(|(ours, real)| ours == real), "{dtype}: {pairs:?}");
    }
}

#[test]
fn cudnn_gives_the_thresholds_of_a_gpu_to_two_percent() {
    let pairs = thresholds("cudnn", "nn.LSTM", "float16");
    assert!(pairs.iter().all(|(ours, real)| (ours - real).abs() <= 0.02 * real), "{pairs:?}");
}

#[test]
fn table_counter_fails_where_hls4ml_does() {
    for option in ["", "+fused"] {
        let precisions = HLS_TYPES.map(|format| format!("{format}{option}")).join(",");
        let sweep = format!("tarpit sweep table-counter -p '{precisions}' --max 40");
        assert_eq!(Shell::new().cells(&sweep, &["first_failure"]), ["21", "21", "22"]);
    }
}

#[test]
fn table_lstm_is_the_lstm_cell_as_hls4ml() {
    for name in ["table-counter", "trained/anbn-lstm-0"] {
        let (shell, text) = (Shell::new(), source(&format!("data/models/{name}.toml")));
        let plain = text.replace("\"table-lstm\"", "\"lstm\"");
        shell.write("plain.toml", &plain).write("table.toml", plain.replace("\"lstm\"", "\"table-lstm\""));
        shell.ok("tarpit import plain.toml --as hls4ml -o chip.toml");
        for format in HLS_TYPES.into_iter().chain(["ap_fixed<10,3,AP_RND,AP_SAT>"]) {
            let states = |file: &str| trace(&shell, &format!("{file} -p '{format}' --word 'a^12 b^12' --watch h,c"));
            assert_eq!(states("table.toml"), states("chip.toml"), "{name} in {format}");
        }
    }
}

#[test]
fn the_error_of_a_table_counts_against_the_true_network() {
    let shell = Shell::new();
    shell.ok(&format!("tarpit import {CASES}/lstm.safetensors -o plain.toml"));
    shell.ok(&format!("tarpit import {CASES}/lstm.safetensors --as hls4ml -o chip.toml"));
    let signal = format!("-p 'ap_fixed<32,8>' --signal {CASES}/lstm.input.npy");
    let rows = shell.rows(&format!("tarpit sweep plain.toml chip.toml {signal} --tolerance 1e-4"));
    assert_eq!([&rows[0]["status"], &rows[1]["status"]], ["holds", "fails"]);

    let truth = trace(&shell, &format!("plain.toml -p fp64 --signal {CASES}/lstm.input.npy --watch y"));
    let got = trace(&shell, &format!("chip.toml {signal} --watch y"));
    let power: f64 = truth.iter().map(|value| value * value).sum();
    let noise: f64 = got.iter().zip_eq(&truth).map(|(got, want)| (got - want).powi(2)).sum();
    let reported: f64 = rows[1]["snr_db"].parse().unwrap();
    assert!((reported - 10.0 * (power / noise).log10()).abs() < 0.06, "{reported}");
}

#[test]
fn stacked_layers_and_missing_biases_keep_their_meaning() {
    let networks = [
        ("lstm2.pt", &RUNTIMES[..]),
        ("lstm2.onnx", &RUNTIMES[..]),
        ("lstm-nobias.pt", &RUNTIMES[..]),
        ("gru.onnx", &["hls4ml", "torch-cpu", "torch-cuda"]),
        ("rnn-relu.onnx", &["torch-cpu"]),
        ("rnn-tanh.onnx", &["torch-cpu"]),
    ];
    for (file, runtimes) in networks {
        let shell = Shell::new();
        let outputs = |flags: &str| {
            shell.ok(&format!("tarpit import {SAMPLES}/{file} {flags} -o m.toml"));
            trace(&shell, &format!("m.toml -p fp64 --signal {SAMPLES}/input.csv --watch y"))
        };
        let truth = outputs("");
        for runtime in runtimes {
            let bound = if *runtime == "hls4ml" { 0.05 } else { 1e-5 };
            let difference = largest_difference(&outputs(&format!("--as {runtime}")), &truth);
            assert!(difference < bound, "{file} as {runtime}: {difference}");
        }
    }
}

/// An ONNX LSTM of one unit with the further inputs `more`, whose output is `h`, and then `nodes`.
fn onnx_lstm(more: &str, nodes: &str) -> Vec<u8> {
    let values = [
        input("x", &[0, 0, 1]),
        weight("W", &[1, 4, 1], &[0.5, -0.75, 1.25, 1.5]),
        weight("R", &[1, 4, 1], &[0.25, 0.625, -0.5, 0.875]),
        weight("P", &[1, 3], &[0.5, -1.0, 0.25]),
        weight("start", &[1, 1, 1], &[0.5]),
        weight("matrix", &[1, 2], &[2.0, -1.0]),
        weight("bias", &[2], &[0.25, 0.5]),
        list("axis", &[1], &[1]),
    ];
    model(&values, &format!("LSTM x,W,R{more} every; Squeeze every,axis h{nodes}"))
}

#[test]
fn an_onnx_head_is_one_layer_and_its_sigmoid_is_a_table() {
    let shell = Shell::new();
    shell.write("x.csv", "1\n-2\n0.5\n");
    shell.write("net", onnx_lstm("", "; MatMul h,matrix product; Add product,bias sum; Sigmoid sum y"));
    shell.ok("tarpit import net --as hls4ml -o m.toml");
    assert!(shell.read("m.toml").contains("by + Wy @ h"));
    let watch = |name: &str| trace(&shell, &format!("m.toml -p 'ap_fixed<16,6>' --signal x.csv --watch {name}"));
    let table = |sum: f64| (1024.0 / (1.0 + (-(sum * 64.0).trunc() / 64.0).exp())).floor() / 1024.0;
    let by_hand = watch("h").into_iter().flat_map(|h| [table(0.25 + 2.0 * h), table(0.5 - h)]).collect_vec();
    assert_eq!(watch("y"), by_hand);
}

#[test]
fn an_embedding_feeds_the_first_recipe() {
    let cell = r#""cell.weight_ih": [[2]], "cell.weight_hh": [[1]]"#;
    let shell = Shell::new();
    shell.write("net", format!(r#"{{"emb.weight": [[0.5], [3]], {cell}}}"#));
    shell.ok("tarpit import net --activation relu --alphabet a,b --as torch-cpu -o m.toml");
    assert_eq!(trace(&shell, "m.toml -p bf16 --word 'a b a' --watch y"), [1.0, 7.0, 8.0]);
}

const RNN: &str = r#"{"cell.weight_ih": [[0.5]], "cell.weight_hh": [[1]]}"#;
const OWN: &str = r#"
description = "A clipped tanh, and a state in eighths"
[recipes.rnn-tanh]
equations = "state h; h = min(max(W @ x + bx + U @ h, -1), 1)"
formats = { store.h = "q1.3" }
"#;

#[test]
fn a_user_brings_a_runtime_file() {
    let shell = Shell::new();
    shell.write("net", RNN).write("own.toml", OWN).write("x.csv", "0.3\n1\n4\n");
    shell.ok("tarpit import net --activation tanh --as own.toml -o m.toml");
    assert_eq!(trace(&shell, "m.toml -p fp32 --signal x.csv --watch h"), [0.125, 0.625, 1.0]);
    assert_eq!(shell.cells("tarpit sweep m.toml -p fp32 --signal x.csv --tolerance 0.05", &["first_failure"]), ["2"]);
    shell.refused("tarpit import net --activation tanh --as own.toml -o own.toml", &["own.toml"]);
    assert_eq!(shell.read("own.toml"), OWN);
}

#[test]
fn each_runtime_is_listed_and_prints_as_a_file_to_start_from() {
    let shell = Shell::new();
    let rows = shell.rows("tarpit runtimes");
    let of_filters = ["cmsis-f32", "cmsis-q15", "cmsis-q31"];
    assert_eq!(rows.iter().map(|row| &row["name"]).sorted().collect_vec(), [&of_filters[..], &RUNTIMES].concat());
    assert!(rows.iter().all(|row| !row["checked"].is_empty() && !row["matched"].is_empty()));
    shell.ok("tarpit runtimes onednn > own.toml");
    shell.ok("tarpit import lstm-counter --as own.toml -o a.toml && tarpit import lstm-counter --as onednn -o b.toml");
    assert_eq!(shell.read("a.toml").replace("own.toml", "onednn"), shell.read("b.toml"));
}

#[test]
fn what_a_runtime_has_no_recipe_for_is_refused() {
    let shell = Shell::new();
    shell.write("peepholes", onnx_lstm(",,,,,P", "")).write("started", onnx_lstm(",,,start", ""));
    shell.write("softmax", onnx_lstm("", "; MatMul h,matrix product; Softmax product y"));
    shell.write("own.toml", "inputs = 1\nequations = 'state h; h = h + x'");
    shell.write("pinned.toml", source("data/models/lstm-counter.toml") + "[formats]\nc = 'fp32'\n");
    refused(&shell, &format!("{SAMPLES}/gru.pt --as cudnn"), &["`cudnn` has no recipe for `gru`", "only for lstm"]);
    refused(&shell, &format!("{SAMPLES}/lstm-proj.pt --as torch-cpu"), &["no recipe", "a projection"]);
    refused(&shell, "peepholes --as hls4ml", &["no recipe", "peepholes"]);
    refused(&shell, "started --as cudnn", &["starts at 0"]);
    refused(&shell, "softmax --as hls4ml", &["no recipe for `softmax`", "--head"]);
    refused(&shell, "gru-counter --as torch-cpu", &["the cell `gru`", "no recipe for `gru-reset-before`"]);
    refused(&shell, "peephole-counter --as hls4ml", &["no recipe for `peephole`"]);
    refused(&shell, "table-counter --as torch-cpu", &["`table-lstm` has formats or ranges of its own"]);
    refused(&shell, "own.toml --as hls4ml", &["equations of its own"]);
    refused(&shell, "pinned.toml --as hls4ml", &["pinned.toml", "`formats`"]);
    refused(&shell, "lstm-counter --as hls4m", &["did you mean `hls4ml`"]);
    refused(&shell, "lstm-counter --as missing.toml", &["missing.toml"]);
    refused(&shell, "lstm-counter --as hls4ml --head none", &["`--head`"]);
    refused(&shell, "lstm-counter", &["add `--as`"]);
}

#[test]
fn a_readout_runs_as_the_runtime_would_or_is_refused() {
    let shell = Shell::new();
    let with = |readout: &str| {
        shell.write("net.toml", source("data/models/trained/anbn-lstm-0.toml").replace("Wy @ h + by", readout))
    };
    for (readout, runtime, written) in [
        ("max(Wy @ h + by, 0) - 0.5", "hls4ml", "max(by + Wy @ h, 0) - 0.5"),
        ("2 * (by + Wy @ h) * abs(Wy@c+by)", "torch-cpu", "2 * (Wy @ h + by) * abs(Wy @ c + by)"),
        ("tanh(Wy @ h + by)", "torch-cpu", "tanh(Wy @ h + by)"),
    ] {
        let said = with(readout).run(&format!("tarpit import net.toml --as {runtime} -o m.toml")).stderr;
        assert!(!said.contains("warning") && !said.contains("error"), "{said}");
        assert!(shell.read("m.toml").contains(&format!("readout = \"{written}\"")), "{}", shell.read("m.toml"));
    }
    refused(with("tanh(Wy @ h + by)"), "net.toml --as hls4ml", &["net.toml", "`tanh`", "take it out"]);
    for readout in ["Wy @ h - by", "Wy @ (2 * h) + by", "by + 1 + Wy @ h", "Wy @ (Ui @ h + bi) + by"] {
        refused(with(readout), "net.toml --as hls4ml", &["no linear layer", "`W @ v + b`"]);
    }
}

#[test]
fn a_broken_recipe_is_refused() {
    let mistakes = [
        ("-1), 1)", "-1), 1", "own.toml"),
        ("W @ x", "V @ x", "`V`"),
        ("q1.3", "q1.x", "q1.x"),
        ("store.h", "store.k", "`k`"),
        ("store.h", "acc", "for a whole model"),
        ("state h; h =", "state s; s =", "never assigns `h`"),
        ("state h;", "state h; x = 1;", "`x`"),
        ("formats =", "format =", "`format`"),
        ("[recipes", "linear = 'W @ x'\n[recipes", "`linear` is either"),
    ];
    for (right, wrong, message) in mistakes {
        let shell = Shell::new();
        shell.write("net", RNN).write("own.toml", OWN.replace(right, wrong));
        refused(&shell, "net --activation tanh --as own.toml", &["own.toml", message]);
        refused(&shell, "srnn-counter --as own.toml", &["own.toml", message]);
    }
}

/// A model whose `h` is `expression`, of a matrix of one row and a bias, with the one step `x` in `x.csv`.
fn sum_of(expression: &str, row: &str, bias: &str, x: &str) -> Shell {
    let shell = Shell::new();
    let weights = format!("[weights]\nW = [[{row}]]\nb = [{bias}]\n");
    let inputs = row.split(',').count();
    shell.write("m.toml", format!("inputs = {inputs}\nequations = 'state h; h = {expression}'\n{weights}"));
    shell.write("x.csv", x);
    shell
}

#[track_caller]
fn total(shell: &Shell, precision: &str) -> f64 {
    trace(shell, &format!("m.toml -p '{precision}' --signal x.csv --watch h"))[0]
}

#[test]
fn a_bias_starts_or_ends_a_saturating_sum() {
    // q3.0 ends at 7. Last: 6 + 5 stops at 7, and 7 - 6 = 1. First: -6 + 6 + 5 = 5.
    let [last, first] = ["W @ x + b", "b + W @ x"].map(|sum| sum_of(sum, "6, 5", "-6", "1,1\n"));
    assert_eq!([total(&last, "q3.0"), total(&first, "q3.0")], [1.0, 1.0]);
    assert_eq!([total(&last, "q3.0+bias"), total(&first, "q3.0+bias")], [1.0, 5.0]);
    assert_eq!([total(&last, "q3.0+acc=q7.0"), total(&last, "q3.0+acc=q7.0+bias")], [1.0, 5.0]);
}

#[test]
fn a_bias_is_added_before_the_accumulator_rounds() {
    // In bf16, 257 ties to 256.
    let last = sum_of("W @ x + b", "256, 1", "1", "1,1\n");
    assert_eq!([total(&last, "bf16+acc=fp32"), total(&last, "bf16+acc=fp32+bias")], [256.0, 258.0]);
    let of_a_literal = sum_of("W @ x + 1 + 0 * b", "256, 1", "1", "1,1\n");
    of_a_literal.write("m.toml", of_a_literal.read("m.toml") + "[formats]\nbias = true\n");
    assert_eq!(total(&of_a_literal, "bf16+acc=fp32"), 256.0);
}

#[test]
fn a_bias_that_starts_a_sum_is_fused_with_the_first_product() {
    // 17 * 17 = 289, which ties to 288 in bf16.
    let [last, first] = ["W @ x + b", "b + W @ x"].map(|sum| sum_of(sum, "17, 0", "-288", "17,0\n"));
    assert_eq!([total(&first, "bf16+fma"), total(&first, "bf16+bias"), total(&last, "bf16+bias+fma")], [0.0; 3]);
    assert_eq!(total(&first, "bf16+bias+fma"), 1.0);
}

#[test]
fn a_sum_with_its_bias_rounds_stochastically_once() {
    // 258.5 is a quarter of the way from 258 to 260. Two roundings could also give 256.
    let shell = sum_of("W @ x + b", "256, 1", "1.5", &"1,1\n".repeat(400));
    let totals = trace(&shell, "m.toml -p bf16:sr+acc=fp32+bias --signal x.csv --watch h");
    let counts = totals.iter().map(|&total| total as i64).counts();
    assert_eq!(counts.keys().copied().sorted().collect_vec(), [258, 260]);
    assert!((70..130).contains(&counts[&260]), "{counts:?}");
}

#[test]
fn a_printed_weight_has_a_decimal_place_for_each_fraction_bit() {
    // With three places these read -0.000, 0.125, 0.124 and 0.062.
    for (weight, format, direct, printed) in [
        ("-1e-12", "fixed<8,5>", -0.125, 0.0),
        ("0.1246", "fixed<8,5>", 0.0, 0.125),
        ("0.1244", "fixed<8,5>", 0.0, 0.0),
        ("0.0625", "fixed<8,5,RND>", 0.125, 0.0),
        ("3.6", "fixed<4,5>", 2.0, 4.0),
    ] {
        let shell = sum_of("W @ x + 0 * b", weight, "0", "1\n");
        let precision = format!("fp32+weights={format}");
        assert_eq!([total(&shell, &precision), total(&shell, &format!("{precision}+printed"))], [direct, printed]);
    }
    let shell = sum_of("W @ x + b", "-1e-12", "0", "1\n");
    shell.ok("tarpit export m.toml -p 'fixed<8,5>+printed' -o m.h");
    assert!(shell.read("m.h").contains("m_W[1][1] = {\n    {0}"), "{}", shell.read("m.h"));
}

#[test]
fn explain_and_train_take_these_models() {
    let shell = Shell::new();
    assert!(shell.ok("tarpit explain table-counter -p 'ap_fixed<16,6>' --max 40").contains("21"));
    shell.ok("tarpit import lstm-counter --as torch-cuda -o gpu.toml");
    assert!(shell.ok("tarpit explain gpu.toml -p bf16 --max 300").contains("257"));
    shell.ok("tarpit train --cell table-lstm --task anbn --hidden 2 --updates 3 -o t.toml");
    assert!(shell.read("t.toml").contains("cell = \"table-lstm\""));
    assert_eq!(trace(&shell, "t.toml -p 'ap_fixed<16,6>' --word 'a b' --watch h").len(), 4);
}

#[test]
fn a_format_in_which_the_runtime_rounds_otherwise_draws_a_warning() {
    let shell = Shell::new();
    shell.ok("tarpit import lstm-counter --as cudnn -o gpu.toml && tarpit import lstm-counter --as hls4ml -o hls.toml");
    for (flags, warns) in [
        ("gpu.toml -p half", false),
        ("gpu.toml -p fp16,bf16", true),
        ("hls.toml -p 'AP_FIXED<16,7>'", false),
        ("hls.toml -p 'fixed<16,7,RND,SAT,0>'", false),
        ("hls.toml -p q7.8", true),
    ] {
        let said = shell.run(&format!("tarpit sweep {flags} --max 3")).stderr;
        assert_eq!(said.contains("the runtime may round elsewhere"), warns, "{flags}: {said}");
    }
}
