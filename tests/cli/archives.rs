//! Signals whose arrays give a model's inputs by name. The files are those of `tests/cases/archives/make.py`.

use crate::shell::Shell;

const EQUATIONS: &str = "equations = 'state S; S = g * S / 3 + outer(v, k); o = S @ q'\nreadout = 'o'";
const FOUND: [&str; 5] = ["status", "first_failure", "max_error", "snr_db", "digest"];

fn shell() -> Shell {
    let shell = Shell::new();
    shell.ok("cp \"$ROOT\"/tests/cases/archives/* .");
    let model = |name: &str, inputs: &str| _ = shell.write(name, format!("inputs = {inputs}\n{EQUATIONS}"));
    model("fixed.toml", "{ q = 3, k = 3, v = 2, g = 1 }");
    model("free.toml", "{ q = 'K', k = 'K', v = 'V', g = 1 }\nsizes = { K = 16, V = 16 }");
    model("one.toml", "{ q = 'K', k = 'K', v = 2, g = 1 }\nsizes = { K = 16 }");
    shell
}

#[test]
fn arrays_by_name_are_the_columns_of_a_table() {
    let shell = shell();
    let trace = |model: &str, signal: &str| {
        shell.ok(&format!("tarpit trace {model} -p bf16 --repeat --max 30 --signal {signal}"))
    };
    let sweep = |signal: &str| shell.cells(&format!("tarpit sweep free.toml -p e4m3 --signal {signal}"), &FOUND);
    let (values, row) = (trace("fixed.toml", "table.npy"), sweep("stored.npz"));
    assert_eq!(trace("one.toml", "table.npy"), values);
    for signal in ["stored.npz", "deflated.npz", "batch.npz", "halves.safetensors", "- < deflated.npz"] {
        assert_eq!(trace("free.toml", signal), values, "{signal}");
        assert_eq!(sweep(signal), row, "{signal}");
    }
}

#[test]
fn a_lone_array_or_one_named_x_serves_plain_inputs() {
    let shell = shell();
    for flags in ["", "--columns 2..3,9"] {
        let sweep = |signal| {
            shell.cells(&format!("tarpit sweep -e 'state s; s = s / 3 + x' -p bf16 --signal {signal} {flags}"), &FOUND)
        };
        assert_eq!(sweep("one.npz"), sweep("table.npy"));
        assert_eq!(sweep("x.npz"), sweep("table.npy"));
    }
}

#[test]
fn rows_of_archives_are_checked_and_resumed() {
    let shell = shell();
    for flags in ["free.toml fixed.toml --signal in.npz", "-e 'state s; s = s / 3 + x' --signal x.npz --columns 2"] {
        let sweep = format!("tarpit sweep {flags} -p bf16,e4m3 --tolerance 40dB");
        let rows = shell.ok(&format!("cp stored.npz in.npz && {sweep}"));
        let done = shell.write("a.csv", &rows).run("cp deflated.npz in.npz && tarpit check a.csv");
        assert!(done.status == Some(0) && !done.stderr.contains("changed"), "{done:?}");
        assert_eq!(shell.ok(&format!("{sweep} --resume a.csv")), rows);
    }
}

#[test]
fn arrays_that_do_not_fit_are_refused() {
    let shell = shell();
    let mut spoilt = std::fs::read(shell.path("one.npz")).unwrap();
    spoilt[400] ^= 1;
    shell.write("spoilt.npz", spoilt).ok("head -c 300 stored.npz > cut.npz; head -c 400 halves.safetensors > cut.st");
    for (flags, words) in [
        ("free.toml --signal x.npz", &["no array `k`, `v`, `g`", "it has `q`, `x`"][..]),
        ("free.toml --signal short.npz", &["array `v` has 11 steps", "`q` has 12"]),
        ("free.toml --signal heads.npz", &["array `k`", "[12, 2, 3]", "one head"]),
        ("free.toml --signal wide.npz", &["wide.npz", "`k` has 4", "`q` has 3"]),
        ("free.toml --signal nan.npz", &["step 5, array `v`, column 2"]),
        ("free.toml --signal stored.npz --columns 1", &["leave out `--columns`"]),
        ("free.toml --signal table.npy", &["9 columns", "q (K = 16)", "npz"]),
        ("one.toml --signal table.npy --columns 1..8", &["8 columns", "no value of its size"]),
        ("free.toml --signal cut.npz", &["cut short"]),
        ("free.toml --signal cut.st", &["cut short"]),
        ("-e 'state s; s = x' --signal spoilt.npz", &["damaged"]),
        ("-e 'state s; s = x' --signal stored.npz", &["no array `x`", "`q`"]),
    ] {
        shell.refused(&format!("tarpit sweep -p bf16 {flags}"), words);
    }
}

