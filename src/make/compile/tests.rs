//! Random machines, compiled into each cell, against the machines run directly.

use itertools::Itertools;
use rand::prelude::*;
use rayon::prelude::*;

use super::{Target, compile};
use crate::exec::{self, Engine};
use crate::number::Value;
use crate::number::samples::rng;
use crate::search::{Budget, Outcome, Search};
use crate::task::automaton::{Automaton, Interpreter};
use crate::{Model, Precision};

#[derive(Clone, Copy, PartialEq)]
enum Stores {
    None,
    Counters,
    Stacks,
}

fn machine_file(rng: &mut impl Rng, stores: Stores) -> String {
    let states = (0..rng.random_range(1..=4)).map(|state| format!("'q{state}'")).collect_vec();
    let symbols = &["a", "b", "c"][..rng.random_range(2..=3)];
    // Each list is tests of which exactly one holds.
    let splits: &[&[&str]] = match stores {
        Stores::None => &[&[""]],
        Stores::Counters => &[
            &[""],
            &[", zero = ['j']", ", nonzero = ['j']"],
            &[
                ", zero = ['j', 'k']",
                ", nonzero = ['j', 'k']",
                ", zero = ['j'], nonzero = ['k']",
                ", zero = ['k'], nonzero = ['j']",
            ],
        ],
        Stores::Stacks => &[
            &[""],
            &[", empty = ['j']", ", top = { j = '0' }", ", top = { j = '1' }"],
            &[", empty = ['k']", ", nonempty = ['k']"],
        ],
    };
    let mut rules = Vec::new();
    for (from, read) in
        states.iter().cartesian_product(symbols.iter().chain((stores == Stores::Stacks).then_some(&"<end>")))
    {
        for test in *splits.choose(rng).unwrap() {
            let pop = *["", "", ", pop = ['j']", ", pop = ['k']"].choose(rng).unwrap();
            let push = *["", ", push = { j = '0' }", ", push = { j = '1', k = '1' }"].choose(rng).unwrap();
            let pop = if test.starts_with(", empty") { "" } else { pop };
            let moves = if stores == Stores::Stacks { format!("{pop}{push}") } else { String::new() };
            if rng.random_bool(if *read == "<end>" { 0.3 } else { 0.9 }) {
                rules.push(format!(
                    "{{ from = {from}, read = '{read}', to = {}{test}{moves} }}",
                    states.choose(rng).unwrap()
                ));
            }
        }
    }
    let mut accept = |_| {
        let test = splits.choose(rng).unwrap().choose(rng).unwrap();
        format!("{{ state = {}{test} }}", states.choose(rng).unwrap())
    };
    let accept = (0..2).map(&mut accept).join(", ");
    let mut actions = || {
        let action =
            |symbol| format!("{symbol} = '{}'", ["inc", "inc", "dec", "dec", "keep", "reset"].choose(rng).unwrap());
        symbols.iter().map(action).join(", ")
    };
    let stores = match stores {
        Stores::None => String::new(),
        Stores::Counters => format!("[counters]\nj = {{ {} }}\nk = {{ {} }}", actions(), actions()),
        Stores::Stacks => "max_extra_steps = 4\n[stacks]\nj = ['0', '1']\nk = ['0', '1']".to_owned(),
    };
    let (states, rules) = (states.join(", "), rules.join(",\n"));
    format!(
        "alphabet = {symbols:?}\nstates = [{states}]\nstart = 'q0'\naccept = [{accept}]\nrules = [{rules}]\n{stores}"
    )
}

/// A random machine, and its model.
fn compiled(seed: u64, stores: Stores, cell: &str) -> (tempfile::NamedTempFile, Automaton, Model) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, machine_file(&mut rng(seed), stores)).unwrap();
    let name = file.path().to_str().unwrap();
    let automaton = Automaton::open(name, "".as_ref()).unwrap();
    let model = Model::from_text(&compile(&automaton, name, &Target::open(cell).unwrap()).unwrap().text).unwrap();
    (file, automaton, model)
}

