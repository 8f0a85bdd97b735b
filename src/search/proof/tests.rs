//! Proofs against plain runs, on random cells in small formats.

use itertools::Itertools;
use rand::prelude::*;
use rayon::prelude::*;

use super::prover::{Count, Prover};
use super::reader::Point;
use super::{ProofBudget, attempt, first_repeat};
use crate::exec::{self, Arithmetic, Engine, Form, Job, Number, Program, Settings};
use crate::judge::{Criterion, Rule};
use crate::model::Model;
use crate::number::Value;
use crate::number::samples::{MODES, rng};
use crate::search::tests::{run, task_file};
use crate::search::walk::{Status, Unit, WalkContext, Walker};
use crate::search::{Budget, Finding, Search};
use crate::tape::Tape;
use crate::task::Word;

/// Cells that are straight for a while, and then bend, saturate, wrap or stall.
fn cell(rng: &mut impl Rng) -> String {
    let mut pick = |choices: &[&'static str]| *choices.choose(rng).unwrap();
    let (up, down) = (pick(&["1", "1", "1", "0.5", "3", "0.3", "-1"]), pick(&["1", "1", "1", "2", "0.5", "0.3"]));
    let step = if pick(&["same", "same", "apart"]) == "same" {
        format!("{up} * (x[0] - x[1])")
    } else {
        format!("{up} * x[0] - {down} * x[1]")
    };
    let count = pick(&[
        "c + d",
        "c + d",
        "c + d",
        "relu(c + d)",
        "min(c + d, 70)",
        "max(c + d, -3)",
        "abs(c + d)",
        "sigmoid(9 * g) * c + d",
        "c + d * tanh(abs(c) + 3)",
        "floor(c + d)",
        "(2 * c + 2 * d) / 2",
        "c + d * satlin(90 - c)",
    ]);
    let gate =
        pick(&["1", "1", "tanh(c)", "sigmoid(c - 5)", "satlin(c / 16)", "c * 64", "floor(c / 32)", "h", "40 - h"]);
    let other = pick(&[
        "0",
        "c",
        "tanh(c)",
        "h + x[0]",
        "h + x[1]",
        "h - 0.25",
        "max(h, c)",
        "g",
        "x[1] * c",
        "c * h",
        "c / (c - 50)",
        "1 / -(0 * c)",
    ]);
    let readout = pick(&[
        "readout = '0.2 - abs(c)'",
        "readout = '0.2 - abs(tanh(c))'",
        "readout = '100 - abs(c)'",
        "readout = '60 - h'",
        "readout = 'c + 80'",
        "readout = 'V @ c + b'\nweights = { V = [[1], [-1], [0]], b = [50, 50, 1] }",
        "readout = 'V @ c'\nlogits = ['a', 'b', '<end>']\nthreshold = 0.001\nweights.V = [[0], [0.0625], [-0.0625]]",
        "readout = 'V @ c + b'\nlogits = ['b', '<end>']\nthreshold = 0.01\nweights = { V = [[16], [-16]], b = [-4, 4] }",
        "readout = 'V @ c'\nlogits = ['a', 'b', '<end>']\nthreshold = 0.2\nweights.V = [[0], [0.0078125], [0.0078125]]",
    ]);
    format!(
        "alphabet = ['a', 'b']\nequations = 'state c, h; d = {step}; g = {gate}; c = {count}; h = {other}'\n{readout}"
    )
}

fn search(seed: u64, criteria: &[Criterion]) -> Option<(Search, String)> {
    let mut rng = rng(seed);
    let formats = [
        "e4m4",
        "e5m5",
        "e3m6",
        "bf16",
        "e4m5:ftz",
        "e3m4:sat",
        "mpfr6",
        "q6.2",
        "q7.0",
        "q5.2:wrap",
        "uq7.1",
        "q9.8",
        "fp16",
    ];
    let mode = if rng.random() { "rne" } else { MODES.iter().filter(|mode| **mode != "sr").choose(&mut rng)? };
    let option = ["", "", "", "", "+fused", "+store=e5m4", "+h=fp16", "+y=fp32"].choose(&mut rng)?;
    let precision = format!("{}:{mode}{option}", formats.choose(&mut rng)?);
    let (file, task, criterion) = (cell(&mut rng), task_file(&mut rng), *criteria.choose(&mut rng)?);
    let search = Search::new(&Model::from_text(&file).unwrap(), precision.parse().unwrap()).criterion(criterion);
    let name = ["anbn", "anbn", task.path().to_str()?, task.path().to_str()?, "a^n"].choose(&mut rng).copied()?;
    let mut search = search.task(name).unwrap().max(rng.random_range(40..300));
    search.options.min = rng.random_bool(0.3).then(|| rng.random_range(1..40).into());
    if criterion == Criterion::Drift {
        search.options.tolerance =
            Some(["10%", "30%", "2", "0", "10%recent", "1%recent", "10%each+1"].choose(&mut rng)?.parse().unwrap());
        search.options.watch =
            [vec![], vec!["c".to_owned()], vec!["g".to_owned(), "c".to_owned()]].choose(&mut rng)?.clone();
    }
    let context = format!(
        "seed {seed}, {precision}, {criterion}, {}:\n{file}\n{name}\n{}",
        search.options,
        std::fs::read_to_string(&task).unwrap()
    );
    Some((search.checked().ok()?, context))
}

const JUDGES: [Criterion; 8] = {
    use Criterion::*;
    [Decide, Decide, Accept, Accept, Predict, Drift, Drift, Exact]
};

fn row(finding: &Finding) -> String {
    format!("{:?} {:?} {:?} {}", finding.outcome, finding.cause, finding.errors, finding.detail)
}

#[test]
fn auto_and_exhaustive_agree() {
    let proved = (0..4000u64).into_par_iter().filter_map(|seed| {
        let (search, context) = search(seed, &JUDGES)?;
        let (got, want) = (run(&search, Engine::Auto), run(&search, Engine::Exhaustive));
        assert_eq!(row(&got), row(&want), "{context}");
        (want.holds_to()? >= 20.into()).then_some(got.proved)
    });
    let (reached, proved) =
        proved.map(|proved| (1, usize::from(proved))).reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    assert!(proved > 500 && proved > reached / 2, "{proved} of {reached} searches that got past 20 were proved");
}

/// With no limit on its steps a proof covers every size, and goes on past each failure.
#[test]
fn every_size_that_a_proof_clears_passes() {
    let skipped: u64 = (4000..5500u64)
        .into_par_iter()
        .filter_map(|seed| {
            let (mut search, context) = search(seed, &JUDGES)?;
            let mut failing = Vec::new();
            search.engine = Engine::Exhaustive;
            let stop = search.each(Budget::endless(), &mut |tally| {
                failing.extend((tally.correct != tally.words).then_some(tally.size))
            });
            stop.unwrap().is_none().then_some(())?;
            let proving = search.for_proof();
            let tape = proving.word_tape().unwrap();
            let (rule, last, mut skipped) = (proving.rule(&tape), search.last_size(), 0);
            let mut rng = rng(seed);
            for first in [
                search.first_size(),
                rng.random_range(search.first_size()..=last),
                rng.random_range(search.first_size()..=last),
            ] {
                let allowance = ProofBudget { patience: u64::MAX, credit: 1500 };
                let got =
                    attempt((&tape, &rule, Budget::endless()), search.words()?, (first, Some(&last.into())), allowance);
                let want = failing.iter().find(|size| **size >= first).map_or(last + 1, |size| *size);
                match got.failure {
                    Ok(failure) => assert_eq!(
                        failure.map_or(last + 1, |failure| failure.size.to_u64_wrapping()),
                        want,
                        "from {first}, {context}"
                    ),
                    Err(_) => assert!(got.next <= want, "from {first}, {context}"),
                }
                skipped += u64::from(got.next > first + 40);
            }
            Some(skipped)
        })
        .sum();
    assert!(skipped > 300, "{skipped}");
}

#[test]
fn repeats_are_those_that_a_plain_run_finds() {
    let late = (0..1500u64).into_par_iter().filter_map(|seed| {
        let (search, context) = search(seed, &[Criterion::Collapse])?;
        let (tape, want) = (search.tape().unwrap(), run(&search, Engine::Exhaustive));
        let (words, last) = (search.words()?, search.last_size().into());
        let got = first_repeat(&tape, words, (search.first_size(), Some(&last)), Budget::endless()).ok()?;
        let witness = got.as_ref().map(|failure| failure.word.spell(&search.model.0.alphabet));
        assert_eq!(
            (got.as_ref().map(|got| &got.size), witness.as_deref()),
            (want.first_failure().map(|size| &size.0), want.witness()),
            "{context}"
        );
        let got = got?;
        if want.cause == Some(crate::Cause::Collapse) {
            let orbit =
                super::Orbit::follow(&tape, &words.patterns[got.pattern?], Some(&last), Budget::endless()).ok()?;
            let unsigned = |text: &str| text.split(' ').map(|word| if word == "-0" { "0" } else { word }).join(" ");
            assert_eq!(
                unsigned(&orbit.cycle().unwrap().describe(&tape.runs[0], None)),
                unsigned(&want.detail),
                "{context}"
            );
        }
        (got.size > 30).then_some(())
    });
    assert!(late.count() > 300);
}

#[test]
fn landmarks_and_mishaps_are_those_of_a_plain_run() {
    let short = (0..400u64).into_par_iter().filter_map(|seed| {
        let (search, context) = search(seed, &[Criterion::Accept])?;
        let (tape, word) = (search.tape().unwrap(), search.words()?.patterns[0].at(&700.into()));
        tape.runs[0].overflowed_weights.is_empty().then_some(())?;
        let [proved, plain] = [
            search.mishaps(&tape, &word, u64::MAX, Budget::endless()),
            search.mishaps_by_steps(&tape, &word, u64::MAX, Budget::endless()),
        ];
        assert_eq!(proved.nan, plain.nan, "{context}");
        assert!(plain.nan.is_some() || proved.state_overflow == plain.state_overflow, "{context}");

        let (landmarks, mut states) = (search.landmarks(&tape, &word, Budget::endless())?, Vec::new());
        let watch = tape.runs[0].states.iter().collect_vec();
        let keep = |sample: exec::Sample<'_>| {
            states.extend_from_slice(sample.values);
            Ok(())
        };
        crate::exec::trace(
            &tape,
            Settings { engine: Engine::Auto, ..Settings::default() },
            exec::Input::Word(&word),
            &watch,
            keep,
        )
        .unwrap();
        for landmark in &landmarks {
            let want = &states[landmark.step.to_usize()? * tape.state.len..];
            assert!(landmark.state.iter().zip(want).all(|(a, b)| a.equivalent(b)), "step {}, {context}", landmark.step);
        }
        (landmarks.len() < 200).then_some(())
    });
    assert!(short.count() > 200);
}

