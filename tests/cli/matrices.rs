//! Matrices, `where`, tables, named inputs, and the formats of single parts.

use crate::explain::says;
use crate::shell::{Shell, quote};

const START: &str = "state M = [[1, 2, 3], [4, 5, 6]], u = [10, 20], v = [1, 0, -1]";

/// The elements of `r` after one step.
fn value(equations: &str, precision: &str) -> String {
    let line = format!("tarpit trace -e {} -p '{precision}' --word a --watch r", quote(equations));
    Shell::new().cells(&line, &["value"]).join(" ")
}

#[test]
fn expressions_read_as_in_numpy() {
    for (expression, want) in [
        ("M * v", "1 0 -3 4 0 -6"),
        ("M + u[:, None]", "11 12 13 24 25 26"),
        ("u[:, None] + v[None]", "11 10 9 21 20 19"),
        ("M[1]", "4 5 6"),
        ("M[-1, 0]", "4"),
        ("M[:, 1]", "2 5"),
        ("M[0:2, 1:]", "2 3 5 6"),
        ("M.T", "1 4 2 5 3 6"),
        ("reshape(M, 3, -1)[:, 0]", "1 3 5"),
        ("concat(u, 7, v)", "10 20 7 1 0 -1"),
        ("concat(M, v[None])", "1 2 3 4 5 6 1 0 -1"),
        ("concat(M, u[:, None], axis=1)", "1 2 3 10 4 5 6 20"),
        ("[u, [3, 4]].T", "10 3 20 4"),
        ("outer(u, v)", "10 0 -10 20 0 -20"),
        ("M @ v", "-2 -2"),
        ("u @ M", "90 120 150"),
        ("v @ v", "2"),
        ("M @ M.T", "14 32 32 77"),
        ("sum(M)", "21"),
        ("sum(M, axis=0)", "5 7 9"),
        ("max(M * v, axis=1)", "1 4"),
        ("min(M, axis=-1)", "1 4"),
        ("where(M > 2, M, v)", "1 0 3 4 5 6"),
        ("u[M % 2]", "20 10 20 10 20 10"),
        ("-2 ** 2 + 2 ** 3 ** 2 + 2 ** -1", "508.5"),
        ("1 + 1 == 2", "1"),
        ("fma(v, v, u[0])", "11 10 11"),
    ] {
        assert_eq!(value(&format!("{START}; r = {expression}"), "fp32"), want, "{expression}");
    }
}

#[test]
fn sums_run_from_index_zero_and_moves_never_round() {
    // 256 + 1 + 1 is 256 in bf16, and 1 + 1 + 256 is 258.
    let start = "state A = [[256, 1, 1], [1, 1, 256]], e = [1, 1, 1]";
    for expression in ["A @ e", "e @ A.T", "sum(A, axis=1)", "sum(A.T, axis=0)", "A @ e[:, None]"] {
        assert_eq!(value(&format!("{start}; r = {expression}"), "bf16"), "256 258", "{expression}");
        assert_eq!(value(&format!("{start}; r = {expression}"), "bf16+acc.r=fp32"), "258 258", "{expression}");
    }
    assert_eq!(value("state s; r = where(1, concat(257, [1])[0], 0) - 256", "bf16"), "1");
    assert_eq!(value("state s; r = (0.5 > 0.25) * 0.5", "q15"), "0.5");
    // A name is a function only where it is called.
    assert_eq!(value("state round = 2.5, where; r = round(round) + where", "fp32"), "2");
}

#[test]
fn a_fault_counts_only_in_the_branch_that_is_taken() {
    let shell = Shell::new();
    let failure = |expression: &str| {
        let line = format!(
            "tarpit sweep -e 'state n, s; n = n + 1; v = [n, 3 - n]; s = {expression}' -p q7.8 --tolerance 1 --max 9"
        );
        let found = ["auto", "reference"]
            .map(|engine| shell.cells(&format!("{line} --engine {engine}"), &["first_failure", "cause"]));
        assert_eq!(found[0], found[1], "{expression}");
        found[0][0].clone()
    };
    assert_eq!(failure("where(v > 0, sqrt(v), 0)"), " ");
    assert_eq!(failure("where(v > -2, sqrt(v), 0)"), "4 model");
    assert_eq!(failure("where(n > 0, sqrt(v)[0], 0)"), " ");
    assert_eq!(failure("where(n > 5, sqrt(v) > 1, 0)"), "6 nan");
    assert_eq!(failure("where(n < 3, [5, 6, 7][n], 0)"), " ");
    assert_eq!(failure("[5, 6, 7][n]"), "3 model");
    assert_eq!(failure("[5, 6, 7][n / 2]"), "1 model");
}

