//! `bound` is sound and tight on filters and cells, and its witnesses do what its rows say.

use rayon::prelude::*;

use crate::plots::labels;
use crate::shell::{Row, Shell, cases};

const AVERAGE: &str = "-e 'state s; s = 0.75 * s + 0.25 * x'";

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap_or(f64::NAN)
}

/// The values of each step that a witness gives, in each of some precisions.
fn replayed(shell: &Shell, model: &str, row: &Row, witness: &str, precision: &str) -> Vec<f64> {
    let line = format!("tarpit trace {model} -p '{precision}' --signal {} --watch {}", row[witness], row["variable"]);
    shell.rows(&line).iter().filter(|row| row["step"] != "0").map(|row| number(row, "value")).collect()
}

fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(f64::abs).fold(0.0, f64::max)
}

#[test]
fn each_case_is_sound_and_tight_and_has_its_witnesses() {
    cases("bounds/cases.csv").par_iter().for_each(|case| {
        let (shell, model) = (Shell::new(), format!("$ROOT/tests/cases/bounds/{}.toml", case["model"]));
        let [precision, range, variable] = ["precision", "input_range", "variable"].map(|column| &case[column]);
        let line = format!("tarpit bound {model} -p '{precision}' --input-range={range} --watch {variable}");
        let row = &shell.rows(&format!("{line} --witnesses w --timeout 0"))[0];
        let is = |column: &str, known: &str, holds: &dyn Fn(f64, f64) -> bool| {
            assert!(case[known].is_empty() || holds(number(row, column), number(case, known)), "{column}: {row:?}");
        };
        for (bound, reached, known, sound, share) in [
            ("bound", "reached", "reached", "sound_bound", 0.95),
            ("error_bound", "error_reached", "reached_error", "sound_error", 0.6),
        ] {
            is(bound, known, &|bound, known| bound >= (known * (1.0 - 1e-6)).max(number(row, reached)));
            is(bound, sound, &|bound, sound| bound <= 1.25 * sound);
            is(reached, known, &|reached, known| reached >= share * known);
        }
        is("first_overflow", "first_overflow", &|step, known| step <= (1.1 * known).ceil());
        is("limit_cycle", "limit_cycle", &|peak, known| peak >= known / 2.0);
        assert_eq!(row["overflow"], if case["first_overflow"].is_empty() { "never" } else { "found" }, "{row:?}");

        let near = |value: f64, column: &str| assert!((value / number(row, column) - 1.0).abs() < 1e-6, "{row:?}");
        near(largest(replayed(&shell, &model, row, "witness", precision)), "reached");
        let [own, truth] = [precision, "mpfr128"].map(|of| replayed(&shell, &model, row, "error_witness", of));
        near(largest(own.iter().zip(truth).map(|(own, truth)| own - truth)), "error_reached");
        let silent = replayed(&shell, &model, row, "cycle_witness", precision);
        let elements = silent.len() / replayed_steps(&shell, &row["cycle_witness"]);
        near(largest(silent.into_iter().rev().take(number(row, "cycle_period") as usize * elements)), "limit_cycle");
    });
}

fn replayed_steps(shell: &Shell, file: &str) -> usize {
    let header = String::from_utf8_lossy(&std::fs::read(shell.path(file)).unwrap()).into_owned();
    header.split_once("'shape': (").unwrap().1.split([',', ')']).next().unwrap().parse().unwrap()
}

#[test]
fn a_sum_is_safe_for_just_so_many_steps() {
    let (shell, line) = (Shell::new(), "tarpit bound -e 'state s; s = s + x' -p q3.4 --input-range=0..0.5");
    let columns = ["bound", "reached", "overflow", "first_overflow"];
    assert_eq!(shell.cells(&format!("{line} --max 15"), &columns), ["7.5 7.5 never "]);
    assert_eq!(shell.cells(&format!("{line} --max 16"), &columns), ["7.9375 7.9375 found 16"]);
}

#[test]
fn each_input_may_have_its_own_range() {
    let shell = Shell::new();
    shell.write("m.toml", "inputs = { k = 1, v = 1 }\nequations = 'state s; s = k * v'");
    let line = "tarpit bound m.toml -p q7.8 --input-range k=0..2 --input-range=-3..1";
    assert_eq!(shell.cells(line, &["bound", "reached"]), ["6 6"]);
}

#[test]
fn a_model_that_cannot_be_proved_of_says_why_and_is_still_searched() {
    let row = &Shell::new().rows(&format!("tarpit bound {AVERAGE} -p fp32+store=int8/row --input-range=-1..1"))[0];
    assert_eq!(["bound", "error_bound", "overflow"].map(|column| row[column].as_str()), ["inf", "inf", "unknown"]);
    assert!(row["detail"].contains("the scale of `s` follows its values") && number(row, "reached") > 0.99, "{row:?}");
}

