//! `sweep` and `trace`.

use crate::shell::Shell;

#[test]
fn causes() {
    let causes = |line| Shell::new().cells(line, &["cause"]);
    assert_eq!(
        causes("tarpit sweep lstm-counter -p 'bf16,q7.8,ap_fixed<16,6>,bf16:rtz'"),
        ["collapse", "overflow", "weights", "rounding"]
    );
    assert_eq!(causes("tarpit sweep gru-counter -p fp32"), ["model"]);
    assert_eq!(causes("tarpit sweep -e 'state s = 3; s = s - 1; s = s + 0 / s' -p fp16,q7.8"), ["model", "model"]);
    assert_eq!(causes("tarpit sweep -e 'state s = 1; d = (s + 0.0001) - s; s = d / d' -p fp16,q7.8"), ["nan", "nan"]);
}

#[test]
fn rows_come_by_model_then_params_precision_and_seed() {
    let line = "tarpit sweep lstm-counter stack -p e5m2,e4m3 --set gain=9,8 --seed 1,0";
    let rows = Shell::new().cells(line, &["model", "params", "precision", "seed"]);
    assert_eq!(rows.len(), 12);
    assert_eq!(
        [&rows[0], &rows[1], &rows[2], &rows[4], &rows[8]],
        [
            "lstm-counter gain=9 e5m2 1",
            "lstm-counter gain=9 e5m2 0",
            "lstm-counter gain=9 e4m3 1",
            "lstm-counter gain=8 e5m2 1",
            "stack none e5m2 1"
        ]
    );
}

#[test]
fn threads_and_engines_give_the_same_bytes() {
    let shell = Shell::new();
    let sweep = "tarpit sweep stack lstm-counter irnn-counter gru-counter -p e5m4,q4.3,mpfr5,e5m3:sr";
    let run = |flags: &str| shell.ok(&format!("{sweep} {flags}")).replace(",proved,", ",exhaustive,");
    let want = run("--engine reference");
    for flags in ["--threads 1", "--threads 3", "--engine exhaustive"] {
        assert_eq!(run(flags), want, "{flags}");
    }
}

#[test]
#[cfg(all(feature = "softfloat", target_arch = "x86_64", target_os = "linux"))]
fn softfloat_gives_the_same_bytes() {
    let run = |engine| Shell::new().ok(&format!("tarpit sweep stack -p fp16,fp32:rtz,fp64,fp128 --engine {engine}"));
    assert_eq!(run("softfloat"), run("reference"));
}

#[test]
fn min_and_max_bound_the_search() {
    let verdict = |flags: &str| {
        Shell::new().cells(&format!("tarpit sweep lstm-counter -p bf16 {flags}"), &["options", "status", "holds_to"])
    };
    assert_eq!(verdict("--max 256"), ["max=256 holds 256"]);
    assert_eq!(verdict("--min 300"), ["min=300 fails 299"]);
}

#[test]
fn each_goes_on_past_a_failure() {
    let rows = Shell::new().cells("tarpit sweep lstm-counter -p e5m2 --each --max 10", &["n", "words", "correct"]);
    assert_eq!(rows[7..], ["8 3 3", "9 3 1", "10 3 2"]);
}

#[test]
fn a_row_out_of_time_is_stopped() {
    let rows = Shell::new().cells("tarpit sweep $ROOT/benches/lstm10.toml -p fp32 --timeout 0.1", &["status", "cause"]);
    assert_eq!(rows, ["stopped timeout"]);
}

/// Published results under `sr` depend on these bits.
#[test]
fn stochastic_rounding_is_frozen() {
    let line = "tarpit trace $ROOT/benches/lstm10.toml -p bf16:sr,q5.10:sr+fma --seed 7 --word 'a^20 b^20' --watch c";
    let rows = Shell::new().cells(line, &["exact"]);
    assert_eq!([&rows[409], &rows[819]], ["-0x1.4ap-1", "-0x1.21p-1"]);
}

#[test]
fn a_witness_can_be_traced() {
    let shell = Shell::new();
    let witness = shell.cells("tarpit sweep lstm-counter -p e5m2", &["witness"]).remove(0);
    let line = format!("tarpit trace lstm-counter -p e5m2 --word '{witness}' --watch c");
    let rows = shell.cells(&line, &["step", "symbol", "value", "exact"]);
    assert_eq!([&rows[0], &rows[9], &rows[18]], ["0  0 0x0p+0", "9 a 8 0x1p+3", "18 b -1 -0x1p+0"]);
}

#[test]
fn each_warns_once_of_weights_that_overflow() {
    let done = Shell::new().run("tarpit sweep lstm-counter -p q3.4 --seed 0..2 --each --max 2");
    assert_eq!(done.stderr.matches("weights overflow").count(), 1, "{done:?}");
}