#[test]
fn the_readout_may_name_any_variable() {
    let shell = Shell::new();
    let model = "alphabet = ['a', 'b']\ntask = 'anbn'\nequations = 'state c; c = c + x[0] - x[1]; d = abs(c)'\n";
    shell
        .write("local.toml", format!("{model}readout = '0.5 - d'"))
        .write("state.toml", format!("{model}readout = '0.5 - abs(c)'"));
    assert_eq!(
        shell.cells("tarpit trace local.toml -p bf16 --word 'a a b' --watch y", &["value"]),
        ["0.5", "-0.5", "-1.5", "-0.5"]
    );
    for flags in
        ["-p bf16,fp64", "-p bf16 --engine reference", "-p bf16 --criterion collapse", "-p q7.0 --criterion exact"]
    {
        let [local, state] = ["local", "state"]
            .map(|name| shell.cells(&format!("tarpit sweep {name}.toml {flags}"), &["first_failure", "cause"]));
        assert_eq!(local, state, "{flags}");
    }
}

const PARTS: &str = "inputs = { p = 1, q = 2 }\nequations = 'state s, t; s = wa * p + wb * 0; t = sum(q) * 0 + q[0]; r = wb'\n\
                     weights = { wa = 1, wb = 0.3 }\n";

#[test]
fn the_nearest_option_wins_and_any_option_beats_a_pin() {
    let shell = Shell::new();
    shell.write("in.csv", "0.3,0.3,1\n").write("plain.toml", PARTS);
    shell.write("pinned.toml", format!("{PARTS}[formats]\nq = 'q0.1'\nstore.s = 'q0.2'\n'weights.*b' = 'q0.3'"));
    // 0.3 is 0.5, 0.25, 0.25, 0.3125 and 0.296875 with 1, 2, 3, 4 and 6 fraction bits.
    for (model, options, want) in [
        ("plain", "+x=q0.4+q=q0.1", "0.3125 0.5 0.296875"),
        ("plain", "+store.t=q0.1+store=q0.4", "0.3125 0.5 0.296875"),
        ("plain", "+store.*=q0.1+store.s=q0.4+weights.w*=q1.4", "0.3125 0.5 0.3125"),
        ("plain", "+store.s=q0.4+store.*=q0.1", "0.5 0.5 0.296875"),
        ("pinned", "", "0.25 0.5 0.25"),
        ("pinned", "+x=q1.4+store=q1.6+weights=q1.4", "0.3125 0.3125 0.3125"),
    ] {
        let rows = shell
            .cells(&format!("tarpit trace {model}.toml -p 'q1.6{options}' --signal in.csv --watch s,t,r"), &["value"]);
        assert_eq!(rows[rows.len() - 3..].join(" "), want, "{model} {options}");
    }
    // The reference ignores the pins, so they count as error.
    assert_eq!(
        shell.cells("tarpit sweep plain.toml pinned.toml -p fp64 --signal in.csv", &["status"]),
        ["holds", "fails"]
    );
    says(
        &shell,
        "pinned.toml -p fp32 --signal in.csv --watch s,t",
        &["when stored, which q0.2 rounds to 0.25", "Remedy: widen"],
    );
}

#[test]
fn an_approximation_counts_as_error_against_the_reference_equations() {
    let shell = Shell::new();
    let table =
        "inputs = 1\nequations = 'state s; k = floor(2 * x) + 2; s = T[k]'\nweights.T = [-0.76, -0.46, 0, 0.46]\n";
    shell.write("table.toml", table).write("true.toml", format!("{table}reference_equations = 'state s; s = tanh(x)'"));
    let flags = "-p fp32 --signal noise:50 --tolerance 0.1";
    assert_eq!(shell.cells(&format!("tarpit sweep table.toml true.toml {flags}"), &["status"]), ["holds", "fails"]);
    says(&shell, &format!("true.toml {flags}"), &["leaves the reference", "No wider precision"]);
    shell.refused(&format!("tarpit sweep true.toml {flags} --watch k"), &["`reference_equations` has no `k`"]);
    shell.write("other.toml", format!("{table}reference_equations = 'state t; t = tanh(x)'"));
    shell.refused(&format!("tarpit sweep other.toml {flags}"), &["the reference keeps `t` but the model `s`"]);
}

