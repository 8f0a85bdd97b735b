//! Quantised ONNX, against what ONNX Runtime gave.

use itertools::Itertools;

use super::import;
use crate::shell::{ROOT, Shell};

/// Imports a case as `m.toml`, and tells its path.
fn imported(shell: &Shell, name: &str) -> String {
    let file = format!("{ROOT}/tests/cases/integer/{name}.onnx");
    import(shell, &file);
    file
}

#[test]
fn each_quantised_network_has_the_bits_of_onnx_runtime_in_either_engine() {
    for name in ["gru-qdq", "lstm-dynamic"] {
        let shell = Shell::new();
        let file = imported(&shell, name);
        let recorded = npyz::NpyFile::new(std::fs::File::open(format!("{file}.y.npy")).unwrap()).unwrap();
        let want = recorded.into_vec::<f32>().unwrap().into_iter().map(f64::from).collect_vec();
        let rows = shell.rows(&format!("tarpit trace m.toml -p fp32 --signal {file}.input.npy --watch y"));
        let got = rows.iter().filter(|row| row["step"] != "0").map(|row| row["value"].parse::<f64>().unwrap());
        assert_eq!(got.collect_vec(), want, "{name}");

        let sweep = format!("tarpit sweep m.toml --signal {file}.input.npy -p fp32,bf16,fp16:sr,fp64");
        let rows = shell.rows(&sweep);
        assert_eq!(rows, shell.rows(&format!("{sweep} --engine reference")), "{name}");
        // The reference has none of the roundings to 8 bits, and is the same network otherwise.
        let decibels: f64 = rows[0]["snr_db"].parse().unwrap();
        assert!((15.0..60.0).contains(&decibels), "{name}: {decibels}");
        shell.refused(&format!("tarpit import {file} --as torch-cpu -o other.toml"), &["leave `--as` out"]);
    }
}

#[test]
fn a_dynamic_scale_is_blamed_for_its_rounding() {
    let shell = Shell::new();
    let file = imported(&shell, "lstm-dynamic");
    let said = shell.ok(&format!("tarpit explain m.toml -p fp32 --signal {file}.input.npy --tolerance 0.1%"));
    assert!(said.contains("Cause: rounding") && said.contains("which int16 rounds to"), "{said}");
}

#[test]
fn a_fixed_range_that_is_too_narrow_is_an_overflow() {
    let shell = Shell::new();
    shell.write("x.csv", "0.5\n0.5\n0.5\n0.5\n");
    let row = "-e 'state s; s = s + x' -p fp32+s=int8/scale=0.01/zero=-3 --signal x.csv";
    for engine in ["", "--engine reference"] {
        let rows = shell.rows(&format!("tarpit sweep {row} {engine}"));
        assert_eq!([&rows[0]["first_failure"], &rows[0]["cause"]], ["3", "overflow"]);
    }
    let said = shell.ok(&format!("tarpit explain {row}")).split_whitespace().join(" ");
    assert!(said.contains("overflows int8/scale=0.01/zero=-3 and becomes 1.3"), "{said}");
}

#[test]
fn the_codes_of_a_dynamic_kernel_are_given_no_fraction_bits() {
    let shell = Shell::new();
    imported(&shell, "lstm-dynamic");
    let said = shell.ok("tarpit explain m.toml -p fp32 --signal noise:10 --tolerance 70dB");
    assert!(said.contains("No format that its integer kernels can take") && !said.contains("Remedy"), "{said}");
}

#[test]
fn a_state_whose_step_is_too_coarse_is_said_to_stall() {
    let row = "-e 'state s; s = 0.99 * s + 0.01 * x' -p fp32+s=int16/scale=0.001 --signal step:600";
    let said = Shell::new().ok(&format!("tarpit explain {row}")).split_whitespace().join(" ");
    assert!(said.contains("s stalls at 0.95") && said.contains("to step 600, while the reference goes on to 0.998"));
    assert!(said.contains("The range of `s` is too wide"), "{said}");
}

#[test]
fn scale_is_the_step_of_a_format_or_else_what_is_given() {
    let (shell, row) = (Shell::new(), "-e 'state s; y = scale(v, 3); v = x' --signal step:1 --watch y");
    for (format, step) in [("int8/scale=0.25/zero=7", "0.25"), ("q3.4", "0.0625"), ("fp16", "3")] {
        assert_eq!(shell.rows(&format!("tarpit trace {row} -p fp32+v={format}"))[0]["value"], step);
    }
    let done = shell.run("tarpit trace -e 'state s; s = scale(w, 1)' --signal step:1 -p fp32");
    assert!(done.status == Some(2) && done.stderr.contains("`w` is no variable or state"), "{}", done.stderr);
}
