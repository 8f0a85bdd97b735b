//! `train` in batches, and on machines and word lists.

use crate::shell::{ROOT, Shell};

const RECIPE: &str = "--batch 16 --rate 0.01 --final-rate 0.0005 --keep-best";

#[test]
fn a_built_in_network_is_what_its_recipe_gives() {
    let shell = Shell::new();
    let flags =
        "--cell irnn --task anbncn --max 50 --batch 16 --updates 40000 --final-rate 0.0005 --grow 8000 --keep-going";
    shell.ok(&format!("tarpit train {flags} --weights-file -o anbncn-irnn-0.toml"));
    shell.ok(&format!("for file in *; do cmp $file {ROOT}/data/models/learned/$file || exit; done"));
    let digest = |model: &str| shell.cells(&format!("tarpit sweep {model} -p fp32 --max 5"), &["digest"]);
    assert_eq!(digest("learned/anbncn-irnn-0"), digest("anbncn-irnn-0.toml"));
}

#[test]
fn a_fixed_budget_goes_on_past_convergence_and_leaves_snapshots() {
    let (shell, train) = (Shell::new(), "tarpit train --cell lstm --task anbn --max 4 --updates 3000");
    let early: u64 = shell.cells(&format!("{train} -o early.toml"), &["updates"])[0].parse().unwrap();
    let all = shell.cells(&format!("{train} --keep-going --snapshots 100 -o net.toml"), &["status", "updates"]);
    assert!(early < 3000 && all == ["converged 3000"], "{early} {all:?}");
    let weights = |name: &str| shell.read(name).split_once("[weights]").unwrap().1.to_owned();
    assert_eq!(
        [format!("net-{early}.toml").as_str(), "net-3000.toml"].map(weights),
        ["early.toml", "net.toml"].map(weights)
    );
}

#[test]
fn a_network_learns_the_words_of_a_machine() {
    let shell = Shell::new();
    for (machine, cell) in [("tomita4", "gru"), ("dyck1", "lstm")] {
        let train = format!("tarpit train --cell {cell} --task all:{machine} --max 12 {RECIPE} -o net.toml");
        assert_eq!(shell.cells(&train, &["status"]), ["converged"], "{machine}");
        let sweep = "tarpit sweep net.toml -p fp32 --max 6";
        assert_eq!(shell.cells(sweep, &["task", "status"]), [format!("all:{machine} holds")]);
    }
}

#[test]
fn a_network_learns_a_list_of_words() {
    let shell = Shell::new();
    shell.write("lists/words.csv", "word,label\nab,1\naabb,1\na^3 b^3,1\naab,0\nabb,0\nba,0\na^200 b^200,1\n");
    let done = shell.run(&format!("tarpit train --cell gru --words lists/words.csv {RECIPE} -o net.toml"));
    assert!(done.stdout.contains(",converged,") && done.stderr.contains("left out 1 word"), "{done:?}");
    assert!(shell.read("net.toml").contains("alphabet = [\"a\", \"b\"]"));
    assert_eq!(shell.cells("cd lists && tarpit sweep ../net.toml -p fp32 --max 100", &["status"]), ["holds"]);

    shell.write("moves.csv", "up down,1\nup,0\ndown,0\n").ok("tarpit train --cell gru --words moves.csv -o net.toml");
    assert!(shell.read("net.toml").contains("alphabet = [\"down\", \"up\"]"));
}

#[test]
fn the_best_weights_are_those_of_an_earlier_update() {
    let shell = Shell::new();
    let train = "tarpit train --cell srnn --task anbn --max 20 --batch 4 --rate 0.2";
    shell.ok(&format!("{train} --updates 1500 --keep-best -o best.toml"));
    let best = shell.read("best.toml");
    let kept = best.split_once("with the weights after ").expect("the last are not the best").1.split('"').next();
    shell.ok(&format!("{train} --updates {} -o then.toml", kept.unwrap()));
    let weights = |text: &str| text.split_once("[weights]").unwrap().1.to_owned();
    assert_eq!(weights(&best), weights(&shell.read("then.toml")));
}

#[test]
fn what_cannot_be_trained_is_refused() {
    let shell = Shell::new();
    shell.write("none.csv", "ab,0\n").write("unlabelled.csv", "ab,1\nba\n");
    for (flags, words) in [
        ("--task anbn --batch 0", "`--batch` must be"),
        ("--task anbn --final-rate 0.5", "at most `--rate`"),
        ("--task anbn --grow 40000", "raise `--updates`"),
        ("--task anbn --snapshots 150", "a multiple of 100"),
        ("--task anbn --snapshots 1000 --updates 200", "at most `--updates`"),
        ("--task signal:noise:5", "members of a language"),
        ("--task all:palindrome", "more than 1000000 configurations"),
        ("--words none.csv", "no word with the label 1"),
        ("--words unlabelled.csv", "unlabelled.csv:2"),
    ] {
        shell.refused(&format!("tarpit train --cell gru {flags} -o net.toml"), &[words]);
    }
    assert!(!shell.path("net.toml").exists());
}
