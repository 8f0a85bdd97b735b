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

#[test]
fn each_file_gives_every_bit() {
    for file in FILES.map(path) {
        let shell = Shell::new();
        import(&shell, &file);
        let want = npyz::NpyFile::new(std::fs::File::open(format!("{file}.y.npy")).unwrap()).unwrap();
        let want = want.into_vec::<f32>().unwrap().into_iter().map(f64::from).collect_vec();
        assert_eq!(outputs(&shell, &format!("--signal {file}.input.npy")), want, "{file}");

        let sweep = format!("tarpit sweep m.toml --signal {file}.input.npy -p fp32 --tolerance 20dB");
        let rows = shell.rows(&sweep);
        assert_eq!(rows[0]["status"], "holds", "{file}");
        assert_eq!(rows, shell.rows(&format!("{sweep} --engine reference")), "{file}");
    }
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
    for whole in FILES.map(|name| std::fs::read(path(name)).unwrap()) {
        for _ in 0..150 {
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
