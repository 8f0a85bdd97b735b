//! Rows whose model, task or signal has changed since they were written, and files that cannot tell.

use itertools::Itertools;

use crate::shell::{Shell, source};

/// With `m.toml`, a counter that holds to 256 in bf16.
fn with_counter() -> Shell {
    let shell = Shell::new();
    shell.write("m.toml", source("data/models/lstm-counter.toml"));
    shell
}

#[track_caller]
fn edit(shell: &Shell, file: &str, from: &str, to: &str) {
    let text = shell.read(file);
    assert!(text.contains(from), "no `{from}` in {text}");
    shell.write(file, text.replacen(from, to, 1));
}

/// Makes the counter add 1 for `b` too, so that it fails at once.
fn spoil_counter(shell: &Shell) {
    edit(shell, "m.toml", "\"-gain\"", "\"gain\"");
}

fn digest(shell: &Shell, flags: &str) -> String {
    shell.cells(&format!("tarpit sweep {flags} -p bf16 --max 2"), &["digest"]).remove(0)
}

/// A file as it was written before rows had a digest.
fn without_digests(csv: &str) -> String {
    csv.lines().map(|line| format!("{}\n", line.rsplitn(9, ',').last().unwrap())).collect()
}

/// The standard error of a command that must end with `status`.
#[track_caller]
fn said(shell: &Shell, line: &str, status: i32) -> String {
    let done = shell.run(line);
    assert_eq!(done.status, Some(status), "{done:?}");
    done.stderr
}

/// A change to these marks every row that anyone has recorded as changed.
#[test]
fn digests_are_frozen() {
    let shell = Shell::new();
    shell.ok("cp $ROOT/tests/formats/1/* .");
    let rows = [
        "lstm-counter",
        "-e 'state s; s = s + x' --signal noise:5",
        "-e 'state s; s = s + x' --signal signal.csv",
        "compiled.toml --task all:machine.toml",
        "lstm-counter --words w.csv",
    ];
    shell.write("w.csv", "ab,1\nba,0\n");
    assert_eq!(
        rows.map(|flags| digest(&shell, flags)),
        [
            "a10da1ef4fb9:a0c218417b4e",
            "b09e178c39e7:2e3182eda10e",
            "b09e178c39e7:707e4722a618",
            "d7911866e19b:b63a3c350464",
            "a10da1ef4fb9:a4c9582a07cd"
        ]
    );
}

#[test]
fn the_digest_follows_the_detail_in_sweep_and_minimize() {
    let shell = Shell::new();
    let ending = format!(",{},,", digest(&shell, "lstm-counter"));
    for command in ["sweep lstm-counter -p fp16 --set gain=9", "minimize lstm-counter --holds-to 3 --family float"] {
        let csv = shell.ok(&format!("tarpit {command}"));
        assert!(csv.contains(",detail,digest,snr_db,flips") && csv.contains(&ending), "{csv}");
    }
}

#[test]
fn a_digest_ignores_paths_line_ends_and_comments() {
    let shell = with_counter();
    let saved_elsewhere = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    shell.write("far/n.toml", saved_elsewhere(format!("# A note\n{}", shell.read("m.toml").replace("One", "An"))));
    shell.write("far/t.toml", saved_elsewhere(source("data/tasks/anbn.toml")));
    assert_eq!(digest(&shell, "far/n.toml --task far/t.toml"), digest(&shell, "lstm-counter"));

    for (flag, text) in [("--words", "ab,1\nba,0\n"), ("--signal", "0.1,2\n3,4\n")] {
        shell.write("a.csv", text).write("far/b.csv", saved_elsewhere(text.to_owned()));
        let [here, there] = ["a.csv", "far/b.csv"].map(|file| digest(&shell, &format!("m.toml {flag} {file}")));
        assert_eq!(here, there);
    }

    shell.ok("tarpit import $ROOT/tests/imports/pytorch/gru.pt -o one.toml");
    shell.ok("tarpit import $ROOT/tests/imports/pytorch/gru.pt -o far/two.toml");
    assert!(shell.read("far/two.toml").contains("two.safetensors"));
    assert_eq!(digest(&shell, "one.toml --signal noise:2"), digest(&shell, "far/two.toml --signal noise:2"));
}

