//! A signal of several recordings.

use itertools::{Itertools, iproduct};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use crate::shell::{Shell, npy};

const MODEL: &str = "-e 'state s; s = 0.9 * s + tanh(x)'";

fn clip(seed: u64, steps: usize) -> Vec<f64> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    (0..2 * steps).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// Enough to fill the lanes once, with some that run alone.
const CLIPS: usize = 67;

fn folder() -> Shell {
    let shell = Shell::new();
    for index in 0..CLIPS {
        let steps = 20 + index * 7 % 31;
        shell.write(&format!("my clips/{index:02}.npy"), npy(&[steps, 2], false, clip(index as u64, steps)));
    }
    shell
}

#[test]
fn a_folder_is_its_recordings_judged_one_by_one() {
    let shell = folder();
    let number = |cell: &String| cell.parse::<f64>().unwrap();
    for flags in ["--tolerance 0.012", "--tolerance 47dB", "--tolerance 1%peak --min 30", "--criterion agree"] {
        let sweep = format!("tarpit sweep {MODEL} -p bf16,q3.6:sr {flags}");
        let alone = (0..CLIPS).map(|index| shell.run(&format!("{sweep} --signal 'my clips/{index:02}.npy'")));
        let alone = alone.map(|done| crate::shell::parse_csv(&done.stdout)).collect_vec();
        let together = shell.rows(&format!("{sweep} --signal 'my clips'"));
        for (precision, row) in together.iter().enumerate() {
            // A recording that ends before `--min`, or whose decision never changes, has no row of its own.
            let rows = alone.iter().enumerate().filter_map(|(index, rows)| Some((index, rows.get(precision)?)));
            let failing =
                rows.clone().filter_map(|(index, row)| Some((row["first_failure"].parse::<u64>().ok()?, index)));
            let (step, index) = failing.min().expect("some recording fails");
            if flags.ends_with("dB") {
                // A length that is the longest for one recording may fail on another.
                assert!(row["first_failure"].parse::<u64>().unwrap() <= step);
            } else {
                assert_eq!(row["witness"], format!("step {step} of my clips/{index:02}.npy"), "{flags}");
                assert_eq!(row["detail"], alone[index][precision]["detail"]);
            }
            if rows.clone().count() == CLIPS {
                let largest = rows.clone().map(|(_, row)| number(&row["max_error"])).fold(0.0, f64::max);
                assert_eq!(number(&row["max_error"]), largest);
                let steps = |index: usize| (20 + index * 7 % 31) as f64;
                let squares: f64 =
                    rows.clone().map(|(index, row)| number(&row["rms_error"]).powi(2) * steps(index)).sum();
                let rms = (squares / (0..CLIPS).map(steps).sum::<f64>()).sqrt();
                assert!((number(&row["rms_error"]) / rms - 1.0).abs() < 1e-12);
                let flips = rows.filter_map(|(_, row)| row["flips"].parse::<u64>().ok()).sum1::<u64>();
                assert_eq!(row["flips"].parse().ok(), flips);
            }
        }
        // The reference engine has no lanes.
        assert_eq!(together, shell.rows(&format!("{sweep} --signal 'my clips' --engine reference --threads 1")));
    }
}

#[test]
fn a_batch_reads_as_its_recordings_do_in_either_order() {
    let shell = Shell::new();
    let clips = [1, 2, 3].map(|seed| clip(seed, 40));
    shell.write("c.npy", npy(&[3, 40, 2], false, clips.concat()));
    let by_column = iproduct!(0..2, 0..40, 0..3).map(|(input, step, index)| clips[index][2 * step + input]);
    shell.write("f.npy", npy(&[3, 40, 2], true, by_column));
    for (index, clip) in clips.iter().enumerate() {
        shell.write(&format!("{index}.npy"), npy(&[40, 2], false, clip.clone()));
    }
    let found = |signal: &str| {
        shell.cells(
            &format!("tarpit sweep {MODEL} -p e5m4 --signal {signal}"),
            &["first_failure", "rms_error", "digest"],
        )
    };
    assert_eq!(found("c.npy"), found("0.npy --signal 1.npy --signal 2.npy"));
    assert_eq!(found("c.npy"), found("f.npy"));
    let trace = |signal: &str| format!("tarpit trace {MODEL} -p fp16 --signal '{signal}'");
    assert_eq!(shell.ok(&trace("f.npy[2]")), shell.ok(&trace("2.npy")));
    shell.refused(&trace("c.npy"), &["takes one recording", "`c.npy[0]`"]);
    shell.refused(&trace("c.npy[3]"), &["has 3 recordings"]);
    shell.refused(&trace("0.npy[0]"), &["leave out the index"]);
}

