//! Every arithmetic, kernel and instruction set against the reference engine, bit for bit.

use std::sync::Arc;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use itertools::{Itertools, iproduct};
use rand::prelude::*;
use rayon::prelude::*;

use super::domain::Number;
use super::fast::{Arithmetic, Isa, Kernels, Plan, Schedule};
use super::machine::{Deadline, Engine, Machine, Program, Settings};
use super::replay::{Input, Job, Output, run_on, with_batches_on};
use super::samples;
use crate::base::error::Place;
use crate::graph;
use crate::model::Model;
use crate::number::samples::{self as numbers, MODES};
use crate::number::{Envelope, Flags, Format, Matrix, Numbers, Precision, Role, StandIn, Value, double};
use crate::tape::{self, Constants, Tape};
use crate::task::Word;

/// From each of `starts`, reads `word`, and records every register and fault after each step.
#[derive(Clone, Copy)]
struct Record<'a> {
    starts: &'a [Vec<Value>],
    word: &'a [usize],
    side_by_side: bool,
}

type Snapshots = Vec<Vec<(Vec<Value>, Flags)>>;

impl Job for Record<'_> {
    type Output = Snapshots;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Snapshots {
        let mut machine = Machine::new(program, if self.side_by_side { program.lanes() } else { 1 });
        let mut all = Vec::new();
        for starts in self.starts.chunks(machine.lanes()) {
            for (lane, start) in starts.iter().enumerate() {
                machine.load(lane, &start.iter().map(A::Number::from_value).collect_vec(), (all.len() + lane) as u64);
            }
            let mut group = vec![Vec::new(); starts.len()];
            for &symbol in self.word {
                machine.step(symbol).unwrap();
                machine.readout().unwrap();
                let mut faults = vec![Flags::empty(); machine.lanes()];
                machine.take_faults(|lane, flags| faults[lane] = flags);
                for (lane, steps) in group.iter_mut().enumerate() {
                    let registers = (0..program.tape.registers).map(|register| machine.get(register, lane).to_value());
                    steps.push((registers.collect(), faults[lane]));
                }
            }
            all.extend(group);
        }
        all
    }
}

fn tape(file: &str, precision: &str) -> Arc<Tape> {
    let model = Model::from_text(file).unwrap_or_else(|error| panic!("{error}"));
    model.0.tape(&model.0.params, &[&precision.parse().unwrap()]).unwrap()
}

fn assert_engines_agree(tape: &Tape, starts: &[Vec<Value>], word: &[usize], context: &str) {
    let settings = |engine| Settings { engine, seed: 7, ..Settings::default() };
    let record = Record { starts, word, side_by_side: false };
    let want = run_on(Isa::best(), tape, settings(Engine::Reference), record);
    for (isa, side_by_side) in iproduct!(Isa::available(), [false, true]) {
        let got = run_on(isa, tape, settings(Engine::Auto), Record { side_by_side, ..record });
        for (got, want) in got.iter().zip_eq(&want) {
            for (got, want) in got.iter().zip_eq(want) {
                assert_eq!(got.1, want.1, "faults on {isa:?} in {context}");
                // After a fault the word has failed, and its numbers are never looked at.
                if !want.1.is_empty() {
                    break;
                }
                let wrong = tape
                    .instructions
                    .iter()
                    .flat_map(|instruction| instruction.result.span.range().map(move |at| (instruction, at)));
                if let Some((instruction, at)) = wrong.into_iter().find(|&(_, at)| !got.0[at].identical(&want.0[at])) {
                    let operands =
                        instruction.operands().iter().map(|operand| &want.0[operand.span.range()]).collect_vec();
                    panic!(
                        "`{}` of {operands:?} is {:?}, not {:?}, on {isa:?} (side by side: {side_by_side}) in {context}",
                        instruction.place.text(),
                        got.0[at],
                        want.0[at]
                    );
                }
                assert!(
                    tape.state.range().all(|at| got.0[at].identical(&want.0[at])),
                    "states on {isa:?} in {context}"
                );
            }
        }
    }
}

fn random_starts(rng: &mut impl Rng, tape: &Tape, count: usize) -> Vec<Vec<Value>> {
    let formats = tape.runs[0]
        .states
        .iter()
        .flat_map(|state| std::iter::repeat_n(state.format.for_constants(), state.span.len))
        .collect_vec();
    (0..count).map(|_| formats.iter().map(|format| numbers::value(rng, format)).collect()).collect()
}

#[test]
fn random_cells_in_random_precisions() {
    (0..1500u64).into_par_iter().for_each(|seed| {
        let mut rng = numbers::rng(seed);
        let units = *[1, 2, 3, 9].choose(&mut rng).unwrap();
        let (file, precision) = (samples::model(&mut rng, units), samples::precision(&mut rng));
        let tape = tape(&file, &precision);
        let mut starts = random_starts(&mut rng, &tape, 3);
        starts.push(tape.start(Value::clone)[tape.state.range()].to_vec());
        assert_engines_agree(&tape, &starts, &[0, 0, 0, 1, 1, 0], &format!("{precision}, seed {seed}:\n{file}"));
    });
}

