//! Neither an error nor a signal loses a file or leaves one behind.

use std::process::Stdio;
use std::time::Duration;

use crate::shell::Shell;

/// In the precision `TOO_WIDE` it takes more memory than `TARPIT` has, which shows only once that row starts.
const LARGE: &str = "-e 'state S[500, 500]; S = S + 1' --max 1 --threads 1";
const TARPIT: &str = "ulimit -v 4000000; tarpit";
const TOO_WIDE: &str = "mpfr100000";

#[test]
fn a_command_without_a_result_touches_no_file() {
    let shell = Shell::new();
    shell.write("old.csv", "precious").write("old.svg", "precious");
    for command in ["sweep -p", "sweep --each -p", "explain -p", "minimize --among"] {
        for name in ["old", "new"] {
            shell.refused(
                &format!("{TARPIT} {command} {TOO_WIDE} {LARGE} -o {name}.csv --plot {name}.svg"),
                &["memory"],
            );
        }
    }
    assert_eq!(shell.ok("ls -A && cat old.*"), "old.csv\nold.svg\npreciousprecious");
}

#[test]
fn an_error_midway_loses_neither_the_old_file_nor_the_finished_rows() {
    for each in ["", "--each"] {
        let (shell, sweep) = (Shell::new(), format!("{TARPIT} sweep {LARGE} {each}"));
        let finished = shell.ok(&format!("{sweep} -p fp16"));
        shell.write("a.csv", "precious");
        for aside in ["a.unfinished.csv", "a.unfinished-2.csv"] {
            shell.refused(&format!("{sweep} -p fp16,{TOO_WIDE} -o a.csv"), &["memory", aside]);
            assert_eq!([shell.read("a.csv"), shell.read(aside)], ["precious", &finished]);
        }
        assert_eq!(shell.ok("ls -A").lines().count(), 3);
    }
}

#[test]
fn a_resumed_file_keeps_its_rows_and_gains_those_that_finish_before_an_error() {
    let (shell, sweep) = (Shell::new(), format!("{TARPIT} sweep {LARGE}"));
    shell.ok(&format!("{sweep} -p bf16 -o a.csv"));
    shell.refused(&format!("{sweep} -p fp16,{TOO_WIDE},bf16 --resume a.csv -o a.csv"), &["memory"]);
    assert_eq!(shell.cells("cat a.csv", &["precision", "status"]), ["bf16 holds", "fp16 holds"]);
    assert_eq!(shell.ok("ls -A"), "a.csv\n");
}

#[test]
fn a_full_disk_keeps_the_old_file() {
    let (shell, old) = (Shell::new(), "precious\n".repeat(50));
    let line = "trap '' XFSZ; ulimit -f 2; tarpit sweep stack -p 'mpfr{4..40}' -o a.csv";
    shell.write("a.csv", &old).refused(line, &["cannot write `a.csv`", "a.unfinished.csv"]);
    assert_eq!(shell.read("a.csv"), old);
}

#[test]
fn no_signal_leaves_a_hidden_file() {
    let endless = "-e 'state s; s = s + 1' --criterion collapse --engine exhaustive --timeout 0 --max 1e15";
    let commands = [
        format!("sweep {endless} -p fp64 -o a.csv"),
        format!("explain {endless} -p fp64 -o a.csv"),
        format!("minimize {endless} --among fp64 -o a.csv"),
        "sweep lstm-counter -p fp64 --each --max 1e9 --timeout 0 -o a.csv".to_owned(),
        "trace lstm-counter -p mpfr4000 --word a^10000000 -o a.csv".to_owned(),
        "train --cell lstm --task anbncn --max 400 -o a.toml --log a.csv".to_owned(),
        // It waits for its input.
        "calc - -p fp16 -o a.csv".to_owned(),
        "reproduce --study study.jinja -o .".to_owned(),
    ];
    for (command, signal) in itertools::iproduct!(commands, ["INT", "TERM"]) {
        let shell = Shell::new();
        shell.write("study.jinja", "{% for _ in range(9999) %}{{ run('calc 1 -p fp16') }}{% endfor %}");
        let mut child = shell.command(&format!("exec tarpit {command}")).stdin(Stdio::piped()).spawn().unwrap();
        let _stdin = child.stdin.take();
        while !shell.ok("ls -A").contains(".tarpit") {
            assert!(child.try_wait().unwrap().is_none(), "{command}");
            std::thread::sleep(Duration::from_millis(10));
        }
        std::thread::sleep(Duration::from_millis(100));
        shell.ok(&format!("kill -s {signal} {}", child.id()));
        assert!(matches!(child.wait().unwrap().code(), None | Some(130)), "{command}");
        assert!(!shell.ok("ls -A").contains(".tarpit"), "{command}");
    }
}
