//! The features of ONNX that the samples lack, on layers of one unit whose outputs can be worked out here.

use itertools::Itertools;

use super::onnx::{Bytes, field, initializer, input, list, model, node, number, output, weight};
use super::{SAMPLES, assert_outputs, import, refused};
use crate::shell::Shell;

const SIGNAL: [f64; 3] = [1.0, -2.0, 0.5];
const W: [f64; 4] = [0.5, -0.75, 1.25, 1.5];
const R: [f64; 4] = [0.25, 0.625, -0.5, 0.875];
const B: [f64; 8] = [0.125, -0.25, 0.375, 0.5, -0.625, 0.75, 0.0625, -0.125];

/// With [`plain`] weights, the output of this is the input, in `h`.
const PLAIN: &str = "RNN x,one,zero every,last activations=Affine,; Squeeze every,axis h";

fn sigmoid(value: f64) -> f64 {
    1.0 / (1.0 + (-value).exp())
}

fn gates(count: usize, more: &[Bytes]) -> Vec<Bytes> {
    let (rows, x) = (count as i64, input("x", &[0, 0, 1]));
    let (w, r) = (weight("W", &[1, rows, 1], &W[..count]), weight("R", &[1, rows, 1], &R[..count]));
    [&[x, w, r, weight("B", &[1, 2 * rows], &B[..2 * count])], more].concat()
}

fn plain(more: &[Bytes], nodes: &str) -> Bytes {
    let [one, zero] = [("one", 1.0), ("zero", 0.0)].map(|(name, value)| weight(name, &[1, 1, 1], &[value]));
    let pair = weight("pair", &[1, 2], &[2.0, -1.0]);
    model(
        &[&[input("x", &[0, 0, 1]), one, zero, pair, list("axis", &[1], &[1])], more].concat(),
        &nodes.replace('$', PLAIN),
    )
}

#[track_caller]
fn gives<const N: usize>(model: &[u8], flags: &str, step: impl FnMut(f64) -> [f64; N]) -> String {
    let shell = Shell::new();
    let said = import(shell.write("net", model).write("x.csv", SIGNAL.iter().join("\n")), &format!("net {flags}"));
    assert_outputs(&shell, "--signal x.csv", &SIGNAL.map(step).concat());
    said
}

/// Checks that a graph is refused with `reason`, and that the flag which the refusal names takes the layer alone.
#[track_caller]
fn is_cut(model: &[u8], reason: &str, flag: &str) {
    refused(model, "", &[reason, flag.split(' ').next().unwrap()]);
    gives(model, flag, |x| [x]);
}

#[test]
fn an_lstm_has_peepholes_a_clip_and_first_states() {
    let start = |name, value| weight(name, &[1, 1, 1], &[value]);
    let values = gates(4, &[weight("P", &[1, 3], &[0.5, -1.0, 0.25]), start("h0", 0.5), start("c0", 3.0)]);
    for coupled in [0, 1] {
        let (mut h, mut c) = (0.5, 3.0);
        gives(&model(&values, &format!("LSTM x,W,R,B,,h0,c0,P y clip=1.5 input_forget={coupled}")), "", |x| {
            let sum = |k: usize, peep: f64| (W[k] * x + R[k] * h + peep + B[k] + B[k + 4]).clamp(-1.5, 1.5);
            let i = sigmoid(sum(0, 0.5 * c));
            c = if coupled == 1 { 1.0 - i } else { sigmoid(sum(2, 0.25 * c)) } * c + i * sum(3, 0.0).tanh();
            h = sigmoid(sum(1, -c)) * c.tanh();
            [h]
        });
    }
}

#[test]
fn a_gru_resets_before_its_product_by_default() {
    // Only the second activation takes an alpha, so it gets the first.
    let (node, mut h) = ("GRU x,W,R,B y layout=1 activations=Sigmoid,LeakyRelu, activation_alpha=0.25,", 0.0);
    gives(&model(&gates(3, &[]), node), "", |x| {
        let sum = |k: usize, h: f64| W[k] * x + R[k] * h + B[k] + B[k + 3];
        let (z, n) = (sigmoid(sum(0, h)), sum(2, sigmoid(sum(1, h)) * h));
        h = (1.0 - z) * n.max(0.25 * n) + z * h;
        [h]
    });
}