#[test]
fn every_edit_of_a_model_changes_its_digest() {
    let shell = with_counter();
    let mut digests = vec![digest(&shell, "m.toml")];
    let own_cell = format!("equations = '''\n{}\nh = -h'''", source("data/cells/lstm.cell"));
    for (from, to) in [
        ("gain = 40", "gain = 41"),
        ("bc = [0]", "bc = [1e-40]"),
        ("bc = [1e-40]", "bc = [-1e-40]"),
        ("bf = [\"gain\"]", "bf = [\"2 * (gain + 1)\"]"),
        ("2 * (gain + 1)", "2 * gain + 1"),
        ("0.5 - abs", "0.4 - abs"),
        ("[\"a\", \"b\"]", "[\"b\", \"a\"]"),
        ("cell = \"lstm\"", own_cell.as_str()),
        ("h = -h", "h = 2 * h"),
    ] {
        edit(&shell, "m.toml", from, to);
        digests.push(digest(&shell, "m.toml"));
    }
    assert!(digests.iter().all_unique(), "{digests:?}");
}

/// Checks that `check` and `--resume` notice `change`, and that the resumed file is that of a fresh sweep.
#[track_caller]
fn is_noticed(shell: &Shell, flags: &str, change: impl FnOnce(), words: &str) {
    let sweep = format!("tarpit sweep {flags} -p bf16,fp16");
    let resume = format!("{sweep} --resume g.csv -o g.csv");
    shell.ok(&format!("{sweep} -o g.csv"));
    assert_eq!(said(shell, "tarpit check g.csv", 0), "2 rows checked: nothing moved\n");
    assert_eq!(said(shell, &resume, 0), "");
    change();
    let checked = shell.run("tarpit check g.csv").stderr;
    assert!(checked.contains(&format!("g.csv:2: {words} has changed since the sweep (2 rows)")), "{checked}");
    assert_eq!(said(shell, &resume, 0), format!("g.csv:2: {words} has changed; running 2 rows again\n"));
    assert_eq!(shell.read("g.csv"), shell.ok(&sweep));
}

#[test]
fn a_change_of_a_task_machine_or_word_list_is_noticed() {
    let shell = with_counter();
    shell.write("t.toml", "members = ['a^n b^n']\nnear_misses = ['a^n b^(n+1)']");
    let change = || edit(&shell, "t.toml", "n+1", "n+2");
    is_noticed(&shell, "m.toml --task t.toml --max 9", change, "the task `t.toml`");

    let rules = "[{ from = 'A', read = 'a', to = 'A' }, { from = 'A', read = 'b', to = 'A' }]";
    shell.write("d.toml", format!("alphabet = ['a', 'b']\nstart = 'A'\naccept = [{{ state = 'A', zero = ['c'] }}]\nrules = {rules}\n[counters]\nc = {{ a = 'inc', b = 'dec' }}"));
    let change = || edit(&shell, "d.toml", "'dec'", "'reset'");
    is_noticed(&shell, "m.toml --task all:d.toml --max 4", change, "the task `all:d.toml`");

    shell.write("w.csv", "ab,1\naab,0\n");
    is_noticed(&shell, "m.toml --words w.csv", || edit(&shell, "w.csv", "aab,0", "aab,1"), "the task `words:w.csv`");
}

#[test]
fn a_change_of_the_last_sample_of_a_long_signal_is_noticed() {
    let shell = Shell::new();
    shell.write("s.csv", "1\n".repeat(70_000) + "2\n");
    let flags = "-e ' state s; s = s + x ' --signal s.csv --max 9";
    is_noticed(&shell, flags, || edit(&shell, "s.csv", "2", "3"), "the task `signal:s.csv`");
}

#[test]
fn a_change_of_one_bit_of_a_weights_file_is_noticed() {
    let shell = Shell::new();
    shell.ok("tarpit import $ROOT/tests/imports/pytorch/gru.pt -o m.toml");
    let mut bytes = std::fs::read(shell.path("m.safetensors")).unwrap();
    let lowest = bytes.len() - 4;
    bytes[lowest] ^= 1;
    is_noticed(&shell, "m.toml --signal noise:3", || _ = shell.write("m.safetensors", bytes), "the model `m.toml`");
}

