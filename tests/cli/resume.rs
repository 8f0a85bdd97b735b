//! Sweeps that are killed, interrupted, cut off or split, and then resumed.

use std::process::{Child, Stdio};
use std::time::Duration;

use rand::prelude::*;

use crate::shell::{Shell, parse_csv};

/// Slow rows and quick ones, proved and not, with errors, a quoted line end and a character of several bytes.
const SWEEP: &str = "tarpit sweep $ROOT/benches/lstm10.toml lstm-counter -e 'state t # \u{3c4}\nt = t + 0.1' \
                     -p bf16,fp16,q7.8,fp32,e6m9:rtz --max 700 --threads 3";

fn spawn(shell: &Shell, line: &str) -> Child {
    shell.command(&format!("exec {line}")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn signal(shell: &Shell, child: &Child, name: &str) {
    shell.ok(&format!("kill -s {name} {}", child.id()));
}

/// Runs `line`, breaking it off at random moments, each later than the last, until it ends by itself.
fn run_through_kills(shell: &Shell, line: &str, seed: u64) -> usize {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    let mut run = |kills: &usize| {
        let mut child = spawn(shell, line);
        std::thread::sleep(Duration::from_millis(rng.random_range(0..=10 * (*kills as u64 + 1).pow(2))));
        signal(shell, &child, ["KILL", "INT", "TERM"].choose(&mut rng).unwrap());
        let status = child.wait().unwrap().code();
        assert!(matches!(status, None | Some(0 | 130)), "{status:?}");
        status == Some(0)
    };
    (0..).find(&mut run).unwrap()
}

#[test]
fn a_sweep_that_is_killed_at_random_ends_with_the_same_bytes() {
    let shell = Shell::new();
    let want = shell.ok(SWEEP);
    // On a busy machine a sweep can end before the first signal reaches it.
    let was_killed = |seed: &u64| {
        let kills = run_through_kills(&shell, &format!("{SWEEP} --resume {seed}.csv -o {seed}.csv"), *seed);
        assert_eq!(shell.read(&format!("{seed}.csv")), want);
        kills > 0
    };
    assert_eq!((0..100).filter(was_killed).take(3).count(), 3);
}

#[test]
fn three_shards_that_are_killed_merge_to_the_same_bytes() {
    let shell = Shell::new();
    for shard in 1..=3 {
        run_through_kills(&shell, &format!("{SWEEP} --shard {shard}/3 --resume {shard}.csv -o {shard}.csv"), shard);
        assert_eq!(parse_csv(&shell.read(&format!("{shard}.csv"))).len(), 5);
    }
    // With no time, a row that was run again would stop.
    assert_eq!(shell.ok(&format!("{SWEEP} --resume 3.csv 1.csv 2.csv --timeout 1e-9")), shell.ok(SWEEP));
}

#[test]
fn a_file_that_is_cut_off_at_any_byte_resumes() {
    let (shell, sweep) = (Shell::new(), "tarpit sweep -e 'state t # \u{3c4}\nt = t + 0.1' -p bf16,e5m2 --max 99");
    let want = shell.ok(sweep);
    for len in (0..want.len()).filter(|len| (150..260).contains(len) || len % 13 == 0) {
        shell.write("a.csv", &want.as_bytes()[..len]).ok(&format!("{sweep} --resume a.csv -o a.csv"));
        assert_eq!(shell.read("a.csv"), want, "{len}");
    }
}

#[test]
fn a_full_disk_is_an_error_and_keeps_the_rows_so_far() {
    let (shell, sweep) = (Shell::new(), "tarpit sweep stack -p 'mpfr{4..40}'");
    shell.refused(&format!("trap '' XFSZ; ulimit -f 2; {sweep} -o a.csv"), &["cannot write `a.csv`"]);
    assert!(shell.read("a.csv").lines().count() > 4);
    assert_eq!(shell.ok(&format!("{sweep} --resume a.csv")), shell.ok(sweep));
}

#[test]
fn an_interrupt_records_how_far_each_row_got_and_no_row_waits_for_another() {
    let (shell, sweep) = (Shell::new(), "tarpit sweep $ROOT/benches/lstm10.toml stack -p fp16 --threads 2");
    let mut child = spawn(&shell, &format!("{sweep} --timeout 0 -o a.csv"));
    while !std::fs::read_to_string(shell.path("a.csv")).is_ok_and(|rows| rows.contains("\nstack")) {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    signal(&shell, &child, "INT");
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(shell.cells("cat a.csv", &["status"]), ["stopped", "fails"]);
    shell.ok("tarpit check a.csv");
}

#[test]
fn a_stopped_row_goes_on_from_where_it_stopped() {
    // The claim is false, which shows that the sizes up to it are not run again.
    let (shell, sweep) = (Shell::new(), "tarpit sweep gru-counter -p fp32");
    let csv = shell.ok(sweep);
    shell.write("a.csv", with_cells(&csv, &[("status", "stopped"), ("holds_to", "499"), ("cause", "timeout")]));
    assert!(parse_csv(&csv)[0]["first_failure"].len() < 3);
    assert_eq!(shell.cells(&format!("{sweep} --resume a.csv"), &["options", "first_failure"]), ["none 500"]);
}

#[test]
fn rows_of_another_command_are_never_lost() {
    let shell = Shell::new();
    let before = shell.ok("tarpit sweep stack -p bf16,fp16 -o a.csv && cat a.csv");
    shell.refused("tarpit sweep stack -p bf16 --resume a.csv -o a.csv", &["a.csv:3", "would be lost"]);
    assert_eq!(shell.read("a.csv"), before);
    assert!(shell.run("tarpit sweep stack -p bf16 --resume a.csv").stderr.contains("left out 1 row"));
    shell.write("b.csv", "precious\n").refused("tarpit sweep stack -p bf16 --resume b.csv -o b.csv", &["no column"]);
    shell.write("b.csv", "precious").refused("tarpit sweep stack -p bf16 --resume b.csv -o b.csv", &["no column"]);
    shell.refused("tarpit sweep stack -p bf16 --resume c.csv", &["no result file"]);
    shell.refused("tarpit sweep stack -p bf16 --shard 0/2", &["K from 1 to N"]);
}

#[test]
fn a_requirement_sets_the_exit_status_even_if_nobody_reads() {
    let (shell, sweep) = (Shell::new(), "tarpit sweep lstm-counter -p fp16,bf16 --require");
    assert_eq!(shell.cells(&format!("{sweep} 256"), &["holds_to"]), ["256", "256"]);
    let done = shell.run(&format!("{sweep} 257"));
    assert!(done.status == Some(1) && done.stderr.contains("1 of 2 rows fell short of 257"), "{done:?}");
    assert_eq!(
        shell.run("tarpit sweep $ROOT/benches/lstm10.toml -p fp16 --require 1e9 --timeout 0.05").status,
        Some(1)
    );
    shell.refused(&format!("{sweep} 300 --max 200"), &["`--max 200`"]);

    let closed = |flags: &str| {
        shell.run(&format!("(tarpit sweep stack -p bf16 --seed 0..2999 {flags}; echo $? >&2) | true")).stderr
    };
    assert_eq!(closed(""), "0\n");
    assert!(closed("--require 99").ends_with("\n1\n"));
}

#[test]
fn a_plot_may_not_replace_a_file_that_is_resumed() {
    let shell = Shell::new();
    let before = shell.ok("tarpit sweep stack -p bf16 > a.svg && cat a.svg");
    shell.refused("tarpit sweep stack -p bf16 --resume a.svg --plot ./a.svg", &["also reads"]);
    assert_eq!(shell.read("a.svg"), before);
}

#[test]
fn a_second_sweep_on_one_output_is_refused_and_a_killed_one_blocks_nothing() {
    let shell = Shell::new();
    let endless = "tarpit sweep stack $ROOT/benches/lstm10.toml -p fp16 --threads 1 --timeout 0 -o a.csv";
    let mut child = spawn(&shell, endless);
    while !std::fs::read_to_string(shell.path("a.csv")).is_ok_and(|rows| rows.contains("\nstack")) {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    let before = shell.read("a.csv");
    shell.ok("ln -s a.csv link.csv");
    let seconds = ["--resume a.csv -o a.csv", "-o link.csv", "--each --max 2 -o a.csv", "-o b.csv"]
        .map(|flags| shell.run(&format!("tarpit sweep stack -p fp16 {flags}")));
    let others = [
        "minimize stack --holds-to 2 -o a.csv",
        "calc 1 -p fp16 -o link.csv",
        "trace lstm-counter -p fp16 --word 'a b' -o a.csv",
        "explain stack -p fp16 --max 2 -o a.csv",
        "train --cell lstm --task anbn --hidden 2 --max 2 --updates 1 -o net.toml --log a.csv",
    ]
    .map(|command| shell.run(&format!("tarpit {command}")));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(seconds.each_ref().map(|done| done.status.unwrap()), [2, 2, 2, 0]);
    for done in seconds[..3].iter().chain(&others) {
        assert!(done.status == Some(2) && done.stderr.contains("another command is writing"), "{done:?}");
    }
    assert_eq!(shell.read("a.csv"), before);

    shell.ok("tarpit sweep stack -p fp16,bf16 --resume a.csv -o a.csv");
    assert_eq!(shell.ok("ls -A"), "a.csv\nb.csv\nlink.csv\n");
}

/// The one row of `csv`, with other text in some of its cells.
fn with_cells(csv: &str, cells: &[(&str, &str)]) -> String {
    let mut row = parse_csv(csv).remove(0);
    row.extend(cells.iter().map(|&(column, text)| (column.to_owned(), text.to_owned())));
    let header = csv.lines().next().unwrap();
    let mut writer = csv::Writer::from_writer(format!("{header}\n").into_bytes());
    writer.write_record(header.split(',').map(|column| &row[column])).unwrap();
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

#[test]
fn a_row_that_lacks_its_cause_or_its_errors_is_finished() {
    let no_cause = [("cause", "unknown"), ("detail", "the input is too long to run again")];
    let no_errors = [("max_error", ""), ("rms_error", "")];
    let shell = Shell::new();
    for (flags, gap) in [
        ("lstm-counter -p bf16", &no_cause[..]),
        ("lstm-counter -p fp32", &no_cause),
        ("lstm-counter -p bf16 --criterion collapse", &[("detail", "")]),
        ("-e 'state t; t = t + 0.1' -p bf16 --max 99", &no_errors),
        ("-e 'state t; t = t + 0.1' -p fp32 --max 99", &no_errors),
        ("-e 'state s; s = s + x' -p bf16 --signal noise:99", &no_cause),
        ("-e 'state s; s = s + x' -p bf16 --signal noise:99", &no_errors),
    ] {
        let want = shell.ok(&format!("tarpit sweep {flags}"));
        let cut = with_cells(&want, gap);
        assert_ne!(cut, want, "{flags}");
        shell.write("a.csv", cut).ok(&format!("tarpit sweep {flags} --resume a.csv -o a.csv"));
        assert_eq!(shell.read("a.csv"), want, "{flags}");
    }
}

#[test]
fn errors_that_the_timeout_cut_short_are_measured_later_and_no_attempt_loses_the_verdict() {
    let shell = Shell::new();
    // It fails at step 1, before the clock is first read.
    let sweep = "tarpit sweep -e 'state s; s = s + x' -p e4m3 --tolerance 1e-9 --signal noise:200000";
    let resume = format!("{sweep} --resume a.csv -o a.csv");
    for _ in 0..2 {
        shell.ok(&format!("{resume} --timeout 1e-9"));
        assert_eq!(shell.cells("cat a.csv", &["status", "max_error"]), ["fails "]);
    }
    shell.ok(&format!("{resume} --timeout 0"));
    assert_eq!(shell.read("a.csv"), shell.ok(&format!("{sweep} --timeout 0")));

    // This one has no time to reach its threshold again.
    let sweep = "tarpit sweep -e 'state s; s = s + 1 + 0 * x' -p e8m15 --signal noise:70000";
    let cut = with_cells(&shell.ok(sweep), &[("max_error", ""), ("rms_error", "")]);
    assert!(cut.contains(",fails,"));
    assert_eq!(shell.write("a.csv", &cut).ok(&format!("{sweep} --resume a.csv --timeout 1e-9")), cut);
}

#[test]
fn a_complete_row_is_not_run_again() {
    let shell = Shell::new();
    for flags in ["stack", "stack --max 2", "-e 'state t; t = t + 0.1'", "-e 'state s; s = s + x' --signal noise:99"] {
        let sweep = format!("tarpit sweep {flags} -p bf16");
        let marked = with_cells(&shell.ok(&sweep), &[("detail", "a note that no search writes")]);
        assert_eq!(shell.write("a.csv", &marked).ok(&format!("{sweep} --resume a.csv")), marked);
    }
}
