//! Every engine's search against the plain one, on random cells, tasks and precisions.

use std::time::Duration;

use itertools::Itertools;
use rand::prelude::*;
use rayon::prelude::*;

use super::{Budget, Cause, Finding, Outcome, Search};
use crate::exec::{Engine, samples};
use crate::judge::Criterion;
use crate::model::Model;
use crate::number::samples::{MODES, rng};

pub fn run(search: &Search, engine: Engine) -> Finding {
    let mut search = search.clone();
    search.engine = engine;
    search.run().unwrap()
}

/// Size, words, correct words and error of every size.
fn tallies(search: &Search, engine: Engine) -> Vec<String> {
    let (mut search, mut rows) = (search.clone().checked().unwrap(), Vec::new());
    search.engine = engine;
    let stop = search.each(Budget::endless(), &mut |tally| {
        rows.push(format!("{} {} {} {:?}", tally.size, tally.words, tally.correct, tally.error));
    });
    assert_eq!(stop.unwrap(), None);
    rows
}

fn assert_engines_agree(search: &Search, context: &str) -> Finding {
    let summary = |finding: &Finding| format!("{:?} {:?} {:?}", finding.outcome, finding.cause, finding.errors);
    let (want, each) = (run(search, Engine::Reference), tallies(search, Engine::Reference));
    for engine in [Engine::Auto, Engine::Exhaustive] {
        let got = run(search, engine);
        assert_eq!(summary(&got), summary(&want), "{engine:?} in {context}");
        assert!(got.proved || got.detail == want.detail, "{engine:?} says `{}` in {context}", got.detail);
        assert_eq!(tallies(search, engine), each, "{engine:?} in {context}");
    }
    want
}

fn pattern(rng: &mut impl Rng) -> String {
    let first = ["a^n", "a^n", "a^n", "b a^(n-1)", "{a b}^n", "a^(2n)", "b^2 a^(n-3)", "a^(n+1)"];
    let rest = ["b^n", "b^n", "b^(n-1)", "b^(n+1)", "b^(2n-3)", "a", "b^n a^n", "", "{b a b}^n", "b^n a"];
    format!("'{} {}'", first.choose(rng).unwrap(), rest.choose(rng).unwrap())
}

pub fn task_file(rng: &mut impl Rng) -> tempfile::NamedTempFile {
    let (members, misses) = (rng.random_range(1..=3), rng.random_range(0..=3));
    let mut list = |count: usize| (0..count).map(|_| pattern(rng)).join(", ");
    let file = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
    std::fs::write(
        &file,
        format!("members = [{}]\nnear_misses = [{}]\ndetermined_from = 1", list(members), list(misses)),
    )
    .unwrap();
    file
}

/// A counter with some twist, so that words merge, states cycle and thresholds are not all 1.
fn counter(rng: &mut impl Rng) -> String {
    let count = [
        "c + x[0] - x[1]",
        "c + 0.3 * (x[0] - x[1])",
        "relu(c + x[0] - 2 * x[1])",
        "0.9 * c + x[0] - x[1]",
        "c + x[0] - g * x[1]",
    ];
    let other = ["c", "1 - h", "h + x[0]", "x[1]", "-h", "1 / (c - 9)", "h / 2 + c", "0 * -c", "1 / -h", "-h * 0"];
    let readout = [
        "readout = '20 - abs(c)'",
        "readout = '0.5 - abs(c)'",
        "readout = 'V @ c + 1'\nlogits = ['a', 'b', '<end>']\nthreshold = 0.001\nweights.V = [[0.01], [0.25], [-0.25]]",
        "readout = 'V @ c'\nlogits = ['b', '<end>']\nthreshold = 0.01\nweights.V = [[1], [-1]]",
    ];
    let (count, other, readout) =
        (count.choose(rng).unwrap(), other.choose(rng).unwrap(), readout.choose(rng).unwrap());
    format!("alphabet = ['a', 'b']\nequations = 'state c, h; g = satlin(c); c = {count}; h = {other}'\n{readout}")
}

