//! TensorFlow Lite files, against what LiteRT's reference kernels gave.

use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{import, outputs, refused};
use crate::shell::{ROOT, Shell};

const FILES: [&str; 2] = ["lstm-sequence.tflite", "lstm-step.tflite"];

fn path(name: &str) -> String {
    format!("{ROOT}/tests/cases/integer/{name}")
}

fn recorded(file: &str) -> Vec<f64> {
    let want = npyz::NpyFile::new(std::fs::File::open(format!("{file}.y.npy")).unwrap()).unwrap();
    want.into_vec::<f32>().unwrap().into_iter().map(f64::from).collect()
}

#[test]
fn each_file_gives_every_bit() {
    for file in FILES.map(path) {
        let shell = Shell::new();
        import(&shell, &file);
        assert_eq!(outputs(&shell, &format!("--signal {file}.input.npy")), recorded(&file), "{file}");

        let sweep = format!("tarpit sweep m.toml --signal {file}.input.npy -p fp32 --tolerance 20dB");
        let rows = shell.rows(&sweep);
        assert_eq!(rows[0]["status"], "holds", "{file}");
        assert_eq!(rows, shell.rows(&format!("{sweep} --engine reference")), "{file}");
    }
}

/// TensorFlow's own converter wrote these from Keras networks; `converted.py` beside them has the recipe.
#[test]
fn the_converters_files_give_every_bit_and_stay_near_their_float_originals() {
    for name in ["crnn", "gru"] {
        let (shell, file) = (Shell::new(), path(&format!("{name}-int8.tflite")));
        import(&shell, &file);
        assert_eq!(outputs(&shell, &format!("--signal {file}.input.npy")), recorded(&file), "{file}");
        shell.ok(&format!("tarpit import {} -o float.toml", path(&format!("{name}-float.tflite"))));
        let sweep = format!("tarpit sweep m.toml --signal {file}.input.npy -p fp32 --against float.toml --tolerance");
        let statuses = ["30dB", "70dB"].map(|least| shell.rows(&format!("{sweep} {least}"))[0]["status"].clone());
        assert_eq!(statuses, ["holds", "fails"], "{file}");
    }
}

/// The remedy, which must hold, and all that `explain` says, as one line.
fn explained(shell: &Shell, row: &str) -> (String, String) {
    let said = shell.ok(&format!("tarpit explain {row} -p fp32"));
    let remedy = said.lines().find_map(|line| line.strip_prefix("  -p ")).unwrap_or_else(|| panic!("{said}"));
    assert_eq!(shell.rows(&format!("tarpit sweep {row} -p {remedy}"))[0]["status"], "holds", "{said}");
    (remedy.to_owned(), said.split_whitespace().join(" "))
}

#[test]
fn a_cell_that_saturates_is_named_with_the_bits_that_it_lacks() {
    let shell = Shell::new();
    import(&shell, &path("narrow-cell.tflite"));
    let (remedy, said) = explained(&shell, "m.toml --signal noise:16 --watch cell --tolerance 10%");
    assert_eq!(remedy, "fp32+cell=q3.12:rna");
    assert!(said.contains("`cell` saturates at its int16 limits of -4 and 4, first at step 9."), "{said}");
    assert!(said.contains("1 more integer bit.") && said.contains("which overflows q2.13:rna"), "{said}");
}

#[test]
fn the_roundings_of_a_kernel_are_no_fault_of_the_model_and_no_remedy_changes_them() {
    let shell = Shell::new();
    import(&shell, &path("narrow-cell.tflite"));
    let (remedy, said) = explained(&shell, "m.toml --signal noise:40");
    assert!(said.contains("Cause: rounding.") && !said.contains("flips"), "{said}");
    assert!(remedy.split('+').skip(1).all(|option| option.contains("/scale=")), "{remedy}");
}

#[test]
fn a_cell_is_offered_no_scale_that_its_kernel_lacks() {
    let shell = Shell::new();
    import(&shell, &path("narrow-cell.tflite"));
    // The cell counts to over 64.
    let said = shell.ok("tarpit explain m.toml -p fp32 --signal noise:300 --watch cell --tolerance 10%");
    assert!(said.contains("Cause: overflow.") && !said.contains("Remedy:") && !said.contains("q7.8"), "{said}");
}

#[test]
fn a_softmax_that_is_too_coarse_is_no_fault_of_the_model() {
    let shell = Shell::new();
    import(&shell, &path("crnn-int8.tflite"));
    assert_eq!(shell.rows("tarpit sweep m.toml -p fp32 --signal noise:20 --tolerance 50dB")[0]["cause"], "rounding");
}

#[test]
fn a_tensor_whose_range_is_too_narrow_gets_a_scale_that_holds() {
    let shell = Shell::new();
    import(&shell, &path("gru-int8.tflite"));
    shell.write("loud.csv", "5,0,0,0\n".repeat(3));
    let (remedy, said) = explained(&shell, "m.toml --signal loud.csv --watch serving_default_x_0");
    assert!(remedy.starts_with("fp32+serving_default_x_0=int8:rna/scale=") && remedy.matches('+').count() == 1);
    assert!(said.contains("is too narrow: give it 2 times its scale"), "{said}");
}

#[test]
fn flags_that_do_not_apply_are_refused() {
    let bytes = std::fs::read(path(FILES[1])).unwrap();
    refused(&bytes, "--as cudnn", &["says itself where it rounds"]);
    refused(&bytes, "--layers h", &["`--layers` is not for a TensorFlow Lite file"]);
    refused(&bytes, "--head z", &["there is no `z`", "`y_int8`"]);
    refused(&bytes, "--state h=y", &["there is no `h`", "`x`"]);
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let bytes = std::fs::read(path(FILES[0])).unwrap();
    for len in (8..bytes.len() - 8).step_by(37) {
        refused(&bytes[..len], "", &["cut short or damaged"]);
    }
}

/// A flatbuffer has no checksum, so a spoilt weight is just another weight.
#[test]
fn a_spoilt_file_is_refused_or_is_a_model_that_runs() {
    let (mut random, shell, mut refusals) = (ChaCha8Rng::seed_from_u64(1), Shell::new(), 0);
    for name in FILES.into_iter().chain(["crnn-int8.tflite", "gru-int8.tflite"]) {
        let whole = std::fs::read(path(name)).unwrap();
        for _ in 0..100 {
            let (mut bytes, at) = (whole.clone(), random.random_range(2..whole.len() / 4) * 4);
            let word = [0, 1, 2, -1, i32::MAX, i32::MIN, random.random_range(0..64)][random.random_range(0..7)];
            bytes[at..at + 4].copy_from_slice(&word.to_le_bytes());
            let done = shell.write("net", bytes).run("exec tarpit import net -o m.toml");
            match done.status {
                Some(2) => assert!(done.stderr.starts_with("error: "), "{word} at {at}\n{}", done.stderr),
                Some(0) => _ = shell.ok("tarpit trace m.toml -p fp32 --signal noise:2 --watch y"),
                status => panic!("{word} at {at}: {status:?}\n{}", done.stderr),
            }
            refusals += usize::from(done.status == Some(2));
        }
    }
    assert!(refusals > 100, "{refusals}");
}
