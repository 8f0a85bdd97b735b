//! Causes and advice are those that an expert would give.

use crate::explain::says;
use crate::shell::Shell;

fn diagnosis(shell: &Shell, arguments: &str) -> String {
    shell.cells(&format!("tarpit sweep {arguments}"), &["cause", "detail"]).remove(0)
}

#[test]
fn an_overflow_is_the_cause_in_whatever_equation() {
    let shell = Shell::new();
    let scaled = "-e 'state s; a = 16 * x; s = a / 16' --signal noise:20 -p q3.12";
    for engine in ["auto", "reference"] {
        let found = diagnosis(&shell, &format!("{scaled} --engine {engine}"));
        assert!(
            found.starts_with("overflow step ") && found.ends_with("`16 * x` overflows the format of a"),
            "{found}"
        );
    }
    shell.write("loud.csv", "0.5\n3\n");
    let sample = diagnosis(&shell, "-e 'state s; s = x / 4' --signal loud.csv -p q15");
    assert_eq!(sample, "overflow step 2: the sample x overflows its format");
    let word = diagnosis(&shell, "-e 'state s; a = 100 * (s + 1); s = a / 100' -p fp16:sat --tolerance 5%");
    assert!(word.starts_with("overflow") && word.contains("format of a"), "{word}");

    // Only a partial sum of the readout overflows, in a word that is stepped through and in one that is leapt along.
    let model = "alphabet = ['a']\ntask = 'a^n'\nequations = 'state s; s = s + 1'\nreadout = 's * 4 - s * 2 - s'";
    shell.write("readout.toml", model);
    for precision in ["q7.0", "q15.0"] {
        let found = diagnosis(&shell, &format!("readout.toml -p {precision}"));
        assert!(found.starts_with("overflow") && found.contains("`s * 4` overflows the format of y"), "{found}");
    }
}

#[test]
fn an_overflow_that_does_no_harm_is_not_the_cause() {
    let gated = "-e 'state s; g = tanh(100 * abs(x) + 7); s = 0.99 * s + 0.01 * g * x' --signal noise:200 -p q3.8";
    assert!(diagnosis(&Shell::new(), gated).starts_with("rounding"));
    says(&Shell::new(), gated, &[", from step 1 "]);
}

#[test]
fn the_binary_point_is_moved_first() {
    let shell = Shell::new();
    let scaled = "-e 'state s; a = 16 * x; s = a / 16' --signal noise:20";
    // The literal 16 needs five integer bits, and a louder signal more.
    for (given, moved) in [
        ("q3.12", "q6.9"),
        ("q3.12:wrap", "q6.9:wrap"),
        ("ap_fixed<16,4,AP_RND,AP_SAT>", "ap_fixed<16,7,AP_RND,AP_SAT>"),
        ("fp32+a=q1.14", "fp32+a=q6.9"),
    ] {
        let rows = shell.rows(&format!("tarpit explain {scaled} -p '{given}' -o -"));
        let remedy = rows.iter().find(|row| row["role"] == "remedy").unwrap();
        assert_eq!([&remedy["precision"], &remedy["status"]], [moved, "holds"]);
    }
    let text = says(&shell, &format!("{scaled} -p q3.12"), &["Remedy: move the binary point", "-p q6.9"]);
    assert_eq!(text.matches("Remedy").count(), 1);
}

#[test]
fn a_literal_that_saturates_is_warned_of_and_named() {
    let shell = Shell::new();
    let biquad = "-e 'state u, v; w = 0.01 * x + 1.935 * u - 0.94 * v; v = u; u = w' --signal noise:100 -p q15";
    assert_eq!(diagnosis(&shell, biquad), "overflow the format cannot hold `1.935`");
    for command in ["sweep", "trace", "explain"] {
        let said = shell.run(&format!("tarpit {command} {biquad}")).stderr;
        assert!(said.contains("warning: ") && said.contains("`1.935`"), "{command}: {said}");
    }
}