#[test]
fn activations_work_in_a_layer_and_after_it() {
    type Function = fn(f64) -> f64;
    let cases: [(&str, Function); 7] = [
        ("HardSigmoid", |v| (0.5 * v + 0.75).clamp(0.0, 1.0)),
        ("Affine", |v| 0.5 * v + 0.75),
        ("ScaledTanh", |v| 0.5 * (0.75 * v).tanh()),
        ("Elu", |v| if v < 0.0 { 0.5 * v.exp_m1() } else { v }),
        ("ThresholdedRelu", |v| if v > 0.5 { v } else { 0.0 }),
        ("Softsign", |v| v / (1.0 + v.abs())),
        ("Softplus", |v| v.exp().ln_1p()),
    ];
    for (name, function) in cases {
        let layer = format!("RNN x,one,zero y activations={name}, activation_alpha=0.5, activation_beta=0.75,");
        gives(&plain(&[], &layer), "", |x| [function(x)]);
        gives(&plain(&[], &format!("$; Add h,one v; {name} v y alpha=0.5 beta=0.75")), "", |x| [function(x + 1.0)]);
    }
    gives(&plain(&[], "$; HardSigmoid h y"), "", |x| [f64::from(0.2f32) * x + 0.5]);
    gives(&plain(&[], "$; Clip h,zero y"), "", |x| [x.max(0.0)]);
    gives(&plain(&[], "$; MatMul h,pair v; Softmax v y"), "", |x| [sigmoid(3.0 * x), sigmoid(-3.0 * x)]);
    refused(&plain(&[], "RNN x,one,zero y activations=Gelu,"), "", &["`Gelu`", "not supported"]);
}

#[test]
fn a_head_may_read_the_last_step() {
    let values = [list("end", &[], &[-1]), list("start", &[], &[0]), weight("b", &[2], &[1.0, 2.0])];
    for last in ["Gather h,end v", "Gather last,start v", "Concat last,last s axis=0; Gather s,end v"] {
        gives(&plain(&values, &format!("$; {last}; Gemm v,pair,b y alpha=0.5")), "", |x| [x + 1.0, 2.0 - x / 2.0]);
    }
    is_cut(&plain(&values, "$; Gather h,start y"), "other than the last step", "--head every");
}

#[test]
fn layers_may_have_others_between_them() {
    let nodes = "$; MatMul h,pair u; Relu u v; RNN v,sum,zero y activations=Affine,";
    gives(&plain(&[weight("sum", &[1, 1, 2], &[1.0, 1.0])], nodes), "", |x| [(2.0 * x).max(-x)]);
}

#[test]
fn an_embedding_and_half_floats_are_read() {
    let table = initializer("table", &[2, 1], 10, [number(5, 0x3c00), number(5, 0xc100)].concat());
    let values = [table, input("word", &[0, 0]), weight("one", &[1, 1, 1], &[1.0]), weight("zero", &[1, 1, 1], &[0.0])];
    let nodes = "Gather table,word e; Transpose e t perm=1,0,2,; RNN t,one,zero y activations=Affine,";
    let shell = Shell::new();
    import(shell.write("net", model(&values, nodes)), "net --alphabet a,b");
    assert_outputs(&shell, "--word 'b a'", &[-2.5, 1.0]);
}

#[test]
fn a_cast_of_a_weight_gives_what_onnx_gave() {
    let cases = crate::shell::cases("casts.csv");
    assert!(cases.iter().any(|case| case["cast"] == "1.0078125"));
    for (to, cases) in cases.iter().into_group_map_by(|case| &case["to"]) {
        let column = |name: &str| cases.iter().map(|case| case[name].parse::<f64>().unwrap()).collect_vec();
        let values = [weight("wide", &[1, cases.len() as i64], &column("value"))];
        let nodes = format!("Cast wide narrow to={to}; Cast narrow w to=1; $; MatMul h,w y");
        let shell = Shell::new();
        import(shell.write("net", plain(&values, &nodes)).write("x.csv", "1\n"), "net");
        assert_eq!(super::outputs(&shell, "--signal x.csv"), column("cast"), "{to}");
    }
}

