//! A verdict is the one that real arithmetic gives, and a length that holds, holds by itself.

use itertools::{Itertools, iproduct};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use rug::ops::Pow;
use rug::{Float, Rational};

use crate::shell::{Row, Shell, quote};

fn verdict(row: &Row) -> [&str; 3] {
    ["status", "first_failure", "holds_to"].map(|column| row[column].as_str())
}

/// An expression of `a`, `b` and `x` whose exact value grows by only a few digits a step.
fn expression(rng: &mut impl Rng, depth: u32) -> String {
    let decimals = ["0.1", "0.2", "0.3", "0.7", "0.9", "1.1", "0.01", "0.25", "1", "3", "1e-9", "1e-17", "1e9", "1e17"];
    let (constant, other) = (decimals.choose(rng).unwrap(), decimals.choose(rng).unwrap());
    if depth == 0 {
        return (*["a", "a", "b", "b", "x", constant].choose(rng).unwrap()).to_owned();
    }
    let [first, second] = [(); 2].map(|()| expression(rng, depth - 1));
    let comparison = ["<", "<=", ">", ">=", "==", "!="].choose(rng).unwrap();
    match rng.random_range(0..12) {
        0..=1 => format!("({first} + {constant})"),
        2 => format!("({first} - {second})"),
        3 => format!("({first} + {second})"),
        4 => format!("({first} * {constant})"),
        5 => format!("({first} / {constant})"),
        6 => format!("({first} {comparison} {constant})"),
        7 => format!("where({first} {comparison} {constant}, {other}, {second})"),
        8 => format!("{}({first} * 10)", ["floor", "ceil", "round", "trunc", "sign"].choose(rng).unwrap()),
        9 => format!("({first} % {constant})"),
        10 => format!("((({first} + {constant}) - {constant}) * {other})"),
        _ => format!("(({first} + {constant}) - {first})"),
    }
}

fn recurrence(rng: &mut impl Rng) -> String {
    let stride = ["0.1", "0.01", "0.3", "1e-17", "x", "0.1 * x"].choose(rng).unwrap();
    let [b, y] = [(); 2].map(|()| {
        let depth = rng.random_range(1..=2);
        expression(rng, depth)
    });
    format!("state a = {}, b; a = a + {stride}; b = {b}; y = {y}", ["0", "0", "1", "0.1"].choose(rng).unwrap())
}

#[test]
fn every_verdict_is_the_one_in_exact_rationals() {
    let (shell, mut rng) = (Shell::new(), ChaCha8Rng::seed_from_u64(0));
    shell.write(
        "tenths.csv",
        (0..60).map(|_| format!("{}.{}\n", rng.random_range(-1..=1), rng.random_range(0..10))).join(""),
    );
    let (mut rows, mut stopped, mut misjudged) = (0, 0, 0);
    let inputs = ["--max 60", "--signal tenths.csv", "--signal noise:60"];
    for (input, tolerance) in iproduct!(inputs, ["1%recent", "1%each", "0", "1e-9", "1%peak", "40dB"]) {
        let models = (0..40).map(|_| format!("-e {}", quote(&recurrence(&mut rng)))).join(" ");
        let line = format!(
            "tarpit sweep {models} {input} --tolerance {tolerance} -p fp16,fp32,fp64,q15.16,q60.64 --timeout 0"
        );
        let [got, truth, plain] =
            ["", "--reference exact", "--reference fp64"].map(|flag| shell.rows(&format!("{line} {flag}")));
        for (got, truth, plain) in itertools::izip!(&got, &truth, &plain) {
            assert_ne!(truth["status"], "stopped", "{truth:?}");
            rows += 1;
            misjudged += usize::from(verdict(plain) != verdict(truth));
            if got["cause"] == "reference" {
                let [sure, holds_to] = [got, truth].map(|row| row["holds_to"].parse::<i64>().unwrap());
                assert!(sure <= holds_to, "{got:?}");
                stopped += 1;
            } else {
                assert_eq!(verdict(got), verdict(truth), "{got:?}");
            }
        }
    }
    println!("{rows} rows: {stopped} stopped; fp64 alone misjudges {misjudged}");
    assert!(stopped * 100 < rows && misjudged * 20 > rows, "{stopped} and {misjudged} of {rows}");
}

