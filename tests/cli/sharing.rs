//! The rows of one command share their reference runs, which changes none of them.

use itertools::Itertools;

use crate::shell::{Shell, npy};

const MODEL: &str = "-e 'state s, t; s = 0.9 * s + tanh(x); t = 0.5 * t + s * s' --watch s,t";
const PRECISIONS: [&str; 5] = ["e5m2", "bf16", "q3.12", "fp16:sr", "fp32"];

/// The rows of one sweep of each precision.
fn one_by_one(shell: &Shell, sweep: &str) -> Vec<String> {
    let rows = |precision: &&str| {
        shell.ok(&format!("{sweep} -p {precision}")).lines().skip(1).map(str::to_owned).collect_vec()
    };
    PRECISIONS.iter().flat_map(rows).collect()
}

fn together(shell: &Shell, sweep: &str) -> Vec<String> {
    shell.ok(&format!("{sweep} -p {}", PRECISIONS.join(","))).lines().skip(1).map(str::to_owned).collect()
}

#[test]
fn rows_together_are_those_alone() {
    let shell = Shell::new();
    for clip in 0..14 {
        let steps = 30 + 17 * clip;
        shell.write(
            &format!("clips/{clip:02}.npy"),
            npy(&[steps], false, (0..steps).map(|at| ((at * clip) as f64).sin()).collect_vec()),
        );
    }
    for flags in [
        "--signal noise:3000 --seed 0..2",
        "--signal noise:3000 --tolerance 50dB",
        "--signal noise:700 --reference fp32:sr --seed 3,4",
        "--signal noise:50 --repeat --max 900",
        "--signal noise:300 --reference mpfr80",
        "--signal clips",
        "--signal clips --tolerance 0.1%peak",
    ] {
        let sweep = format!("tarpit sweep {MODEL} {flags}");
        let alone = one_by_one(&shell, &format!("{sweep} --engine reference"));
        for threads in [1, 3] {
            assert_eq!(together(&shell, &format!("{sweep} --threads {threads}")), alone, "{flags}");
        }
    }
}

/// A run of this length outgrows memory, and goes to a file if there can be one.
#[test]
fn a_long_run_is_the_same_with_and_without_a_temporary_file() {
    let shell = Shell::new();
    let sweep = format!("tarpit sweep {MODEL} --signal noise:600000 --timeout 0");
    let alone = one_by_one(&shell, &sweep);
    assert_eq!(together(&shell, &sweep), alone);
    assert_eq!(together(&shell, &format!("TMPDIR=missing {sweep}")), alone);
    assert_eq!(together(&shell, &format!("ulimit -f 4000; {sweep}")), alone);
}

#[test]
fn each_value_of_a_param_has_a_reference_of_its_own() {
    let shell = Shell::new();
    let sweep = "tarpit sweep deltanet --signal noise:60 -p bf16,fp16";
    let errors = |values: &str| shell.cells(&format!("{sweep} --set forget={values}"), &["max_error"]);
    assert_eq!(errors("1,0.01"), [errors("1"), errors("0.01")].concat());
}

#[test]
fn errors_are_measured_in_fp64_where_it_can_show_them() {
    let shell = Shell::new();
    let errors = |flags: &str| {
        let sweep = format!("tarpit sweep $ROOT/benches/gru8.toml --signal noise:200 -p {flags}");
        shell.cells(&sweep, &["max_error", "rms_error"])
    };
    for precision in ["q5.10+acc=q19.20", "fp16+acc=exact"] {
        assert_eq!(errors(precision), errors(&format!("{precision} --reference fp64")));
        assert_ne!(errors(precision), errors(&format!("{precision} --reference mpfr256")));
    }
    // fp64 is blind to its own errors.
    assert_eq!(errors("fp64 --reference fp64"), ["0 0"]);
    assert_eq!(errors("fp64"), errors("fp64 --reference mpfr256"));
}
