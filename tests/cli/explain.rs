//! `explain` names the operation at fault, and its remedies hold.

use crate::plots::labels;
use crate::shell::{Shell, parse_csv};

/// What `explain` prints, on one line, having checked that it holds each of `phrases`.
#[track_caller]
pub fn says(shell: &Shell, arguments: &str, phrases: &[&str]) -> String {
    let text = shell.ok(&format!("tarpit explain {arguments}")).split_whitespace().collect::<Vec<_>>().join(" ");
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "{arguments}\nno `{phrase}` in: {text}"));
    text
}

#[test]
fn the_rounding_at_fault_is_named_with_its_numbers() {
    let shell = Shell::new();
    for (arguments, phrases) in [
        (
            "lstm-counter -p bf16",
            &[
                "fails at n = 257",
                "c[0] (+1 on `a`, -1 on `b`) acts as a counter",
                "Blame `c`: step 257: `f * c + i * g` is 256 + 1, which bf16 rounds to 256",
                "-p bf16+c=fp32",
            ][..],
        ),
        ("lstm-counter -p fp32+store=bf16", &["Blame the store", "c[0] is 257 when stored", "-p fp32+store=fp32"]),
        ("lstm-counter -p q7.8", &["127.996 + 1 = 128.996, which overflows q7.8", "-p q7.8+c=q15.16"]),
        ("lstm-counter -p bf16:sr", &["is 256 + 1, which bf16:sr rounds to 258"]),
        ("lstm-counter -p e2m1", &["the weight bf is 40, which overflows e2m1 and becomes inf"]),
        ("lstm-counter -p 'ap_fixed<16,6>'", &["becomes -24", "It then holds to at least 300: -p 'ap_fixed<16,"]),
        ("gru-counter -p bf16", &["Blame `z`", "sigmoid(7) = 0.9991, which bf16 rounds to 1"]),
        ("-e 'state s = 1; s = s * 16' -p fp16", &["4096 * 16 = 65536, which overflows fp16 and becomes inf"]),
        ("-e 'state s; u = 1 - 0.999; s = s + u' -p e5m12", &["a literal is 0.999, which e5m12 rounds to 0.99902"]),
        (
            "-e 'state h = 1e-20; u = 1.1 * h; h = tanh(u)' -p bf16 --tolerance 2% --criterion drift",
            &["a literal is 1.1"],
        ),
        ("-e 'state s; s = s / s' -p fp16", &["0 / 0, which is not a number"]),
    ] {
        says(&shell, &format!("{arguments} --max 300"), phrases);
    }
}

#[test]
fn a_wrong_model_gets_no_remedy() {
    let text = says(&Shell::new(), "gru-counter -p fp32", &["n = 24", "the model itself is wrong"]);
    assert!(!text.contains("-p ") && !text.contains("Blame"), "{text}");
}

#[test]
fn every_row_of_the_table_is_what_a_sweep_finds() {
    let shell = Shell::new();
    says(
        &shell,
        "lstm-counter -p bf16:rtz --max 200 -o parts.csv",
        &["fails at n = 8", "Remedy: round to nearest", "Or widen `f` and `c` to fp32:rtz"],
    );
    let rows = parse_csv(&shell.read("parts.csv"));
    assert_eq!(rows, shell.rows("tarpit explain lstm-counter -p bf16:rtz --max 200 -o -"));
    for row in &rows {
        let swept = shell.rows(&format!("tarpit sweep lstm-counter -p {} --max 200", row["precision"])).remove(0);
        assert!(
            ["status", "first_failure", "holds_to", "witness"].iter().all(|&key| row[key] == swept[key]),
            "{row:?}"
        );
    }
    let with_role = |role: &'static str| rows.iter().filter(move |row| row["role"] == role);
    assert_eq!(with_role("alone").map(|row| row["first_failure"].parse::<u32>().unwrap()).max(), Some(11));
    let remedy = with_role("remedy").next().unwrap();
    assert!(remedy["widened"].contains(' ') && remedy["holds_to"] == "200", "{remedy:?}");
    assert_eq!(with_role("rounding").next().unwrap()["precision"], "bf16");
}

#[test]
fn parts_that_cannot_matter_are_left_out() {
    let parts = |arguments| Shell::new().cells(&format!("tarpit explain {arguments} --max 9 -o -"), &["widened"]);
    assert_eq!(parts("stack -p bf16")[..7], ["none", "top", "empty", "error", "popped", "g", "y"]);
    assert!(!parts("stack -p bf16").iter().any(|part| ["weights", "acc", "store"].contains(&part.as_str())));
}