#[test]
fn random_cells_with_matrices_and_scaled_formats() {
    (0..700u64).into_par_iter().for_each(|seed| {
        let mut rng = numbers::rng(seed);
        let units = *[1, 2, 3, 4, 5].choose(&mut rng).unwrap();
        let (file, precision) = (samples::matrix_model(&mut rng, units), samples::matrix_precision(&mut rng));
        let tape = tape(&file, &precision);
        let mut starts = random_starts(&mut rng, &tape, 1);
        starts.push(tape.start(Value::clone)[tape.state.range()].to_vec());
        assert_engines_agree(&tape, &starts, &[0, 0, 1, 0], &format!("{precision}, seed {seed}:\n{file}"));
    });
}

/// More rows than lanes, with and without whole tiles to transpose, and longer than one piece of a map.
#[test]
fn large_matrix_states() {
    let cases =
        iproduct!([(70, 20), (67, 19), (3, 130)], ["fp32+store=bf16", "fp64", "bf16+fma", "fp32+acc=fp64", "q7.8"]);
    cases.collect_vec().into_par_iter().for_each(|((rows, columns), precision)| {
        let equations = format!(
            "state S[{rows}, {columns}], v[{rows}], k[{columns}]; S = S * k + outer(v - S @ k, k); k = v @ S; \
             g = S[:2] @ S.T; v = sum(v[:, None] * S, axis=1)"
        );
        let tape = tape(&format!("alphabet = ['a']\nequations = '{equations}'"), precision);
        let mut rng = numbers::rng(0);
        let start =
            (0..tape.state.len).map(|_| Value::Double(f64::from(rng.random_range(-100..100)) / 128.0)).collect();
        assert_engines_agree(&tape, &[start], &[0, 0], &format!("{precision}: {equations}"));
    });
}

#[test]
fn each_kernel_at_the_edges_of_random_formats() {
    (0..1500u64).into_par_iter().for_each(|seed| {
        let mut rng = numbers::rng(seed);
        let precision = samples::precision(&mut rng);
        let format = precision.parse::<Precision>().unwrap().format;
        let mut weight = || Some(numbers::value(&mut rng, &format)).filter(|weight| weight.real().is_some_and(|real| real.size() < 10_000)).unwrap_or(Value::ONE).exact_text(false);
        let rows = (0..3).map(|_| format!("['{}', '{}', '{}']", weight(), weight(), weight())).join(", ");
        let file = format!(
            "alphabet = ['a']\nequations = 'state h, c; g = h + c; g = h - c; g = h * c; g = U @ h; y = U @ c; g = h; \
             g = -c; g = relu(h); g = satlin(c); g = floor(h); g = min(h, c); g = max(c[0], h); g = abs(c); \
             g = h / c; g = sqrt(h); g = fma(h, c, h[1]); g = h < c; g = tanh(h); g = sigmoid(c); y = h @ c + sum(h)'\nweights.U = [{rows}]"
        );
        let tape = tape(&file, &precision);
        assert_engines_agree(&tape, &random_starts(&mut rng, &tape, 40), &[0], &format!("{precision}, seed {seed}:\n{file}"));
    });
}

/// A tape whose two states are vectors of `len`, and starts that hold all of `pairs`.
fn tape_of_pairs(equations: &str, precision: &str, pairs: &[(f64, f64)]) -> (Arc<Tape>, Vec<Vec<Value>>) {
    const LEN: usize = 100;
    let file = format!(
        "alphabet = ['a']\nequations = 'state a, b; {equations}'\nweights = {{ a0 = {0:?}, b0 = {0:?} }}",
        [0; LEN]
    );
    let start = |pairs: &[(f64, f64)]| {
        let padded = || pairs.iter().cycle().take(LEN);
        padded().map(|pair| pair.0).chain(padded().map(|pair| pair.1)).map(Value::Double).collect()
    };
    (tape(&file, precision), pairs.chunks(LEN).map(start).collect())
}

#[test]
fn kernels_on_all_pairs_of_8_bit_operands_in_every_mode() {
    let bases = ["e5m2:ftz", "e4m3fn", "e4m3fnuz", "e2m1fn", "q3.4", "q3.4:wrap"];
    iproduct!(bases, MODES).collect_vec().into_par_iter().for_each(|(base, mode)| {
        let name = format!("{base}:{mode}");
        let values = numbers::all_values(&numbers::format(&name));
        let pairs = iproduct!(values.clone(), values).collect_vec();
        let (tape, starts) = tape_of_pairs("g = a + b; g = a - b; g = a * b", &name, &pairs);
        assert_engines_agree(&tape, &starts, &[0], &name);
    });
}

#[test]
fn infinite_operands_in_formats_without_a_quick_kernel() {
    let values = [f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1.5, -3.0];
    let equations = ["a + b", "a - b", "a * b", "a", "sigmoid(a)", "tanh(a)", "(a + 1) * b - a"];
    let formats = ["bf16:sr", "e15m7:rtz", "e15m7:sat", "mpfr27:rup", "e4m3fn:sr", "q0.7:sr", "fp32:rdn+fused"];
    iproduct!(equations, formats).collect_vec().into_par_iter().for_each(|(equation, format)| {
        // Each pair has a run to itself, since a fault in one element ends the comparison.
        // Pairs of doubles leave a huge number in doubt: here in the first block alone, or in every block.
        for (pair, every) in iproduct!(iproduct!(values, values), [100, 9]) {
            let pairs = [(1e200, 1e190)].into_iter().chain(std::iter::repeat_n(pair, every - 1)).collect_vec();
            let precision = format!("{format}+store=fp64");
            let (tape, starts) = tape_of_pairs(&format!("g = {equation}"), &precision, &pairs);
            assert_engines_agree(&tape, &starts, &[0], &format!("{equation} in {precision}"));
        }
    });
}

