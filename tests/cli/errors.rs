//! Bad input gets an error that names it and the way out, and nothing is lost.

use crate::shell::Shell;

#[test]
fn slips_on_the_command_line() {
    let shell = Shell::new();
    for (arguments, words) in [
        ("stack -p fp61", &["`fp61`", "did you mean `fp16`"][..]),
        ("stack -p fp16:rzt", &["`rzt`", "`rtz`"]),
        ("stack -p fp16+gg=fp32", &["`gg`", "did you mean `g`"]),
        ("stak -p fp16", &["`stak`", "did you mean `stack`"]),
        ("nowhere.toml -p fp16", &["no model file `nowhere.toml`"]),
        ("lstm-counter -p fp16 --task anbm", &["did you mean `anbn`"]),
        ("lstm-counter -p fp16 --task 'a^n c^n'", &["symbol `c`", "`a`, `b`"]),
        ("lstm-counter -p fp16 --set gian=3", &["did you mean `gain`"]),
        ("lstm-counter -p exact", &["`exact` cannot run `sigmoid`"]),
        ("lstm-counter -p bf16:sr --criterion collapse", &["`sr`"]),
        ("-e 'state total; total = totl + 1' -p fp16", &["`totl`", "did you mean `total`", "equations:1:22"]),
        ("-e 'state s; s = (s + 1' -p fp16", &["`)`"]),
    ] {
        shell.refused(&format!("tarpit sweep {arguments}"), words);
    }
}

#[test]
fn slips_in_a_model_file() {
    let shell = Shell::new();
    let good = shell.ok("tarpit models lstm-counter");
    for (from, to, words) in [
        ("readout", "raedout", &["model.toml:5:1", "did you mean `readout`"][..]),
        ("\"lstm\"", "\"lsmt\"", &["model.toml:2:8", "did you mean `lstm`"]),
        ("abs(h)", "abs(hh)", &["model.toml:5:22", "did you mean `h`"]),
        ("Wf = [[0, 0]]", "Wf = [[0, 0, 0]]", &["`Wf @ x`: Wf has 3 columns but x has 2 elements"]),
        ("bf = [\"gain\"]", "bf = [\"gian\"]", &["model.toml:13:8", "did you mean `gain`"]),
        ("cell =", "version = 2\ncell =", &["version 1 only"]),
    ] {
        shell.write("model.toml", good.replace(from, to)).refused("tarpit sweep model.toml -p fp16", words);
    }
}

#[test]
fn a_refused_command_leaves_its_output_alone() {
    let shell = Shell::new();
    shell.write("out.csv", "precious").write("out.svg", "precious");
    for arguments in [
        "sweep stack -p fp61 --plot out.svg",
        "sweep stack lstm-counter -p exact --plot out.svg",
        "sweep stack -p fp16 --plot nowhere/out.svg",
        "trace stack -p fp16 --word x --plot out.svg",
        "calc 1 '1 +' -p fp16",
    ] {
        shell.refused(&format!("tarpit {arguments} -o out.csv"), &[]);
        assert_eq!([shell.read("out.csv"), shell.read("out.svg")], ["precious"; 2], "{arguments}");
    }
}

#[test]
fn an_output_cannot_replace_an_input() {
    let shell = Shell::new();
    shell.ok("tarpit models stack > mine.toml");
    shell.refused("tarpit sweep mine.toml -p fp16 -o ./mine.toml", &["also reads"]);
}

#[test]
fn calc_warns_of_a_literal_that_overflows() {
    let done = Shell::new().run("tarpit calc '1.935*0.5' '0.935*0.5' -p q15,fp16");
    assert_eq!(done.status, Some(0));
    assert_eq!(done.stderr, "warning: literals overflow `q15` (`1.935`); choose a format of more range\n");
}
