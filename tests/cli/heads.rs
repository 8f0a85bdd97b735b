//! `--heads` and `--each-recording`.

use std::io::Write;

use itertools::Itertools;

use crate::shell::{Shell, npy};

const STEPS: usize = 40;
const DECAYS: [f64; 3] = [-1.0, -0.001, -0.1];
const FOUND: [&str; 6] = ["status", "first_failure", "holds_to", "max_error", "snr_db", "params"];
const FILTER: &str = "-e 'state s; s = 0.9 * s + x'";
const MAMBA: &str = "tarpit sweep mamba2 -p fp32+store=bf16,fp32+store=e4m3 --tolerance 45dB";

/// A number from -1 to 1 that depends on every index.
fn sample(indices: &[usize]) -> f64 {
    (indices.iter().fold(1.0, |sum, &index| 1.7 * sum + 12.3 * index as f64) * 37.0).sin()
}

fn array(shape: &[usize], is_fortran: bool, at: impl Fn(&[usize]) -> f64) -> Vec<u8> {
    let mut places = shape.iter().map(|&len| 0..len).multi_cartesian_product().collect_vec();
    if is_fortran {
        places.sort_by(|a, b| a.iter().rev().cmp(b.iter().rev()));
    }
    npy(shape, is_fortran, places.iter().map(|place| at(place)))
}