/// Terms that cancel leave a zero whose sign depends on the mode.
#[test]
fn terms_that_cancel_in_every_mode() {
    let file = format!(
        "alphabet = ['a']\nequations = 'state h; g = U @ h; g = outer(g + 1, h) @ U[0]; g = sum(outer(g + 1, h * U[0]), axis=1)'\n\
         weights.U = {:?}",
        [[1, -1]; 9]
    );
    let bases = ["fp16", "fp32", "fp64", "mpfr30", "e15m7"];
    let cases = iproduct!(bases, MODES, ["", "+fused", "+fma", "+acc=exact"]).collect_vec();
    cases.into_par_iter().for_each(|(base, mode, option)| {
        let precision = format!("{base}:{mode}{option}");
        let starts = [1.0, -3.0, 0.0, -0.0].map(|x| vec![Value::Double(x); 2]);
        assert_engines_agree(&tape(&file, &precision), &starts, &[0], &precision);
    });
}

/// Products and sums on both sides of the least normal number, and of the largest.
#[test]
fn stochastic_sums_at_the_ends_of_the_normal_range() {
    let file = format!(
        "alphabet = ['a']\nequations = 'state h; g = U @ h'\nweights.U = {:?}",
        [[1.0, 0.875], [1.0, 1.125], [1.25, -1.125], [0.5, 0.5625]]
    );
    for name in ["e4m3:sr", "e4m3:ftz:sr", "e4m3fn:sat:sr", "e4m3fnuz:sr"] {
        let values = numbers::all_values(&numbers::format(name));
        for x in values.into_iter().filter(|x| x.is_finite()) {
            // Each lane has other draws.
            assert_engines_agree(&tape(&file, name), &vec![vec![Value::Double(x); 2]; 16], &[0], name);
        }
    }
}

#[test]
fn tables_on_every_16_bit_input() {
    ["fp16", "bf16", "q5.10", "e6m9:rtz", "uq8.8:rup", "bf16:rdn"].into_par_iter().for_each(|name| {
        // Each value twice over, so that entries are both filled and read.
        let values = numbers::all_values(&numbers::format(name));
        let pairs = values.iter().copied().zip(values.iter().rev().copied()).collect_vec();
        let (tape, starts) = tape_of_pairs("g = sigmoid(a); g = sigmoid(b); g = tanh(a); g = tanh(b)", name, &pairs);
        let grids = double::DoubleRounding::for_each(tape.instructions.iter().map(|instruction| &instruction.format));
        let kernels = Kernels::<f32>::plan(&tape, &grids, Isa::best());
        assert!((0..4).all(|site| kernels.has(site)), "{name}");
        assert_engines_agree(&tape, &starts, &[0], name);
    });
}

#[test]
fn sigmoid_and_tanh_in_formats_too_wide_for_a_table() {
    let formats =
        ["fp64", "fp32", "fp32:rtz", "fp32:rup", "e9m36", "q7.24", "ap_fixed<32,1>", "fp128", "mpfr64:rdn", "mpfr300"];
    formats.into_par_iter().chain(["mpfr42:rtz", "e20m2:rup", "mpfr30:sr", "e10m39:rdn"]).for_each(|name| {
        let (mut rng, format) = (numbers::rng(0), numbers::format(name));
        let mut operand = || {
            let scale = *[0.0, 1e-40, 1e-9, 0.01, 1.0, 1.0, 5.0, 20.0, 40.0, 110.0, 800.0, f64::INFINITY]
                .choose(&mut rng)
                .unwrap();
            let value = format.round(&Value::Double(scale * rng.random_range(-1.0..1.0)), 0).0;
            value.as_double().filter(|x| !x.is_nan()).unwrap_or(0.0)
        };
        let pairs = (0..8000).map(|_| (operand(), operand())).collect_vec();
        let (tape, starts) = tape_of_pairs("g = sigmoid(a); g = tanh(b)", name, &pairs);
        assert_engines_agree(&tape, &starts, &[0], name);
    });
}

/// Vectors of one scale at a time, so that each shortcut is taken, and left at its limits.
#[test]
fn matrix_products_at_every_scale() {
    (0..900u64).into_par_iter().for_each(|seed| {
        let mut rng = numbers::rng(seed);
        let name = format!(
            "e{}m{}:{}",
            rng.random_range(2..=9),
            rng.random_range(1..=[26, 11, 51, 11][seed as usize % 4]),
            ["rne", "rtz"][seed as usize % 3 / 2]
        );
        let (format, mut few_bits) = (numbers::format(&name), numbers::rng(seed));
        let mut number = |exp: i32| {
            f64::from(few_bits.random_range(-9..=9)) / *[8.0, 7.0].choose(&mut few_bits).unwrap() * 2f64.powi(exp)
        };
        let rows = (0..9).map(|_| (0..9).map(|_| number(rng.random_range(-3..=0))).collect_vec()).collect_vec();
        let tape = tape(&format!("alphabet = ['a']\nequations = 'state h; h = U @ h'\nweights.U = {rows:?}"), &name);
        let envelope = crate::number::Envelope::of(&format);
        let start = |_| {
            let exp = [envelope.unit + rng.random_range(0..40), 0, envelope.top - rng.random_range(0..24)]
                [rng.random_range(0..3)];
            (0..9).map(|_| format.round(&Value::Double(number(exp as i32)), 0).0).collect()
        };
        assert_engines_agree(&tape, &(0..12).map(start).collect_vec(), &[0, 0], &format!("{name}, seed {seed}"));
    });
}

