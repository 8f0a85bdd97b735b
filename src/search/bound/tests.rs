//! No bound is wrong: against every state that small models can reach, and against signals on larger ones.

use std::collections::VecDeque;

use itertools::Itertools;
use rand::prelude::*;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::prove::Proof;
use super::query::WORK;
use super::{ANY_SIGNAL, Bounds, Query};
use crate::exec::{self, Arithmetic, Job, Machine, Program, samples};
use crate::model::Model;
use crate::number::samples::{MODES, all_values, rng};
use crate::number::{Interval, Value};
use crate::search::{Budget, Search};

/// `None` if the model or the precision is refused.
fn query(model: &str, precision: &str, range: &str, steps: Option<u64>) -> Option<Query> {
    let search = Search::new(&Model::from_text(model).unwrap(), precision.parse().unwrap());
    let mut search = search.task(&format!("signal:{ANY_SIGNAL}")).unwrap();
    (search.options.input_range, search.options.max) = (vec![range.to_owned()], steps.map(Into::into));
    let variables = ["h", "c", "g"].map(str::to_owned).to_vec();
    Some(Query { variables, work: WORK / 100, ..Query::new(&search).ok()? })
}

fn proof(query: &Query, forgotten: Option<usize>) -> Option<Proof> {
    let deadline = &Budget::endless().deadline;
    Proof::with_change(query, deadline, |circuit| forgotten.into_iter().for_each(|nth| circuit.forget_rounding(nth)))
        .unwrap()
        .ok()
}

/// The largest magnitude and the largest error that are proved of each variable.
fn bounds(query: &Query, proof: &Proof) -> Vec<[f64; 2]> {
    query.variables.iter().enumerate().map(|(position, name)| proof.bounds(name, position)).collect()
}

fn expression(rng: &mut impl Rng, depth: u32) -> String {
    let constant = *["0.3", "0.5", "0.75", "-0.6", "0.9", "-1", "1.25"].choose(rng).unwrap();
    if depth == 0 {
        return (*["h", "c", "x", "h", "c", "x", constant].choose(rng).unwrap()).to_owned();
    }
    let [a, b, c] = [depth - 1, depth - 1, 0].map(|depth| expression(rng, depth));
    let functions = "tanh sigmoid relu satlin abs floor round sin cos atan erf silu softplus sign -".split(' ');
    match rng.random_range(0..16) {
        0..=3 => format!("({constant} * {a})"),
        4..=5 => format!("({a} {} {b})", ["+", "-"].choose(rng).unwrap()),
        6 => format!("({a} * {b})"),
        7..=9 => format!("({}({a}))", functions.choose(rng).unwrap()),
        10 => format!("{}({a}, {b})", ["min", "max"].choose(rng).unwrap()),
        11 => format!("where({c} > {constant}, {a}, {b})"),
        12 => format!("({a} / (1.5 + abs({b})))"),
        13 => format!("fma({constant}, {a}, {c})"),
        14 => format!("({a} {} {constant})", ["%", "/", "<"].choose(rng).unwrap()),
        _ => format!("{}(0.5 + abs({a}))", ["sqrt", "log", "rsqrt", "exp"].choose(rng).unwrap()),
    }
}

/// Two states of one number each, that leak, turn or are gated.
fn small_model(rng: &mut impl Rng) -> String {
    let [g, a, b] = [2, 1, 1].map(|depth| expression(rng, depth));
    let [leak, gain] = [["0.5", "0.8", "-0.7"], ["0.25", "0.4", "-0.3"]].map(|all| *all.choose(rng).unwrap());
    let steps = match rng.random_range(0..4) {
        0 => format!("t = {leak} * c - {gain} * h + 0.3 * x\nh = {gain} * c + {leak} * h\nc = t"),
        1 => format!("z = sigmoid(2 * {a})\nh = z * h + (1 - z) * tanh(g)\nc = (c - x) * z + x"),
        _ => format!("c = {leak} * c + {gain} * {a}\nh = {gain} * g + {gain} * {b}"),
    };
    format!("inputs = 1\nequations = '''\nstate h, c = {}\ng = {g}\n{steps}\n'''", ["0", "0.6"].choose(rng).unwrap())
}

