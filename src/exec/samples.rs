//! Seeded cells and precisions for tests.

use itertools::Itertools;
use rand::prelude::*;

use crate::number::samples::{fixed_name, format_name};

/// A precision of any kind for a model with the variables `h`, `c`, `g` and `y`.
pub fn precision(rng: &mut impl Rng) -> String {
    fn format(rng: &mut impl Rng, fixed_only: bool) -> String {
        let common =
            ["fp16", "bf16", "fp32", "fp64", "q5.10", "e6m9", "e6m9:rtz", "e4m3fn", "ap_fixed<16,6>", "bf16:rdn"];
        match fixed_only {
            true => fixed_name(rng, 70),
            false if rng.random_bool(0.4) => (*common.choose(rng).unwrap()).to_owned(),
            false => format_name(rng),
        }
    }
    let fixed_only = rng.random_bool(0.15);
    let mut text = format(rng, fixed_only);
    for option in ["weights=", "store=", "acc=", "c=", "g=", "y=", "fma", "fused", "bias"] {
        if rng.random_bool(0.12) {
            let value = match option {
                "acc=" if rng.random_bool(0.2) => "exact".to_owned(),
                _ if option.ends_with('=') => format(rng, fixed_only),
                _ => String::new(),
            };
            text += &format!("+{option}{value}");
        }
    }
    text
}

fn vector(rng: &mut impl Rng, depth: u32) -> String {
    if depth == 0 {
        let leaves = ["h", "c", "h", "c", "b", "(W @ x)", "(U @ h)", "(U @ c)", "(W @ x + b)", "(b + U @ h)"];
        return (*leaves.choose(rng).unwrap()).to_owned();
    }
    let (a, b) = (vector(rng, depth - 1), vector(rng, depth - 1));
    let functions = ["sigmoid", "tanh", "sigmoid", "tanh", "relu", "satlin", "abs", "floor", "-", "U @ ", "softplus"];
    let scalars = ["1", "3", "0.1", "-0.75", "1e3", "x[0]", "h[0]", "sum(c)", "max(h)", "0"];
    let operator = ["+", "-", "*", "+", "-", "*", "+", "*", "/"].choose(rng).unwrap();
    match rng.random_range(0..20) {
        0..=5 => format!("({}({a}))", functions.choose(rng).unwrap()),
        6 => format!("{}(satlin({a}) * 4)", ["exp", "log", "sqrt"].choose(rng).unwrap()),
        7 => format!("{}({a}, {b})", ["min", "max"].choose(rng).unwrap()),
        8..=9 => format!("({} {operator} {a})", scalars.choose(rng).unwrap()),
        10 => format!("({a} {operator} {})", scalars.choose(rng).unwrap()),
        _ => format!("({a} {operator} {b})"),
    }
}

/// A model file of random equations over the alphabet `a b`, with `units` elements in each vector.
pub fn model(rng: &mut impl Rng, units: usize) -> String {
    let equations = ["g", "c", "h"].map(|name| {
        let depth = rng.random_range(1..=2);
        format!("{name} = {}{}", vector(rng, depth), if name == "c" { " + g" } else { "" })
    });
    let scale = *[1.0, 1.0, 1.0, 0.01, 30.0].choose(rng).unwrap();
    let mut row = |len: usize| {
        let entry = |_| {
            if rng.random_bool(0.3) { f64::from(rng.random_range(-1..=1)) } else { rng.random_range(-1.5..1.5) * scale }
        };
        format!("[{}]", (0..len).map(entry).map(|entry: f64| format!("{entry:.4}")).join(", "))
    };
    let (w, u) = ((0..units).map(|_| row(2)).join(", "), (0..units).map(|_| row(units)).join(", "));
    format!(
        "alphabet = ['a', 'b']\ntask = 'anbn'\nequations = '''\nstate h, c\n{}\n'''\nreadout = 'b[0] + h[0] * c[0]'\n\
         [weights]\nW = [{w}]\nU = [{u}]\nb = {}\nh0 = {}\nc0 = {}\n",
        equations.join("\n"),
        row(units),
        row(units),
        row(units)
    )
}