#[test]
fn engines_agree_on_random_searches() {
    let findings: Vec<Finding> = (0..1500u64)
        .into_par_iter()
        .filter_map(|seed| {
            let mut rng = rng(seed);
            let small = ["e5m2", "e4m3fn", "e3m2fn", "q4.1", "q3.2:wrap", "uq4.0:wrap", "mpfr4", "bf16", "q40.20"];
            let (file, precision, max) = if seed % 5 == 0 {
                (samples::model(&mut rng, 2), samples::precision(&mut rng), 6)
            } else {
                let mode = if rng.random() { "rne" } else { MODES.choose(&mut rng).unwrap() };
                (counter(&mut rng), format!("{}:{mode}", small.choose(&mut rng).unwrap()), rng.random_range(1..45))
            };
            let criterion = *<Criterion as clap::ValueEnum>::value_variants().choose(&mut rng).unwrap();
            let task = task_file(&mut rng);
            let search = Search::new(&Model::from_text(&file).unwrap(), precision.parse().unwrap())
                .criterion(criterion)
                .seed(seed);
            let mut search = search.task(task.path().to_str().unwrap()).unwrap().max(max);
            search.options.min = rng.random_bool(0.3).then(|| rng.random_range(1..=max).into());
            if criterion == Criterion::Drift {
                search.options.tolerance =
                    Some(["10%", "1", "0", "1%recent", "10%each"].choose(&mut rng).unwrap().parse().unwrap());
                search.options.watch = [vec![], vec!["g".to_owned(), "c".to_owned()]].choose(&mut rng).unwrap().clone();
            }
            let context = format!(
                "seed {seed}, {precision}, {criterion}, {}:\n{file}\n{}",
                search.options,
                std::fs::read_to_string(&task).unwrap()
            );
            let is_slow = criterion == Criterion::Exact && seed % 5 == 0;
            search.checked().ok().filter(|_| !is_slow).map(|search| assert_engines_agree(&search, &context))
        })
        .collect();
    let count = |test: &dyn Fn(&Finding) -> bool| findings.iter().filter(|finding| test(finding)).count();
    assert!(count(&|finding| matches!(finding.outcome, Outcome::Holds(_))) > 100);
    assert!(count(&|finding| finding.first_failure().is_some_and(|size| *size > 4.into())) > 200);
    for cause in [Cause::Nan, Cause::Overflow, Cause::Collapse, Cause::Model, Cause::Rounding] {
        assert!(count(&|finding| finding.cause == Some(cause)) > 10, "{cause}");
    }
}

#[test]
fn merging_across_many_batches_changes_no_verdict() {
    (0..60u64).into_par_iter().for_each(|seed| {
        let mut rng = rng(seed);
        let (file, task) = (counter(&mut rng), task_file(&mut rng));
        let precision = ["bf16", "q7.2:wrap", "fp16:rtz", "fp32"].choose(&mut rng).unwrap();
        let search = Search::new(&Model::from_text(&file).unwrap(), precision.parse().unwrap());
        let search = search.task(task.path().to_str().unwrap()).unwrap().max(700);
        assert_eq!(tallies(&search, Engine::Auto), tallies(&search, Engine::Exhaustive), "seed {seed}");
    });
}

#[test]
fn equal_states_that_differ_in_the_sign_of_a_zero_collapse() {
    // 0, inf, -0, -inf, 0: the state at 2 equals that at 0, though the true cycle is twice as long.
    let model = Model::from_equations("state s; s = 1 / s * (1 - 2 * satlin(abs(s)))").unwrap();
    let search = Search::new(&model, "fp16".parse().unwrap()).criterion(Criterion::Collapse).max(10);
    assert_eq!(assert_engines_agree(&search, "signed zeros").first_failure(), Some(&2.into()));
}

#[test]
fn a_recurrence_that_settles_holds_for_ever() {
    let finding =
        Search::new(&Model::from_equations("state s; s = s / 2 + 1").unwrap(), "fp16".parse().unwrap()).run().unwrap();
    assert_eq!((finding.outcome, finding.proved), (Outcome::Holds(None), true));
}

#[test]
fn a_proof_that_falls_due_within_a_leap_is_kept() {
    // The reference's `s` takes too long to settle for the first tries.
    let model = Model::from_equations("state s, t; s = 0.5 * s + 1; t = t + 1").unwrap();
    let finding = Search::new(&model, "fp64".parse().unwrap()).timeout(Duration::from_secs(60)).run().unwrap();
    assert_eq!(finding.first_failure(), Some(&9_098_181_065_394_942.into()));
}

#[test]
fn a_table_past_its_budget_stops_the_search() {
    let mut search = Search::new(&Model::from_equations("state s; s = s + 1").unwrap(), "fp32".parse().unwrap())
        .criterion(Criterion::Collapse);
    search.engine = Engine::Reference;
    let search = search.checked().unwrap();
    let finding = search.find(&super::Limits { memory: 10_000, ..Default::default() }.start_quietly()).unwrap();
    assert!(matches!(finding.outcome, Outcome::Stopped { reason: super::Stop::Memory, .. }));
    assert!(finding.holds_to().unwrap() > 50.into());
}

