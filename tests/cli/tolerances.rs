//! Tolerances beyond a distance and a share, and `snr_db`.

use itertools::Itertools;

use crate::shell::Shell;

const FILTER: &str = "-e 'state s; s = 0.99 * s + x' --signal noise:300:1";
const CLOCK: &str = "-e 'state s; s = s + 0.1' --max 300";
const WORDS: &str = "alphabet = ['a', 'b']\ntask = 'a^n b^n'\nequations = 'state s; s = s + 0.1 * x[0] - 0.07 * x[1]'";

/// The error of `s` in bf16 and its reference, after each step.
fn errors(shell: &Shell, flags: &str) -> Vec<(f64, f64)> {
    let values = |precision: &str| {
        let rows = shell.rows(&format!("tarpit trace {flags} -p {precision} --watch s"));
        rows.iter().skip(1).map(|row| row["value"].parse::<f64>().unwrap()).collect_vec()
    };
    values("bf16").into_iter().zip(values("fp64")).map(|(own, exact)| ((own - exact).abs(), exact.abs())).collect()
}

fn squares(terms: impl Iterator<Item = f64>) -> f64 {
    terms.map(|term| term * term).sum()
}

/// Whether the run of each length holds, by the definitions.
fn holding(steps: &[(f64, f64)], tolerance: &str) -> Vec<bool> {
    let holds = |run: &[(f64, f64)]| match tolerance {
        "1%+0.01" => (1..=run.len()).all(|n| run[n - 1].0 <= 0.01 * peak(&run[..n]) + 0.01),
        "1%each+0.01" => run.iter().all(|step| step.0 <= 0.01 * step.1 + 0.01),
        "1%peak" => run.iter().all(|step| step.0 <= 0.01 * peak(run)),
        _ => squares(run.iter().map(|step| step.0)) <= 1e-5 * squares(run.iter().map(|step| step.1)),
    };
    (1..=steps.len()).map(|n| holds(&steps[..n])).collect()
}

fn peak(steps: &[(f64, f64)]) -> f64 {
    steps.iter().map(|step| step.1).fold(0.0, f64::max)
}

#[test]
fn each_tolerance_is_as_defined_on_every_engine() {
    let shell = Shell::new();
    for (flags, traced) in [(FILTER, FILTER), (CLOCK, "-e 'state s; s = s + 0.1' --word a^300")] {
        let steps = errors(&shell, traced);
        let snr = 10.0 * (squares(steps.iter().map(|step| step.1)) / squares(steps.iter().map(|step| step.0))).log10();
        for tolerance in ["1%+0.01", "1%each+0.01", "1%peak", "50dB"] {
            let sweep = format!("tarpit sweep {flags} -p bf16 --tolerance {tolerance}");
            let holds = holding(&steps, tolerance);
            let longest = holds.iter().rposition(|&holds| holds).map_or(0, |last| last + 1);
            let passed = match tolerance {
                "1%peak" => steps.iter().position(|step| step.0 > 0.01 * peak(&steps)).unwrap(),
                _ => longest,
            };
            for engine in ["auto", "reference"] {
                let row = shell.rows(&format!("{sweep} --engine {engine}")).remove(0);
                assert_eq!(row["holds_to"], longest.to_string(), "{sweep}");
                assert_eq!(row["first_failure"], (passed + 1).to_string(), "{sweep}");
                assert!((row["snr_db"].parse::<f64>().unwrap() - snr).abs() < 1e-3, "{sweep}: {row:?}");
            }
            let each = shell.rows(&format!("{sweep} --each"));
            assert_eq!(
                each.iter().position(|row| row["correct"] == "0"),
                holds.iter().position(|holds| !holds),
                "{sweep}"
            );
            let done = shell.write("a.csv", shell.ok(&sweep)).run("tarpit check a.csv");
            assert_eq!(done.status, Some(0), "{sweep}: {done:?}");
        }
    }
}

#[test]
fn a_row_holds_just_when_its_ratio_is_enough() {
    let shell = Shell::new();
    shell.write("words.toml", WORDS).write("both.toml", "members = ['a^n b^n', 'a^n b']");
    for flags in [FILTER, CLOCK, "words.toml --max 40", "words.toml --task both.toml --max 40"] {
        let sweep = format!("tarpit sweep {flags} -p bf16");
        let snr: f64 = shell.cells(&sweep, &["snr_db"])[0].parse().unwrap();
        let row = |decibels: f64| shell.rows(&format!("{sweep} --tolerance {decibels}dB")).remove(0);
        assert_eq!(row(snr - 0.001)["status"], "holds", "{flags}");
        let failing = row(snr + 0.001);
        assert!(failing["status"] == "fails" && !failing["detail"].is_empty(), "{flags}: {failing:?}");
    }
}

#[test]
fn an_error_at_the_limit_passes() {
    let shell = Shell::new();
    // The reference is 2.5, which rounds to 2.
    shell.write("in.csv", "2.5\n2.5\n");
    let status = |flags: &str| shell.cells(&format!("tarpit sweep -e 'state s; s = x' {flags}"), &["status"]).remove(0);
    for (at, below) in [("10%+0.25", "10%+0.24999999999999999999"), ("20%peak", "19.99999999999999999999%peak")] {
        assert_eq!(status(&format!("-p q7.0 --signal in.csv --tolerance {at}")), "holds");
        assert_eq!(status(&format!("-p q7.0 --signal in.csv --tolerance {below}")), "fails");
    }
    // Four errors of 0.5, against squares that sum to 100.
    shell.write("tenth.csv", "8\n4\n4\n1\n1\n1\n0.5\n0.5\n0.5\n0.5\n");
    assert_eq!(status("-p q7.0 --signal tenth.csv --tolerance 20dB"), "holds");
    assert_eq!(status("-p q7.0 --signal tenth.csv --tolerance 20.000001dB"), "fails");
}

