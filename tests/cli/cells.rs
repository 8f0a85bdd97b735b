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
fn mlstm_is_masked_attention() {
    assert_matches("mlstm", "", FLOAT64);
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