#[test]
fn a_requirement_is_not_met_by_the_rows_of_an_earlier_model() {
    let line = "tarpit sweep m.toml -p bf16 --require 40 --resume g.csv -o g.csv";
    for (from, to) in [("\"-gain\"", "\"gain\""), ("gain = 40", "gain = 1")] {
        let shell = with_counter();
        shell.ok(line);
        edit(&shell, "m.toml", from, to);
        let said = said(&shell, line, 1);
        assert!(said.contains("g.csv:2: the model `m.toml` has changed; running 1 row again"), "{said}");
        assert_eq!(shell.cells("cat g.csv", &["status"]), ["fails"]);
    }
}

#[test]
fn a_changed_model_does_not_excuse_the_loss_of_other_rows() {
    let shell = with_counter();
    let resume = "tarpit sweep m.toml -p bf16 --resume g.csv -o g.csv";
    shell.ok("tarpit sweep m.toml -p bf16 --set gain=9 -o g.csv");
    shell.refused(resume, &["would be lost"]);
    let before = shell.ok("tarpit sweep m.toml -p bf16 --set gain=8,9 -o g.csv && cat g.csv");
    spoil_counter(&shell);
    shell.refused(resume, &["would be lost"]);
    assert_eq!(shell.read("g.csv"), before);
}

#[test]
fn of_two_versions_of_a_row_the_current_one_is_taken() {
    let shell = with_counter();
    shell.ok("tarpit sweep m.toml -p bf16 -o before.csv");
    shell.write("older.csv", without_digests(&shell.read("before.csv")));
    spoil_counter(&shell);
    shell.ok("tarpit sweep m.toml -p bf16 -o after.csv");
    for files in ["before.csv", "older.csv", "after.csv"].iter().permutations(3) {
        let done = shell.run(&format!("tarpit sweep m.toml -p bf16 --resume {}", files.iter().join(" ")));
        assert_eq!((done.stdout, done.stderr), (shell.read("after.csv"), String::new()));
    }
}

#[test]
fn a_param_that_was_not_set_follows_the_model() {
    let shell = with_counter();
    edit(&shell, "m.toml", "gain = 40", "gain = 40\nspare = 2");
    shell.ok("tarpit sweep m.toml -p bf16 -o g.csv && tarpit sweep m.toml -p bf16 --set gain=40 -o set.csv");
    assert_eq!(shell.cells("cat set.csv", &["params", "options"]), ["gain=40 spare=2 set=gain"]);

    edit(&shell, "m.toml", "gain = 40\nspare = 2", "gain = 1\nnew = 3");
    let want = "warning: g.csv:2: the model `m.toml` has changed since the sweep (1 row)\n\
                warning: g.csv:2: checked with the model's gain=1, not the row's gain=40 (1 row)\n\
                1 row checked: 1 moved; the files of 1 have changed\n";
    assert_eq!(said(&shell, "tarpit check g.csv", 1), want);
    assert!(said(&shell, "tarpit check set.csv", 0).contains("nothing moved"));

    shell.write("m.toml", shell.read("m.toml").replace("gain", "boost"));
    shell.refused("tarpit check set.csv", &["set.csv:2: the model `m.toml` has changed: unknown param `gain`"]);
}

#[test]
fn an_older_row_keeps_the_params_that_must_have_been_set() {
    let shell = with_counter();
    for (name, set) in [("one", "--set gain=4"), ("list", "--set gain=4,40"), ("own", "")] {
        let older = shell.ok(&format!("tarpit sweep m.toml -p bf16 {set}")).replace("set=gain", "none");
        shell.write(&format!("{name}.csv"), &older).write(&format!("{name}-0.csv"), without_digests(&older));
    }
    let all = "tarpit check one.csv list.csv own.csv list-0.csv own-0.csv";
    assert_eq!(said(&shell, all, 0), "7 rows checked: nothing moved\n");
    assert!(said(&shell, "tarpit check one-0.csv", 0).contains("gain=4 as recorded, but the model has gain=40"));
    let resumed = "tarpit sweep m.toml -p bf16 --set gain=4,40";
    assert_eq!(shell.ok(&format!("{resumed} --resume list.csv --timeout 1e-9")), shell.ok(resumed));

    edit(&shell, "m.toml", "gain = 40", "gain = 1");
    assert!(said(&shell, "tarpit check own.csv", 1).contains("1 moved"));
    assert!(said(&shell, "tarpit check list.csv list-0.csv", 0).contains("nothing moved"));
    let undigested = said(&shell, "tarpit check own-0.csv", 0);
    assert!(undigested.contains("the model has gain=1") && undigested.contains("are not the model's"), "{undigested}");
}