#[test]
fn a_graph_is_cut_only_by_a_flag() {
    for (nodes, reason) in [
        ("$; Cosh h y", "Cosh node `y`: that operator is not supported"),
        ("$; Softmax h y axis=0", "works along the steps"),
        ("$; RNN last,one,zero y", "does not run over the same steps"),
        ("$; Sub every,last y", "mixes steps with other steps"),
    ] {
        is_cut(&plain(&[], nodes), reason, "--head every");
    }
    refused(&plain(&[], "$; Dropout h,zero,one y"), "", &["training mode"]);
    is_cut(&plain(&[], "Cosh x e; RNN e,one,zero y activations=Affine,"), "Cosh node `e`", "--layers y");
}

#[test]
fn what_is_around_a_layer_is_taken_too() {
    gives(&plain(&[], "$; Mul every,every s; Squeeze s,axis v; Add v,x y"), "", |x| [x * x + x]);
    gives(&plain(&[], "Cast x i to=7; Cast i e to=1; RNN e,one,zero y activations=Affine,"), "", |x| [x.trunc()]);
}

#[test]
fn a_state_that_is_handed_back_does_not_pass_for_the_result() {
    for outputs in [["y", "last"], ["last", "y"]] {
        gives(&plain(&outputs.map(output), "$; Neg h y"), "", |x| [-x]);
    }
    let fed = plain(&[input("state", &[1, 1, 1])], "RNN x,one,zero,,,state y activations=Affine,");
    assert!(gives(&fed, "", |x| [x]).contains("start at zero: `state`"));
}

#[test]
fn sequence_lengths_are_dropped_only_by_a_flag() {
    let graph = plain(&[input("lengths", &[1])], "RNN x,one,zero,,lengths y activations=Affine,");
    is_cut(&graph, "the sequence lengths `lengths`", "--unpadded");
}

#[test]
fn every_output_is_taken_or_named() {
    let graph = |outputs: &[&str], nodes: &str| {
        plain(&[gates(4, &[])[1..].to_vec(), outputs.iter().map(|name| output(name)).collect_vec()].concat(), nodes)
    };
    let said = |graph: Bytes, flags: &str| import(Shell::new().write("net", graph), &format!("net {flags}"));
    let lstm = "LSTM x,W,R,B every,last,c";
    let whole = said(graph(&["y", "both"], &format!("{lstm}; Tanh every y; Concat last,c both axis=0")), "");
    assert!(!whole.contains("left out") && !whole.contains("note"), "{whole}");
    assert!(said(graph(&["y"], "$; Tanh h y"), "--head none").contains("left out the graph's outputs `y`"));
    refused(&graph(&["y", "z"], "$; Tanh h y; Cosh x z"), "", &["Cosh node `z`"]);
    let shell = Shell::new();
    import(shell.write("net", graph(&["y", "z"], "$; Tanh h y; Neg x z")).write("x.csv", "2.0\n"), "net");
    assert_eq!(shell.cells("tarpit trace m.toml -p fp32 --signal x.csv --watch z", &["value"]), ["-2"]);
}

#[test]
fn an_if_needs_a_constant_condition() {
    let branch =
        |name: &str, line: &str| field(5, [field(1, name), field(6, [node(line), output("v")].concat())].concat());
    let choice = |condition: &str| {
        let branches = [branch("then_branch", "Squeeze h v axes=1,"), branch("else_branch", "Neg h v")].concat();
        let choice = field(1, [field(1, condition), field(2, "picked"), field(4, "If"), branches].concat());
        // A second graph is merged into the first.
        let rest = [choice, node("MatMul picked,pair y")].concat();
        [plain(&[input("flag", &[1]), output("y")], "$"), field(7, rest)].concat()
    };
    gives(&choice("flag"), "--constant flag=1", |x| [2.0 * x, -x]);
    gives(&choice("flag"), "--constant flag=0", |x| [-2.0 * x, x]);
    refused(&choice("flag"), "", &["If node `picked`", "--constant"]);
}

