//! Second-order sections come in with CMSIS-DSP's bits, and a linear model is explained as a filter.

use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use crate::explain::says;
use crate::plots::labels;
use crate::shell::{ROOT, Shell, cases, npy};

/// `scipy.signal.butter(2, 50, "high", fs=48000, output="sos")`
const HIGH_PASS: &str =
    "0.9953826895870643,-1.9907653791741287,0.9953826895870643,1,-1.9907440595050483,0.9907866988432096\n";

fn outputs(shell: &Shell, arguments: &str) -> Vec<f64> {
    let rows = shell.rows(&format!("tarpit trace {arguments} --watch y"));
    rows.iter().filter(|row| row["step"] != "0").map(|row| row["value"].parse().unwrap()).collect()
}

#[test]
fn each_cascade_gives_the_bits_of_cmsis() {
    for case in cases("integer/filters.csv") {
        let (shell, file) = (Shell::new(), format!("{ROOT}/tests/cases/integer/{}", case["file"]));
        shell.ok(&format!("tarpit import {file} {} -o m.toml", case["flags"]));
        let bytes = std::fs::read(format!("{file}.y.npy")).unwrap();
        let doubles = bytes[10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]))..].as_chunks().0;
        let want: Vec<f64> = doubles.iter().copied().map(f64::from_le_bytes).collect();
        // All is pinned, so the precision changes nothing.
        for precision in [case["precision"].as_str(), "fp32"] {
            assert_eq!(outputs(&shell, &format!("m.toml -p {precision} --signal {file}.input.npy")), want, "{case:?}");
        }
    }
}

#[test]
fn the_three_forms_are_one_filter_in_exact_arithmetic() {
    let shell = Shell::new();
    shell.write("sos.csv", "b0,b1,b2,a0,a1,a2\r\n0.5,0.25,-1,1,-0.5,0.25\r\n1,2,1,1,0.125,0\r\n");
    shell.write("sos.npy", npy(&[2, 6], true, [0.5, 1.0, 0.25, 2.0, -1.0, 1.0, 1.0, 1.0, -0.5, 0.125, 0.25, 0.0]));
    for (file, form) in [("sos.csv", "df1"), ("sos.npy", "df1"), ("sos.csv", "df2"), ("sos.csv", "df2t")] {
        shell.ok(&format!("tarpit import {file} --form {form} -o m.toml"));
        // The first section gives 0.5, 0.5 and -0.875.
        assert_eq!(outputs(&shell, "m.toml -p exact --signal impulse:3"), [0.5, 1.4375, 0.4453125], "{file} {form}");
    }
}

#[test]
fn the_post_shift_is_the_least_that_holds_the_coefficients() {
    let shell = Shell::new();
    for (section, flags, format) in [
        ("0.5,0,0,1,0.5,0", "", "q0.15"),
        ("0.5,0,0,1,1,0", "", "q0.15"),
        ("0.5,0,0,1,-1,0", "", "q1.14"),
        ("1,2,1,1,0,0", "", "q2.13"),
        ("0.5,0,0,1,0.5,0", "--post-shift 3", "q3.12"),
    ] {
        shell.write("sos.csv", section).ok(&format!("tarpit import sos.csv --as cmsis-q15 {flags} -o m.toml"));
        assert!(shell.read("m.toml").contains(&format!("weights = \"{format}\"")), "{section}");
    }
}

#[test]
fn what_is_no_such_filter_is_refused() {
    let shell = Shell::new();
    shell.write("good.csv", HIGH_PASS).write("ba.npy", npy(&[2, 3], false, [1.0; 6]));
    shell.write("a0.csv", "1,2,1,2,0,0").write("short.csv", "1,2,1,1,0,0\n1,2,1,1,0").write("nan.csv", "1,2,1,1,nan,0");
    shell.write("word.csv", "1,2,1,1,0,0\n1,2,one,1,0,0");
    for (arguments, words) in [
        ("ba.npy", "[2, 3]"),
        ("a0.csv", "`a0` of 2"),
        ("short.csv", "section 2 has 5 numbers"),
        ("nan.csv", "not finite"),
        ("word.csv", "line 2: `one`"),
        ("good.csv --as cmsis-q15 --post-shift 0", "give 1 or more"),
        ("good.csv --as cmsis-q15 --post-shift 99", "15 fraction bits"),
        ("good.csv --post-shift 1", "--as cmsis-q15"),
        ("good.csv --as cmsis-q31 --form df2", "no recipe for `df2`"),
        ("good.csv --as cudnn", "no recipe for `df1`"),
        ("good.csv --head none", "taken whole"),
        ("$ROOT/tests/imports/pytorch/gru.onnx --form df1", "second-order sections"),
    ] {
        shell.refused(&format!("tarpit import {arguments} -o m.toml"), &[words]);
        assert!(!shell.path("m.toml").exists());
    }
}

