//! The built-in cells that take named inputs, against the outputs of other systems in `tests/cases/cells`.

use itertools::Itertools;

use crate::shell::{Shell, source};

/// How far an output may be from one that was computed in that format, as a share of the largest output.
const FLOAT32: f64 = 4.0 * f32::EPSILON as f64;
const FLOAT64: f64 = 64.0 * f64::EPSILON;

fn assert_matches(model: &str, flags: &str, share: f64) {
    let recorded = source(&format!("tests/cases/cells/{model}.output.csv"));
    let want = recorded.lines().flat_map(|line| line.split(',')).map(|cell| cell.parse::<f64>().unwrap()).collect_vec();
    let peak = want.iter().map(|value| value.abs()).fold(0.0, f64::max);

    let signal = format!("$ROOT/tests/cases/cells/{model}.input.csv");
    let rows = Shell::new().rows(&format!("tarpit trace {model} -p fp64 --signal {signal} --watch y {flags}"));
    for (row, want) in rows.iter().filter(|row| row["step"] != "0").zip_eq(want) {
        let found: f64 = row["value"].parse().unwrap();
        assert!((found - want).abs() <= share * peak, "{model}: {row:?}, not {want}");
    }
}

#[test]
fn deltanet_is_that_of_flash_linear_attention() {
    assert_matches("deltanet", "", FLOAT32);
}

#[test]
fn rwkv7_is_that_of_flash_linear_attention() {
    assert_matches("rwkv7", "", FLOAT32);
}

#[test]
fn mamba2_is_masked_attention() {
    assert_matches("mamba2", "--set A=-1.5 --set dt_bias=-2 --set D=0.75", FLOAT64);
}

#[test]
fn mlstm_is_that_of_xlstm() {
    assert_matches("mlstm", "", FLOAT64);
}

#[test]
fn what_the_manual_captures_from_a_layer_gives_its_output() {
    let layers = [
        ("deltanet", "captured", 2, 120),
        // Its kernel inverts a matrix in fp16.
        ("rwkv7", "rwkv7", 2, 80),
        ("mamba2", "mamba2", 2, 120),
        ("mlstm", "mlstm", 1, 120),
        ("mlstm", "mlstm-block", 1, 120),
    ];
    for (model, file, axis, decibels) in layers {
        let file = format!("$ROOT/tests/cases/cells/{file}.npz");
        let sweep = format!(
            "tarpit sweep {model} -p fp64 --signal {file} --against {file} --heads {axis} --tolerance {decibels}dB"
        );
        assert_eq!(Shell::new().cells(&sweep, &["status"]), ["holds"], "{file}");
    }
}

#[test]
fn a_gate_that_is_out_of_its_range_is_refused() {
    let shell = Shell::new();
    for (model, text, words) in [
        ("deltanet", "q,k,v,g,beta\n1,1,1,0,2\n1,1,1,0.5,1\n", ["`s`, step 2", "`g` is 0.5", "above 0"]),
        ("deltanet", "q,k,v,g,beta\n1,1,1,-1,-0.25\n", ["`s`, step 1", "`beta` is -0.25", "from 0 to 2"]),
        ("rwkv7", "r,w,k,v,kk,a\n1,0.9,1,1,1,1\n", ["`s`, step 1", "`w` is 0.9", "activation"]),
        ("rwkv7", "r,w,k,v,kk,a\n1,-1,1,1,1,1.5\n", ["`s`, step 1", "`a` is 1.5", "from 0 to 1"]),
    ] {
        for command in ["sweep", "trace", "explain"] {
            shell.write("s", text).refused(&format!("tarpit {command} {model} -p fp32 --signal s"), &words);
        }
    }
}

#[test]
fn noise_is_folded_into_the_ranges() {
    let shell = Shell::new();
    let model = "inputs = { a = 1, b = 1, c = 1 }\nequations = 'state s; s = concat(a, b, c)'\n";
    shell.write("free.toml", model).write("m.toml", format!("{model}[ranges]\na = [-inf, 0]\nc = [5, 5.25]"));
    let trace = |model: &str| {
        let cells = shell.cells(&format!("tarpit trace {model} -p fp64 --signal noise:99"), &["value"]);
        cells.iter().skip(3).map(|cell| cell.parse::<f64>().unwrap()).tuples::<(_, _, _)>().collect_vec()
    };
    for (free, folded) in trace("free.toml").into_iter().zip_eq(trace("m.toml")) {
        assert!(folded.0 == -free.0.abs() && folded.1 == free.1 && (5.0..=5.25).contains(&folded.2), "{folded:?}");
    }
    // A sweep reads its samples a block at a time, and a trace one by one.
    let values = trace("m.toml").iter().map(|(a, b, c)| format!("{a},{b},{c}\n")).join("");
    let sweep = "tarpit sweep m.toml -p fp64 --signal noise:99 --against s.csv --tolerance 0";
    assert_eq!(shell.write("s.csv", values).cells(sweep, &["status"]), ["holds"]);
    shell.refused("tarpit sweep free.toml -p fp32 --signal noise:9 --against m.toml", &["same `ranges`"]);
    for (range, word) in [("d = [0, 1]", "no input or param"), ("a = [1, 0]", "least value"), ("a = [nan, 0]", "nan")] {
        shell.write("m.toml", format!("{model}[ranges]\n{range}")).refused("tarpit sweep m.toml -p fp32", &[word]);
    }
}

#[test]
fn lru_is_a_convolution() {
    assert_matches("lru", "", FLOAT64);
}

#[test]
fn kalman_is_a_gaussian_process() {
    assert_matches("kalman", "", FLOAT64);
}

#[test]
fn kalman_takes_one_axis() {
    let shell = Shell::new();
    shell.ok("cp $ROOT/tests/cases/cells/kalman.input.csv three.csv && cut -d, -f1 three.csv > one.csv");
    let positions =
        |file: &str| shell.cells(&format!("tarpit trace kalman -p fp32 --signal {file} --watch y"), &["exact"]);
    assert_eq!(positions("one.csv"), positions("three.csv").into_iter().step_by(3).collect_vec());
}

#[test]
fn on_noise_each_stays_bounded_and_tells_the_stores_apart() {
    let shell = Shell::new();
    for model in ["deltanet", "rwkv7", "mamba2", "mlstm", "lru", "kalman"] {
        let number = |cell: &String| cell.parse::<f64>().unwrap();
        let outputs = shell.cells(&format!("tarpit trace {model} -p fp32 --signal noise:1000 --watch y"), &["value"]);
        assert!(outputs.iter().all(|value| number(value).abs() < 100.0), "{model}");

        let sweep = format!("tarpit sweep {model} -p 'fp32+store={{mxfp8,bf16,fp16}}' --tolerance 40dB");
        let ratios = shell.cells(&sweep, &["snr_db"]).iter().map(number).collect_vec();
        let (mxfp8, bf16, fp16) = ratios.iter().copied().collect_tuple().unwrap();
        assert!(mxfp8 + 6.0 < bf16 && bf16 + 6.0 < fp16, "{model}: {ratios:?}");
    }
}