/// A sum or a product that is a hair from a tie, which the carrier would take for one.
#[test]
fn false_ties_in_floats_of_over_half_the_bits_of_a_carrier() {
    iproduct!([3, 4, 5, 6, 9], 10..=51).collect_vec().into_par_iter().for_each(|(exponent, fraction)| {
        let (name, ulp) = (format!("e{exponent}m{fraction}"), 2f64.powi(-fraction));
        let rows = [[1.0, 1.0], [1.0, -1.0], [1.0 + ulp, 0.0], [1.5 + ulp, 0.0], [1.5 - ulp, 0.0], [0.0, 0.5 + ulp]];
        let file = format!("alphabet = ['a']\nequations = 'state h; g = U @ h'\nweights.U = {rows:?}");
        let format = numbers::format(&name);
        let larges = [1.0, 1.0 + ulp, 1.5 - ulp, 1.5 + ulp, -2.0 + ulp];
        let smalls = iproduct!([0.25, 0.5, 1.5], [1.0 - ulp, 1.0, 1.0 + ulp]).map(|(ulps, hair)| ulps * hair * ulp);
        let starts = iproduct!(larges, smalls).flat_map(|(large, small)| [[large, small], [small, large]]);
        let starts = starts.map(|pair| pair.map(|x| format.round(&Value::Double(x), 0).0).to_vec()).collect_vec();
        assert_engines_agree(&tape(&file, &name), &starts, &[0], &name);
    });
}

/// A product or a sum passes the end of the range, and a later term would bring it back. Other rows stay in range.
#[test]
fn overflows_that_a_later_term_would_undo() {
    let names = ["e4m3", "e4m3fn", "e4m3fn:sat", "fp16", "e4m12", "e5m18:sat", "e3m21", "e5m25", "e6m40:sat"];
    let overflowing = [[1.0, 1.0, -1.0], [-1.0, 2.0, 0.0], [1.125, -1.0, 0.0]];
    iproduct!(names, overflowing, [0, 63, 64, 129]).collect_vec().into_par_iter().for_each(|(name, row, place)| {
        let mut rows = (0..130).map(|row| [0.125, f64::from(row % 5) / -32.0, 0.0]).collect_vec();
        rows[place] = row;
        let file = format!("alphabet = ['a']\nequations = 'state h; g = U @ h'\nweights.U = {rows:?}");
        let format = numbers::format(name);
        let largest = double::DoubleRounding::new(&format).ends[0];
        let start = |part: f64| vec![format.round(&Value::Double(part * largest), 0).0; 3];
        for part in [0.125, 0.25, 0.5, -0.5625, 0.875, -1.0] {
            assert_engines_agree(&tape(&file, name), &[start(part)], &[0], &format!("{name} at {part}"));
        }
    });
}

#[test]
fn a_matrix_of_more_rows_than_lanes() {
    let mut rng = numbers::rng(0);
    let file = samples::model(&mut rng, 70).replace("state h, c", "state h, c; h = tanh(U @ h)");
    for precision in ["fp16", "bf16+fma", "fp32", "q5.10", "fp16:rtz+acc=fp32"] {
        let tape = tape(&file, precision);
        assert_engines_agree(&tape, &[tape.start(Value::clone)[tape.state.range()].to_vec()], &[0, 1], precision);
    }
}

/// So large that its rows are converted as they are needed, and with a last block that is not full.
#[test]
fn a_matrix_that_is_kept_only_packed() {
    let (rows, columns, mut rng) = (70, 8000, numbers::rng(0));
    let weights: Vec<f32> = (0..rows * columns).map(|_| rng.random_range(-0.1..0.1)).collect();
    let matrix = Matrix::new(rows, columns, |at| Value::Double(weights[at].into())).unwrap();
    let constants = Constants { params: Vec::new(), weights: [("U".to_owned(), matrix.into())].into_iter().collect() };
    let dims = [rows, columns];
    let scope = graph::Scope {
        constants: [("U", &dims[..])].into_iter().collect(),
        inputs: vec![graph::Input::new("x", 1)],
        ..Default::default()
    };
    let graph = graph::check(&graph::parse_cell(&Place::new("", "state h; g = U @ h")).unwrap(), None, &scope).unwrap();
    ["fp16", "fp64", "mpfr70"].into_par_iter().for_each(|name| {
        let tape = tape::lower(&graph, &constants, &[&name.parse().unwrap()]).unwrap();
        let start = (0..columns).map(|at| Value::Double((at % 13) as f64 / 8.0 - 0.75)).collect();
        assert_engines_agree(&tape, &[start], &[0], name);
    });
}

#[test]
fn every_arithmetic_honours_its_deadline() {
    let word = Word(vec![(vec![0], u64::MAX.into())]);
    for precision in ["fp16", "fp64", "q31.32", "mpfr100", "exact"] {
        let tape = tape("alphabet = ['a']\nequations = 'state s; s = 1 - s'", precision);
        let cancel = Arc::new(AtomicBool::new(false));
        let settings = Settings { deadline: Deadline::new(None, Some(cancel.clone())), ..Settings::default() };
        let end = super::trace(&tape, settings, Input::Word(&word), &[&tape.runs[0].states[0]], |sample| {
            cancel.store(sample.step >= 100, Relaxed);
            Ok(())
        });
        assert!(end.is_err_and(|error| error.is_interrupted()), "{precision}");
    }
}