#[test]
fn rows_of_several_recordings_are_checked_resumed_and_explained() {
    let shell = folder();
    let sweep = format!("tarpit sweep {MODEL} -p bf16,fp32 --signal 'my clips/00.npy' --signal 'my clips/01.npy'");
    shell.ok(&format!("{sweep} -o rows.csv --plot rows.svg"));
    shell.ok("mkdir elsewhere && cd elsewhere && tarpit check ../rows.csv");
    assert_eq!(shell.ok(&format!("{sweep} --resume rows.csv --timeout 1e-9")), shell.read("rows.csv"));
    shell.refused(&format!("{sweep} --plot 'my clips/01.npy'"), &["also reads"]);

    let each = shell.cells(&format!("{sweep} --each"), &["precision", "n", "words", "correct"]);
    assert_eq!(
        [&each[27], &each[46], &each[47], &each[53]],
        ["fp32 1 2 2", "fp32 20 2 2", "fp32 21 1 1", "fp32 27 1 1"]
    );

    let flags = format!("{MODEL} -p bf16 --signal 'my clips' --tolerance 0.012");
    let witness = &shell.cells(&format!("tarpit sweep {flags}"), &["witness"])[0];
    let text = shell.ok(&format!("tarpit explain {flags}"));
    assert!(text.contains(&format!("Witness: {witness}")) && text.contains("of 67 recordings:"), "{text}");
    assert!(text.contains(&format!("At step {} the run leaves", witness.split(' ').nth(1).unwrap())), "{text}");
}

#[test]
fn recordings_that_repeat_for_ever_take_turns() {
    let shell = Shell::new();
    shell.write("a.csv", "0.0\n0.0\n").write("b.csv", "1\n1\n1\n");
    let sweep = "tarpit sweep -e 'state s; s = s + x' -p fp16 --signal a.csv --signal b.csv --repeat --tolerance 0";
    assert_eq!(shell.cells(sweep, &["witness"]), ["step 2049 of b.csv"]);
}

#[test]
fn a_folder_may_have_more_files_than_a_process_may_open() {
    let shell = Shell::new();
    (0..200).for_each(|index| _ = shell.write(&format!("clips/{index}.csv"), "0.5\n0.25\n"));
    shell.write("clips/README", "words").write("clips/.DS_Store", "\0");
    let done = shell.run(&format!("ulimit -n 50; tarpit sweep {MODEL} -p fp32 --signal clips"));
    assert!(done.stdout.contains(",holds,") && done.stderr.contains("left out 1 name in `clips` (README)"), "{done:?}");
}

#[test]
fn what_cannot_be_judged_is_refused() {
    let shell = Shell::new();
    shell.ok("mkdir empty");
    shell.write("notes/a.md", "").write("one.csv", "0.5\n0.25\n").write("two.csv", "0.5,1\n0.25,1\n");
    shell.write("silent.csv", "0.0\n0.0\n").write("ab.csv", "a,b\n0.5,1\n").write("ba.csv", "b,a\n0.5,1\n");
    let sweep = format!("tarpit sweep {MODEL} -p fp16 --signal");
    shell.refused(&format!("{sweep} empty"), &["the folder `empty` is empty"]);
    shell.write("kept/a.csv", "0.5\n").refused(&format!("{sweep} kept -o kept/rows.csv"), &["folder of recordings"]);
    shell.write("kept/more/b.csv", "0.5\n").refused(&format!("{sweep} kept"), &["`kept/more` would be left out"]);
    shell.write("kept/b.mp3", "").refused(&format!("{sweep} kept"), &["`kept/b.mp3` would be left out"]);
    shell.refused(&format!("{sweep} notes"), &["`notes` has no recordings", "wav"]);
    shell.refused(&format!("{sweep} one.csv --signal two.csv"), &["`two.csv` has 2 columns but `one.csv` has 1"]);
    shell.refused(&format!("{sweep} ab.csv --signal ba.csv --columns a"), &["other places"]);
    shell.refused(&format!("{sweep} silent.csv --signal silent.csv --tolerance 40dB"), &["silent"]);
    shell.refused(&format!("{sweep} one.csv --signal one.csv --repeat --tolerance 40dB"), &["has no end", "--max"]);
}