#[test]
fn noise_with_its_own_seed_ignores_that_of_the_run() {
    let shell = Shell::new();
    let trace = |precision: &str, flags: &str| {
        shell.ok(&format!("tarpit trace -e 'state s; s = s + x' -p {precision} --signal {flags}"))
    };
    assert_eq!(trace("fp64", "noise:20:7 --seed 1"), trace("fp64", "noise:20 --seed 7"));
    assert_ne!(trace("fp64", "noise:20:7"), trace("fp64", "noise:20:8"));
    assert_ne!(trace("bf16:sr", "noise:20:7 --seed 1"), trace("bf16:sr", "noise:20:7 --seed 2"));
    shell.refused("tarpit sweep -e 'state s; s = x' -p bf16 --signal noise:20:0..3", &["seed of noise"]);
}

/// A safetensors file of doubles, each a number or a vector.
fn tensors(arrays: &[(&str, &[f64])]) -> Vec<u8> {
    let bytes: Vec<Vec<u8>> =
        arrays.iter().map(|array| array.1.iter().flat_map(|x| x.to_le_bytes()).collect()).collect();
    let views = arrays.iter().zip(&bytes).map(|((name, values), bytes)| {
        let shape = if values.len() == 1 { vec![] } else { vec![values.len()] };
        (*name, safetensors::tensor::TensorView::new(safetensors::Dtype::F64, shape, bytes).unwrap())
    });
    safetensors::serialize(views, None).unwrap()
}

#[test]
fn a_recording_brings_its_own_params() {
    let shell = Shell::new();
    let model = "inputs = 1\nequations = 'state s; s = a * s + b * x'\nlayer_params = ['a']\n";
    shell.write("m.toml", format!("{model}params = {{ a = 0.5, b = 1 }}\nranges = {{ a = [0, 1] }}"));
    let with = |name: &str, a: &[f64]| _ = shell.write(name, tensors(&[("in", &[4.0, 0.0, 0.0]), ("a", a)]));
    with("own", &[0.25]);
    shell.write("bare", tensors(&[("in", &[4.0, 0.0, 0.0])]));
    for flags in ["own", "own --set a=0.25", "bare --set a=0.25"] {
        assert_eq!(
            shell.cells(&format!("tarpit trace m.toml -p fp32 --signal {flags}"), &["value"]),
            ["0", "4", "1", "0.25"]
        );
        for command in ["sweep m.toml -p bf16", "minimize m.toml --among bf16"] {
            assert_eq!(shell.cells(&format!("tarpit {command} --signal {flags}"), &["params"]), ["a=0.25 b=1"]);
        }
    }
    assert!(shell.ok("tarpit explain m.toml -p bf16 --signal own").contains("a=0.25"));
    shell.ok("tarpit export m.toml -p fp32 --signal own -o run.h && grep -q a=0.25 run.h");
    assert_eq!(shell.cells("tarpit sweep m.toml -p bf16 --signal noise:9", &["params"]), ["a=0.5 b=1"]);
    for command in ["trace", "sweep", "explain"] {
        shell.refused(&format!("tarpit {command} m.toml -p fp32 --signal bare"), &["`bare`", "`a`", "--set a="]);
        shell.refused(&format!("tarpit {command} m.toml -p fp32 --signal own --set a=0.5"), &["a=0.5", "has 0.25"]);
    }

    // The row has this in decimal, which is not the file's double.
    with("own", &[0.1]);
    let sweep = "tarpit sweep m.toml -p bf16 --signal own --signal own --against m.toml --set b=1,2";
    let rows =
        shell.cells(&format!("{sweep} -o rows.csv && tarpit check rows.csv && cat rows.csv"), &["params", "status"]);
    assert_eq!(rows, ["a=0.1 b=1 holds", "a=0.1 b=2 fails"]);
    assert_eq!(shell.ok(&format!("{sweep} --resume rows.csv --timeout 1e-9")), shell.read("rows.csv"));

    for (a, word) in [(&[0.5, 0.25][..], "one number"), (&[f64::NAN], "finite"), (&[2.0], "from 0 to 1")] {
        with("own", a);
        shell.refused("tarpit sweep m.toml -p fp32 --signal own", &["`own`", "`a`", word]);
    }
}

#[test]
fn recordings_that_differ_in_a_param_each_run_with_their_own() {
    let shell = Shell::new();
    shell.write("m.toml", "inputs = 1\nequations = 'state s; s = a * s + x'\nparams = { a = 0.5 }");
    shell.write("one", tensors(&[("x", &[4.0, 0.0]), ("a", &[0.25])])).write("two", tensors(&[("x", &[4.0, 0.0])]));
    // After two steps the state is 1 on the one, and 2 on the other.
    for signals in ["--signal one --signal two", "--signal two --signal one"] {
        let witness = |least| {
            shell.cells(&format!("tarpit sweep m.toml -p fp32 {signals} --assert 's != {least}'"), &["witness"])
        };
        assert_eq!([witness(1), witness(2)], [["step 2 of one"], ["step 2 of two"]]);
    }
}