#[test]
fn max_require_and_holds_to_agree_under_every_tolerance() {
    let (shell, mut rng) = (Shell::new(), ChaCha8Rng::seed_from_u64(1));
    let tests = ["0.01", "1%", "1%recent", "1%+0.001", "5%each+0.01", "1%peak", "0.3%peak", "40dB", "46dB"];
    let tests = tests.map(|tolerance| format!("--tolerance {tolerance}")).into_iter().chain(
        ["", "--tolerance 0.5%", "--tolerance 2%"]
            .map(|tolerance| format!("--criterion agree --level 0.05 {tolerance}")),
    );
    let (mut held, mut failed, mut recovered) = (0, 0, 0);
    for (test, _) in iproduct!(tests, 0..10) {
        let (pole, gain) = (["0.5", "0.9", "0.99"].choose(&mut rng).unwrap(), rng.random_range(0..3));
        let model =
            format!("-e 'state n, s; n = n + 1; s = {pole} * s + x * (0.1 + {gain} * min(n, 100) / 100)' --watch s");
        let (first, second) = (rng.random_range(0..99), rng.random_range(0..99));
        let input = match rng.random_range(0..4) {
            0 if !test.contains("agree") => ["--task a^n", "--task 'a^n a^2'"].choose(&mut rng).unwrap().to_string(),
            0 | 1 => format!("--signal noise:300:{first} --signal noise:120:{second}"),
            _ => format!("--signal noise:300:{first}"),
        };
        let precision = ["bf16", "e5m8", "fp16", "q8.8", "q8.10"].choose(&mut rng).unwrap();
        let flags = format!("{model} {input} {test}");
        let up_to = |size: u64| shell.rows(&format!("tarpit sweep {flags} -p {precision} --max {size}")).remove(0);
        let size = rng.random_range(1..=300);
        let row = up_to(size);
        let status = Some(i32::from(row["status"] != "holds"));
        for command in [
            format!("sweep {flags} -p {precision} --require {size}"),
            format!("sweep {flags} -p {precision} --require {size} --max 300"),
            format!("minimize {flags} --among {precision} --holds-to {size}"),
        ] {
            assert_eq!(shell.run(&format!("tarpit {command}")).status, status, "{command}");
        }
        let holds_to: u64 = row["holds_to"].parse().unwrap_or(0);
        assert!(holds_to == 0 || up_to(holds_to)["status"] == "holds", "{row:?}");
        let each = shell.rows(&format!("tarpit sweep {flags} -p {precision} --max {size} --each"));
        let failing =
            each.iter().positions(|size| size["words"] != size["correct"]).map(|at| at as u64 + 1).collect_vec();
        // The longest run that holds, which a recording that has ended and failed cuts short.
        assert!(input.contains(":120:") || (holds_to + 1..=size).all(|longer| failing.contains(&longer)), "{row:?}");
        assert!(!failing.contains(&holds_to), "{row:?}");
        recovered += usize::from(failing.first().is_some_and(|first| *first < holds_to));
        *if status == Some(0) { &mut held } else { &mut failed } += 1;
    }
    assert!(held > 20 && failed > 20 && recovered > 3, "{held} {failed} {recovered}");
}

/// The first step at which the map in floats of `bits` bits is off by over 1% of the true peak so far.
fn logistic_threshold(bits: u32) -> usize {
    let step = |s: &Float| {
        let bits = s.prec();
        Float::with_val(bits, Float::with_val(bits, 4 * s) * Float::with_val(bits, 1 - s))
    };
    let start = Rational::from((3, 10));
    let (mut own, mut truth) = (Float::with_val(bits, &start), Float::with_val(4000, &start));
    let mut peak = truth.clone();
    (1..)
        .find(|_| {
            (own, truth) = (step(&own), step(&truth));
            peak.max_mut(&truth);
            Float::with_val(4000, &own - &truth).abs() * 100 > peak
        })
        .unwrap()
}

