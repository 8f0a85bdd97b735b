//! Names that could mean two things, or that are misspelt.

use crate::shell::Shell;

#[test]
fn a_name_that_is_built_in_and_a_file_is_refused() {
    let shell = Shell::new();
    shell.ok("tarpit models gru-counter > mine && tarpit tasks anbn > task");
    shell.ok("cp mine irnn-counter && cp task anbncn && touch parity gru onednn");
    for (line, name) in [
        ("sweep irnn-counter -p bf16", "irnn-counter"),
        ("sweep mine -p bf16 --task anbncn", "anbncn"),
        ("sweep signed-parity -p bf16 --task all:parity", "parity"),
        ("train --cell gru --task anbn -o net.toml", "gru"),
        ("import lstm-counter --as onednn -o net.toml", "onednn"),
    ] {
        shell.refused(&format!("tarpit {line}"), &[&format!("`./{name}`"), &format!("`built-in:{name}`")]);
    }
    let digests = |model: &str| {
        shell.cells(&format!("tarpit sweep {model} -p e5m2 -o a.csv && tarpit check a.csv && cat a.csv"), &["digest"])
    };
    assert_eq!(digests("./irnn-counter --task ./anbncn"), digests("gru-counter"));
    let built_in = digests("built-in:irnn-counter");
    shell.ok("tarpit models && tarpit tasks && tarpit machines && tarpit runtimes && rm irnn-counter");
    assert_eq!(built_in, digests("irnn-counter"));
}

#[test]
fn a_misspelt_start_value_is_refused() {
    let shell = Shell::new();
    let (model, trace) =
        ("alphabet = ['a']\nequations = 'state h; h = h + 1'\n", "tarpit trace m.toml -p fp32 --word a");
    for table in ["weights", "params"] {
        for name in ["ho", "hO", "H0", "h_0", "h_init", "initial_h", "state0"] {
            shell.write("m.toml", format!("{model}[{table}]\n{name} = 5")).refused(trace, &[name, "`h0`"]);
        }
    }
    shell.write("m.toml", format!("{model}[weights]\ng0 = 5")).refused(trace, &["`g0`", "`h0`"]);
    shell.write("m.toml", format!("{model}[params]\nh_0 = 5\n[weights]\nh0 = 'h_0'\nspare = 1"));
    assert_eq!(shell.cells(trace, &["value"]), ["5", "6"]);
    shell.ok("tarpit models lstm-counter > m.toml && echo 'peep = 1' >> m.toml");
    shell.refused(trace, &["this cell has no weight `peep`"]);
}