#[test]
fn the_common_formats_have_a_kernel_for_every_instruction() {
    let file = include_str!("../../benches/lstm10.toml");
    for precision in
        ["fp16", "bf16", "fp32", "fp64", "q5.10", "e6m9:rtz", "e4m3fn", "bf16+acc=fp32", "ap_fixed<16,6>+fused"]
    {
        let tape = tape(file, precision);
        let grids = double::DoubleRounding::for_each(tape.instructions.iter().map(|instruction| &instruction.format));
        let kernels = Kernels::<f64>::plan(&tape, &grids, Isa::best());
        assert!((0..tape.instructions.len()).all(|site| kernels.has(site)), "{precision}");
    }
}

/// Whether a tape's words run side by side, which they do only where kernels serve it.
struct HasLanes;

impl Job for HasLanes {
    type Output = bool;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> bool {
        program.lanes() > 1
    }
}

/// Every lane holds a usual value, so that the loops for results that are doubles are taken, and none in doubt hides them.
#[test]
fn an_lstm_in_every_lane_in_formats_without_a_quick_kernel() {
    let bases = [
        "bf16:sr",
        "q3.6:sr",
        "e4m3fn:sr",
        "fp16:ftz:sr",
        "q31.32",
        "q15.16:rdn",
        "ap_fixed<32,16>+fused",
        "ap_fixed<28,3>",
    ];
    let others = [
        "mpfr9",
        "mpfr30:rdn+fma",
        "e15m16:halfup",
        "bf16:rdn+fused",
        "fp32+fused",
        "fp16+acc=exact",
        "fp64:rup",
        "fp64+fused",
        "mpfr32:sr",
        "mpfr48:sr",
        "fp32:sr",
        "e4m12:sr",
        "e20m2:rup",
        "e5m5:ftz:sr",
        "uq24.8:wrap:sr",
        "mpfr27+acc=e2m6",
        "mpfr29+acc=exact",
        "ap_fixed<30,5>+fused",
        "q7.8+f=fp16",
    ];
    bases.into_par_iter().chain(others).for_each(|precision| {
        let (tape, mut rng) = (tape(include_str!("../../benches/lstm10.toml"), precision), numbers::rng(0));
        // A sum of products of 106 bits is seldom a pair of doubles.
        assert_eq!(run_on(Isa::best(), &tape, Settings::default(), HasLanes), precision != "fp64+fused", "{precision}");
        let format = tape.runs[0].states[0].format.for_constants();
        let mut start =
            || (0..tape.state.len).map(|_| format.round(&Value::Double(rng.random_range(-1.0..1.0)), 0).0).collect();
        assert_engines_agree(&tape, &(0..64).map(|_| start()).collect_vec(), &[0, 1], precision);
    });
}

/// Every operation, on unrounded operands that are pairs of doubles or just too long for one.
#[test]
fn operations_on_unrounded_sums_and_products() {
    let [p, q] = ["(a * b + a)", "(a - b * b)"];
    let equations = format!(
        "g = {p} + {q}; g = {p} - {p}; g = {p} - a * b; g = {p} * b; g = a * {q}; g = {p} * {q}; g = {p} / {q}; g = {p} / {p}; \
         g = sigmoid({p}); g = tanh({q}); g = sqrt({p}); g = relu({q}) + b; g = abs({p}) - a; g = -{q}; g = max({p}, a); \
         g = floor({q}); g = {p} > a; g = fma({p}, a, {q}); g = fma(a, b, {q}); y = sum({p}) + {q} @ b"
    );
    let bases = ["fp32", "bf16", "mpfr29", "e11m40", "fp64", "q7.22", "q3.27:wrap", "e5m20:ftz"];
    iproduct!(bases, MODES).enumerate().collect_vec().into_par_iter().for_each(|(seed, (base, mode))| {
        let (mut rng, format) = (numbers::rng(seed as u64), numbers::format(base));
        let mut operand = || {
            let scale = *[0.0, 1e-30, 1e-12, 1e-4, 1.0, 1.0, 1.0, 20.0, 1e9].choose(&mut rng).unwrap();
            let any: f64 = scale * rng.random_range(-1.0..1.0);
            let number = *[any, any, any, any, any.round(), any.signum()].choose(&mut rng).unwrap();
            format.round(&Value::Double(number), 0).0.approximate()
        };
        let pairs = (0..200).map(|_| (operand(), operand())).collect_vec();
        let precision = format!("{base}:{mode}+fused");
        let (tape, starts) = tape_of_pairs(&equations, &precision, &pairs);
        assert_engines_agree(&tape, &starts, &[0], &precision);
    });
}

/// In a format that rounds nothing, a result that underflows a double must not be taken for exact.
#[test]
fn exact_results_at_the_ends_of_a_double() {
    let sizes = [0.0, 3e-320, 1e-300, 1e-200, 1e-110, 0.75, 1.0, 3.0, 3e110, 3e207, 1e308];
    let pairs = iproduct!(sizes, sizes).collect_vec();
    let (tape, starts) = tape_of_pairs("g = a / b; g = a * b; g = a - b; g = fma(a, b, -a)", "fp64+g=exact", &pairs);
    assert_engines_agree(&tape, &starts, &[0], "exact");
}

