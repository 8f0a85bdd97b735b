//! `*` in the names of a precision and of `--watch`.

use itertools::Itertools;

use crate::shell::{Shell, parse_csv};

const MODEL: &str = "-e 'state s; enc_a = 257; enc_b = 259; dec = 261; s = enc_a + enc_b + dec'";

#[test]
fn a_star_gives_a_format_to_each_variable_that_it_matches() {
    let shell = Shell::new();
    let values = |precision: &str| {
        shell.cells(&format!("tarpit trace {MODEL} -p '{precision}' --word a --watch 'enc_*,*c'"), &["value"]).join(" ")
    };
    assert_eq!(values("fp32+enc_*=bf16"), "256 260 261");
    assert_eq!(values("fp32+enc_*=bf16+enc_b=fp32"), "256 259 261");
    assert_eq!(values("fp32+enc_b=fp32+*=bf16"), "256 260 260");
}

#[test]
fn a_later_option_for_all_inputs_beats_a_star() {
    let shell = Shell::new();
    shell.write("m.toml", "inputs = { k = 1, q = 1 }\nequations = 'state s; s = k + q'\n");
    shell.write("x.csv", "k,q\n257,257\n");
    let values = |precision: &str| {
        shell.cells(&format!("tarpit trace m.toml -p '{precision}' --signal x.csv --watch k,q"), &["value"]).join(" ")
    };
    assert_eq!(values("fp32+k*=bf16"), "256 257");
    assert_eq!(values("fp32+*=bf16+x=fp32"), "257 257");
    assert_eq!(values("fp32+k=bf16+x=fp32"), "256 257");
}

#[test]
fn a_row_records_the_variables_that_a_star_matched() {
    let shell = Shell::new();
    shell.ok(&format!("tarpit sweep {MODEL} -p 'fp32+enc*=bf16' --max 3 --tolerance 0 --watch 'enc*' -o rows.csv"));
    let row = parse_csv(&shell.read("rows.csv")).remove(0);
    assert_eq!([&row["options"], &row["status"]], ["max=3 tolerance=0 watch=enc_a,enc_b", "fails"]);
    shell.ok("tarpit check rows.csv");
}

#[test]
fn a_star_that_matches_nothing_is_refused_in_few_words() {
    let shell = Shell::new();
    let equations = (0..1000).map(|layer| format!("layer_{layer} = s + 1")).join("; ");
    shell.write("m.toml", format!("inputs = 1\nequations = 'state s; {equations}; s = x'\n"));
    for flags in ["-p 'fp32+enc*=bf16'", "-p 'fp32+acc.enc*=bf16'", "-p fp32 --watch 'enc*'"] {
        let done = shell.run(&format!("tarpit sweep m.toml --signal step:2 {flags}"));
        assert!(done.status == Some(2) && done.stderr.contains("`enc*`") && done.stderr.len() < 500, "{done:?}");
    }
}