/// The final state and the status of a word of three blocks, and the room.
fn run_blocks(tape: &Tape, rule: &Rule, counts: &[Count], room: u32) -> Option<(Vec<Form>, Status, u32)> {
    let (program, allowance) =
        (Program::symbolic(tape, &Default::default()), ProofBudget { patience: u64::MAX, credit: u64::MAX });
    let mut prover = Prover::new(&program, rule, Budget::endless(), allowance);
    prover.room = Some(room.into());
    let mut point = prover.start().ok()?;
    for (symbol, count) in [0, 1, 0].iter().zip(counts) {
        prover.block(&mut point, Unit { symbols: &[*symbol], determines: true }, count.clone()).ok()?;
    }
    Some((point.forms.clone(), prover.finish(point).ok()?, prover.room?.to_u32()?))
}

/// Turning points that move faster or slower than the ends of their blocks, which is what each cut is for.
#[test]
fn a_run_is_right_for_every_size_in_its_room() {
    let roomy = (0..3000u64).into_par_iter().filter_map(|seed| {
        let mut rng = rng(seed);
        let mut pick = |choices: &[&'static str]| *choices.choose(&mut rng).unwrap();
        let (up, down) = (pick(&["1", "2", "3", "-1"]), pick(&["1", "1", "2", "3"]));
        let count = pick(&["c + d", "relu(c + d)", "max(c + d, -30)", "min(c + d, 90)"]);
        let other = pick(&["0", "h + x[1]", "min(c, 50 - c)", "relu(70 - c)", "max(h, c)", "h + satlin(c - 60)"]);
        let logits = pick(&["[[0], [-1], [0]]", "[[0], [1], [0]]", "[[0], [0], [0.015625]]", "[[-0.015625], [0], [0]]"]);
        let file = format!(
            "alphabet = ['a', 'b']\nequations = 'state c, h; d = {up} * x[0] - {down} * x[1]; c = {count}; h = {other}'\n\
             readout = 'V @ (c - {})'\nlogits = ['a', 'b', '<end>']\nthreshold = {}\nweights.V = {logits}\ntask = 'anbn'",
            pick(&["0", "40", "80"]),
            pick(&["0", "0.001", "0.25", "0.3"]),
        );
        let file = if rng.random() { file } else { file.replace("['a', 'b', '<end>']", "['x', 'y', '<end>']").replace("['a', 'b']", "['a', 'b', 'x', 'y']") };
        let search = Search::new(&Model::from_text(&file).unwrap(), "fp32".parse().unwrap()).checked().unwrap();
        let tape = search.tape().unwrap();
        let rule = search.rule(&tape);
        let counts = [(); 3].map(|()| Count { base: rng.random_range(0..50).into(), per_size: rng.random_range(0..3).into() });
        let (forms, status, room) = run_blocks(&tape, &rule, &counts, 60)?;
        for i in [1, room / 2, room].into_iter().filter(|i| (1..=room).contains(i)) {
            let word = [0, 1, 0].iter().zip(&counts).map(|(symbol, count)| (vec![*symbol], count.per_size.clone() * i + &count.base));
            let (state, want) = exec::run(&tape, Settings { engine: Engine::Exhaustive, ..Settings::default() }, Plain(&rule, &Word(word.collect())));
            let at = |form: &Form| form.line().map(|line| Value::from(line.per_size.clone() * i + &line.base));
            assert_eq!(status, want, "seed {seed}, i = {i}");
            assert!(status != Status::Open || forms.iter().map(at).eq(state.into_iter().map(Some)), "seed {seed}, i = {i}");
        }
        (room > 3).then_some(())
    });
    assert!(roomy.count() > 1000);
}

struct Plain<'a>(&'a Rule, &'a Word);

impl Job for Plain<'_> {
    type Output = (Vec<Value>, Status);

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let context = WalkContext { program, rule: self.0, budget: Budget::endless(), measures: false };
        let mut walker = Walker::new(&context, 1);
        let verdict =
            walker.judge_word(self.1.blocks().map(|(symbols, count)| (Unit { symbols, determines: true }, count)));
        (walker.machine.state().iter().map(Number::to_value).collect(), verdict.unwrap().status)
    }
}