/// The overflows of a word from some start, in order.
struct Overflows<'a>(&'a [Value]);

impl Job for Overflows<'_> {
    type Output = Vec<(Option<usize>, usize)>;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let mut machine = Machine::watching_overflow(program);
        machine.load(0, &self.0.iter().map(A::Number::from_value).collect_vec(), 0);
        machine.step(0).unwrap();
        // After a fault the word has failed.
        let is_sound = machine.first_invalid.is_none();
        machine.take_overflows().map(|overflow| (overflow.site, overflow.element)).filter(|_| is_sound).collect()
    }
}

#[test]
fn kernels_hide_no_overflow_and_invent_none() {
    let found = (0..600u64).into_par_iter().map(|seed| {
        let mut rng = numbers::rng(seed);
        let file = if seed % 3 == 0 { samples::matrix_model(&mut rng, 5) } else { samples::model(&mut rng, 9) };
        let precision = samples::precision(&mut rng);
        let tape = tape(&file, &precision);
        let start = &random_starts(&mut rng, &tape, 1)[0];
        let [want, got] = [Engine::Reference, Engine::Auto]
            .map(|engine| run_on(Isa::best(), &tape, Settings { engine, ..Settings::default() }, Overflows(start)));
        assert_eq!(got, want, "{precision}, seed {seed}:\n{file}");
        want.len()
    });
    assert!(found.sum::<usize>() > 1000);
}

/// What a batch puts out for each recording of `samples`, in two blocks, the second from a saved state.
fn rows_of(isa: Isa, tape: &Tape, engine: Engine, watched: &[tape::Span], samples: &[[Numbers; 2]]) -> Vec<Output> {
    let mut outputs = vec![Output::default(); samples.len()];
    with_batches_on(isa, tape, Settings { engine, seed: 7, ..Settings::default() }, watched, true, |batches| {
        let block = |position: usize| samples.iter().map(|blocks| blocks[position].clone()).collect_vec();
        let (mut first, mut second, mut states) =
            (batches.batch(samples.len()), batches.batch(samples.len()), Numbers::default());
        first.start(&mut outputs).unwrap();
        first.read(&block(0), &mut outputs).unwrap();
        first.save(&mut states);
        second.restore((samples[0][0].len() / tape.input.len) as u64, &states);
        second.read(&block(1), &mut outputs).unwrap();
    });
    outputs
}

/// Compares the variables of `watched` at each step of some recordings.
fn assert_batches_agree(rng: &mut impl Rng, tape: &Tape, watched: &[&str], recordings: usize, context: &str) {
    assert_blocks_agree(rng, tape, watched, (recordings, [3, 2]), context);
}

/// Each recording is read in two parts, of so many steps.
fn assert_blocks_agree(
    rng: &mut impl Rng,
    tape: &Tape,
    watched: &[&str],
    (recordings, steps): (usize, [usize; 2]),
    context: &str,
) {
    let watched = watched.iter().map(|name| tape.runs[0].variable(name).unwrap().span).collect_vec();
    let mut block = |steps: usize| {
        let mut numbers = Numbers::default();
        let sample = |_| rng.random_range(-1.0..1.0) * *[1.0, 1.0, 1.0, 1.0, 0.0, 1e-6, 30.0].choose(rng).unwrap();
        numbers.extend((0..steps * tape.input.len).map(sample));
        numbers
    };
    let samples = (0..recordings).map(|_| steps.map(&mut block)).collect_vec();
    let want = rows_of(Isa::best(), tape, Engine::Reference, &watched, &samples);
    let width: usize = watched.iter().map(|span| span.len).sum();
    for isa in Isa::available() {
        for (got, want) in rows_of(isa, tape, Engine::Auto, &watched, &samples).iter().zip_eq(&want) {
            assert_eq!(
                (got.invalid_at, got.too_large_at),
                (want.invalid_at, want.too_large_at),
                "on {isa:?} in {context}"
            );
            // After a fault the rows are never looked at.
            let sound = want.invalid_at.into_iter().chain(want.too_large_at).min();
            let sound = sound.map_or(1 + steps[0] + steps[1], |step| step as usize);
            for at in 0..sound * width {
                let (got, want) = (got.rows.get(at), want.rows.get(at));
                assert!(got.identical(&want), "number {at} is {got}, not {want}, on {isa:?} in {context}");
            }
        }
    }
}

fn signal_tape(file: &str, precision: &str) -> Arc<Tape> {
    let model = Model::from_text(file).and_then(|model| model.reading(true)).unwrap_or_else(|error| panic!("{error}"));
    let tape = model.0.tape(&model.0.params, &[&precision.parse().unwrap()]).unwrap();
    assert!(!tape.runs[0].samples.is_empty());
    tape
}

fn reading_samples(file: &str) -> String {
    file.replace("alphabet = ['a', 'b']\ntask = 'anbn'", "inputs = 2")
}

/// One recording runs by a schedule, in chains, and thirteen side by side.
#[test]
fn random_cells_on_recordings() {
    (0..1200u64).into_par_iter().for_each(|seed| {
        let mut rng = numbers::rng(seed);
        let units = *[1, 3, 8, 8, 11, 17].choose(&mut rng).unwrap();
        let (file, precision) = (reading_samples(&samples::model(&mut rng, units)), samples::precision(&mut rng));
        let (tape, recordings) = (signal_tape(&file, &precision), if seed % 40 == 0 { 13 } else { 1 });
        assert_batches_agree(
            &mut rng,
            &tape,
            &["y", "h", "c"],
            recordings,
            &format!("{precision}, seed {seed}:\n{file}"),
        );
    });
}

