//! `minimize` finds what a sweep of every format would.

use crate::shell::{Shell, parse_csv};

#[test]
fn the_cheapest_float_comes_first_and_checks() {
    let shell = Shell::new();
    shell.ok("tarpit minimize lstm-counter --holds-to 1000 --family float -o least.csv && tarpit check least.csv");
    let first = parse_csv(&shell.read("least.csv")).remove(0);
    assert_eq!([&first["precision"], &first["options"], &first["status"]], ["e5m9", "max=1000", "holds"]);
}

#[test]
fn no_cheaper_format_holds() {
    let shell = Shell::new();
    for (row, size) in [("lstm-counter", 20), ("stack", 3), ("-e 'state t; t = t + 0.1' --tolerance 5%", 40)] {
        let all =
            shell.rows(&format!("tarpit sweep {row} --max {size} -p 'e{{2..10}}m{{1..10}},q{{0..12}}.{{0..12}}'"));
        let held = || all.iter().filter(|row| row["status"] == "holds");
        let bits = held().map(|row| row["bits"].parse::<u32>().unwrap()).min().unwrap();
        assert!(bits <= 13, "the sweep covers every format of up to 13 bits");
        let mut want: Vec<_> =
            held().filter(|row| row["bits"] == bits.to_string()).map(|row| &row["precision"]).collect();
        let line = format!("tarpit minimize {row} --holds-to {size}");
        let mut got = shell.cells(&line, &["precision"]);
        want.sort();
        got.sort();
        assert_eq!(got.iter().collect::<Vec<_>>(), want, "{row}");
        assert_eq!(shell.ok(&format!("{line} --threads 1")), shell.ok(&format!("{line} --threads 3")));
    }
}

#[test]
fn no_one_part_of_a_mix_can_be_narrowed() {
    let shell = Shell::new();
    let done = shell.run("tarpit minimize lstm-counter --holds-to 30 --family fixed --mixed");
    assert!(done.status == Some(0) && done.stderr.contains("only locally minimal"), "{done:?}");
    shell.write("mixed.csv", &done.stdout).ok("tarpit check mixed.csv");
    let mixed = parse_csv(&done.stdout).remove(0)["precision"].clone();
    assert!(mixed.contains("+c=q5.0") && mixed.contains("+weights="), "{mixed}");
    let narrower = mixed.replace("+c=q5.0", "+c=q{0..4}.{0..4}");
    for row in shell.rows(&format!("tarpit sweep lstm-counter --max 30 -p '{narrower}'")) {
        assert_eq!(row["status"], "fails", "{row:?}");
    }
}

#[test]
fn drift_has_one_reference_that_is_wider_than_the_result() {
    let clock = "tarpit minimize -e 'state t; t = t + 0.1' --holds-to 10 --family fixed --tolerance";
    let options = |tolerance| Shell::new().cells(&format!("{clock} {tolerance}"), &["options"]).remove(0);
    assert_eq!(options("0.01"), "max=10 tolerance=0.01 reference=fp64");
    assert_eq!(options("1e-17"), "max=10 tolerance=1e-17 reference=mpfr256");
}

#[test]
fn if_nothing_holds_the_best_is_shown() {
    let done = Shell::new().run("tarpit minimize lstm-counter --holds-to 1000 --family float --max-bits 12");
    assert!(done.status == Some(1) && done.stderr.contains("no format of up to 12 bits"), "{done:?}");
    let rows = parse_csv(&done.stdout);
    assert_eq!((rows.len(), &*rows[0]["precision"], &*rows[0]["status"]), (1, "e4m7", "fails"));
}

#[test]
fn a_format_with_no_verdict_is_not_taken_to_fail() {
    let done = Shell::new().run("tarpit minimize lstm-counter --task all:anbn --holds-to 40 --max-bits 9 --memory 1");
    assert!(done.stderr.contains("may not be minimal") && done.stderr.contains("`--memory`"), "{done:?}");
}

#[test]
fn slips_are_refused() {
    let shell = Shell::new();
    shell.write("out.csv", "precious");
    for (arguments, words) in [
        ("stack", "--holds-to"),
        ("stack --holds-to 0", "first size"),
        ("stack --holds-to 5 --family posit", "float, fixed"),
        ("stack --holds-to 5 --max-bits 2", "--max-bits"),
        ("stack lstm-counter --holds-to 5", "one model"),
        ("stack --holds-to 5 --engine softfloat", "another engine"),
    ] {
        shell.refused(&format!("tarpit minimize {arguments} -o out.csv"), &[words]);
        assert_eq!(shell.read("out.csv"), "precious");
    }
}

#[test]
fn a_signal_or_a_list_must_hold_to_its_end() {
    let shell = Shell::new();
    shell.write("ones.csv", "1\n".repeat(100)).write("words.csv", "aabb,1\naab,0\na^20 b^20,1\n");
    let signal = "tarpit minimize -e 'state s; s = s + x' --signal ones.csv --family fixed";
    assert_eq!(shell.cells(signal, &["precision", "holds_to"]), ["q7.0 100"]);
    assert_eq!(shell.cells(&format!("{signal} --repeat --holds-to 200"), &["precision", "holds_to"]), ["q8.0 200"]);
    shell.refused(&format!("{signal} --holds-to 101"), &["past the end", "100", "--repeat"]);
    shell.refused(&format!("{signal} --repeat"), &["--holds-to"]);
    let list = "tarpit minimize lstm-counter --words words.csv";
    shell.ok(&format!("{list} -o least.csv && tarpit check least.csv"));
    assert_eq!(parse_csv(&shell.read("least.csv"))[0]["holds_to"], "40");
    shell.refused(&format!("{list} --holds-to 41"), &["past the end", "40"]);
}

#[test]
fn floats_that_fail_on_a_reference_of_zero_get_a_warning() {
    let shell = Shell::new();
    let kahan = "tarpit minimize -e 'state s, c; v = x - c; t = s + v; c = (t - s) - v; s = t' --signal noise:100";
    let said = shell.run(kahan).stderr;
    assert!(said.contains("the reference of c is 0") && said.contains("`--watch s`"), "{said}");
    let watched = shell.run(&format!("{kahan} --watch s"));
    assert!(watched.status == Some(0) && !watched.stderr.contains("reference"), "{watched:?}");
}
