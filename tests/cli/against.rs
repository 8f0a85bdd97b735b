//! `--criterion agree`, and `--against`.

use itertools::Itertools;

use crate::shell::{Shell, npy};

#[test]
fn agree_compares_decisions() {
    let shell = Shell::new();
    // In q3.0, 0.25 and 0.4 both round to 0, and the first of equals wins.
    shell.write("two.csv", "2,1\n0.4,0.25\n0.25,0.4\n1,2\n0.25,0.4\n").write("one.csv", "1.0\n0.6\n0.4\n-1\n0.4\n");
    let found = |flags: &str| {
        let sweep = format!("tarpit sweep -e 'state s; s = x' -p q3.0 --criterion agree --signal {flags}");
        shell.cells(&sweep, &["first_failure", "flips", "detail"]).remove(0)
    };
    assert_eq!(found("two.csv"), "3 2 step 3: the largest of s is element 0, not 1");
    assert!(found("two.csv --tolerance 39%").starts_with("5 2 "));
    assert_eq!(found("two.csv --tolerance 40%"), " 2 ");
    assert!(found("one.csv").starts_with("3 2 "));
    assert_eq!(found("one.csv --level 0.5"), " 0 ");
    assert!(found("one.csv --level 0.75").starts_with("2 1 "));
    assert!(found("two.csv --tolerance 20% --max 4").starts_with("3 1 "));

    let flags = "-e 'state s; s = x' -p q3.0 --criterion agree --signal two.csv";
    shell.ok(&format!("tarpit sweep {flags} --tolerance 20% -o rows.csv && tarpit check rows.csv"));
    assert_eq!(shell.ok(&format!("tarpit sweep {flags} --tolerance 20% --resume rows.csv")), shell.read("rows.csv"));
    assert!(shell.ok(&format!("tarpit explain {flags}")).contains("the sample x[1] is 0.4"));
    let nan = "tarpit sweep -e 'state s; s = log(x)' -p fp32 --criterion agree --signal one.csv";
    assert_eq!(shell.cells(nan, &["first_failure", "cause"]), ["4 model"]);
}

#[test]
fn agree_refuses_what_has_no_decision() {
    let shell = Shell::new();
    let sweep = |flags: &str| format!("tarpit sweep -e 'state s, t[2]; s = x; t = x' -p fp16 {flags}");
    let agree = |flags: &str| sweep(&format!("--criterion agree --signal noise:9 {flags}"));
    shell.refused(&sweep("--criterion agree"), &["add a `--signal`"]);
    shell.refused(&sweep("--signal noise:9 --level 1"), &["`--level` is for `agree`"]);
    shell.refused(&agree(""), &["one variable", "--watch s"]);
    shell.refused(&agree("--watch t --level 1"), &["`t` has 2"]);
    shell.refused(&agree("--watch s --tolerance 40dB"), &["share of steps"]);
    shell.refused(&agree("--watch s --tolerance 1% --repeat"), &["no end"]);
}

const GRU: &str = "gru.toml --signal $ROOT/tests/cases/runtimes/gru.input.npy";

#[test]
fn a_recording_shows_the_first_bit_that_differs() {
    let shell = Shell::new();
    shell.ok("tarpit import $ROOT/tests/cases/runtimes/gru.safetensors --as torch-cuda -o gru.toml");
    shell.ok("cp $ROOT/tests/cases/runtimes/gru.torch-cuda.fp16.npy 'my device, 100%.npy'");
    let sweep = format!("tarpit sweep {GRU} -p fp16,bf16 --tolerance 0 --against 'my device, 100%.npy'");
    assert_eq!(shell.cells(&sweep, &["holds_to", "cause"]), ["100 ", "0 rounding"]);
    shell.ok(&format!("{sweep} -o rows.csv && mkdir below && cd below && tarpit check ../rows.csv"));

    // The last bit of one fp16, at step 58.
    let mut bytes = std::fs::read(shell.path("my device, 100%.npy")).unwrap();
    bytes[128 + 4 * (57 * 10 + 3) + 1] ^= 0x20;
    shell.write("my device, 100%.npy", bytes);
    assert!(shell.cells(&sweep, &["detail"])[0].starts_with("step 58: y[3] is"));
    let checked = shell.run("tarpit check rows.csv");
    assert!(checked.status == Some(1) && checked.stderr.contains("what it is judged against"), "{checked:?}");
    let explained = shell.ok(&format!("tarpit explain {GRU} -p fp16 --tolerance 0 --against 'my device, 100%.npy'"));
    assert!(explained.contains("fails at n = 58") && !explained.contains("Blame"), "{explained}");
}

#[test]
fn a_recording_or_a_model_of_the_reference_changes_nothing() {
    let shell = Shell::new();
    shell.ok("tarpit import $ROOT/tests/cases/runtimes/gru.safetensors -o gru.toml");
    let traced = shell.cells(&format!("tarpit trace {GRU} -p fp64 --watch y"), &["value"]);
    shell.write("true.csv", traced[10..].chunks(10).map(|row| row.join(",") + "\n").join(""));
    for flags in ["--tolerance 0.3%", "--tolerance 0.3%peak --max 70", "--tolerance 50dB", "--criterion agree"] {
        let found = |against: &str| {
            let columns = ["first_failure", "cause", "max_error", "rms_error", "snr_db", "flips"];
            shell.cells(&format!("tarpit sweep {GRU} -p e5m4,bf16,fp16 {flags} {against}"), &columns)
        };
        assert_eq!(found(""), found("--against true.csv"), "{flags}");
        assert_eq!(found(""), found("--against gru.toml"), "{flags}");
    }
}