/// Layers before, between and after feedback loops, with delays of every kind.
fn layered_model(rng: &mut impl Rng) -> String {
    let layers = [
        "state a@[2, 5]; m@ = concat(a@, v[:, None], axis=1); v = conv(K, m@, b, dilation=2)[:, -1]; a@ = m@[:, 1:]",
        "state a@[2] = 0.25, d@[2]; t@ = v - 0.5 * d@; d@ = a@; a@ = v; v = t@",
        "state a@[2] = 0.5, d@[2]; t@ = v + 0.5 * a@ - 0.25 * d@; d@ = a@; a@ = t@; v = t@ + d@",
        "state a@[2] = 0.5, d@[2]; t@ = a@ * d@; a@ = v; d@ = v; v = v + t@",
        "state a@[2]; a@ = tanh(U @ a@ + U @ v + b); v = a@ * sigmoid(v)",
        "state a@[3]; t@ = 0.5 * a@[1:] + v; a@ = [v[0], t@[1], t@[0]]; v = t@",
        "state a@[2] = 1; v = v * a@; a@ = [0.75, 0]",
        "state a@[2, 2]; a@ = 0.5 * a@ + outer(v, b); v = a@ @ v + sum(a@, axis=0)",
        "state a@[2] = 1; v = v + a@; a@ = a@[::-1]",
        "v = (outer(v, x) @ U)[:, 0] + (U @ outer(x, v))[1] + (2 * U) @ v",
        "v = outer(v, v) @ x",
        "v = (v - sum(v) / 2) / sqrt(sum(v ** 2) + 0.001) - max(v)",
        "v = where(v > 0, softplus(v), erf(v) / x) + fma(v, b, x)",
        "v = where(x > 0, log(x), exp(-abs(v))) + b[floor(1.9 * satlin(v))] + v % 0.3",
    ];
    let layer = |position: usize| {
        layers.choose(rng).unwrap().replace(" @ ", "#").replace('@', &position.to_string()).replace('#', " @ ")
    };
    let layers = (0..4).map(layer).join("\n").replace("; ", "\n");
    format!(
        "inputs = 2\nequations = '''\nstate h[2]\nv = x\n{layers}\nc = v + h\nh = v\n'''\nreadout = 'U @ h + x'\n[weights]\n\
         U = [[0.3, -0.7], [0.45, 0.2]]\nb = [0.1, -0.6]\nK = [[[0.5, 0.1, -0.3], [0, 0.9, 0.2]], [[1, -0.4, 0.3], [0.7, 0, -1]]]"
    )
}

/// The parts have whole blocks, short blocks, and steps that are left over.
#[test]
fn layers_a_block_of_steps_at_a_time() {
    let has_plan = |seed: u64| {
        let mut rng = numbers::rng(seed);
        let file = match seed % 8 {
            0 => reading_samples(&samples::model(&mut rng, 9)),
            1 => reading_samples(&samples::matrix_model(&mut rng, 3)),
            _ => layered_model(&mut rng),
        };
        let usual = ["fp32", "fp64", "fp16+acc=fp32", "bf16", "bf16:sr", "q7.8+acc=q15.16", "fp32+v=int8/scale=0.02"];
        let precision = match seed % 7 {
            0 => Precision::uniform("fp64", Format::standing_in(StandIn::ShakenDouble)),
            1..=3 => {
                samples::precision(&mut rng).replace("+g=", if seed % 8 < 2 { "+g=" } else { "+v=" }).parse().unwrap()
            }
            _ => usual[..6 + usize::from(seed % 8 >= 2)].choose(&mut rng).unwrap().parse().unwrap(),
        };
        let model =
            Model::from_text(&file).and_then(|model| model.reading(true)).unwrap_or_else(|error| panic!("{error}"));
        let tape = model.0.tape(&model.0.params, &[&precision]).unwrap();
        if !tape.envelope.within(&Envelope::F64) {
            return false;
        }
        let steps = [rng.random_range(13..80), rng.random_range(13..80)];
        assert_blocks_agree(
            &mut rng,
            &tape,
            &["y", "h", "c"],
            (1, steps),
            &format!("{precision}, seed {seed}:\n{file}"),
        );
        Plan::<f64>::new(&tape, (&[], true), &|_| Value::ZERO, &|_, _, _| None).is_some()
    };
    let planned = (0..400).into_par_iter().filter(|seed| has_plan(*seed)).count();
    assert!(planned > 180, "{planned}");
}

#[test]
fn no_plan_has_far_more_state_than_its_model() {
    let has_plan = |equations: &str| {
        let tape = signal_tape(&format!("inputs = 1\nequations = '{equations}'"), "fp16");
        Plan::<f32>::new(&tape, (&[], true), &|_| Value::ZERO, &|_, _, _| None).is_some()
    };
    assert!(has_plan("state d[2000]; y = tanh(x + d[0]); d = concat(d[1:], [x])"));
    assert!(!has_plan("state d[2000]; y = tanh(x + d[0]); d = concat(d[1:], [y])"));
    assert!(!has_plan("state d[40], h[300]; h = 0.5 * h + d[0]; d = concat(d[1:], [h[0]]); y = sin(h) * cos(h) + x"));
}