fn small_format(rng: &mut impl Rng) -> String {
    let mode = MODES.choose(rng).unwrap();
    if rng.random_bool(0.35) {
        let options = ["", "", ":sat", ":ftz"].choose(rng).unwrap();
        return format!("e{}m{}:{mode}{options}", rng.random_range(2..=3), rng.random_range(1..=3));
    }
    let overflow = ["AP_WRAP", "AP_SAT", "AP_SAT_SYM", "AP_SAT_ZERO"].choose(rng).unwrap();
    format!("ap_fixed<{},{},AP_TRN,{overflow}>:{mode}", rng.random_range(4..=7), rng.random_range(2..=4))
}

/// Lists every state that can be reached. Tells the largest magnitude of each variable, and whether anything overflows.
struct Listing<'a>(&'a Query);

impl Job for Listing<'_> {
    type Output = (Vec<f64>, bool);

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let (query, run, mut machine) = (self.0, &program.tape.runs[0], Machine::watching_overflow(program));
        let Interval { low, high, .. } = query.inputs.inner[0];
        let samples = all_values(&run.samples[0].format).into_iter().filter(|sample| (low..high).contains(sample));
        // Under `sr` each sample is tried with several draws.
        let draws = if program.tape.is_stochastic() { 6 } else { 1 };
        let samples = samples.chain([low, high]).cartesian_product(0..draws).collect_vec();
        let (mut open, mut seen) = (VecDeque::from([(machine.state().to_vec(), 0)]), FxHashSet::default());
        let (mut peaks, mut overflows, mut tries) = (vec![0.0; query.variables.len()], false, 0);
        while let Some((state, steps)) = open.pop_front().filter(|state| Some(state.1) != query.steps) {
            for (sample, _) in &samples {
                tries += 1;
                machine.load(0, &state, tries);
                machine.feed(&[Value::Double(*sample)]).unwrap();
                overflows |= machine.take_overflows().filter(|of| of.site.is_some()).count() > 0;
                let read = |span| machine.read(span, 0).map(exec::Number::approximate);
                for (peak, name) in peaks.iter_mut().zip(&query.variables) {
                    let size = read(run.variable(name).unwrap().span).next().unwrap().abs();
                    *peak = if size.is_nan() { f64::INFINITY } else { size.max(*peak) };
                }
                if seen.insert(read(program.tape.state).map(f64::to_bits).collect_vec()) {
                    open.push_back((machine.state().to_vec(), steps + 1));
                }
            }
        }
        (peaks, overflows)
    }
}

/// A question, and what is so.
fn listed(seed: u64) -> Option<(Query, Vec<f64>, bool)> {
    let rng = &mut rng(seed);
    let (model, mut precision) = (small_model(rng), small_format(rng));
    for option in ["store", "g", "weights"].into_iter().filter(|_| rng.random_bool(0.15)).collect_vec() {
        precision += &format!("+{option}={}", small_format(rng));
    }
    precision += ["", "", "", "+fused"].choose(rng).unwrap();
    let range = ["-1..1", "0..1", "-0.3..0.7", "0.25..1.5"].choose(rng).unwrap();
    let query = query(&model, &precision, range, rng.random_bool(0.2).then(|| rng.random_range(1..6)))?;
    let (tape, settings) = (query.search.own_tape().unwrap(), query.search.settings(Budget::endless()));
    let (peaks, overflows) = exec::run(&tape, settings, Listing(&query));
    Some((query, peaks, overflows))
}

fn covers((query, peaks, overflows): &(Query, Vec<f64>, bool), proof: &Proof) -> bool {
    !(proof.never_overflows && *overflows)
        && bounds(query, proof).iter().zip(peaks).all(|(bound, peak)| bound[0] >= *peak)
}