/// Whether the machine accepts a word, and whether the model does.
fn verdicts(automaton: &Automaton, model: &Model, precision: &Precision, word: &[usize]) -> [bool; 2] {
    let mut interpreter = Interpreter::new(automaton);
    let end = word.iter().try_fold(interpreter.start(), |at, &symbol| interpreter.read(&at, symbol));
    let tape = model.0.tape(&model.0.params, &[precision]).unwrap();
    let watch = ["y", "halt"].iter().filter_map(|name| tape.runs[0].variable(name)).collect_vec();
    let mut positive = [true; 2];
    exec::trace(
        &tape,
        exec::Settings { engine: Engine::Auto, ..Default::default() },
        exec::Input::Word(&word.iter().copied().collect()),
        &watch,
        |sample| {
            positive[usize::from(sample.variable.name == "halt")] =
                sample.values.iter().all(|value| *value > Value::ZERO);
            Ok(())
        },
    )
    .unwrap();
    [end.is_some_and(|at| interpreter.accepts(&at)), positive == [true; 2]]
}

fn assert_agree(stores: Stores, cells: &[&str], seeds: u64, longest: usize) {
    let accepted = (0..seeds).into_par_iter().map(|seed| {
        let mut accepted = 0;
        for cell in cells {
            let (_file, automaton, model) = compiled(seed, stores, cell);
            let (precision, mut rng) = ("fp32".parse().unwrap(), rng(seed));
            for length in (0..8).map(|part| part * longest / 7) {
                let word = (0..length).map(|_| rng.random_range(0..automaton.end())).collect_vec();
                let [machine, network] = verdicts(&automaton, &model, &precision, &word);
                assert_eq!(network, machine, "seed {seed}, {cell}, {word:?}");
                accepted += u64::from(machine);
            }
            let search = Search::new(&model, precision);
            let search = if stores == Stores::None { search } else { search.max(5) };
            let outcome = search.run().unwrap().outcome;
            assert_eq!(outcome, Outcome::Holds(search.options.max), "seed {seed}, {cell}");
        }
        accepted
    });
    assert!(accepted.sum::<u64>() > seeds * cells.len() as u64 / 2);
}

#[test]
fn dfas_in_every_cell() {
    assert_agree(Stores::None, &["lstm", "gru", "srnn", "irnn", "satlin"], 60, 60);
}

#[test]
fn counter_machines() {
    assert_agree(Stores::Counters, &["lstm", "irnn"], 80, 60);
}

#[test]
fn stack_machines() {
    assert_agree(Stores::Stacks, &["satlin"], 40, 7);
}

/// In formats too coarse for the network, `all:` must agree with trying every word.
#[test]
fn the_search_of_all_words_finds_the_first_wrong_one() {
    let failures = (0..120u64).into_par_iter().map(|seed| {
        let (stores, cell) =
            [(Stores::Counters, "lstm"), (Stores::Counters, "irnn"), (Stores::None, "gru")][seed as usize % 3];
        let (_file, automaton, model) = compiled(seed, stores, cell);
        let precision: Precision = ["e5m1", "q1.0", "e6m1:sr", "q6.1", "e5m2:rtz"][seed as usize % 5].parse().unwrap();
        let mut search = Search::new(&model, precision.clone()).max(4);
        let first = if seed % 4 == 0 { 2 } else { 0 };
        search.options.min = Some((first as u64).into());
        let words = |length| std::iter::repeat_n(0..automaton.end(), length).multi_cartesian_product();
        let is_right = |word: &Vec<usize>| verdicts(&automaton, &model, &precision, word).iter().all_equal();
        let by_length = (first..=4).map(|length| words(length).partition::<Vec<_>, _>(is_right)).collect_vec();

        let wrong = by_length.iter().find_map(|words| words.1.first());
        let witness = wrong.map(|word| word.iter().copied().collect::<crate::task::Word>().spell(&automaton.alphabet));
        assert_eq!(search.run().unwrap().witness(), witness.as_deref(), "seed {seed}");
        let (search, mut tallies) = (search.checked().unwrap(), Vec::new());
        search.each(Budget::endless(), &mut |tally| tallies.push([tally.correct, tally.words])).unwrap();
        let counted = by_length.iter().map(|(right, wrong)| [right.len(), right.len() + wrong.len()]).collect_vec();
        assert_eq!(tallies, counted, "seed {seed}");
        usize::from(wrong.is_some_and(|word| word.len() > 1))
    });
    assert!(failures.sum::<usize>() > 15);
}
