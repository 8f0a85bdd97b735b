//! `check`.

use crate::shell::{Shell, parse_csv, source};

#[test]
fn a_moved_threshold_is_shown_and_exits_with_1() {
    let shell = Shell::new();
    shell.ok("tarpit sweep lstm-counter -p bf16,e5m2 -o pinned.csv && tarpit check pinned.csv");
    for wrong in ["200", "300"] {
        shell.write("moved.csv", shell.read("pinned.csv").replace("257", wrong));
        let done = shell.run("tarpit check moved.csv");
        assert_eq!(done.status, Some(1));
        assert!(done.stdout.contains(&format!("fails at {wrong}")) && done.stdout.contains("fails at 257"), "{done:?}");
        assert!(!done.stdout.contains("e5m2"));
    }
}

#[test]
fn a_row_holds_all_that_is_needed_to_run_it_again() {
    Shell::new().ok("tarpit sweep -e 'state t, u\nt = t + 0.1; u = -t' -p bf16:sr --seed 3,4 --tolerance 5% \
         --watch u --reference fp32 --min 2 --max 500 --task 'a^(2n)' -o a.csv && tarpit check a.csv");
}

#[test]
fn a_model_is_found_beside_the_results() {
    Shell::new().ok("mkdir pins && cd pins && tarpit models stack > mine.toml && \
         tarpit sweep mine.toml -p fp16 -o a.csv && cd .. && tarpit check pins/a.csv");
}

#[test]
fn the_reports_are_those_that_reproduce_writes() {
    Shell::new().ok("tarpit reproduce -o fresh && diff -r fresh $ROOT/reports");
}

#[test]
fn the_reports_still_hold() {
    Shell::new().ok("cp $ROOT/reports/* . && . ./scratch.sh && tarpit check $(grep -l ^model,params,task *.csv)");
}

/// The files of `tests/formats` are never written again: a later format version gets a folder of its own.
#[test]
fn files_of_every_format_version_still_open_and_hold() {
    Shell::new().ok("tarpit check $ROOT/tests/formats/*/results.csv");
}

const LEAK: &str = "inputs = 1\nequations = 'state s; s = 0.5 * s + gain * x'\n[params]\ngain = 0.125\n";

#[test]
fn a_row_has_moved_if_its_snr_has_by_a_tenth_of_a_decibel() {
    let shell = Shell::new();
    let csv = shell.write("m.toml", LEAK).ok("tarpit sweep m.toml -p fp16 --signal noise:99 --tolerance 30dB");
    let snr_db = parse_csv(&csv)[0]["snr_db"].clone();
    for (shift, status) in [(0.0999, 0), (-0.0999, 0), (0.1, 1), (-0.1, 1), (f64::INFINITY, 1)] {
        shell.write("a.csv", csv.replace(&snr_db, &format!("{:.4}", snr_db.parse::<f64>().unwrap() + shift)));
        let done = shell.run("tarpit check a.csv");
        assert_eq!(done.status, Some(status), "{done:?}");
        assert_eq!(done.stdout.contains(&format!("with {snr_db} dB")), status == 1, "{done:?}");
    }
    shell.write("a.csv", csv.replace(&snr_db, "#NAME?")).refused("tarpit check a.csv", &["a.csv:2", "`snr_db`"]);
}

#[test]
fn an_update_gives_the_rows_of_a_new_sweep() {
    let shell = Shell::new();
    let counter = source("data/models/lstm-counter.toml");
    let sweeps = [
        "sweep c.toml stack -e 'state t\nt = t + 0.1' -p bf16,e5m2",
        "sweep c.toml -p bf16 --set gain=9,10",
        "sweep m.toml -p q3.8,fp16 --signal noise:99 --tolerance 40dB",
        "sweep c.toml -p bf16 --criterion drift --max 300",
    ];
    shell.write("c.toml", &counter).write("m.toml", LEAK);
    for (number, sweep) in sweeps.iter().enumerate() {
        shell.ok(&format!("tarpit {sweep} -o {number}.csv"));
    }
    shell.write("c.toml", counter.replace("gain = 40", "gain = 4")).write("m.toml", LEAK.replace("0.125", "0.9"));
    assert_eq!(shell.run("tarpit check ?.csv").status, Some(1));
    assert!(shell.ok("tarpit check ?.csv --update").contains("fails at 257"));
    for (number, sweep) in sweeps.iter().enumerate() {
        assert_eq!(shell.read(&format!("{number}.csv")), shell.ok(&format!("tarpit {sweep}")));
    }
    assert_eq!(shell.run("tarpit check ?.csv").stderr, "11 rows checked: nothing moved\n");
    shell.refused("cat 0.csv | tarpit check /dev/stdin --update", &["no file"]);
    shell.refused("tarpit check 0.csv ./0.csv --update", &["also reads or writes"]);
}

#[test]
fn an_update_keeps_the_layout_of_a_file_and_what_its_user_added() {
    let file = |threshold: u32| {
        let holds_to = threshold - 1;
        format!(
            "Pinned by hand\n\nnote;Model;params;task;criterion;options;precision;seed;status;first_failure;holds_to;witness\n\
             \"two\nlines\";lstm-counter;gain=40;anbn;decide;none;bf16;0;fails;{threshold};{holds_to};a^{threshold} b^{threshold}\n\n\
             as it was; lstm-counter ;gain=40;anbn;decide;none;e5m2;0;fails;9.0;8;a^9 b^9"
        )
    };
    let shell = Shell::new();
    shell.write("a.csv", format!("\u{feff}{}", file(200).replace('\n', "\r\n"))).ok("tarpit check a.csv --update");
    assert_eq!(shell.read("a.csv"), file(257));
}

#[test]
fn the_headroom_of_a_row_is_checked() {
    let shell = Shell::new();
    shell.write("m.toml", LEAK).write("x.csv", "0.75\n".repeat(20));
    let minimize = "tarpit minimize m.toml --signal x.csv --tolerance 0.01 --among q0.15 --headroom 1";
    shell.ok(&format!("{minimize} -o a.csv && tarpit check a.csv"));
    assert!(shell.cells("cat a.csv", &["options"])[0].contains("headroom=1"));

    let done = shell.write("m.toml", LEAK.replace("0.125", "0.5")).run("tarpit check a.csv");
    assert_eq!(done.status, Some(1));
    assert!(
        done.stdout.contains("with 1 bit to spare") && done.stdout.contains("overflows the format of s"),
        "{done:?}"
    );
    shell.ok("tarpit check a.csv --update && tarpit check a.csv");
    assert!(!shell.read("a.csv").contains("headroom=1"));
    assert_eq!(shell.read("a.csv"), shell.run(minimize).stdout);
}
