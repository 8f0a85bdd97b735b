//! The expected results in `tests/cases`.

use itertools::Itertools;

use crate::shell::{Row, Shell, cases, parse_csv, quote};

fn sweeps(name: &str) -> Vec<Row> {
    let mut rows = Vec::new();
    for case in cases(&format!("{name}.csv")) {
        let flags = ["precision", "set", "task", "criterion", "tolerance"].into_iter();
        let flags = flags.filter(|&flag| !case[flag].is_empty()).map(|flag| format!("--{flag} {}", quote(&case[flag])));
        let model = format!("{}{}", if case["model"].contains('=') { "-e " } else { "" }, quote(&case["model"]));
        let line = format!("tarpit sweep {model} {} --timeout 0", flags.format(" "));
        let row = Shell::new().rows(&line).remove(0);
        assert_eq!((&row["first_failure"], &row["witness"]), (&case["first_failure"], &case["witness"]), "{line}");
        rows.push(row);
    }
    rows
}

#[test]
fn thresholds() {
    sweeps("thresholds");
}

#[test]
fn recurrences() {
    sweeps("recurrences");
}

#[test]
fn proofs() {
    assert!(sweeps("proofs").iter().all(|row| row["method"] == "proved" && row["cause"] != "unknown"));
}

#[test]
fn modern() {
    let shell = Shell::new();
    for case in cases("modern/cases.csv") {
        let stem = format!("\"$ROOT\"/tests/cases/modern/{}", case["model"]);
        let flags = format!("{stem}.toml --signal {stem}.npy -p {}", quote(&case["precision"]));
        let number = |text: &str| text.parse::<f64>().unwrap();

        let row = shell.rows(&format!("tarpit sweep {flags} --tolerance {} --timeout 0", case["tolerance"])).remove(0);
        assert_eq!(row["first_failure"], case["first_failure"], "{case:?}");
        assert!((number(&row["snr_db"]) - number(&case["snr_db"])).abs() < 0.06, "{case:?}: {row:?}");

        let values = shell.rows(&format!("tarpit trace {flags} --watch y"));
        let last = values.iter().filter(|row| row["step"] == values[values.len() - 1]["step"]);
        let got = last.take(4).map(|row| number(&row["value"])).collect_vec();
        assert_eq!(got, case["last_y"].split(' ').map(number).collect_vec(), "{case:?}");
    }
}

#[test]
fn verdicts() {
    for case in cases("verdicts/cases.csv") {
        let done = Shell::new().run(&format!("cd \"$ROOT\"/tests/cases/verdicts && tarpit {}", case["command"]));
        let row = parse_csv(&done.stdout).into_iter().next().unwrap_or_default();
        let cell = |column: &str| row.get(column).cloned().unwrap_or_default();
        let context = format!("{case:?}: {done:?}");
        assert_eq!((done.status, cell("status")), (case["exit"].parse().ok(), case["status"].clone()), "{context}");
        match case["first_failure"].split_once("..") {
            Some((low, high)) => {
                let [low, step, high] = [low, &cell("first_failure"), high].map(|text| text.parse::<u64>().unwrap());
                assert!((low..=high).contains(&step), "{context}");
            }
            None => assert_eq!(cell("first_failure"), case["first_failure"], "{context}"),
        }
        assert!(case["cause"].is_empty() || cell("cause") == case["cause"], "{context}");
        assert!(done.stderr.contains(&case["says"]), "{context}");
    }
}

#[test]
fn operations() {
    // The cases do not record the sign of a zero.
    let unsigned = |exact: &str| exact.replace("-0x0p+0", "0x0p+0");
    let cases = cases("operations.csv");
    for (precision, cases) in cases.iter().into_group_map_by(|case| &case["precision"]) {
        let shell = Shell::new();
        shell.write("in", cases.iter().map(|case| &case["expression"]).join("\n"));
        for engine in ["auto", "reference"] {
            let got = shell.cells(&format!("tarpit calc - -p {} --engine {engine} < in", quote(precision)), &["exact"]);
            for (got, case) in got.iter().zip_eq(&cases) {
                assert_eq!(unsigned(got), unsigned(&case["exact"]), "{case:?} under {engine}");
            }
        }
    }
}

#[test]
fn division_is_that_of_the_hls_headers() {
    let cases = cases("hls-division.csv");
    for (precision, cases) in cases.iter().into_group_map_by(|case| &case["precision"]) {
        let shell = Shell::new();
        shell.write("in", cases.iter().map(|case| &case["expression"]).join("\n"));
        for engine in ["auto", "reference"] {
            let got = shell.cells(&format!("tarpit calc - -p {} --engine {engine} < in", quote(precision)), &["value"]);
            for (got, case) in got.iter().zip_eq(&cases) {
                assert_eq!(got.parse::<f64>(), case["value"].parse(), "{case:?} under {engine}");
            }
        }
    }
}

#[test]
fn only_fused_hls_types_divide_so() {
    let value = |expression: &str, precision: &str| {
        Shell::new().cells(&format!("tarpit calc '{expression}' -p '{precision}'"), &["value"]).remove(0)
    };
    assert_eq!(value("-1.0/3.0", "ap_fixed<16,6>+fused"), "-0.3330078125");
    assert_eq!(value("20.0/0.5*0.25", "ap_fixed<16,6>+fused"), "10");
    assert_eq!(value("2.0/3.0", "ap_fixed<16,6,AP_RND,AP_SAT>+fused"), "0.666015625");
    assert_eq!(value("2.0/3.0", "q5.10+fused+y=ap_fixed<16,6,AP_RND_CONV,AP_SAT>"), "0.666015625");
    assert_eq!(value("2.0/3.0 * 1 + 0", "ap_fixed<16,6>+fused+y=q5.10"), "0.6669921875");
    assert_eq!(value("-1.0/3.0", "ap_fixed<16,6>"), "-0.333984375");
    assert_eq!(value("20.0/0.5*0.25 + 0", "q5.10+fused"), "8");
}