#[test]
fn explain_names_an_element_of_a_matrix_and_its_scaled_store() {
    let shell = Shell::new();
    shell.write("memory.toml", "inputs = { k = 40, v = 6 }\nequations = 'state S; S = 0.99 * S + outer(v, k)'");
    let row = "memory.toml --signal noise:200";
    let text = says(
        &shell,
        &format!("{row} -p fp32+store=int4/row"),
        &["Blame the store", "when stored, which int4/row rounds to"],
    );
    let named = text.split_once("leaves the reference: S[").unwrap().1;
    let indices: Result<Vec<u8>, _> = named.split_once(']').unwrap().0.split(", ").map(str::parse).collect();
    assert_eq!(indices.unwrap().len(), 2, "{text}");
    assert!(text.len() < 2000, "{text}");
    let remedy = text.split(" -p ").nth(1).unwrap().split(' ').next().unwrap();
    assert_eq!(shell.cells(&format!("tarpit sweep {row} -p {remedy}"), &["status"]), ["holds"]);
    shell.ok(&format!("tarpit minimize {row} --tolerance 20% -o least.csv && tarpit check least.csv"));
}

#[test]
fn what_does_not_fit_is_refused_at_its_place() {
    let shell = Shell::new();
    for (expression, words) in [
        ("M + u", &["`M` has the shape [2, 3] but `u` has 2 elements", "v[:, None]", "^^^^^"][..]),
        ("M + M.T", &["the shape [2, 3] but `M.T` has the shape [3, 2]"]),
        ("M @ M", &["the shape [2, 3] but `M` has the shape [2, 3]"]),
        ("M @ u", &["[2, 3]", "2 elements", "M.T"]),
        ("M[2]", &["out of range", "[2, 3]"]),
        ("M[:, :, :]", &["too many axes"]),
        ("reshape(M, 4, 2)", &["[2, 3]", "[4, 2]"]),
        ("concat(M, v)", &["[2, 3]", "3 elements"]),
        ("[u, v]", &["`u` has 2 elements but `v` has 3"]),
        ("sum(v, axis=1)", &["no such axis"]),
        ("outer(M, v)", &["is a vector"]),
        ("M[u[0]]", &["a table is a vector"]),
        ("1 < 2 < 3", &["do not chain"]),
        ("where(u, v)", &["a condition and two values"]),
    ] {
        shell.refused(&format!("tarpit sweep -e '{START}; r = {expression}' -p fp32"), words);
    }
    for (equations, precision, words) in [
        ("state S[2, 2]; S = [1, 2]", "fp32", "has the shape [2, 2] but is assigned 2 elements"),
        ("state S[2] = [1, 2, 3]", "fp32", "start value has 3 elements"),
        ("state S[100000, 100000]", "fp32", "2^24"),
        ("state S[99999999999999999999, 99999999999999999999]", "fp32", "2^24"),
        ("state S[1000, 1000]; S = S @ S", "fp32", "10^8"),
        ("state s", "int8/row", "scaled format"),
        ("state s", "fp32+acc=mxfp8", "scaled format"),
        ("state s", "fp32+store=int8/0", "group"),
        ("state s", "fp32+weights.b*=fp16", "no weight or param matches `b*`"),
        ("state s", "fp32+store.t=fp16", "no state matches `t`"),
    ] {
        shell.refused(&format!("tarpit sweep -e '{equations}' -p '{precision}'"), &[words]);
    }
}

#[test]
fn training_refuses_what_has_no_gradient() {
    let shell = Shell::new();
    for (term, words) in [("round(g)", "`round`"), ("sign(g)", "`sign`"), ("(g > 0)", "`>`"), ("b[g]", "`T[k]`")] {
        shell.write("step.cell", format!("state h; g = W @ x + U @ h + b; h = tanh(g + {term})"));
        shell.refused("tarpit train --cell step.cell --task anbn -o net.toml", &[words, "no gradient"]);
    }
}

#[test]
fn train_refuses_a_cell_that_reads_no_symbol() {
    Shell::new().refused("tarpit train --cell lru --task anbn -o net.toml", &["never reads `x`"]);
}