#[test]
fn a_chaotic_map_has_true_thresholds() {
    let line = "tarpit sweep -e 'state s = 0.3; s = 4 * s * (1 - s)' -p fp32,fp64,mpfr300";
    let want = [24, 53, 300].map(|bits| logistic_threshold(bits).to_string());
    for input in ["", "--max 1000", "--signal noise:1000"] {
        assert_eq!(Shell::new().cells(&format!("{line} {input}"), &["first_failure"]), want, "{input}");
    }
}

#[test]
fn what_no_reference_settles_stops_its_own_row_alone() {
    let tie = "-e 'state n; n = n + 1; y = n < 5 + (sqrt(2) * sqrt(2) - 2)'";
    for input in ["--max 9", "--signal noise:9"] {
        let line = format!("tarpit sweep {tie} -e 'state s; s = s + 1' -p fp32 {input}");
        assert_eq!(Shell::new().cells(&line, &["status", "holds_to", "cause"]), ["stopped 4 reference", "holds 9 "]);
        assert_eq!(Shell::new().cells(&format!("{line} --reference fp32"), &["status"]), ["holds", "holds"]);
    }
}

#[test]
fn a_term_that_fp64_swallows_is_seen() {
    for (equations, threshold) in [
        ("state t[9] = 1; t = t - 1e-30; y = (t - 1) * 1e30", "1"),
        ("state n, last; n = n + 1; t = 1 + n * 1e-25; y = where(n > 1, t - last, 0) * 1e25; last = t", "2"),
        ("state n; n = n + 1; y = (1 - tanh(20 + n)) * 1e18", "1"),
        ("state n; n = n + 1; y = exp(-800 - n) * 1e300 * 1e50", "1"),
    ] {
        for input in ["--max 30", "--signal noise:30"] {
            let line = format!("tarpit sweep -e '{equations}' -p e15m20,fp64 {input}");
            assert_eq!(Shell::new().cells(&line, &["first_failure"])[1], threshold, "{line}");
        }
    }
}

#[test]
fn errors_are_those_from_the_true_values() {
    // The truth is n, and fp32 has 0.
    let line = "tarpit sweep -e 'state t = 1; t = t + 1e-17; y = (t - 1) * 1e17' -p fp32";
    for input in ["--max 100", "--signal noise:100"] {
        assert_eq!(Shell::new().cells(&format!("{line} {input}"), &["max_error", "snr_db"]), ["100 0"]);
    }
}

#[test]
fn counters_are_proved_against_the_truth() {
    // The first n that is more than 1% of itself above the place where the counter stalls.
    let past = |stall: Rational| (stall * Rational::from((100, 99))).floor().numer().clone() + 1u8;
    let cells = |flags: &str| Shell::new().cells(&format!("tarpit sweep {flags}"), &["first_failure", "method"]);
    let want = [24, 53].map(|bits| format!("{} proved", past(Rational::from(2).pow(bits))));
    assert_eq!(cells("-e 'state n; n = n + 1' -p fp32,fp64"), want);
    // t is 1 + n / 10^17, and stays at 1 in fp32 as it does in fp64.
    assert_eq!(cells("-e 'state t = 1; t = t + 1e-17' -p fp32"), ["1010101010101011 proved"]);
    assert_eq!(cells("-e 'state n; n = n + 1' -p fp64 --assert 'n < 10**15'"), ["1000000000000000 proved"]);
}