#[test]
fn an_open_size_is_never_computed_with() {
    let values = [list("first", &[1], &[0]), list("third", &[1], &[2])];
    let size = |of: &str, axis: &str| format!("$; Shape {of} s; Gather s,{axis} n; Cast n f to=1");
    for nodes in [
        size("h", "first") + "; Div h,f y",
        size("x", "first") + "; Mul h,f y",
        size("h", "first") + "; Clip h,f y",
        size("h", "first") + "; ConstantOfShape n zeros; Shape zeros m; Cast m g to=1; Div h,g y",
    ] {
        is_cut(&plain(&values, &nodes), "the number of steps", "--head every");
    }
    gives(&plain(&values, &(size("h", "third") + "; Add h,f y")), "", |x| [x + 1.0]);
}

#[test]
fn logits_come_before_the_softmax() {
    let (shell, nodes) = (Shell::new(), "$; MatMul h,pair v; Softmax v y");
    let said = import(shell.write("net", plain(&[output("y")], nodes)), "net --alphabet a --logits 'a,<end>'");
    assert!(said.contains("left out the softmax `y`"), "{said}");
    assert_outputs(&shell, "--word a", &[2.0, -1.0]);
}

#[test]
fn a_head_may_be_any_value() {
    let branching = plain(&[], "$; Tanh h value; Sigmoid h policy");
    gives(&branching, "--head value", |x| [x.tanh()]);
    gives(&branching, "--head policy", |x| [sigmoid(x)]);
}

#[test]
fn bad_graphs_are_refused() {
    let chain = |count: usize, node: &str| {
        let link = |k: usize| node.replace('<', &format!("v{k}")).replace('>', &format!("v{}", k + 1));
        format!("Identity one v0; {}; RNN x,v{count},zero y", (0..count).map(link).join("; "))
    };
    let huge = [
        list("big", &[3], &[1, 9000, 9000]),
        weight("nan", &[1, 1, 1], &[f64::NAN]),
        weight("short", &[1, 1, 9999], &[1.0]),
    ];
    for (nodes, cause) in [
        ("Tanh x y", "keeps nothing from one step to the next"),
        ("RNN x,one,zero y direction=reverse", "in reverse"),
        ("Cosh one w; RNN x,w,zero y", "Cosh node `w`: that operator is not supported"),
        ("Identity b a; Identity a b; RNN x,a,zero y", "cycle"),
        ("RNN x,nan,zero y", "NaN"),
        ("RNN x,short,zero y", "cut short"),
        ("LSTM x,one,zero y", "shape"),
        ("Expand one,big w; RNN x,w,zero y", "grow past the limit"),
        (&chain(60, "Concat <,< > axis=2"), "grow past the limit"),
    ] {
        refused(&plain(&huge, nodes), "", &[cause]);
    }
}

#[test]
fn external_data_stays_inside_the_folder() {
    let shell = Shell::new();
    shell.write("outside", 1f32.to_le_bytes()).write("in/short", [0]).write("in/sub/data", 1f32.to_le_bytes());
    shell.ok("ln -s ../outside in/link && ln -s .. in/up");
    let place = |location: &str| {
        let data = field(13, [field(1, "location"), field(2, location)].concat());
        shell.write("in/net", plain(&[initializer("w", &[1, 1, 1], 1, data)], "RNN x,w,zero y"))
    };
    for location in ["../outside", "link", "up/outside", shell.path("outside").to_str().unwrap()] {
        place(location).refused("tarpit import in/net -o m.toml", &["outside the model's folder"]);
    }
    place("short").refused("tarpit import in/net -o m.toml", &["cut short"]);
    import(place("sub/data"), "in/net");
    shell.refused(&format!("cp {SAMPLES}/gru.dynamo.onnx . && tarpit import gru.dynamo.onnx -o m.toml"), &["missing"]);
}