#[test]
fn a_logit_of_minus_infinity_has_probability_zero() {
    let shell = Shell::new();
    // `b` is masked. After n symbols, the logit of `a` is 1 - n / 4096, and that of the end is 0.
    let model = "alphabet = ['a', 'b']\nlogits = ['a', 'b', '<end>']\nthreshold = 0.25\n\
                 equations = 'state s; s = s + 1'\nreadout = 'log(mask) + first * (1 - s / 4096)'\n\
                 [weights]\nmask = [1, 0, 1]\nfirst = [1, 0, 0]";
    shell.write("masked.toml", model);
    let threshold = |flags: &str| shell.cells(&format!("tarpit sweep masked.toml -p fp32 {flags}"), &["first_failure"]);
    // The probability of `a` falls to a quarter once its logit is -log 3, which is past 4096 (1 + log 3) = 8595.9.
    for engine in ["auto", "exhaustive", "reference"] {
        assert_eq!(threshold(&format!("--task 'a^n' --engine {engine}")), ["8597"], "{engine}");
    }
    assert_eq!(threshold("--task 'a^n b'"), ["1"]);
    shell.write("masked.toml", model.replace("log(mask)", "0 - log(mask)"));
    assert_eq!(threshold("--task 'a^n'"), ["1"]);
}

#[test]
fn a_counter_may_start_anywhere() {
    let shell = Shell::new();
    let weight = "-e 'state w = 1; w = w + 0.001' -p bf16";
    says(&shell, &format!("{weight} --max 100"), &["w (+0.001 on `a`) acts as a counter"]);
    says(&shell, &format!("{weight} --signal noise:64"), &["w keeps growing"]);
}

#[test]
fn a_stall_names_the_watched_variable() {
    let shell = Shell::new();
    for other in ["m = 0.5 * m + 1", "m = 1 - m"] {
        for watch in ["--watch w", ""] {
            let row = format!("-e 'state m, w = 1; {other}; w = w + 0.001' -p bf16 --tolerance 0.05 {watch}");
            assert_eq!(diagnosis(&shell, &row), "collapse w stalls at 1", "{row}");
        }
    }
}

#[test]
fn a_compensation_is_not_to_be_watched() {
    let shell = Shell::new();
    let kahan = "-e 'state s = 1, c; d = 0.1 - c; t = s + d; c = (t - s) - d; s = t' -p fp16";
    for input in ["--max 1000", "--signal noise:1000"] {
        let found = diagnosis(&shell, &format!("{kahan} {input}"));
        assert!(found.contains("the reference of c is 0") && found.ends_with("try `--watch s`"), "{found}");
        let text = says(&shell, &format!("{kahan} {input}"), &["The reference of `c` is 0", "holds to", "--watch s"]);
        assert!(!text.contains("fp32"), "{text}");
    }
    assert!(diagnosis(&shell, &format!("{kahan} --watch c")).ends_with("give `--tolerance` as a distance"));
    assert!(!diagnosis(&shell, "-e 'state s; s = s + 0.1' -p fp16").contains("reference"));
}

#[test]
fn minimize_tells_of_a_format_that_holds_for_the_wrong_reason() {
    let shell = Shell::new();
    shell.refused(
        "tarpit minimize trained/anbn-lstm-0 --criterion accept --holds-to 1000",
        &["`q0.0` passes by accepting everything", "`--criterion decide`"],
    );
    shell.write("steps.csv", "1\n2\n100\n");
    let clipped = shell.run("tarpit minimize -e 'state s; s = min(x, 1)' --signal steps.csv --family fixed");
    assert!(clipped.stderr.contains("step 2: the sample x overflows"), "{clipped:?}");
    let sound = shell.run("tarpit minimize -e 'state s; s = s + x' --signal steps.csv --family fixed");
    assert_eq!(sound.stderr, "");
}

#[test]
fn without_a_timeout_nothing_depends_on_threads() {
    let shell = Shell::new();
    // A state of period 3000 is longer than any batch.
    let cycle = "alphabet = ['a']\ntask = 'a^n'\nreadout = 's + 1'\n\
                 equations = 'state s; s = s + 7 - 3000 * floor((s + 7) / 3000)'";
    shell.write("cycle.toml", cycle);
    assert_eq!(shell.cells("tarpit sweep cycle.toml -p fp32 --timeout 0", &["holds_to"]), ["inf"]);
    for command in [
        "sweep cycle.toml -p fp32 --max 5000",
        "explain lstm-counter -p bf16:rtz -o -",
        "explain trained/anbn-lstm-0 -p e5m4 --criterion accept",
        "explain -e 'state s; s = 0.999 * s + x' --signal noise:100 --repeat -p bf16",
    ] {
        let [one, three] = [1, 3].map(|threads| shell.ok(&format!("tarpit {command} --timeout 0 --threads {threads}")));
        assert_eq!(one, three, "{command}");
    }
}