#[test]
fn the_default_tolerance_spares_a_slow_zero_crossing_and_a_slow_death() {
    let shell = Shell::new();
    let thresholds = |flags: &str| {
        ["", "--tolerance 1%"].map(|tolerance| shell.cells(&format!("tarpit sweep {flags} {tolerance}"), &["holds_to"]))
    };
    // A sine of 6,283 steps a cycle, whose error creeps up; and a pole that sticks 500 last places above zero.
    for flags in [
        "-e 'state c = 1, s; c = c - 0.001 * s; s = s + 0.001 * c' --watch s -p e8m{15..19} --max 1e6",
        "-e 'state s = 0.5; s = 0.999 * s' -p q0.23,q0.31,fp32 --max 200000",
        "-e 'state s; s = 0.9 * s + x' -p e5m{7..10} --signal noise:20000",
    ] {
        let [default, plain] = thresholds(flags);
        assert_eq!(default, plain, "{flags}");
    }
}

#[test]
fn the_default_tolerance_fails_a_quiet_passage_after_a_loud_one() {
    let (shell, mut rng) = (Shell::new(), ChaCha8Rng::seed_from_u64(2));
    let sample = |step| format!("{:.6}\n", rng.random_range(-0.4..0.4) * if step < 100 { 1.0 } else { 0.002 });
    shell.write("fade.csv", (0..1000).map(sample).join(""));
    let line = "tarpit sweep -e 'state s; s = 0.5 * s + x' --signal fade.csv -p q0.13,q0.20";
    let rows = shell.rows(line);
    assert!((101..=410).contains(&rows[0]["first_failure"].parse::<u32>().unwrap()), "{rows:?}");
    assert!(rows[0]["options"].contains("tolerance=1%recent watch=s") && rows[1]["status"] == "holds", "{rows:?}");
    assert_eq!(shell.cells(&format!("{line} --tolerance 1%"), &["status"]), ["holds", "holds"]);
}

#[test]
fn the_default_tolerance_spares_what_dies_away_and_fails_what_should() {
    let shell = Shell::new();
    shell.write("step.csv", "1.0\n".repeat(3000)).write("impulse.csv", format!("1.0\n{}", "0.0\n".repeat(3000)));
    for (flags, status) in [
        ("'state s; s = 0.9 * s + 0.1 * x; y = x - s' --signal step.csv -p fp16,fp32,fp64,q15.16", "holds"),
        ("'state s; s = 0.3 * s + 0.7 * x; y = x - s' --signal step.csv -p fp16,fp32", "holds"),
        ("'state s; s = 0.9 * s + 0.1 * x; y = sqrt(s)' --signal impulse.csv -p fp32", "holds"),
        ("'state s; s = 0.9 * s + 0.1 * x; y = 1000 * s' --signal impulse.csv -p fp16,q15.16", "holds"),
        ("'state s = 1; s = 0.9999 * s' --max 200000 -p q1.30", "holds"),
        ("'state s = 1000, g = 3; g = 0.999 * g; s = 0.5 * s; y = s + g' --max 500 -p q15.8,bf16", "fails"),
    ] {
        let statuses = shell.cells(&format!("tarpit sweep -e {flags}"), &["status"]);
        assert!(statuses.iter().all(|got| got == status), "{flags}: {statuses:?}");
    }
}

#[test]
fn terms_that_are_swallowed_do_not_cancel() {
    let shell = Shell::new();
    let fails_at_once = |term: &str, flags: &str| {
        let sweep = format!("tarpit sweep -e 'state s; s = s + ({term})' --max 10 -p fp32 {flags}");
        assert_eq!(shell.cells(&sweep, &["first_failure"]), ["1"], "{sweep}");
    };
    fails_at_once("(1 + 1e-17) - (1 - 1e-17)", "");
    fails_at_once("sigmoid(50) - tanh(50)", "");
    (21..60).for_each(|large| fails_at_once(&format!("tanh({large}) - tanh(20)"), ""));
    if cfg!(all(feature = "softfloat", target_arch = "x86_64", target_os = "linux")) {
        fails_at_once("(1 + 1e-17) - 1", "--engine softfloat");
    }
}