/// A precision that may have scaled formats, and formats for single weights, states and accumulators.
pub fn matrix_precision(rng: &mut impl Rng) -> String {
    let scaled = [
        "int8/row",
        "int4:sr/2/fp16",
        "e4m3fn/tensor",
        "mxfp8",
        "mxfp4:sr",
        "mxint8",
        "nvfp4",
        "e5m2/3/e8m0:rup",
        "int8/scale=0.007/zero=-20",
        "uint4:sr/scale=0.3/zero=5",
    ];
    let mut text = if rng.random_bool(0.5) {
        precision(rng)
    } else {
        (*["fp32", "fp16", "fp64", "q7.8"].choose(rng).unwrap()).to_owned()
    };
    for option in ["store.S", "store.*", "weights.U", "weights.b*", "S", "h", "acc.S"] {
        if rng.random_bool(0.15) {
            let is_scaled = option != "acc.S" && rng.random_bool(0.7);
            text += &format!(
                "+{option}={}",
                if is_scaled { (*scaled.choose(rng).unwrap()).to_owned() } else { format_name(rng) }
            );
        }
    }
    text
}

/// An expression with `units` elements, or with `is_matrix`, as many rows and columns.
fn shaped(rng: &mut impl Rng, is_matrix: bool, depth: u32) -> String {
    let mut pick = |choices: &[&str]| (*choices.choose(rng).unwrap()).to_owned();
    if depth == 0 {
        return if is_matrix {
            pick(&["S", "S", "S.T", "U"])
        } else {
            pick(&["h", "c", "b", "(W @ x)", "S[0]", "S[:, -1]"])
        };
    }
    let functions = "sin cos silu rsqrt expm1 log1p round trunc ceil sign tanh log erf tan atan asin acos exp2 log2";
    let function = pick(&functions.split(' ').collect::<Vec<_>>());
    let operator = pick(&["+", "-", "*", "+", "*", "/", "%", "<", "<=", ">", ">=", "==", "!="]);
    let fold = format!("{}({{}}, axis={})", pick(&["sum", "sum", "min", "max"]), pick(&["0", "1"]));
    let power = pick(&["2", "0.5", "-1", "3"]);
    let [a, b, c] = [(); 3].map(|()| shaped(rng, is_matrix, depth - 1));
    let [u, v] = [(); 2].map(|()| shaped(rng, false, depth - 1));
    let matrix = shaped(rng, true, depth - 1);
    match (rng.random_range(0..12), is_matrix) {
        // A bounded argument keeps a wrapped result short.
        (0, _) => format!("{function}(8 * tanh({a}))"),
        (1, _) if operator == "/" => format!("atan2({a}, {b})"),
        (1..=2, _) => format!("({a} {operator} {b})"),
        (3, _) => format!("where({a} > 0, log({b}), {c} / {a})"),
        (4, _) => format!("fma({a}, {u}, {b})"),
        (5, _) => format!("(tanh({a}) ** {power})"),
        (6, _) => format!("b[floor(2 * satlin({a}))]"),
        (7, true) => format!("outer({u}, {v})"),
        (8, true) => format!("({a} @ {b})"),
        (9, true) => format!("({a} {operator} {u})"),
        (10, true) => format!("({u}[:, None] {operator} {a})"),
        (_, true) => format!("concat({a}, {b}, axis=1)[:, 1:][:, :UNITS]"),
        (7..=8, false) => format!("({matrix} @ {u})"),
        (9, false) => format!("({u} @ {matrix} * ({u} @ {v}))"),
        (10, false) => fold.replace("{}", &matrix),
        (_, false) => format!("concat({u}, [{v}[0], 1])[2:]"),
    }
}

/// As [`model`], with a matrix among the states, and a readout of a variable that is no state.
pub fn matrix_model(rng: &mut impl Rng, units: usize) -> String {
    let mut draw = |is_matrix| {
        let depth = rng.random_range(1..=2);
        shaped(rng, is_matrix, depth).replace("UNITS", &units.to_string())
    };
    let equations = format!(
        "state h, c, S[{units}, {units}] = 0.25\ng = {} + b\nS = 0.5 * S + {} + outer(g, U @ h)\nc = {} + W @ x\nh = {}",
        draw(false),
        draw(true),
        draw(false),
        draw(false)
    );
    let plain = model(rng, units);
    let weights = plain.split_once("[weights]").unwrap().1;
    format!(
        "alphabet = ['a', 'b']\ntask = 'anbn'\nequations = '''\n{equations}\n'''\nreadout = 'g[0] + h @ c'\n[weights]{weights}"
    )
}