#[test]
fn a_word_too_long_to_run_is_leapt_along() {
    let shell = Shell::new();
    // This reference has no proof, since its gates do not saturate.
    let stall = "step 9007199254740993: `f * c + i * g` is 9007199254740992 + 1, which fp64 rounds to 9007199254740992";
    says(&shell, "lstm-counter -p fp64 --max 2^54 --plot run.svg", &[stall]);
    says(
        &shell,
        "irnn-counter -p mpfr100 --max 2^101 --plot run.svg",
        &["is 1 + 1267650600228229401496703205376, which"],
    );
    let clock = "-e 'state t; t = t + 0.1' -p fp64 --tolerance 0.01 --max 1e8";
    says(&shell, clock, &["At step 76188299 the run leaves the reference", "`t + 0.1`"]);

    // Within a block of two symbols the state is not on a straight line.
    let model = "alphabet = ['a', 'b']\ntask = '{a b}^n'\nequations = 'state s; s = s + 3 * x[0] - 2 * x[1]'";
    shell.write("zigzag.toml", model);
    let found = shell.rows("tarpit sweep zigzag.toml -p fp32 --tolerance 1000").remove(0);
    let step = 2 * found["first_failure"].parse::<u64>().unwrap() - 1;
    let phrases = [&format!("At step {step} the run leaves"), "s (+3 on `a`, -2 on `b`) acts as a counter"];
    says(&shell, "zigzag.toml -p fp32 --tolerance 1000 --max 1e8", &phrases);
}

#[test]
fn a_row_that_holds_says_so() {
    let text = says(&Shell::new(), "lstm-counter -p fp16 --max 50 --plot run.svg", &["holds up to n = 50", "c[0] (+1"]);
    assert!(!text.contains("widen"), "{text}");
}

#[test]
fn the_plot_marks_the_departure() {
    let labels = labels(&Shell::new(), "tarpit explain lstm-counter -p e5m2 --max 20");
    for label in ["c[0]", "e5m2", "fp64 (reference)", "departs at step 9", "end of the failing word"] {
        assert!(labels.iter().any(|found| found == label), "{label}: {labels:?}");
    }
}

#[test]
fn lists_are_refused_and_text_stays_text() {
    let shell = Shell::new();
    shell.write("out.csv", "precious");
    for (arguments, words) in [
        ("stack -p bf16,fp16", "one precision, not 2"),
        ("stack gru-counter -p bf16", "one model, not 2"),
        ("stack -p bf16:sr --seed 0..2", "one seed, not 3"),
        ("lstm-counter -p bf16 --set gain=3,4", "one value for each param"),
        ("stack -p bf16 --plot run.png", "SVG"),
    ] {
        shell.refused(&format!("tarpit explain {arguments} -o out.csv"), &[words]);
        assert_eq!(shell.read("out.csv"), "precious");
    }
    shell.write("loud.toml", "alphabet = [\"\\u001b[2J\"]\ntask = \"\\u001b[2J^n\"\nequations = 'state s; s = s + 1'");
    assert!(!says(&shell, "loud.toml -p e5m2 --max 20", &["\\u{1b}[2J"]).contains('\u{1b}'));
}

#[test]
fn a_counter_in_a_signal_is_found_past_the_failure() {
    let shell = Shell::new();
    shell.write("ones.csv", "1\n".repeat(1000));
    let row = "-e 'state s, t; s = 0.9 * s + x; t = t - x' --signal ones.csv";
    let phrases = [
        "Blame the store",
        "Over all 1000 steps",
        "t -256 to -1 -1000 to -1 744",
        "t keeps growing: in the reference it counts by -1 a step, and reaches -1000.",
        "estimate: in bf16 it would stall at -256 near step 257 measured: it stalls, and from step 257 on never passes -256",
    ];
    let text = says(&shell, &format!("{row} -p fp32+store=bf16"), &phrases);
    assert!(!text.contains("s grows") && text.contains("holds to 1000, the end of the signal: -p "), "{text}");
    assert!(labels(&shell, &format!("tarpit explain {row} -p bf16 --watch s")).iter().any(|label| label == "t"));
    let remedy = text.split(" -p ").nth(1).unwrap().split(' ').next().unwrap();
    assert_eq!(shell.cells(&format!("tarpit sweep {row} -p {remedy}"), &["status", "holds_to"]), ["holds 1000"]);
    says(&shell, &format!("{row} -p fp16"), &["stall at -2048 near step 2050", "has not stalled"]);
}

