//! Options of a precision that have nothing to act on.

use crate::shell::Shell;

const FILTER: &str = "-e 'state a, b; y = x + 1.6 * a - 0.81 * b; b = a; a = y' --signal noise:20";

fn with_model(equations: &str, more: &str) -> Shell {
    let shell = Shell::new();
    let weights = "[weights]\nW = [[0.3]]\nV = [[0.3], [0.7]]\nU = [[0.2, 0.1]]\nb = [0.1]\n";
    shell.write("m.toml", format!("inputs = 1\nequations = '{equations}'\n{more}\n{weights}"));
    shell
}

#[test]
fn every_command_refuses_an_accumulator_without_a_sum() {
    let shell = Shell::new();
    for command in [
        format!("sweep {FILTER} -p fp16 -p"),
        format!("explain {FILTER} -p"),
        format!("minimize {FILTER} --among"),
        format!("trace {FILTER} -p"),
        format!("export {FILTER} -o a.h -p"),
        "calc '1 + 2 * 3' -p".to_owned(),
    ] {
        shell.refused(&format!("tarpit {command} q3.12+acc=q15.24"), &["`+acc` has nothing to act on", "`+fused`"]);
        shell.ok(&format!("tarpit {command} q7.24+fused"));
    }
    assert_eq!(shell.ok("ls"), "a.h\n");
}

#[test]
fn each_option_needs_something_to_act_on() {
    for (options, idle, acting, key) in [
        ("+acc=fp32", "h = h * x + h", "h = W @ x", "acc"),
        ("+acc=fp32", "h = max(V @ x) + 0 * h; z = sum(h)", "z = sum(V @ x); h = z", "acc.z"),
        ("+fma", "h = W @ x + b", "h = U @ (V @ x)", "fma"),
        ("+fma+bias", "h = W @ x + b", "h = b + W @ x", "fma"),
        ("+bias", "h = W @ x + h", "h = W @ x + b", "bias"),
        ("+weights=bf16", "h = 0.3 * x", "h = b * x", "weights"),
        ("+weights=q3.4+printed", "h = 0.3 * x", "h = b * x", "weights"),
        ("+fused", "z = 0.5 * h; h = z + x", "h = 0.5 * h + x", "fused"),
        ("+fused", "h = tanh(h / 3) + x", "h = tanh(h + x)", "fused"),
    ] {
        let options = options.replace("acc", key);
        let line = format!("tarpit trace m.toml --signal noise:2 -p fp16{options}");
        with_model(&format!("state h; {idle}"), "").refused(&line, &[&format!("`+{key}` has nothing to act on")]);
        with_model(&format!("state h; {acting}"), "").ok(&line);
    }
    let shell = with_model("state h; h = U @ (V @ x) + b", "");
    for option in ["acc=fp32", "fma", "bias"] {
        shell.refused(&format!("tarpit sweep m.toml --signal noise:2 -p fp16+fused+{option}"), &["every sum is exact"]);
    }
    shell.refused("tarpit sweep m.toml --signal noise:2 -p fp16+printed", &["fixed point"]);
    shell.refused(&format!("tarpit sweep {FILTER} -p fp16 --reference fp32+acc=fp64"), &["nothing to act on"]);
    shell.refused("tarpit calc '1 + 2' -p fp16+store=bf16", &["no state"]);
}

#[test]
fn it_is_enough_to_act_on_one_model() {
    let shell = with_model("state h; h = W @ x", "");
    shell.write("plain.toml", "inputs = 1\nequations = 'state h; h = h + x'");
    assert_eq!(shell.rows("tarpit sweep plain.toml m.toml --signal noise:2 -p fp16+acc=fp32+weights=bf16").len(), 2);
    assert_eq!(shell.cells("tarpit calc '1 + 2' 'sum([256, 1, 1])' -p bf16+acc=fp32", &["value"]), ["3", "258"]);
}

#[test]
fn a_pin_or_a_saved_row_may_be_idle() {
    let shell = with_model("state h; h = h + x", "formats = { acc = 'fp32', fma = true, bias = true }");
    shell.ok("tarpit sweep m.toml --signal noise:9 -p fp16 -o rows.csv");
    shell.write("old.csv", shell.read("rows.csv").replace(",fp16,", ",fp16+acc=fp32+fma,"));
    assert!(shell.read("old.csv").contains("+fma"));
    shell.ok("tarpit check old.csv");
}
