//! What a terminal is shown, through the pty of util-linux's `script`.
#![cfg(target_os = "linux")]

use itertools::Itertools;

use crate::shell::{Shell, quote};

/// A terminal of 0 columns does not know its width.
const WIDTHS: [usize; 4] = [60, 80, 120, 0];
const FIRST_COMMAND: &str = "tarpit sweep lstm-counter -p bf16,q7.8,fp64";

/// What `line` prints to stdout.
fn screen(shell: &Shell, columns: usize, line: &str) -> String {
    let inside = quote(&format!("stty cols {columns}; {line} 2>stderr"));
    let done = shell.run(&format!("env -u COLUMNS SHELL=/bin/sh script -qec {inside} /dev/null"));
    assert!(matches!(done.status, Some(0 | 1)), "{line}\n{done:?}\n{}", shell.read("stderr"));
    console::strip_ansi_codes(&done.stdout).replace('\r', "")
}

#[track_caller]
fn assert_fits(shown: &str, columns: usize) {
    let width = if columns == 0 { 80 } else { columns };
    assert!(shown.lines().all(|line| console::measure_text_width(line) <= width), "in {columns} columns:\n{shown}");
}

/// Checks that at each width the table fits, and has every word of these columns of its CSV, whole.
#[track_caller]
fn assert_readable(shell: &Shell, line: &str, columns: &[&str]) {
    let rows = crate::shell::parse_csv(&shell.run(line).stdout);
    assert!(!rows.is_empty(), "{line}");
    for width in WIDTHS {
        let shown = screen(shell, width, line);
        assert_fits(&shown, width);
        let words = shown.split_whitespace().collect_vec();
        for (row, column) in rows.iter().cartesian_product(columns) {
            for word in row[*column].split_whitespace() {
                assert!(words.contains(&word), "no `{word}` of {column} in {width} columns:\n{shown}");
            }
        }
        assert!(shown.lines().count() <= 6 * rows.len() + 8, "too tall in {width} columns:\n{shown}");
    }
}

/// The lines of the table that `line` shows in 80 columns, each with single spaces.
fn table(shell: &Shell, line: &str) -> Vec<String> {
    let shown = screen(shell, 80, line);
    assert_fits(&shown, 80);
    shown.lines().map(|line| line.split_whitespace().join(" ")).collect()
}

#[test]
fn a_row_is_one_line_with_its_verdict_first() {
    let shell = Shell::new();
    assert_eq!(
        table(&shell, FIRST_COMMAND),
        [
            "model: lstm-counter",
            "precision status first_failure holds_to cause",
            "bf16 fails 257 256 collapse",
            "q7.8 fails 129 128 overflow",
            "fp64 fails 9007199254740993 9007199254740992 collapse",
            "No room for witness, detail; `-o FILE` has all.",
        ]
    );
    assert!(screen(&shell, 120, FIRST_COMMAND).contains("  a^9007199254740993 b^9007199254740993"));
    assert_eq!(table(&shell, "tarpit sweep lstm-counter -p bf16")[2], "bf16 fails 257 256 collapse a^257 b^257");

    let line = "tarpit sweep -e 'state s; s = 0.999 * s + x' -p bf16,fp16 --signal noise:400";
    let shown = table(&shell, line);
    assert_eq!(shown[..2], ["model: state s; s = 0.999 * s + x", "cause: rounding"]);
    assert!(shown[2].starts_with("precision status first_failure holds_to snr_db "), "{shown:?}");
    for (row, line) in shell.rows(line).iter().zip(&shown[3..]) {
        let verdict = ["precision", "status", "first_failure", "holds_to"].map(|column| &row[column]).iter().join(" ");
        assert!(line.starts_with(&format!("{verdict} {:.1} ", row["snr_db"].parse::<f64>().unwrap())), "{line}");
    }
}

#[test]
fn a_long_precision_is_whole_under_the_table() {
    let shell = Shell::new();
    let equations = (0..100).map(|index| format!("v{index} = x + {index}")).join("; ");
    let long = format!("fp32{}", (0..100).map(|index| format!("+v{index}=fp16")).join(""));
    let shown =
        screen(&shell, 80, &format!("tarpit sweep -e 'state s; {equations}; s = v9' --signal noise:3 -p fp32,{long}"));
    let (whole, rest): (Vec<_>, Vec<_>) = shown.lines().partition(|line| line.starts_with("[1] "));
    assert_eq!(whole, [format!("[1] {long}")]);
    assert_fits(&rest.join("\n"), 80);
    assert!(rest.iter().any(|line| line.starts_with("fp32+v0=f... [1]  holds")), "{shown}");
}