#[test]
fn long_recurrences_in_the_tight_loop() {
    let late = (0..400u64).into_par_iter().filter(|&seed| {
        let mut rng = rng(seed);
        let equations = [
            "state s; s = s + 0.1",
            "state s; s = s + 0.003 * (1 - s)",
            "state s = 0.3; s = 3.9 * s * (1 - s)",
            "state s = 1; s = s * 1.01",
            "state s = 1, t; t = t + 1; s = -s / 1.02",
            "state s = 1, t; s = s - 0.01 * t; t = t + 0.01 * s",
            "state s, t; s = s + 1; t = min(1 / (300 - s), 2 * x)",
        ];
        let equations = equations.choose(&mut rng).unwrap();
        let precision =
            ["fp32", "fp16", "e6m9:rtz", "q9.12", "q8.12:wrap", "fp64+store=fp16", "fp64"].choose(&mut rng).unwrap();
        let search = Search::new(&Model::from_equations(equations).unwrap(), precision.parse().unwrap());
        let search = match rng.random_range(0..3) {
            0 => search.criterion(Criterion::Collapse),
            _ => search.tolerance(["1e-3%", "5%", "0.5", "100", "1%recent"].choose(&mut rng).unwrap()).unwrap(),
        };
        let search =
            search.task(["a^n", "a^n", "a^(2n-3)"].choose(&mut rng).unwrap()).unwrap().max(rng.random_range(100..3000));
        assert_engines_agree(&search, &format!("seed {seed}")).holds_to() > Some(200.into())
    });
    assert!(late.count() > 150);
}

/// The sizes go past the first from which a proof is tried.
#[test]
fn engines_agree_on_cells_with_matrices() {
    let is_compared = |&seed: &u64| {
        let mut rng = rng(seed);
        let (file, precision) = (samples::matrix_model(&mut rng, 2), samples::matrix_precision(&mut rng));
        let criterion = *[Criterion::Accept, Criterion::Drift, Criterion::Collapse].choose(&mut rng).unwrap();
        let search = Search::new(&Model::from_text(&file).unwrap(), precision.parse().unwrap());
        let search = search.criterion(criterion).task("a^n b").unwrap().max(20).seed(seed);
        let Ok(checked) = search.clone().checked() else { return false };
        let context = format!("{precision}, {criterion}, seed {seed}:\n{file}");
        let stop = |engine: Engine| {
            let mut search = checked.clone();
            search.engine = engine;
            search.each(Budget::endless(), &mut drop).unwrap()
        };
        // A random cell can outgrow the limit on the size of a value, and must then do so in every engine.
        if let Some(reason) = stop(Engine::Exhaustive) {
            assert_eq!(Some(reason), stop(Engine::Reference), "{context}");
            return false;
        }
        assert_engines_agree(&search, &context);
        true
    };
    assert!((0..120u64).into_par_iter().filter(is_compared).count() > 90);
}

/// Counters behind the operations that a proof has no rule for, or only a new one.
#[test]
fn proofs_pin_what_they_have_no_rule_for() {
    let steps = [
        "where(c < 300, c + 1, c - 7)",
        "where(c - 90, c + 1, c + 0.5)",
        "c + [1, 0.5][c >= 100]",
        "(c + 1) % 177",
        "sum([[c, 1], [0, 0]] @ [1, 1])",
        "fma(c, 1, 1) + (c == 200)",
    ];
    for (step, precision) in
        itertools::iproduct!(steps, ["bf16", "fp16", "q7.2", "fp32+store=int8/row", "fp32+c=mxfp8"])
    {
        let file =
            format!("alphabet = ['a']\ntask = 'a^n'\nequations = 'state c; c = {step}; d = 250 - c'\nreadout = 'd'");
        let search = Search::new(&Model::from_text(&file).unwrap(), precision.parse().unwrap()).max(1500);
        for criterion in [Criterion::Accept, Criterion::Collapse] {
            let [proved, plain] =
                [Engine::Auto, Engine::Exhaustive].map(|engine| run(&search.clone().criterion(criterion), engine));
            assert_eq!(
                (proved.outcome, proved.cause),
                (plain.outcome, plain.cause),
                "{step} in {precision}, {criterion}"
            );
        }
    }
}