#[test]
fn another_model_that_differs_is_the_cause() {
    let shell = Shell::new();
    shell.write("other.toml", "inputs = 1\nequations = 'state s; s = s + x + 0.25'");
    let sweep = "tarpit sweep -e 'state s; s = s + x' -p fp32 --signal noise:9 --against other.toml --tolerance 0.8";
    assert_eq!(shell.cells(sweep, &["first_failure", "cause"]), ["4 model"]);
}

#[test]
fn a_recording_that_does_not_fit_is_refused() {
    let shell = Shell::new();
    for (name, shape) in [("short", [8, 1]), ("long", [10, 1]), ("wide", [9, 2]), ("flat", [1, 9]), ("fit", [9, 1])] {
        shell.write(&format!("{name}.npy"), npy(&shape, false, vec![0.0; shape[0] * shape[1]]));
    }
    shell.write("nan.npy", npy(&[9], false, [0.0, 0.0, f64::NAN].repeat(3)));
    shell.write("other.toml", "inputs = 1\nequations = 'state t; t = x'");
    let sweep =
        |flags: &str| format!("tarpit sweep -e 'state s; s = 0 * x' -p fp16 --signal noise:9 --against {flags}");
    shell.refused(&sweep("short.npy"), &["`short.npy` has 8 rows", "9 steps", "--max 8"]);
    shell.refused(&sweep("long.npy"), &["10 rows", "no row for the start"]);
    shell.refused(&sweep("wide.npy"), &["2 columns", "`s` has 1 element"]);
    shell.refused(&sweep("flat.npy"), &["transposing"]);
    shell.refused(&sweep("fit.npy --signal noise:9:1"), &["1 recording but the signal has 2"]);
    shell.refused(&sweep("fit.npy --repeat"), &["no end"]);
    shell.refused(&sweep("fit.npy --tolerance 40dB"), &["silent"]);
    shell.refused(&sweep("fit.npy --criterion exact"), &["--tolerance 0"]);
    shell.refused(&sweep("other.toml"), &["`other.toml` has no `s`"]);
    shell.refused(&sweep("missing.npy"), &["`--against`", "missing.npy"]);
    shell.refused("tarpit sweep lstm-counter -p fp16 --against fit.npy", &["add a `--signal`"]);
    assert_eq!(shell.cells(&sweep("short.npy --max 8"), &["status"]), ["holds"]);
    assert_eq!(shell.cells(&sweep("nan.npy"), &["first_failure"]), ["3"]);
}

#[test]
fn integer_codes_are_told_from_values() {
    let shell = Shell::new();
    let refusal = |equations: &str, precision: &str, inputs: &[f64], outputs: &dyn Fn(f64) -> f64| {
        let sums = inputs.iter().scan(0.0, |sum, input| Some(outputs(*sum + input)).inspect(|_| *sum += input));
        shell.write("x.npy", crate::shell::npy(&[inputs.len()], false, inputs.to_vec()));
        shell.write("y.npy", crate::shell::npy(&[inputs.len()], false, sums));
        let done = shell.run(&format!("tarpit sweep -e '{equations}' -p {precision} --signal x.npy --against y.npy"));
        let why: String = done.stderr.lines().filter(|line| line.contains("integer codes")).collect();
        assert_eq!(done.status, Some(if why.is_empty() { 0 } else { 2 }), "{done:?}");
        why
    };
    let sum = "state s; s = s + x";
    let waves: Vec<f64> = (0..300).map(|step| if step < 100 { 0.0 } else { f64::from(step).sin() }).collect();
    assert!(refusal(sum, "q3.12", &waves, &|sum| (sum * 4096.0).round()).contains("by 2^-12, which fits"));
    assert!(refusal(sum, "q3.12", &waves, &|sum| (sum * 3000.0).round()).contains("No such power fits"));
    assert_eq!(refusal(sum, "q3.12", &waves, &|sum| sum), "");

    // An integrator of whole numbers, as in a CIC filter: right, wrapping, wrong, and beside a format that saturates.
    let whole: Vec<f64> = (0..300).map(|step| f64::from(step * 7 % 23 - 9)).collect();
    assert_eq!(refusal(sum, "int32", &whole, &|sum| sum), "");
    assert_eq!(refusal(sum, "int8:wrap", &whole, &|sum| (sum + 128.0).rem_euclid(256.0) - 128.0), "");
    assert_eq!(refusal(sum, "int32", &whole, &|sum| 300.0 - sum), "");
    assert_eq!(refusal(sum, "int4,int32", &whole, &|sum| sum), "");
    assert!(refusal(sum, "int32", &whole, &|sum| sum * 256.0).contains("by 2^-8, which fits"));
}
