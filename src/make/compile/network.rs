//! A layer of units in the making, and its weights.

use itertools::Itertools;

use super::target::{Target, Units};
use crate::model::blueprint::{Blueprint, Entry};
use crate::task::automaton::Count;

/// About tanh(1), which a gated unit shows when it is on.
const GATED_ON: f64 = 0.75;

/// A weighted sum of units, and a constant. Every number here is a short binary fraction, so all is exact.
#[derive(Clone, Default)]
pub struct Sum {
    pub terms: Vec<(usize, f64)>,
    pub constant: f64,
}

impl Sum {
    pub fn of(unit: usize) -> Self {
        Self { terms: vec![(unit, 1.0)], constant: 0.0 }
    }

    pub fn plus(mut self, other: &Self, factor: f64) -> Self {
        self.terms.extend(other.terms.iter().map(|&(unit, weight)| (unit, weight * factor)));
        self.shifted(other.constant * factor)
    }

    pub fn times(&self, factor: f64) -> Self {
        Self::default().plus(self, factor)
    }

    pub fn shifted(self, by: f64) -> Self {
        Self { constant: self.constant + by, ..self }
    }
}

/// A conjunction, as a sum of units taken for 0 or 1: 0 if it holds, and otherwise at most -1.
pub struct Condition(Sum);

impl Condition {
    pub fn of(truth: Sum) -> Self {
        Self(truth.shifted(-1.0))
    }

    pub fn never() -> Self {
        Self::of(Sum::default())
    }

    pub fn require(&mut self, truth: &Sum) {
        self.0 = std::mem::take(&mut self.0).plus(truth, 1.0).shifted(-1.0);
    }

    pub fn forbid(&mut self, truth: &Sum) {
        self.0 = std::mem::take(&mut self.0).plus(truth, -1.0);
    }

    /// Above 0 unless the condition holds.
    pub fn shortfall(&self) -> Sum {
        self.0.times(-1.0)
    }
}

/// A number, plus a multiple of the param `gain`.
#[derive(Clone, Copy, Default)]
pub struct Weight {
    pub plain: f64,
    pub gains: f64,
}

impl Weight {
    pub fn plain(plain: f64) -> Self {
        Self { plain, gains: 0.0 }
    }

    pub fn gains(gains: f64) -> Self {
        Self { plain: 0.0, gains }
    }
}

impl From<Weight> for Entry {
    fn from(Weight { plain, gains }: Weight) -> Self {
        let multiple = match gains {
            0.0 => return Self::number(plain + 0.0),
            1.0 => "gain".to_owned(),
            -1.0 => "-gain".to_owned(),
            _ => format!("{gains} * gain"),
        };
        Self::Text(if plain == 0.0 { multiple } else { format!("{multiple} + {plain}") })
    }
}

#[derive(Clone, Default)]
pub struct Unit {
    /// The weight of each symbol; empty if all are 0.
    pub input: Vec<Weight>,
    /// The weights on `h`, and the bias: plain, and in gains.
    pub plain: Sum,
    pub gains: Sum,
    /// For a gated unit that counts, what each symbol does.
    pub counts: Option<Vec<Count>>,
}

pub struct Network {
    pub kind: Units,
    inputs: usize,
    units: Vec<Unit>,
    labels: Vec<String>,
    starts_on: Vec<usize>,
    /// A first unit that is always 1 and carries every bias. A bias added last would cost a stack its low bits.
    one: Option<usize>,
}

impl Network {
    pub fn new(kind: Units, inputs: usize, bias_first: bool) -> Self {
        let mut network =
            Self { kind, inputs, units: Vec::new(), labels: Vec::new(), starts_on: Vec::new(), one: None };
        if bias_first {
            let one = network.push("always 1".to_owned(), Unit { plain: Sum::of(0), ..Unit::default() });
            network.start_on(one);
            network.one = Some(one);
        }
        network
    }

    pub fn len(&self) -> usize {
        self.units.len()
    }

    pub fn push(&mut self, label: String, unit: Unit) -> usize {
        self.units.push(unit);
        self.labels.push(label);
        self.units.len() - 1
    }

    /// Adds a unit whose weights are set later.
    pub fn add(&mut self, label: String) -> usize {
        self.push(label, Unit::default())
    }

    pub fn start_on(&mut self, unit: usize) {
        self.starts_on.push(unit);
    }

    /// A sum of the units' own values that is above 0 just when `condition` holds.
    pub fn sign(&self, condition: &Condition) -> Sum {
        let Sum { terms, constant } = &condition.0;
        match self.kind {
            Units::Gated => Sum { terms: terms.clone(), constant: (constant + 0.5) * GATED_ON },
            Units::Tanh => {
                let constant = terms.iter().map(|term| term.1).sum::<f64>() + 2.0 * constant + 1.0;
                Sum { terms: terms.clone(), constant }
            }
            Units::Relu | Units::Satlin => condition.0.clone().shifted(1.0),
        }
    }

