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
    assert!(done.status == Some(0) && done.stderr.contains("another mix may be cheaper"), "{done:?}");
    shell.write("mixed.csv", &done.stdout).ok("tarpit check mixed.csv");
    let mixed = parse_csv(&done.stdout).remove(0)["precision"].clone();
    assert!(mixed.contains("+c=q5.0") && mixed.contains("+weights="), "{mixed}");
    let narrower = mixed.replace("+c=q5.0", "+c=q{0..4}.{0..4}");
    for row in shell.rows(&format!("tarpit sweep lstm-counter --max 30 -p '{narrower}'")) {
        assert_eq!(row["status"], "fails", "{row:?}");
    }
}

#[test]
fn each_format_faces_the_reference_that_a_sweep_gives_it() {
    let shell = Shell::new();
    for tolerance in ["0.01", "1e-17"] {
        let row = format!("-e 'state t; t = t + 0.1' --max 10 --tolerance {tolerance}");
        let columns = ["precision", "options", "status", "max_error"];
        let least = shell.cells(&format!("tarpit minimize {row} --family fixed"), &columns).remove(0);
        let precision = least.split(' ').next().unwrap();
        assert_eq!(shell.cells(&format!("tarpit sweep {row} -p {precision}"), &columns), [least.as_str()]);
    }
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
    assert!(done.stderr.contains("got no verdict") && done.stderr.contains("`--memory`"), "{done:?}");

    // Under `sr` no proof reaches the size.
    let line = "tarpit minimize -e 'state t; t = 0.5 * t + 0.3' --holds-to 1e15 --timeout 1 --among q3.20:sr,fp32";
    let done = Shell::new().run(line);
    assert!(done.status == Some(1) && done.stderr.contains("may not be minimal"), "{done:?}");
    assert_eq!(parse_csv(&done.stdout)[0]["precision"], "fp32");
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
fn floats_that_fail_on_a_reference_of_zero_are_not_passed_over() {
    let shell = Shell::new();
    let kahan = "tarpit minimize -e 'state s, c; v = x - c; t = s + v; c = (t - s) - v; s = t' --signal noise:100";
    shell.refused(kahan, &["the reference of c is 0", "`--watch s`", "`--family fixed`"]);
    shell.ok(&format!("{kahan} --family fixed"));
    let watched = shell.run(&format!("{kahan} --watch s"));
    assert!(watched.status == Some(0) && !watched.stderr.contains("reference"), "{watched:?}");
}

const LEAK: &str = "tarpit minimize -e 'state s; s = 0.9 * s + x' --signal noise:300 --tolerance 40dB";

#[test]
fn a_list_is_tried_by_the_bits_of_weights_and_state() {
    let shell = Shell::new();
    let among = "tarpit minimize lstm-counter --holds-to 300 --among";
    // The cell has 16 weights and 2 elements of state.
    let line = format!("{among} fp32,bf16,bf16+c=fp32");
    assert_eq!(shell.cells(&line, &["precision", "weight_bits", "state_bits"]), ["bf16+c=fp32 256 48"]);
    shell.ok(&format!("{line} -o a.csv && tarpit check a.csv"));
    shell.ok("tarpit sweep lstm-counter --max 300 -p bf16+c=fp32 --resume a.csv");
    assert_eq!(shell.cells(&format!("{LEAK} --among fp32+store=int8/row"), &["state_bits"]), ["40"]);
    assert_eq!(shell.run(&format!("{among} bf16")).status, Some(1));
}

#[test]
fn headroom_refuses_a_format_that_only_just_holds() {
    let (shell, line) = (Shell::new(), format!("{LEAK} --among q2.9,q3.12,fp32"));
    assert_eq!(shell.cells(&line, &["precision"]), ["q2.9"]);
    let done = shell.run(&format!("{line} --headroom 1"));
    assert_eq!(parse_csv(&done.stdout)[0]["precision"], "q3.12");
    assert!(done.stderr.contains("refused 1 precision that would hold, such as `q2.9`"), "{done:?}");
    assert_eq!(shell.run(&format!("{LEAK} --among q2.9 --headroom 1")).status, Some(1));
}

#[test]
fn headroom_is_asked_of_results_alone() {
    let shell = Shell::new();
    // The last sample is past the end of the format.
    shell.write("x.csv", "0.9\n-0.9\n0.9\n1\n");
    for (equations, status) in [
        ("state s; s = 0.5 * s + 0.125 * x", 0),
        ("state s; s = -0.75 * s + 0.125 * x", 0),
        ("state s = 0.9; s = 0.25 * s + 0.125 * x", 0),
        ("state s; s = 0.125 * s + 0.75 * x", 1),
        ("state s; s = 0.25 * (0.75 * x) + 0.125 * s", 1),
    ] {
        let line = format!("tarpit minimize -e '{equations}' --signal x.csv --tolerance 0.01 --among q0.15");
        shell.ok(&line);
        assert_eq!(shell.run(&format!("{line} --headroom 1")).status, Some(status), "{equations}");
    }
    shell.ok("tarpit minimize -e 'state s; s = 0.5 * s + 0.125 * x' --signal noise:1000 --tolerance 30dB \
              --headroom 1 --among q0.15");
}

#[test]
fn headroom_on_words_is_not_guessed() {
    let (shell, line) = (Shell::new(), "tarpit minimize lstm-counter --headroom 1");
    assert_eq!(shell.cells(&format!("{line} --holds-to 100 --among q7.8,q8.8"), &["precision"]), ["q8.8"]);
    shell.refused(&format!("{line} --holds-to 9 --task all:anbn"), &["`all:`", "random:"]);
    shell.ok("tarpit minimize signed-parity --task random:parity --holds-to 20 --headroom 1 --among fp16");
}

#[test]
fn widths_bound_the_search_and_the_mix() {
    let line = "tarpit minimize lstm-counter --holds-to 30 --widths 4,8,16 --mixed";
    let rows = Shell::new().cells(line, &["precision", "weight_bits", "state_bits", "value_bits"]);
    // The count alone needs 8 bits: 16 weights, `h`, four gates and `y` have 4 each.
    assert!(rows[0].ends_with(" 64 12 20"), "{rows:?}");
    assert_eq!(rows[1..], ["q6.1 128 16 40", "q5.2 128 16 40"]);
}

#[test]
fn flags_without_effect_are_refused() {
    let shell = Shell::new();
    shell.refused(&format!("{LEAK} --among fp16 --widths 8"), &["--mixed"]);
    shell.refused(&format!("{LEAK} --among fp16 --family fixed"), &["--mixed"]);
    shell.refused(&format!("{LEAK} --widths 8,wide"), &["`wide`"]);
    shell.refused(&format!("{LEAK} --widths 3 --family float"), &["no float"]);
}

#[test]
fn the_plot_names_each_precision_the_choice_and_the_requirement() {
    let shell = Shell::new();
    shell.ok(&format!("{LEAK} --among bf16,fp16,fp32 --plot a.svg"));
    let svg = shell.read("a.svg");
    for label in ["bf16", "fp32", "chosen: fp16", "required: 40 dB", "SNR (dB)"] {
        assert!(svg.contains(label), "{label}");
    }
}

#[test]
fn an_interrupt_gives_the_best_so_far() {
    use std::io::{BufRead, BufReader, Read};
    use std::process::Stdio;

    // Those under `sr` run out of time. The warning of the first shows that it has been tried.
    let shell = Shell::new();
    let line = "exec tarpit minimize -e 'state t; t = 0.5 * t + 0.3' --holds-to 1e15 --timeout 2 \
                --among q3.4,q3.20:sr,q3.21:sr,q3.22:sr,q3.23:sr -o a.csv";
    let mut child = shell.command(line).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stderr, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    stderr.read_line(&mut said).unwrap();
    shell.ok(&format!("kill -s INT {}", child.id()));
    stderr.read_to_string(&mut said).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130), "{said}");
    assert!(said.contains("interrupted; nothing so far"), "{said}");
    assert_eq!(shell.cells("cat a.csv", &["status"]), ["stopped"]);
}