#[test]
fn a_high_pass_in_q15_has_the_wrong_gain_and_sticks() {
    let shell = Shell::new();
    shell.write("sos.csv", HIGH_PASS).ok("tarpit import sos.csv --as cmsis-q15 -o m.toml");
    shell.ok("tarpit trace -e 'state s; s = 0.3 * x' -p fp32 --signal sine:1000:0.002 --rate 48000 -o tone.wav");
    let row = "m.toml --signal tone.wav --max 1000 --tolerance 20dB -p q15";
    let text = says(
        &shell,
        row,
        &["0.995383 at 35.36 Hz 0.995381 at 48.25 Hz", "in silence after this signal, it sticks at -0."],
    );
    let numbers = text
        .split_once("it has a gain of ")
        .unwrap()
        .1
        .split([' ', ','])
        .filter_map(|word| word.trim_end_matches('.').parse().ok());
    let [rounded, hertz, exact]: [f64; 3] = numbers.take(3).collect::<Vec<_>>().try_into().unwrap();
    assert!((50.0..52.0).contains(&hertz) && (-3.02..-2.7).contains(&exact) && rounded > 3.0, "{text}");
    let labels = labels(&shell, &format!("tarpit explain {row}"));
    for label in ["frequency (Hz)", "true coefficients", "rounded poles", "unit circle"] {
        assert!(labels.iter().any(|found| found == label), "{label}");
    }
}

#[test]
fn linearity_is_found_from_the_equations() {
    let shell = Shell::new();
    let explain = |equations: &str, precision: &str, phrases: &[&str]| {
        says(&shell, &format!("-e '{equations}' --signal impulse:20 -p {precision}"), phrases)
    };
    // The pole is worked out in the format, and 1 - 0.001 is 1 in bf16.
    explain("state s; s = (1 - 0.001) * s + x", "bf16", &["make it unstable", "0.999 at 0 cycles a step 1 at 0"]);
    explain("state s; s = -0.875 * s + x", "q3.4", &["leaves its gain as it is", "swings to", "every 2 steps"]);
    assert!(!explain("state s; s = 0.5 * s + x", "q3.4:rtz", &["linear filter"]).contains("limit cycle"));
    assert!(!explain("state s; s = 0.5 * s + x + 1", "q3.4", &["linear filter"]).contains("limit cycle"));
    for nonlinear in ["tanh(s + x)", "s * x + 1", "0.5 * s + abs(x)", "where(x, s, 1)"] {
        assert!(!explain(&format!("state s; s = {nonlinear}"), "q3.4", &[]).contains("linear filter"));
    }
}

#[test]
fn spoilt_sections_are_refused_or_are_a_filter_that_runs() {
    let (mut random, shell, mut refusals) = (ChaCha8Rng::seed_from_u64(1), Shell::new(), 0);
    for name in ["lowpass-q15.npy", "loud-q15.csv"] {
        let whole = std::fs::read(format!("{ROOT}/tests/cases/integer/{name}")).unwrap();
        for turn in 0..60 {
            let (mut bytes, at) = (whole.clone(), random.random_range(0..whole.len()));
            match turn % 4 {
                0 => bytes.truncate(at),
                _ => bytes[at] = *b"\x00\x7f\xff,-.9e\n".choose(&mut random).unwrap(),
            }
            let done = shell.write(name, bytes).run(&format!("exec tarpit import {name} --as cmsis-q15 -o m.toml"));
            match done.status {
                Some(2) => assert!(done.stderr.starts_with("error: "), "{name} at {at}\n{}", done.stderr),
                Some(0) => _ = shell.ok("tarpit trace m.toml -p fp32 --signal noise:2"),
                status => panic!("{name} at {at}: {status:?}\n{}", done.stderr),
            }
            refusals += usize::from(done.status == Some(2));
        }
    }
    assert!(refusals > 40, "{refusals}");
}

#[test]
fn a_filter_whose_gain_rounds_to_zero_is_said_to_pass_nothing() {
    let said = Shell::new().ok("tarpit explain -e 'state s; s = 0.9 * s + 0.001 * x' -p q3.8 --signal noise:200");
    assert!(said.contains("it passes nothing"), "{said}");
}