#[test]
fn only_what_grows_is_named() {
    let shell = Shell::new();
    let on_noise = |equation: &str, seed: u32, phrase: &str| {
        says(&shell, &format!("-e 'state s; s = {equation}' --signal noise:5000 -p fp32 --seed {seed}"), &[phrase]);
    };
    for seed in 0..3 {
        for bounded in ["s + x", "0.9 * s + x", "0.999 * s + x + 1", "0.9999 * s + 1", "tanh(s + x + 1)"] {
            on_noise(bounded, seed, "No state element is seen to grow");
        }
        on_noise("s + x + 0.1", seed, "s keeps growing: in the reference it counts by +0.");
        on_noise("1.01 * s + x", seed, "it gains 1% a step");
    }
}

#[test]
fn every_overflow_is_counted() {
    let shell = Shell::new();
    shell.write("ones.csv", "1\n".repeat(200)).write("wide.csv", "100,100,-100,-100\n1,1,1,1\n200,0,0,0\n");
    let counter = "-e 'state s; s = s + x' --signal ones.csv -p";
    says(&shell, &format!("{counter} q7.8"), &["73, from step 128", "overflow near step 128", "overflows at step 128"]);
    says(&shell, &format!("{counter} q7.8:wrap"), &[" 1, from step 128"]);
    // Only a partial sum overflows, and then only a sample.
    let sum = "-e 'state s; s = sum(x)' --signal wide.csv -p q7.8";
    let text = says(&shell, sum, &[" 1, from step 3 s ", " 1, from step 1 "]);
    assert_eq!(says(&shell, &format!("{sum} --engine reference"), &[]), text);
    let weights = "W = [[1, 1, 1, 1], [1, -1, 1, -1], [0.25, 0.25, 0.25, 0.25], [-1, -1, 0, 0]]";
    shell.write("dot.toml", format!("version = 1\ninputs = 4\nequations = 'state s; s = W @ x'\n[weights]\n{weights}"));
    says(&shell, "dot.toml --signal wide.csv -p q7.8", &[" 2, from step 1 "]);
}

#[test]
fn the_rounding_of_a_sample_is_blamed() {
    let shell = Shell::new();
    let phrases = ["Blame the samples", "the sample x is 0.3, which e4m3 rounds to 0.3125", "-p fp32+x=fp16"];
    says(shell.write("x.csv", "0.5\n0.3\n"), "-e 'state s; s = s + x' --signal x.csv -p fp32+x=e4m3", &phrases);
}

#[test]
fn a_remedy_holds_to_the_end_of_a_list() {
    let shell = Shell::new();
    shell.write("words.csv", "aabb,1\naab,0\na^300 b^300,1\na^3000 b^3000,1\n");
    let phrases = ["Witness: a^300 b^300", "is 256 + 1", "holds to 6000, the end of the list: -p bf16+c=fp32"];
    says(&shell, "lstm-counter -p bf16 --words words.csv", &phrases);
}

#[test]
fn each_tight_intermediate_has_its_range_and_its_integer_bits() {
    let shell = Shell::new();
    let gate = "-e 'state s; g = sigmoid(20 * x + s); s = 0.9 * s + g' --signal noise:200";
    says(&shell, &format!("{gate} -p q2.13"), &["g pre-activation -14.1 to 27.36 5 2 98"]);
    assert!(!says(&shell, &format!("{gate} -p q7.8"), &[]).contains("to spare"));
    says(&shell, "lstm-counter -p q3.4 --max 50", &["Wc weight -40 to 40 6 3 2", "c f * c + i * g 0 to 9 4 3 2"]);
}

#[test]
fn stochastic_rounding_is_offered_where_it_holds() {
    let shell = Shell::new();
    let phrases = ["round stochastically, at the same width", "seeds 0 to 3: -p fp16:sr"];
    says(&shell, "-e 'state t; t = t + 0.001' -p fp16 --tolerance 20% --max 6000", &phrases);
    assert!(!says(&shell, "lstm-counter -p bf16 --max 600", &[]).contains(":sr"));
}