#[test]
fn an_assertion_that_is_too_close_to_call_stops_the_row() {
    let shell = Shell::new();
    for input in ["--max 400", "--signal noise:400"] {
        let sweep = |assertion| format!("tarpit sweep -e 'state s; s = s + 1' -p fp32 {input} --assert '{assertion}'");
        assert_eq!(shell.cells(&sweep("tanh(s) < 1"), &["status", "cause"]), ["stopped reference"]);
        assert_eq!(shell.cells(&sweep("log(s) < 5"), &["status", "first_failure"]), ["fails 149"]);
    }
}

#[test]
fn resume_judges_an_older_row_again() {
    let shell = Shell::new();
    let sweep = "tarpit sweep -e 'state v; v = v + 0.1; s = v >= 1; v = v * (1 - s)' --max 1000 -p fp32";
    let older = shell.ok(&format!("{sweep} --reference fp64 --tolerance 1% --watch v"));
    assert!(older.contains(",fails,"));
    shell.write("older.csv", older.replace(" reference=fp64", "").replace(" watch=v", ""));
    assert_eq!(shell.cells(&format!("{sweep} --resume older.csv"), &["status"]), ["holds"]);
}

#[test]
fn an_assertion_is_exact_and_joins_any_criterion() {
    let shell = Shell::new();
    let cells = |flags: &str| shell.cells(&format!("tarpit sweep {flags}"), &["criterion", "first_failure", "cause"]);
    for input in ["--max 400", "--signal noise:400"] {
        let counter = format!("-e 'state n; n = n + 1' -p bf16 {input}");
        // In bf16, 256 + 0.1 would be 256.
        assert_eq!(cells(&format!("{counter} --assert 'n + 0.1 > n'")), ["assert  "]);
        assert_eq!(cells(&format!("{counter} --assert 'n > 0' --assert 'n != 7'")), ["assert 7 model"]);
        assert_eq!(cells(&format!("{counter} --assert 'sqrt(5 - n) + 1' --tolerance 1%")), ["drift 6 model"]);
    }
    assert_eq!(cells("lstm-counter -p fp16 --criterion decide --assert 'c < 99.5'"), ["decide 100 model"]);
    shell.rows("tarpit sweep -e 'state s; s = s + 0.1' -p fp16 --assert 'min(s, 7) % 7 > 0' -o a.csv; cat a.csv");
    assert_eq!(shell.run("tarpit check a.csv").status, Some(0));
    shell.refused("tarpit sweep lstm-counter -p fp16 --assert 'cc < 1'", &["--assert", "`cc`"]);
    shell.refused("tarpit sweep lstm-counter -p fp16 --criterion assert", &["--assert"]);
}

#[test]
fn a_silent_clip_is_judged_and_the_worst_clip_gives_the_ratio() {
    let shell = Shell::new();
    shell.write("clips/a.csv", "0.3\n0.7\n").write("clips/b.csv", "0.0\n0.0\n").write("clips/c.csv", "1e-5\n3e-5\n");
    let row = |signal: &str| {
        shell
            .rows(&format!("tarpit sweep -e 'state s; s = s + x' -p fp16 --tolerance 20dB --signal {signal}"))
            .remove(0)
    };
    let (all, loud, quiet) = (row("clips"), row("clips/a.csv"), row("clips/c.csv"));
    assert_eq!((all["status"].as_str(), &all["snr_db"]), ("holds", &quiet["snr_db"]));
    assert_ne!(loud["snr_db"], quiet["snr_db"]);
}

#[test]
fn a_readout_that_overflows_in_the_middle_of_a_proved_word_is_seen() {
    let shell = Shell::new();
    let model = "alphabet = ['a', 'b']\ntask = 'anbn'\nequations = 'state c; c = c + x[0] - x[1]'\nreadout = '4 * c'";
    shell.write("m.toml", model);
    let line = "tarpit sweep m.toml -p q40.1 --criterion drift --tolerance 1";
    assert_eq!(shell.cells(line, &["first_failure", "cause"]), [format!("{} overflow", (1u64 << 38) + 1)]);
    let line = "tarpit minimize m.toml --criterion drift --among q40.1 --holds-to 2^37+1 --headroom 1";
    assert_eq!(shell.run(line).status, Some(1));
}