#[test]
fn no_state_that_can_be_reached_is_past_a_bound() {
    let judge = |seed| {
        let case = listed(seed)?;
        let (proof, search) = (proof(&case.0, None)?, &case.0.search);
        let proved = bounds(&case.0, &proof);
        assert!(covers(&case, &proof), "seed {seed} in {}: {proved:?} but {:?}", search.precision, (&case.1, case.2));
        Some((proved[0][0] <= 1.5 * case.1[0], proof.never_overflows))
    };
    let verdicts: Vec<_> = (0..400).into_par_iter().filter_map(judge).collect();
    let (tight, safe) = (verdicts.iter().filter(|of| of.0).count(), verdicts.iter().filter(|of| of.1).count());
    assert!(tight > 250 && safe > 120, "{tight} are tight and {safe} never overflow, of {}", verdicts.len());
}

#[test]
fn the_list_of_states_catches_a_prover_that_forgets_one_rounding() {
    let is_caught =
        |case: &(Query, _, _)| (0..6).any(|nth| proof(&case.0, Some(nth)).is_some_and(|of| !covers(case, &of)));
    assert!((0..40).into_par_iter().filter_map(listed).filter(is_caught).count() >= 10);
}

/// The largest magnitude and the largest error that signals reach, random ones among them.
fn hunted(query: &Query) -> (Vec<[f64; 2]>, bool) {
    let unproved = |variable: &String| Bounds::unproved(variable, None);
    let all = query.with_found(query.variables.iter().map(unproved).collect(), Budget::endless()).unwrap();
    let reached = all.iter().map(|bounds| bounds.found.reached.each_ref().map(|witness| witness.value));
    (reached.collect(), all.iter().any(|bounds| bounds.found.overflow.is_some()))
}

fn is_below(reached: &[[f64; 2]], proved: &[[f64; 2]]) -> bool {
    // What is reached has been rounded to a double.
    reached.as_flattened().iter().zip(proved.as_flattened()).all(|(reached, bound)| *reached <= bound * (1.0 + 1e-12))
}

#[test]
fn no_signal_that_is_found_gets_past_a_bound() {
    let judge = |seed: u64| {
        let rng = &mut rng(seed);
        let (model, precision) = match seed % 4 {
            0 => (samples::model(rng, 3), samples::precision(rng)),
            1 => (samples::matrix_model(rng, 3), samples::matrix_precision(rng)),
            2 => (small_model(rng), small_format(rng)),
            _ => (small_model(rng), samples::precision(rng).replace("+y=", "+h=")),
        };
        let model = model.replace("alphabet = ['a', 'b']\ntask = 'anbn'", "inputs = 2");
        let steps = (seed % 4 < 2 && rng.random_bool(0.7)).then(|| rng.random_range(1..8));
        let query = query(&model, &precision, ["-1..1", "0.1..0.6"].choose(rng).unwrap(), steps)?;
        let proof = proof(&query, None)?;
        let (proved, (reached, overflows)) = (bounds(&query, &proof), hunted(&query));
        let context = format!("seed {seed} in {precision}:\n{model}\n{proved:?} but {reached:?}");
        assert!(is_below(&reached, &proved) && !(overflows && proof.never_overflows), "{context}");
        Some(proved.iter().zip(reached).filter(|(proved, reached)| proved[1] < 4.0 * reached[1]).count())
    };
    let tight: usize = (0..120).into_par_iter().filter_map(judge).sum();
    assert!(tight > 100, "{tight} error bounds are tight");
}

#[test]
fn the_signals_catch_a_prover_that_forgets_any_one_rounding_of_a_filter() {
    let model = "inputs = 1\nequations = '''\nstate h, c\ng = 0.625 * x\nc = 0.875 * c + g\nh = 0.375 * c\n'''";
    let query = query(model, "ap_fixed<14,5>", "-1..1", None).unwrap();
    let holds = |forgotten| is_below(&hunted(&query).0, &bounds(&query, &proof(&query, forgotten).unwrap()));
    // The sample, two products, a sum that is exact, and a product.
    assert_eq!(
        [None, Some(0), Some(1), Some(2), Some(3), Some(4)].map(holds),
        [true, false, false, false, true, false]
    );
}