#[test]
fn equations_read_the_size_that_a_signal_sets() {
    let shell = Shell::new();
    shell.write("m.toml", "inputs = { k = 'K' }\nsizes = { K = 2 }\nequations = 'state s; s = s + sum(k) / K'");
    shell.write("k.csv", "1,2,6\n3,3,0\n1,1,1\n2,2,2\n");
    assert_eq!(shell.cells("tarpit trace m.toml -p fp32 --signal k.csv", &["value"]), ["0", "3", "5", "6", "8"]);
}

#[test]
fn a_state_takes_its_shape_from_an_input_of_one_number() {
    let shell = Shell::new();
    shell.write("m.toml", "inputs = { z = 1, k = 2 }\nequations = 'state S; S = S + outer(z - S @ k, k)'");
    shell.write("zk.csv", "z,k0,k1\n3,1,2\n");
    assert_eq!(shell.cells("tarpit trace m.toml -p fp32 --signal zk.csv", &["value"]), ["0", "0", "3", "6"]);
}

#[test]
fn a_file_with_the_name_of_a_built_in_model_is_not_passed_over_in_silence() {
    let shell = Shell::new();
    shell.write("kalman", "inputs = 1\nequations = 'state s; s = s + x'");
    assert!(shell.run("tarpit sweep kalman -p fp32 --signal noise:3").stderr.contains("./kalman"));
}

#[test]
fn a_size_is_exact_in_a_format_that_cannot_hold_it() {
    let sweep = "tarpit sweep deltanet -p q3.12,fp32+weights=q1.6 --signal noise:50 --tolerance 30dB";
    assert_eq!(Shell::new().cells(sweep, &["status"]), ["holds"; 2]);
}

#[test]
fn a_literal_overflows_only_in_a_branch_that_is_taken() {
    let cause = |condition: &str| {
        let sweep = format!("tarpit sweep -e 'state s; s = s + 0.1 * where({condition}, 1, -1e9)' -p fp16 --max 3000");
        Shell::new().cells(&sweep, &["cause"])
    };
    assert_eq!(cause("s >= 0"), ["rounding"]);
    assert_eq!(cause("s < 0.25"), ["overflow"]);
}

#[test]
fn an_exact_reference_refuses_a_root() {
    for exponent in ["0.5", "-0.5", "0.3"] {
        let sweep = format!("tarpit sweep -e 'state s; s = s + 1; r = s ** {exponent}' -p fp32 --max 9");
        Shell::new().refused(&format!("{sweep} --reference exact"), &["irrational"]);
    }
}

#[test]
fn an_accumulator_beats_a_pinned_fused_and_minimize_names_pins() {
    let shell = Shell::new();
    let model = "alphabet = ['a']\ntask = 'a^n'\nequations = 'state s; s = s + sum([1, 0.01])'";
    shell.write("m.toml", format!("{model}\n[formats]\nfused = true"));
    let sweep = "tarpit sweep m.toml -p fp32,fp32+acc=e5m2 --max 20 --tolerance 0.1%";
    assert_eq!(shell.cells(sweep, &["status"]), ["holds", "fails"]);
    assert!(shell.run("tarpit minimize m.toml --holds-to 20").stderr.contains("pins"));
}

#[test]
fn explain_lists_a_scaled_input_once_and_takes_it_for_no_store() {
    let shell = Shell::new();
    shell.write("m.toml", "inputs = { k = 3, g = 1 }\nequations = 'state s; s = 0.9 * s + sum(k) + g'\nreadout = 'k'");
    let text = shell.ok("tarpit explain m.toml --signal noise:10 -p fp32+k=int4/row");
    assert!(!text.contains("Blame the store"), "{text}");
    shell.write("n.toml", "inputs = { k = 3, g = 1 }\nequations = 'state s; s = 0.9 * s + sum(k) + g'");
    let text = shell.ok("tarpit explain n.toml --signal noise:10 -p fp32+k=int4/row");
    let ranges = text.split_once("Over all").unwrap().1;
    assert_eq!(ranges.lines().filter(|line| line.trim_start().starts_with("k  ")).count(), 1, "{text}");
}

#[test]
fn an_index_outside_its_table_is_named_as_that() {
    let detail = Shell::new().cells("tarpit sweep -e 'state s; s = s + [1, 2, 3][s]' -p bf16 --max 9", &["detail"]);
    assert!(detail[0].contains("not in the table"), "{detail:?}");
}