#[test]
fn minimize_shows_its_bits() {
    let (shell, line) = (Shell::new(), "tarpit minimize lstm-counter --holds-to 5 --among bf16");
    let bits = shell.cells(line, &["weight_bits", "state_bits", "value_bits"]).remove(0);
    let total: u64 = bits.split(' ').map(|bits| bits.parse::<u64>().unwrap()).sum();
    let header = "precision status holds_to total_bits weight_bits state_bits value_bits";
    assert_eq!(table(&shell, line)[1..], [header, &format!("bf16 holds 5 {total} {bits}")]);
}

#[test]
fn rows_that_will_not_last_are_marked_and_warned_of_once() {
    let shell = Shell::new();
    let line = "tarpit sweep -e 'state s; s = s + 0.1 * x' --signal step:256 --tolerance 1 -p q7.8,q7.12,fp64 --reference fp64";
    let shown = table(&shell, line);
    let statuses = shown[2..5].iter().map(|line| line.split(' ').nth(1).unwrap()).collect_vec();
    assert_eq!(statuses, ["holds*", "holds*", "holds"]);
    assert!(shown[5].starts_with("* The error still grows"), "{shown:?}");
    let warning = shell.run(line).stderr;
    assert!(warning.lines().count() == 1 && warning.starts_with("warning: 2 rows "), "{warning}");
    assert!(warning.contains("`--repeat --max 4096`") && warning.contains("`explain`"), "{warning}");
}

#[test]
fn several_recordings_get_a_hint_and_then_a_line_each() {
    let shell = Shell::new();
    let line = "tarpit sweep -e 'state s; s = 0.9 * s + x' -p q2.13 --signal noise:500:1 --tolerance 40dB";
    let has_hint = |line: &str| table(&shell, line).iter().any(|line| line.contains("`--each-recording`"));
    let each = format!("{line} --signal noise:900:5 --each-recording");
    assert!(!has_hint(line) && has_hint(&format!("{line} --signal noise:900:5")) && !has_hint(&each));
    let shown = table(&shell, &each);
    assert!(shown[1] == "precision: q2.13" && shown[3].starts_with("noise:900:5 fails 260 "), "{shown:?}");
    assert!(shown[4].starts_with("noise:500:1 holds 500 "), "{shown:?}");
}

#[test]
fn results_fit_and_keep_their_words_whole() {
    let shell = Shell::new();
    let sweep = ["model", "precision", "status", "first_failure", "holds_to"];
    assert_readable(&shell, FIRST_COMMAND, &sweep);
    assert_readable(&shell, "tarpit sweep lstm-counter gru-counter -p bf16,fp32+store=bf16 --max 300", &sweep[..4]);
    assert_readable(&shell, "tarpit sweep -e 'state s; s = 0.999 * s + x' -p bf16,fp16 --signal noise:400", &sweep);
    assert_readable(&shell, "tarpit minimize lstm-counter --holds-to 5", &sweep);
    let each = "tarpit sweep -e 'state s; s = s + 0.1' -p bf16,fp32 --max 3 --each";
    assert_readable(&shell, each, &["model", "precision", "n", "error"]);
    assert_readable(&shell, "tarpit trace -e 'state s; s = s + x' -p fp32,fp64 --signal noise:3", &["value", "exact"]);
    assert_readable(&shell, "tarpit calc 'exp(1) / 3' -p bf16,fp64,fp128", &["expression", "value", "exact"]);
    let train = "tarpit train --cell lstm --task anbn --hidden 2 --max 2 --updates 2 -o net.toml";
    assert_readable(&shell, train, &["cell", "status", "updates", "loss"]);

    let results = shell.ok(FIRST_COMMAND);
    shell.write("old.csv", results.replace("740993", "740995").replace(",257,", ",258,"));
    assert_readable(&shell, "tarpit check old.csv", &["row", "precision", "was", "now"]);
}