/// The weights have several blocks, and rows that are left over.
#[test]
fn large_products_in_a_block() {
    let rng = &mut numbers::rng(0);
    let mut matrix = |rows: usize, columns: usize| {
        let mut row =
            || format!("[{}]", (0..columns).map(|_| format!("{:.3}", rng.random_range(-1.0..1.0))).join(", "));
        (0..rows).map(|_| row()).join(", ")
    };
    let equations = "state h; c = W @ x; h = reshape(c, 10, 7) @ V";
    let file =
        format!("inputs = 5\nequations = '{equations}'\n[weights]\nW = [{}]\nV = [{}]", matrix(70, 5), matrix(7, 6));
    ["fp32", "fp64", "fp64+weights=bf16", "bf16", "fp32+fma", "int8+acc=int32"].into_par_iter().for_each(|precision| {
        assert_blocks_agree(
            &mut numbers::rng(1),
            &signal_tape(&file, precision),
            &["h", "c"],
            (1, [20, 14]),
            precision,
        );
    });
}

/// What stands in for the true values runs on kernels too.
#[test]
fn random_cells_in_shaken_doubles_and_rationals() {
    (0..400u64).into_par_iter().for_each(|seed| {
        let mut rng = numbers::rng(seed);
        let units = *[1, 3, 8, 11].choose(&mut rng).unwrap();
        let file = if seed % 3 == 0 { samples::matrix_model(&mut rng, 3) } else { samples::model(&mut rng, units) };
        let precision = match seed % 20 {
            0 => Precision::rational(256, true),
            _ => Precision::uniform("fp64", Format::standing_in(StandIn::ShakenDouble)),
        };
        let (precision, context) = (precision.in_role(Role::Reference), format!("seed {seed}:\n{file}"));
        let lower = |model: Model| model.0.tape(&model.0.params, &[&precision]).unwrap();
        let tape = lower(Model::from_text(&file).unwrap());
        assert_engines_agree(
            &tape,
            &[tape.start(Value::clone)[tape.state.range()].to_vec()],
            &[0, 0, 1, 1, 0],
            &context,
        );
        if seed % 3 != 0 {
            let tape = lower(Model::from_text(&reading_samples(&file)).unwrap().reading(true).unwrap());
            assert_batches_agree(&mut rng, &tape, &["y", "h", "c"], if seed % 10 == 1 { 13 } else { 1 }, &context);
        }
    });
}

#[test]
fn matrix_states_in_strips() {
    let updates = [
        "S = 0.9 * S; S = S + outer(v - S @ k, k); o = S @ q",
        "S = S * k + outer(v, q); o = S @ q + tanh(S @ k)",
        "o = S @ q; S = outer(o + v, k) + v[:, None] * S",
        "g = outer(v, k); S = g + S; o = (S - g) @ q * sum(v @ S)",
        "o = S[:, 0] + v; S = S * 0.5 + outer(o, S[1] + k)",
        "g = S @ k; S = tanh(S + outer(v, k)); o = g + S @ q",
    ];
    let precisions =
        ["fp32+store=bf16", "fp64", "fp32+store=fp16:sr", "fp32+store=int8:sr/row", "fp32+store=nvfp4", "bf16+fma"];
    let cases = iproduct!(updates, precisions).enumerate().collect_vec();
    cases.into_par_iter().for_each(|(seed, (update, precision))| {
        // Each has several strips and a short last one. The first has whole tiles too.
        let (rows, columns) = [(37, 128), (70, 70), (19, 210), (37, 128), (70, 70)][seed % 5];
        let inputs = format!("inputs = {{ q = {columns}, k = {columns}, v = {rows} }}");
        let tape = signal_tape(&format!("{inputs}\nequations = 'state S[{rows}, {columns}]; {update}'"), precision);
        let watched = if seed % 4 == 0 { &["o", "S"][..] } else { &["o"] };
        assert_batches_agree(&mut numbers::rng(seed as u64), &tape, watched, 1, &format!("{precision}: {update}"));
    });
}

/// Its strips have pairs of tiles, single tiles, and rows that are left over.
#[test]
fn a_decay_joined_to_a_product() {
    let cases = iproduct!([(37, 128), (112, 80), (20, 256)], ["fp32+store=bf16", "fp64"]).collect_vec();
    cases.into_par_iter().for_each(|((rows, columns), precision)| {
        let file = format!(
            "inputs = {{ q = {columns}, k = {columns}, v = {rows} }}\n\
             equations = 'state S[{rows}, {columns}]; S = 0.9 * S; S = S + outer(v - S @ k, k); o = S @ q'"
        );
        assert_batches_agree(&mut numbers::rng(0), &signal_tape(&file, precision), &["o"], 1, &file);
    });
}

#[test]
fn a_delta_rule_takes_one_pass_for_each_product_and_writes_its_state_in_place() {
    let tape = signal_tape(include_str!("../../benches/delta128.toml"), "fp64");
    let schedule = Schedule::<f64>::new(&tape, &[], Format::FP64, |_| true, |_| Vec::new());
    assert!(schedule.strips.iter().any(|pass| pass.outer.is_some()));
    assert!(schedule.strips.iter().any(|pass| pass.decay.is_some()));
    assert!(schedule.stores.iter().all(|store| store.1.len < 128 * 128));
}