    fn unless(&self, symbol: Option<usize>, gains: f64) -> Vec<Weight> {
        (0..self.inputs).map(|other| Weight::gains(if Some(other) == symbol { 0.0 } else { -gains })).collect()
    }

    /// Makes `unit` turn on when `symbol` is read and `condition` held before it.
    pub fn set(&mut self, unit: usize, condition: &Condition, symbol: Option<usize>) {
        let (sign, none) = (self.sign(condition), Sum::default());
        let (input, plain, gains) = match self.kind {
            Units::Gated => (self.unless(symbol, 1.0), none, sign),
            Units::Tanh => (self.unless(symbol, 0.5), none, sign.times(0.25)),
            Units::Relu | Units::Satlin => (self.unless(symbol, 1.0), sign, none),
        };
        self.units[unit] = Unit { input, plain, gains, counts: None };
    }

    /// Makes a linear `unit` take `value`, which is at most `most`, when it would turn on, and otherwise 0.
    pub fn set_value(&mut self, unit: usize, (value, most): (Sum, f64), condition: &Condition, symbol: usize) {
        let (input, plain) = (self.unless(Some(symbol), most), value.plus(&condition.0, most));
        self.units[unit] = Unit { input, plain, ..Unit::default() };
    }

    /// The weights of a sum on each unit, and its bias.
    fn spread(&self, sum: &Sum) -> (Vec<f64>, f64) {
        let mut row = vec![0.0; self.len()];
        sum.terms
            .iter()
            .copied()
            .chain(self.one.map(|one| (one, sum.constant)))
            .for_each(|(unit, weight)| row[unit] += weight);
        (row, if self.one.is_some() { 0.0 } else { sum.constant })
    }

    /// The weights of one gate of a unit.
    fn gate(unit: &Unit, gate: &String, target: &Target) -> Unit {
        let held = |gains: f64| Unit { gains: Sum::default().shifted(gains), ..Unit::default() };
        let (Some(counts), Some(gates)) = (&unit.counts, &target.counter) else {
            let level = if target.open.contains(gate) { 1.0 } else { -1.0 };
            return if target.test.contains(gate) { unit.clone() } else { held(level) };
        };
        let level: fn(Count) -> f64 = match gate {
            _ if *gate == gates.keep => |count| if count == Count::Reset { -1.0 } else { 1.0 },
            _ if *gate == gates.add => |count| if count.step() == 0 { -1.0 } else { 1.0 },
            _ if *gate == gates.step => |count| count.step().into(),
            _ => return held(1.0),
        };
        Unit { input: counts.iter().map(|&count| Weight::gains(level(count))).collect(), ..Unit::default() }
    }

    pub fn write(&self, file: &mut Blueprint, target: &Target) {
        self.labels.iter().enumerate().for_each(|(unit, label)| _ = file.comment(&format!("unit {unit}: {label}")));
        for gate in target.test.iter().chain(&target.open).chain(&target.shut) {
            let (mut inputs, mut rows, mut biases) = (Vec::new(), Vec::new(), Vec::new());
            for unit in self.units.iter().map(|unit| Self::gate(unit, gate, target)) {
                let (plain, gains) = (self.spread(&unit.plain), self.spread(&unit.gains));
                inputs.push(unit.input.into_iter().pad_using(self.inputs, |_| Weight::default()).collect());
                rows.push(plain.0.into_iter().zip(gains.0).map(|(plain, gains)| Weight { plain, gains }).collect());
                biases.push(Weight { plain: plain.1, gains: gains.1 }.into());
            }
            for (kind, entries) in [("W", inputs), ("U", rows), ("b", biases)] {
                file.set(&format!("{kind}{gate}"), Entry::List(entries));
            }
        }
        let levels = match self.kind {
            Units::Gated => [0.0, GATED_ON],
            Units::Tanh => [-1.0, 1.0],
            Units::Relu | Units::Satlin => [0.0, 1.0],
        };
        let start = |unit| Weight::plain(levels[usize::from(self.starts_on.contains(&unit))]);
        file.set("h0", (0..self.len()).map(start).collect::<Entry>());
    }

    /// Writes the matrix and the bias that give `sums` from `h`.
    pub fn write_sums(&self, file: &mut Blueprint, [matrix, bias]: [&str; 2], sums: &[Sum]) {
        let row = |sum| self.spread(sum).0.into_iter().map(Weight::plain).collect::<Entry>();
        file.set(matrix, sums.iter().map(row).collect::<Entry>());
        file.set(bias, sums.iter().map(|sum| Weight::plain(self.spread(sum).1)).collect::<Entry>());
    }
}