#[test]
fn lists_fit_and_keep_their_words_whole() {
    let shell = Shell::new();
    assert_readable(&shell, "tarpit formats", &["name", "largest", "smallest", "description"]);
    assert_readable(&shell, "tarpit models", &["name", "task", "params", "description"]);
    assert_readable(&shell, "tarpit tasks", &["name", "members", "near_misses", "description"]);
    assert_readable(&shell, "tarpit machines", &["name", "states", "description"]);
}

#[test]
fn an_explanation_fits_and_loses_no_word() {
    let shell = Shell::new();
    for line in [
        "tarpit explain lstm-counter -p e5m2 --max 20",
        "tarpit explain -e 'state s; s = s + x + 0.25' --signal noise:300 -p bf16",
    ] {
        let line = format!("{line} --timeout 0");
        let piped = shell.ok(&line);
        for width in WIDTHS {
            let shown = screen(&shell, width, &line);
            assert_fits(&shown, width);
            // A column that has moved under its row is named with a colon.
            let words = shown.split_whitespace().map(|word| word.trim_end_matches(':')).collect_vec();
            for word in piped.split_whitespace() {
                assert!(words.contains(&word.trim_end_matches(':')), "no `{word}` in {width} columns:\n{shown}");
            }
        }
    }
}

#[test]
fn a_number_wider_than_the_terminal_keeps_every_digit() {
    let shell = Shell::new();
    let line = "tarpit calc '1 / 3' -p fp16,mpfr2000";
    let value = shell.cells(line, &["exact"]).pop().unwrap();
    assert!(value.len() > 500);
    assert!(screen(&shell, 60, line).split_whitespace().contains(&value.as_str()));
}

#[test]
fn an_unknown_width_is_that_of_columns_or_else_80() {
    let shell = Shell::new();
    assert_eq!(screen(&shell, 0, "tarpit tasks"), screen(&shell, 80, "tarpit tasks"));
    assert_eq!(screen(&shell, 0, "COLUMNS=60 tarpit tasks"), screen(&shell, 60, "tarpit tasks"));
}

#[test]
fn warnings_break_at_spaces_and_never_inside_backticks() {
    let shell = Shell::new();
    let warning = "tarpit calc '1.935*0.5' -p q15 -o out.csv";
    let piped = shell.run(warning).stderr;
    let shown = screen(&shell, 40, &format!("({warning} 2>&1 >/dev/null)"));
    assert_fits(&shown, 40);
    assert!(piped.len() > 40 && shown.split_whitespace().eq(piped.split_whitespace()), "{shown}");

    let explain = "tarpit explain -e 'state s; s = s + x + 0.25' --signal noise:9 -p bf16 --tolerance 0.1%";
    for width in 30..=40 {
        let shown = screen(&shell, width, explain);
        assert!(shown.contains('`') && shown.lines().all(|line| line.matches('`').count() % 2 == 0), "{shown}");
    }
}

#[test]
fn seeds_share_a_line_with_their_median_and_range() {
    let shell = Shell::new();
    let line = "tarpit sweep -e 'state t; t = t + 0.1' -p bf16:sr,fp32 --seed 0..4 --tolerance 0.5% --max 200";
    let rows = shell.rows(line);
    assert_eq!(rows.len(), 10);
    let sorted =
        |column: &str| rows[..5].iter().map(|row| row[column].parse::<f64>().unwrap()).sorted_by(f64::total_cmp);
    let sizes = sorted("first_failure").collect_vec();
    let ratios = sorted("snr_db").collect_vec();
    for width in WIDTHS {
        let shown = screen(&shell, width, line);
        assert_fits(&shown, width);
        let line_of = |name: &str| shown.lines().filter(|line| line.contains(name)).exactly_one().ok().unwrap();
        assert!(line_of("bf16:sr").contains(&format!(" {} ({}..{})", sizes[2], sizes[0], sizes[4])), "{shown}");
        assert!(line_of("fp32").contains("holds") && line_of("fp32").contains(">200"), "{shown}");
        let median: f64 = format!("{:.2e}", ratios[2]).parse().unwrap();
        assert!(shown.split_whitespace().any(|word| word.parse() == Ok(median)), "{shown}");
    }
}

#[test]
fn more_seeds_than_a_page_are_still_one_line() {
    let line = "tarpit sweep -e 'state t; t = t + 1' -p bf16 --seed 1..2001 --max 1";
    let shown = screen(&Shell::new(), 120, line);
    assert!(shown.matches("bf16").count() == 1 && shown.contains("2001"), "{shown}");
}