fn tape_of(equations: &str) -> std::sync::Arc<Tape> {
    let model = Model::from_equations(equations).unwrap();
    model.0.tape(&model.0.params, &[&"q7.8".parse().unwrap()]).unwrap()
}

fn falling_from(base: i32) -> Form {
    exec::Line { base: base.into(), per_size: (-1).into(), per_step: 0.into() }.into()
}

#[test]
fn an_instruction_states_its_guards_each_time_it_is_reached() {
    let tape = tape_of("state s; g = relu(s)");
    let program = Program::symbolic(&tape, &Default::default());
    let mut machine = exec::Machine::new(&program, 1);
    machine.load(0, &[falling_from(5)], 0);
    for _ in 0..2 {
        machine.step(0).unwrap();
        assert!(program.guards().take().iter().any(|guard| guard.base == 5 && guard.per_size == -1));
    }
}

/// These cuts are nearly always implied by others, so random cells do not need them.
#[test]
fn the_room_ends_where_a_leap_or_a_block_would_not_begin() {
    let unit = Unit { symbols: &[0], determines: false };
    let room = |equations: &str, work: &dyn Fn(&mut Prover<'_>, Point)| {
        let (tape, allowance) = (tape_of(equations), ProofBudget { patience: 100, credit: 100 });
        let program = Program::symbolic(&tape, &Default::default());
        let rule = Rule::default();
        let mut prover = Prover::new(&program, &rule, Budget::endless(), allowance);
        let point = prover.start().unwrap();
        prover.room = None;
        work(&mut prover, point);
        prover.room.unwrap()
    };
    let leap = |from: i32, stride: i32| {
        move |prover: &mut Prover<'_>, mut point: Point| {
            point.forms[0] = falling_from(from);
            prover.leap(&mut point, &vec![stride.into()], unit, Some(&rug::Integer::from(10).into())).unwrap();
        }
    };
    // 5 - i + 1 is clipped from i = 7, though the later steps of the leap would not be.
    assert_eq!(room("state s; s = relu(s + 1)", &leap(5, 1)), 6);
    // The leap is of 4 - i steps.
    assert_eq!(room("state s; s = relu(s - 3)", &leap(13, -3)), 3);
    // The third step settles the word, and a block of 5 - i steps has a third up to i = 2.
    let block = |prover: &mut Prover<'_>, mut point: Point| {
        prover.block(&mut point, unit, Count { base: 5.into(), per_size: (-1).into() }).unwrap();
    };
    assert_eq!(room("state s; s = s + 1; g = sqrt(2 - s)", &block), 2);
}