#[test]
fn a_row_without_a_digest_runs_again() {
    let shell = with_counter();
    let sweep = "tarpit sweep m.toml -p bf16 --max 40";
    let new = shell.ok(sweep);
    shell.write("g.csv", without_digests(&new)).write("joined.csv", without_digests(&new) + &new);
    assert_eq!(said(&shell, "tarpit check g.csv joined.csv", 0), "3 rows checked: nothing moved\n");

    spoil_counter(&shell);
    let said = said(&shell, &format!("{sweep} --resume g.csv -o g.csv"), 0);
    assert!(said.contains("g.csv:2: without a digest") && said.contains("running 1 row again"), "{said}");
    assert_eq!(shell.cells("cat g.csv", &["status"]), ["fails"]);
    assert_eq!(shell.read("g.csv"), shell.ok(sweep));
}

#[test]
fn an_older_row_keeps_the_tolerance_and_the_variables_that_it_was_judged_by() {
    // The state `s` is exact in bf16 for a while, and the output `y` is not.
    let model = "inputs = 1\nequations = 'state s; s = s + step + 0 * x; y = (s + 1000) - 1000'\n[params]\nstep = 1\n";
    let (shell, sweep) = (Shell::new(), "tarpit sweep m.toml -p bf16 --signal noise:400");
    let older = || shell.ok(&format!("{sweep} --tolerance 1% --watch s")).replace(" watch=s", "");
    shell.write("m.toml", model).write("g.csv", older());
    assert_eq!(shell.cells("cat g.csv", &["options", "first_failure"]), ["tolerance=1% 259"]);
    assert_eq!(said(&shell, "tarpit check g.csv", 0), "1 row checked: nothing moved\n");

    let resume = format!("{sweep} --resume g.csv -o g.csv");
    assert_eq!(said(&shell, &format!("{resume} --timeout 1e-9"), 0), "");
    assert_eq!(shell.read("g.csv"), older());
    shell.write("g.csv", without_digests(&older())).ok(&resume);
    assert_eq!(shell.read("g.csv"), older());
    for (step, command) in [("2", resume.as_str()), ("0.5", "tarpit check g.csv --update")] {
        shell.write("m.toml", model.replace("step = 1", &format!("step = {step}"))).ok(command);
        assert_eq!(shell.read("g.csv"), older());
    }
}

#[test]
fn a_changed_row_runs_again_under_a_new_requirement() {
    let model = "inputs = 1\nequations = \"state s; s = gain * s + x\"\n[params]\ngain = 0.5\nspare = 1\n";
    let sweep = "tarpit sweep g.toml -p bf16 --signal sig.csv -o g.csv";
    let resume = format!("{sweep} --resume g.csv --require 3");
    for (from, to) in [("0.5", "0.25"), ("spare = 1", "spare = 1\nnew = 2"), ("spare = 1", ""), ("gain", "decay")] {
        let shell = Shell::new();
        shell.write("g.toml", model).write("sig.csv", "0.5\n0.25\n1\n2\n").ok(sweep);
        // While the row stands, it is not given up for one that ends sooner.
        shell.refused(&resume, &["no such row"]);
        shell.write("g.toml", model.replace(from, to));
        shell.refused(&format!("{resume} --tolerance 5%"), &["no such row"]);
        assert!(said(&shell, &resume, 0).contains("`g.toml` has changed; running 1 row again"));
        assert_eq!(shell.read("g.csv"), shell.ok("tarpit sweep g.toml -p bf16 --signal sig.csv --max 3"));
    }
}
