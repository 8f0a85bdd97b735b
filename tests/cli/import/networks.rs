//! Whole networks, against what ONNX Runtime gave.

use itertools::Itertools;

use super::onnx::{input, list, model, output, weight};
use super::{import, outputs, refused};
use crate::shell::{ROOT, Shell, cases};

#[test]
fn each_network_gives_what_its_runtime_gave() {
    for case in cases("networks/cases.csv") {
        let (shell, file) = (Shell::new(), format!("{ROOT}/tests/cases/networks/{}", case["file"]));
        let said = import(&shell, &format!("{file} {}", case["flags"]));
        assert!(!said.contains("left out"), "{said}");
        let got = outputs(&shell, &format!("--signal {file}.input.npy"));
        let want = npyz::NpyFile::new(std::fs::File::open(format!("{file}.y.npy")).unwrap())
            .unwrap()
            .into_vec::<f32>()
            .unwrap();
        let error = got.iter().zip_eq(want).map(|(got, want)| (got - f64::from(want)).abs()).fold(0.0, f64::max);
        assert!(error <= case["tolerance"].parse::<f64>().unwrap(), "{file}: {error}");

        let sweep = format!("tarpit sweep m.toml --signal {file}.input.npy -p 'fp16,bf16+acc=fp32+fma,q5.10:sr'");
        assert_eq!(shell.rows(&sweep), shell.rows(&format!("{sweep} --engine reference")), "{file}");
    }
}

#[test]
fn a_pairing_that_is_in_doubt_needs_a_flag() {
    let values = [("x", 1), ("a", 1), ("b", 1)].map(|(name, width)| input(name, &[width])).concat();
    let declared = |name: &str| [&[output("")[0]], &input(name, &[1])[1..]].concat();
    let graph =
        model(&[values, declared("y"), declared("p"), declared("q")], "Add a,b s; Add s,x p; Sub s,x q; Identity a y");
    refused(&graph, "", &["`a` may be a state", "`--state a=p`"]);
    let shell = Shell::new();
    let said = import(shell.write("net", &graph).write("x.csv", "1.0\n2.0\n3.0\n"), "net --state a=q --state b=p");
    assert!(said.contains("`a`, which is handed back as `q`"), "{said}");
    assert_eq!(outputs(&shell, "--signal x.csv"), [0.0, -1.0, -2.0]);
    refused(&graph, "--state c=p", &["no input `c`"]);
}

#[test]
fn a_convolution_over_time_must_be_causal() {
    let graph = |nodes: &str| {
        let bounds = [list("zero", &[1], &[0]), list("end", &[1], &[-2]), list("time", &[1], &[2])].concat();
        model(&[input("x", &[1, 1, 0]), weight("w", &[1, 1, 3], &[4.0, 2.0, 1.0]), bounds], nodes)
    };
    for nodes in ["Conv x,w y pads=2,0,", "Conv x,w long pads=2,2,; Slice long,zero,end,time y"] {
        let shell = Shell::new();
        import(shell.write("net", graph(nodes)).write("x.csv", "1.0\n0.0\n0.0\n0.0\n"), "net");
        assert_eq!(outputs(&shell, "--signal x.csv"), [1.0, 2.0, 4.0, 0.0]);
    }
    refused(&graph("Conv x,w y pads=1,1,"), "", &["Conv node `y`", "looks ahead", "--shape"]);
    refused(&graph("Conv x,w v pads=2,0,; ReduceMax v y"), "", &["ReduceMax node `y`", "looks ahead"]);
}

#[test]
fn the_weights_tell_a_number_of_features_that_is_left_open() {
    let weights = [weight("w", &[1, 1, 2], &[1.0, 10.0]), weight("r", &[1, 1, 1], &[1.0])].concat();
    let swap = weight("swap", &[2, 2], &[0.0, 1.0, 1.0, 0.0]);
    for (before, want) in
        [("Identity x v", [21.0, 64.0]), ("Transpose x v perm=1,0,2,", [21.0, 64.0]), ("MatMul x,swap v", [12.0, 46.0])]
    {
        let nodes = format!("{before}; RNN v,w,r y activations=Relu,");
        let (shell, graph) = (Shell::new(), model(&[input("x", &[0, 0, 0]), weights.clone(), swap.clone()], &nodes));
        import(shell.write("net", graph).write("x.csv", "1.0,2.0\n3.0,4.0\n"), "net");
        assert_eq!(outputs(&shell, "--signal x.csv"), want, "{before}");
    }
}

#[test]
fn a_loop_runs_within_a_step() {
    let shell = Shell::new();
    shell.write("m.toml", "inputs = 3\nequations = '''\nstate s\nfor t in range(2, -1, -1)\n s = 2 * s + x[t]\nend\ny = stack(s)[::-1]'''");
    shell.write("x.csv", "1.0,2.0,3.0\n");
    assert_eq!(outputs(&shell, "--signal x.csv"), [17.0, 8.0, 3.0]);
    for (equations, words) in [
        ("for t in range(0); s = s; end", "at least one turn"),
        ("for t in range(2); s = s", "expected `end`"),
        ("s = stack(s)", "no loop has assigned"),
        ("for t in range(99999999); s = s; end", "past the limit"),
        ("s = conv([[[1, 2]]], [[1]])", "kernel is longer"),
        ("s = pad([1], left=1)", "has no `left`"),
    ] {
        shell.refused(&format!("tarpit sweep -e 'state s; {equations}' -p fp16"), &[words]);
    }
}

#[test]
fn a_pairing_is_never_guessed() {
    let declared = |name: &&str| [&[output("")[0]], &input(name, &[1])[1..]].concat();
    for (inputs, results, nodes, doubt) in [
        // In a delay line, no state depends on itself.
        ("x a b", "y p q", "Add x,a y; Add x,b p; Neg y q", "`a`"),
        ("h_in x", "h_out y", "Add h_in,x h_out; Neg h_out y", "`h_in`"),
        ("x h", "11 12", "Add h,x 11; Neg 11 12", "`h`"),
        ("x h c", "y c_out", "Add c,x c_out; Add h,c_out y", "`h`"),
        ("input_0 input_1", "output_1 output_2", "Add input_0,input_1 output_1; Neg output_1 output_2", "`input_1`"),
    ] {
        let inputs = inputs.split(' ').map(|name| input(name, &[1]));
        let values = inputs.chain(results.split(' ').map(|name| declared(&name))).collect_vec();
        refused(&model(&values, nodes), "", &[&format!("{doubt} may be a state"), "--state"]);
    }
}