#[test]
fn a_counter_that_runs_away_is_named_though_a_sum_overflows_sooner() {
    let shell = Shell::new();
    let equations = "state c; f = sigmoid(W @ x + b); c = f * c + 0.5";
    shell.write(
        "m.toml",
        format!("inputs = 2\nequations = '{equations}'\n[weights]\nW = [[-20, -20], [1, 0], [0, 0]]\nb = [0, 9, 0]"),
    );
    let row = &shell.rows("tarpit bound m.toml -p q5.8 --input-range=0..1")[0];
    assert!(row["first_overflow"] == "1" && row["detail"].contains("that overflow c[1];"), "{row:?}");
}

#[test]
fn the_sign_of_a_zero_can_be_an_error() {
    let row =
        &Shell::new().rows("tarpit bound -e 'state s; s = atan2(0 * x, -1)' -p q4.8 --input-range=-1..1 --max 4")[0];
    assert!(
        ["error_bound", "error_reached"]
            .iter()
            .all(|column| (number(row, column) - std::f64::consts::TAU).abs() < 0.01),
        "{row:?}"
    );
}

#[test]
fn a_sample_overflows_unless_it_is_the_full_scale_of_a_fraction() {
    let line = "tarpit bound -e 'state s; s = x' -p q15,uint8,uq0.8,q0.7:wrap --input-range=-1..1 --max 2";
    assert_eq!(Shell::new().cells(line, &["overflow"]), ["never", "found", "found", "found"]);
}

#[test]
fn no_finding_lies_outside_the_question() {
    let cells = |rest: &str| Shell::new().cells(&format!("tarpit bound {rest}"), &["error_reached", "limit_cycle"]);
    assert_eq!(cells("-e 'state s; s = 0.9 * s + x' -p exact --input-range=-1..1 --max 200"), ["0 "]);
    for question in ["--input-range=0.5..1", "--input-range=0..1 --max 2"] {
        assert!(cells(&format!("-e 'state s; s = 0.5 * s + 1 - x' -p q3.6 {question}"))[0].ends_with(' '));
    }
}

#[test]
fn a_missing_bound_has_its_reason() {
    for (equation, words) in
        [("0.5 * s + sqrt(x - 0.5)", "with no value at step 1"), ("s + x", "on the error is proved, since no range")]
    {
        let row =
            &Shell::new().rows(&format!("tarpit bound -e 'state s; s = {equation}' -p q3.6 --input-range=0..1"))[0];
        assert!(row["detail"].contains(words) && row["detail"].contains("since"), "{row:?}");
    }
}

#[test]
fn a_bad_range_is_refused() {
    for (range, words) in [
        ("1..1", "is empty"),
        ("1..-1", "write `-1..1`"),
        ("0..inf", "finite"),
        ("nan..1", "finite"),
        ("0..1e999", "finite"),
        ("0.5", "not a range"),
        ("0...1", "not a range"),
        ("k=0..1", "has no input `k`"),
        ("0..1,0..2", "two ranges"),
    ] {
        let line = format!("tarpit bound {AVERAGE} -p q15 --input-range={range}");
        Shell::new().refused(&line, &["`--input-range`", words]);
    }
}

#[test]
fn minimize_gives_only_what_is_proved_and_check_takes_its_rows() {
    let shell = Shell::new();
    shell.write("m.toml", "inputs = 1\nequations = 'state s; s = 0.75 * s + x'");
    let line = "tarpit minimize m.toml --input-range=-1..1 --among 'q{1..4}.{6..12}'";
    // The true sum nears 4, and the rounded one stalls two places short of it, so two integer bits do.
    // Each step rounds twice, by half a place, and an error is summed four times over.
    shell.ok(&format!("{line} --tolerance 0.005 -o pinned.csv"));
    assert_eq!(shell.cells("cat pinned.csv", &["precision", "overflow"]), ["q2.10 never"]);
    assert_eq!(shell.run(&format!("{line} --tolerance 0.0001")).status, Some(1));
    shell.refused(&format!("{line} --tolerance 40dB"), &["a distance"]);

    shell.ok("tarpit check pinned.csv");
    shell.write("m.toml", "inputs = 1\nequations = 'state s; s = 0.9 * s + x'");
    let done = shell.run("tarpit check pinned.csv");
    assert!(done.status == Some(1) && done.stdout.contains("found"), "{done:?}");
    shell.run("tarpit check pinned.csv --update");
    shell.ok("tarpit check pinned.csv");
}

#[test]
fn the_plot_has_the_witness_and_the_response() {
    let labels = labels(&Shell::new(), &format!("tarpit bound {AVERAGE} -p q7 --input-range=-0.5..0.5"));
    assert!(
        ["step", "signal", "proved bound", "error of s"]
            .iter()
            .all(|label| labels.iter().any(|own| own.contains(label))),
        "{labels:?}"
    );
}