#[test]
fn a_stalled_counter_leaves_a_sum_and_a_peak() {
    let shell = Shell::new();
    // `s` stalls at 2048.
    let sweep = "tarpit sweep -e 'state s; s = s + 1' -p fp16 --max 5000 --tolerance";
    assert_eq!(shell.cells(&format!("{sweep} 10%+300"), &["first_failure", "method"]), ["2609 proved"]);
    assert_eq!(shell.cells(&format!("{sweep} 10%+300 --engine exhaustive"), &["first_failure"]), ["2609"]);
    assert_eq!(shell.cells(&format!("{sweep} 10%peak"), &["first_failure", "holds_to"]), ["2549 2275"]);
}

#[test]
fn require_ends_the_whole_run() {
    let shell = Shell::new();
    for tolerance in ["1%peak", "50dB"] {
        let sweep = format!("tarpit sweep {FILTER} -p bf16 --tolerance {tolerance}");
        assert_eq!(shell.ok(&format!("{sweep} --require 1")), shell.ok(&format!("{sweep} --max 1")));
        assert_eq!(shell.run(&format!("{sweep} --require 300")).status, Some(1));
    }
}

#[test]
fn rows_that_share_a_reference_are_those_of_separate_sweeps() {
    let shell = Shell::new();
    shell.write("m.toml", "inputs = 1\nequations = 'state s; s = a * s + x'\n[params]\na = 0.5");
    let rows =
        |flags: &str| shell.rows(&format!("tarpit sweep m.toml --signal noise:99 -p bf16 --tolerance 55dB {flags}"));
    let apart = ["0.5 --seed 0", "0.5 --seed 1", "0.99 --seed 0", "0.99 --seed 1"]
        .map(|flags| rows(&format!("--set a={flags}")));
    assert_eq!(rows("--set a=0.5,0.99 --seed 0,1"), apart.concat());
}

#[test]
fn explain_and_minimize_judge_by_the_whole_run() {
    let shell = Shell::new();
    for (flags, tolerance) in [(FILTER, "50dB"), (FILTER, "1%peak"), (CLOCK, "50dB")] {
        let flags = format!("{flags} --tolerance {tolerance}");
        shell.ok(&format!("tarpit explain {flags} -p bf16 -o trials.csv"));
        for trial in shell.rows("cat trials.csv") {
            let sweep = format!("tarpit sweep {flags} -p '{}' --reference fp64", trial["precision"]);
            assert_eq!(shell.cells(&sweep, &["holds_to"]), [trial["holds_to"].as_str()], "{sweep}");
        }
    }
    let best = shell.rows(&format!("tarpit minimize {FILTER} --tolerance 30dB --family fixed")).remove(0);
    assert!(best["status"] == "holds" && best["snr_db"].parse::<f64>().unwrap() >= 30.0, "{best:?}");
}

#[test]
fn a_whole_run_that_is_out_of_time_clears_only_a_run_that_holds() {
    let sweep = "tarpit sweep -e 'state s; s = x' -p bf16 --signal noise:1e12 --tolerance 90dB --timeout 1e-9";
    assert_eq!(Shell::new().cells(sweep, &["status", "holds_to", "snr_db"]), ["stopped 0 "]);
}

#[test]
fn a_file_without_snr_db_is_checked_and_resumed() {
    let shell = Shell::new();
    let sweep = format!("tarpit sweep {FILTER} -p bf16");
    let new = shell.ok(&sweep);
    assert!(new.contains(",digest,snr_db,flips,weight_bits,state_bits,value_bits,growth_db,recording\n"));
    shell.write("old.csv", new.lines().map(|line| format!("{}\n", line.rsplitn(8, ',').last().unwrap())).join(""));
    shell.write("new.csv", &new).ok("tarpit check old.csv");
    assert_eq!(shell.cells(&format!("{sweep} --resume old.csv"), &["status", "snr_db"]), ["fails "]);
    assert_eq!(shell.ok(&format!("{sweep} --resume new.csv old.csv")), new);
}

#[test]
fn a_tolerance_with_nothing_to_go_by_is_refused() {
    let shell = Shell::new();
    shell.write("words.csv", "ab,1\n");
    for (flags, words) in [
        ("-e 'state s; s = s + 1' --tolerance 40dB", "no end"),
        ("-e 'state s; s = x' --signal noise:9 --repeat --tolerance 1%peak", "no end"),
        ("-e 'state s; s = s + 1' --tolerance 1%peak --max 1e18", "too long"),
        ("lstm-counter --criterion drift --words words.csv --tolerance 40dB", "only a signal or a task of patterns"),
        ("-e 'state z; z = 0 * x' --signal noise:9 --tolerance 40dB", "`z` is silent"),
        ("-e 'state s; s = x' --tolerance 1%+", "not a tolerance"),
        ("-e 'state s; s = x' --tolerance 1%+-1", "not a tolerance"),
        ("-e 'state s; s = x' --tolerance nandB", "not a tolerance"),
    ] {
        shell.refused(&format!("tarpit sweep -p bf16 {flags}"), &[words]);
    }
}

#[test]
fn a_tolerance_over_the_whole_run_can_be_plotted() {
    let shell = Shell::new();
    let sweep = format!("tarpit sweep {FILTER} -p bf16,fp16 --tolerance 40dB");
    assert_eq!(shell.rows(&format!("{sweep} --plot snr.svg")), shell.rows(&sweep));
    assert!(shell.read("snr.svg").contains("dB"));
}