fn npz(shell: &Shell, name: &str, arrays: &[(&str, Vec<u8>)]) {
    let mut zip = zip::ZipWriter::new(std::fs::File::create(shell.path(name)).unwrap());
    for (name, bytes) in arrays.iter().rev().unique_by(|array| array.0) {
        zip.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap();
}

/// A layer of Mamba-2, with `others` in place of the arrays of their names.
fn layer(shell: &Shell, name: &str, others: &[(&str, Vec<u8>)]) {
    let arrays = [
        ("x", array(&[STEPS, 3, 2], false, sample)),
        ("dt", array(&[STEPS, 3], true, sample)),
        ("B", array(&[STEPS, 4], false, sample)),
        ("C", array(&[STEPS, 1, 4], false, sample)),
        ("A", npy(&[3], false, DECAYS)),
        ("dt_bias", npy(&[1], false, [-2.0])),
        ("D", npy(&[], false, [0.5])),
    ];
    npz(shell, name, &[&arrays, others].concat());
}

/// With `layer.npz`, and each of its heads in the folder `heads`.
fn shell() -> Shell {
    let shell = Shell::new();
    layer(&shell, "layer.npz", &[]);
    shell.ok("mkdir heads");
    for (head, decay) in DECAYS.into_iter().enumerate() {
        let own = [
            ("x", array(&[STEPS, 2], false, |at| sample(&[at[0], head, at[1]]))),
            ("dt", array(&[STEPS], false, |at| sample(&[at[0], head]))),
            ("A", npy(&[], false, [decay])),
        ];
        layer(&shell, &format!("heads/{head}.npz"), &own);
    }
    shell
}

#[test]
fn the_heads_of_a_layer_are_its_recordings() {
    let shell = shell();
    let rows = shell.rows(&format!("{MAMBA} --signal layer.npz --heads 1"));
    let apart = shell.rows(&format!("{MAMBA} --signal heads"));
    assert!(rows[1]["witness"].contains(" of layer.npz[head=") && rows[1]["options"].contains("heads=1"));
    for (row, apart) in rows.iter().zip_eq(&apart) {
        assert!(FOUND.iter().chain(&["digest"]).all(|column| row[*column] == apart[*column]), "{row:?}\n{apart:?}");
        assert_eq!(row["witness"], apart["witness"].replace(".npz", "]").replace("heads/", "layer.npz[head="));
    }
    let trace = |signal: &str| shell.ok(&format!("tarpit trace mamba2 -p bf16 --signal {signal}"));
    assert_eq!(trace("'layer.npz[head=2]' --heads 1"), trace("heads/2.npz"));
}

#[test]
fn any_axis_of_an_npy_may_be_that_of_the_heads() {
    let shell = Shell::new();
    // The second has rows too far apart to be read together, and more of them than one block.
    for (lens, is_fortran) in [[5, 3, 2], [30, 2, 300]].into_iter().cartesian_product([false, true]) {
        let digest = |signal: &str| {
            shell.cells(&format!("tarpit sweep {FILTER} -p bf16 --max 1 --signal {signal}"), &["digest"])
        };
        shell.write("batch.npy", array(&[lens[1], lens[0], lens[2]], false, |at| sample(&[at[1], at[0], at[2]])));
        let wanted = digest("batch.npy");
        for (axis, order) in [[1, 0, 2], [0, 1, 2], [0, 2, 1]].into_iter().enumerate() {
            let shape = [&[1], &order.map(|role| lens[role])[..]].concat();
            let value = |at: &[usize]| {
                sample(&[0, 1, 2].map(|role| at[1 + order.iter().position(|&each| each == role).unwrap()]))
            };
            shell.write("all.npy", array(&shape, is_fortran, value));
            assert_eq!(digest(&format!("all.npy --heads {}", axis + 1)), wanted, "{shape:?} {is_fortran}");
        }
    }
}

#[test]
fn a_recorded_output_is_split_alike() {
    let shell = Shell::new();
    shell.write("x.npy", array(&[1, 9, 3], false, sample));
    shell.write("y.npy", array(&[1, 9, 3], false, |at| 2.0 * sample(at) + f64::from(at == [0, 6, 2])));
    let sweep = "tarpit sweep -e 'state s; s = 2 * x' -p fp64 --signal x.npy --against y.npy --heads 2 --tolerance 0";
    assert_eq!(shell.cells(sweep, &["witness"]), ["step 7 of x.npy[head=2]"]);
    shell.ok(&format!("{sweep} --each-recording -o rows.csv && tarpit check rows.csv"));
}

#[test]
fn what_could_mean_two_things_is_refused() {
    let shell = shell();
    for (name, shape, words) in [
        ("B", &[STEPS, 3][..], &["array `B`", "may share it", "new axis"][..]),
        ("B", &[STEPS, 2, 4], &["array `B` has 2 heads", "repeat_interleave"]),
        ("A", &[2], &["array `A`", "each of 3 heads"]),
        ("x", &[STEPS, 3, 2, 2], &["array `x`", "further axis"]),
    ] {
        layer(&shell, "odd.npz", &[(name, array(shape, false, sample))]);
        shell.refused(&format!("{MAMBA} --signal odd.npz --heads 1"), words);
    }
    shell.write("table.csv", "0.5,0.25\n0.25,0.5\n");
    for (flags, word) in [
        ("--signal layer.npz", "`--heads`"),
        ("--signal layer.npz --heads 7", "no heads along axis 7"),
        ("--signal 'layer.npz[head=3]' --heads 1", "has 3 heads"),
        ("--signal 'layer.npz[head=1]'", "give the axis"),
        ("--signal table.csv --heads 1", "splits arrays"),
        ("--signal noise:9 --heads 1", "splits arrays"),
        ("--signal heads --each-recording --each", "cannot be used"),
        ("--signal noise:9 --signal noise:5 --min 7 --each-recording", "past the end of `noise:5`"),
    ] {
        shell.refused(&format!("{MAMBA} {flags}"), &[word]);
    }
    for flag in ["--heads 1", "--each-recording"] {
        shell.refused(&format!("tarpit sweep stack -p bf16 {flag}"), &["is for a signal"]);
    }
}

#[test]
fn each_recording_has_the_row_that_it_has_alone_and_the_worst_is_first() {
    let shell = shell();
    let rows = shell.rows(&format!("{MAMBA} --signal layer.npz --heads 1 --each-recording"));
    assert_eq!(rows.len(), 6);
    for (precision, rows) in rows.chunks(3).enumerate() {
        assert!(rows.is_sorted_by_key(|row| row["snr_db"].parse::<f64>().unwrap()), "{rows:?}");
        for head in 0..3 {
            let row = rows.iter().find(|row| row["recording"] == format!("layer.npz[head={head}]")).unwrap();
            let alone = &shell.rows(&format!("{MAMBA} --signal heads/{head}.npz"))[precision];
            assert!(FOUND.iter().all(|column| row[*column] == alone[*column]), "{row:?}\n{alone:?}");
        }
    }
    let unequal = format!("tarpit sweep {FILTER} -p fp32 --signal noise:9 --signal noise:5 --each-recording");
    assert_eq!(shell.cells(&unequal, &["holds_to"]).into_iter().sorted().collect_vec(), ["5", "9"]);
}

#[test]
fn such_rows_are_checked_sharded_and_resumed() {
    let shell = shell();
    let sweep = format!("{MAMBA} --signal layer.npz --heads 1");
    shell.ok(&format!("{sweep} -o joint.csv && tarpit check joint.csv"));
    let sweep = format!("{sweep} --each-recording --seed 0,1");
    let piped = shell.ok(&sweep);
    shell.ok(&format!("{sweep} -o all.csv && tarpit check all.csv"));
    assert_eq!(shell.read("all.csv"), piped);
    shell.ok(&format!("{sweep} --shard 2/5 -o some.csv && {sweep} --resume some.csv -o some.csv"));
    assert_eq!(shell.read("some.csv"), piped);

    shell.write("lost.csv", piped.replace("recording=2", "recording=3"));
    shell.refused("tarpit check lost.csv", &["3 recordings", "`recording=3`"]);
    layer(&shell, "layer.npz", &[("A", npy(&[3], false, [-1.0, -5.0, -0.1]))]);
    let moved = shell.run("tarpit check all.csv");
    assert_eq!((moved.status, moved.stdout.lines().count()), (Some(1), 1 + 4), "{moved:?}");
}
