//! `compile`, `all:` tasks and `train`.

use crate::shell::{Shell, source};

#[test]
fn every_built_in_dfa_is_proved_in_every_cell() {
    let shell = Shell::new();
    shell.ok("for m in parity tomita1 tomita2 tomita3 tomita4 tomita5 tomita6 tomita7; do \
         for c in lstm gru srnn irnn; do tarpit compile $m --cell $c -o $m-$c.toml; done; done");
    let rows = shell.cells("tarpit sweep *.toml -p bf16,q7.8,fp64", &["status", "holds_to", "method"]);
    assert_eq!(rows, ["holds inf proved"; 96]);
}

#[test]
fn the_witness_is_the_shortest_wrong_word() {
    let shell = Shell::new();
    shell.ok("tarpit compile anbn --cell lstm -o anbn.toml");
    // The count stalls at 8, so 8 b's undo 9 a's.
    assert_eq!(shell.cells("tarpit sweep anbn.toml -p e7m2", &["first_failure", "witness"]), ["17 a^9 b^8"]);
    let empty =
        shell.cells("tarpit sweep lstm-counter -p fp16 --task all:anbn -o a.csv; cat a.csv", &["holds_to", "witness"]);
    assert_eq!(empty, ["-1 <empty>"]);
    shell.ok("tarpit check a.csv");
}

#[test]
fn pairs_past_the_memory_budget_stop_the_row() {
    let line = "tarpit compile copy --cell satlin -o m.toml && tarpit sweep m.toml -p fp64 --memory 2M";
    assert_eq!(Shell::new().cells(line, &["status", "cause"]), ["stopped memory"]);
}

#[test]
fn a_network_steps_on_until_it_halts() {
    let shell = Shell::new();
    shell.ok("tarpit compile copy --cell satlin -o copy.toml");
    let steps = shell.cells("tarpit trace copy.toml -p fp32 --word 'a b # a b' --watch y", &["symbol", "value"]);
    assert_eq!(steps[5..], ["b -1", "<end> -1", "<end> 1"]);
    shell.write("hasty.toml", shell.read("copy.toml").replace("100000", "3"));
    assert_eq!(shell.cells("tarpit sweep hasty.toml -p fp32 --task copy", &["witness"]), ["a^4 # a^4"]);
}

#[test]
fn a_model_finds_its_machine_from_any_folder() {
    Shell::new().ok("mkdir in out && tarpit machines parity > in/mine.toml && \
         tarpit compile in/mine.toml --cell gru -o out/m.toml && cd out && tarpit sweep m.toml -p bf16 -o a.csv && \
         cd .. && tarpit sweep out/m.toml -p bf16 && tarpit check out/a.csv");
}

#[test]
fn slips_in_a_machine_point_at_their_line() {
    let (shell, good) = (Shell::new(), source("data/machines/anbn.toml"));
    for (from, to, words) in [
        ("from = \"B\"", "from = \"A\"", &["m.toml:8:3", "overlaps the one on line 7"][..]),
        ("to = \"A\"", "to = \"AA\"", &["m.toml:6:", "unknown state `AA`", "did you mean `A`"]),
        ("state = \"B\"", "state = \"Z\"", &["m.toml:4:", "unknown state `Z`"]),
        ("read = \"a\"", "read = \"c\"", &["m.toml:6:", "symbol `c`"]),
        ("zero = [\"k\"] }]", "zero = [\"j\"] }]", &["m.toml:4:", "unknown counter `j`"]),
        ("\"dec\"", "\"decr\"", &["m.toml:12:", "did you mean `dec`"]),
    ] {
        shell.write("m.toml", good.replace(from, to)).refused("tarpit compile m.toml --cell lstm -o out.toml", words);
    }
    for cell in ["gru", "srnn"] {
        shell.refused(&format!("tarpit compile anbn --cell {cell} -o out.toml"), &["its state is bounded", "`lstm`"]);
    }
    assert!(!shell.path("out.toml").exists());
}

#[test]
fn the_defaults_of_train_fit_an_lstm() {
    let shell = Shell::new();
    let line = "tarpit train --cell lstm --task anbn --hidden 10 --max 100 --seed 0 -o m.toml --log loss.csv";
    assert_eq!(shell.cells(line, &["status"]), ["converged"]);
    assert_eq!(shell.cells("tarpit sweep m.toml -p fp64 --max 100", &["status"]), ["holds"]);
    let losses: Vec<f64> = shell.cells("cat loss.csv", &["loss"]).iter().map(|loss| loss.parse().unwrap()).collect();
    assert!(losses[losses.len() - 1] < losses[0] / 2.0);
}
