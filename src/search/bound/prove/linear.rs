//! The linear part of a circuit. Each node is an affine form in the states and in *sources*: the samples, the error of
//! each rounding, and the result of each operation that is not linear. Intervals lose all that these forms keep.

use itertools::{EitherOrBoth, Itertools};
use nalgebra::DMatrix;

use super::circuit::{Circuit, Id, Node};
use super::response::{Gain, Responses, Row};
use crate::number::{Interval, Op};

/// The most terms in all forms together, and the most states that are followed through time.
const MOST_TERMS: usize = 1 << 21;
const MOST_STATES: usize = 512;
/// A loop must die away within 2 to this power of steps, or else it is left to the boxes.
const LONGEST_MEMORY: u32 = 21;

/// Stands for a source that is always 1.
const ONE: Id = Id::MAX;

/// The factor of each state and source, by its node and in that order. A rounding's own node stands for its error.
type Form = Vec<(Id, Interval)>;

fn scaled(form: &Form, factor: Interval) -> Form {
    form.iter().map(|(node, own)| (*node, *own * factor)).filter(|term| term.1 != Interval::ZERO).collect()
}

fn added(a: &Form, b: &Form) -> Form {
    let sum = |terms: EitherOrBoth<&(Id, Interval)>| terms.map_any(|a| *a, |b| *b).reduce(|a, b| (a.0, a.1 + b.1));
    a.iter().merge_join_by(b, |a, b| a.0.cmp(&b.0)).map(sum).filter(|term| term.1 != Interval::ZERO).collect()
}

/// The form of each node, or `None` if they are too long. A state to which `start_of` gives nothing is a source.
fn forms(circuit: &Circuit, start_of: impl Fn(Id) -> Option<Interval>) -> Option<Vec<Form>> {
    let (mut forms, mut terms): (Vec<Form>, _) = (Vec::new(), 0);
    // The value of each node that is the same at every step.
    let (mut values, mut is_constant) = (vec![Interval::BROKEN; circuit.nodes.len()], Vec::new());
    for (id, node) in circuit.nodes.iter().enumerate() {
        let varies = match *node {
            Node::Input(_) | Node::State | Node::Between(_) => true,
            Node::Round(_, rounding) | Node::Error(_, rounding) => circuit.grid(rounding).format.is_stochastic(),
            _ => false,
        };
        let value =
            (!varies && node.operands().iter().all(|of| is_constant[*of])).then(|| circuit.evaluate(id, &values));
        let value = value.flatten().filter(|value| value.is_bounded());
        is_constant.push(value.is_some());
        values[id] = value.unwrap_or(Interval::BROKEN);

        let own = || vec![(id, Interval::ONE)];
        let form = match *node {
            _ if is_constant[id] => scaled(&vec![(ONE, Interval::ONE)], values[id]),
            // A state that is followed counts from its start value.
            Node::State => added(&own(), &start_of(id).map(|start| (ONE, start)).into_iter().collect()),
            Node::Round(a, _) => added(&forms[a], &own()),
            Node::Apply(Op::Copy, [a, _]) | Node::Both([a, _]) => forms[a].clone(),
            Node::Apply(Op::Neg, [a, _]) => scaled(&forms[a], Interval::point(-1.0)),
            Node::Apply(Op::Add, [a, b]) => added(&forms[a], &forms[b]),
            Node::Apply(Op::Sub, [a, b]) => added(&forms[a], &scaled(&forms[b], Interval::point(-1.0))),
            Node::Apply(Op::Mul, [a, b] | [b, a]) if is_constant[b] => scaled(&forms[a], values[b]),
            Node::Apply(Op::Div, [a, b]) if (Interval::ONE / values[b]).is_bounded() => {
                scaled(&forms[a], Interval::ONE / values[b])
            }
            Node::Select([condition, _, b]) if values[condition] == Interval::ZERO => forms[b].clone(),
            Node::Select([condition, a, _]) if !values[condition].contains(0.0) => forms[a].clone(),
            _ => own(),
        };
        terms += form.len();
        if terms > MOST_TERMS {
            return None;
        }
        forms.push(if form.iter().all(|term| term.1.is_bounded()) {
            form
        } else {
            Vec::from([(id, Interval::BROKEN)])
        });
    }
    Some(forms)
}

/// What the forms say of one node.
struct Query {
    node: Id,
    /// On the sources of this step, by their position.
    direct: Row,
    /// On those of all earlier steps, for each channel.
    gains: Vec<(usize, Gain)>,
}

#[derive(Default)]
pub struct Linear {
    /// Their nodes, and [`ONE`].
    sources: Vec<Id>,
    /// Sources that reach the states in just the same way, or with the other sign.
    channels: Vec<Vec<(usize, f64)>>,
    queries: Vec<Query>,
}

impl Linear {
    /// For the nodes from `first` on, over at most `steps` steps. It says nothing if the circuit is too large for that.
    pub fn new(circuit: &Circuit, first: Id, steps: Option<u64>) -> Self {
        let mut followed = circuit.states.iter().filter(|state| state.start.is_bounded()).copied().collect_vec();
        // The second way to work out a number adds nothing here, and would double the states.
        let mut is_second = vec![false; circuit.nodes.len()];
        for node in &circuit.nodes[first..] {
            if let Node::Both([_, second]) = node {
                is_second[*second] = true;
            }
        }
        loop {
            let position = |node: Id| followed.binary_search_by_key(&node, |state| state.node).ok();
            let Some(forms) = forms(circuit, |node| Some(followed[position(node)?].start)) else {
                return Self::default();
            };
            let of_states =
                |form: &Form| form.iter().filter_map(|term| Some((position(term.0)?, term.1))).collect_vec();
            let feedback = followed.iter().map(|state| of_states(&forms[state.next])).collect_vec();
            let is_of_others = |node: Id| forms[node].iter().any(|term| term.0 != ONE && term.0 != node);
            let asked = (first..forms.len())
                .filter(|&node| !is_second[node] && (is_of_others(node) || position(node).is_some()));
            let asked = asked.collect_vec();

            let mut is_needed = vec![false; followed.len()];
            let mut open = asked.iter().flat_map(|node| of_states(&forms[*node])).map(|term| term.0).collect_vec();
            while let Some(state) = open.pop() {
                if !std::mem::replace(&mut is_needed[state], true) {
                    open.extend(feedback[state].iter().map(|term| term.0));
                }
            }
            let is_kept = match is_needed.iter().all(|is_needed| *is_needed) {
                true if followed.len() > MOST_STATES => vec![false; followed.len()],
                true => dying_away(&feedback, steps),
                false => is_needed,
            };
            if is_kept.contains(&false) {
                followed = followed.iter().zip(is_kept).filter(|kept| kept.1).map(|kept| *kept.0).collect();
                continue;
            }

            // What is added to each state at each step, as it counts from its start value.
            let moves =
                followed.iter().map(|state| added(&forms[state.next], &vec![(ONE, Interval::ZERO - state.start)]));
            let moves = moves.collect_vec();
            let used = asked.iter().map(|node| &forms[*node]).chain(&moves).flatten().map(|term| term.0);
            let sources = used.filter(|node| position(*node).is_none()).sorted().dedup().collect_vec();
            let of_sources = |form: &Form| {
                form.iter().filter_map(|term| Some((sources.binary_search(&term.0).ok()?, term.1))).collect_vec()
            };
            let (columns, channels) = channels(moves.iter().map(of_sources), sources.len());
            let outputs = asked.iter().map(|node| of_states(&forms[*node])).collect_vec();
            let Some(gains) =
                Responses::new(&feedback, steps).and_then(|responses| responses.gains(&columns, &outputs))
            else {
                followed.clear();
                continue;
            };
            let query = |(&node, gains)| Query { node, direct: of_sources(&forms[node]), gains };
            return Self { queries: asked.iter().zip(gains).map(query).collect(), sources, channels };
        }
    }

    /// How many interval operations [`Self::narrow`] takes.
    pub fn cost(&self) -> usize {
        self.queries.iter().map(|query| query.direct.len() + 4 * query.gains.len()).sum()
    }

    /// What each source is where the nodes have these `values`.
    pub fn sources(&self, circuit: &Circuit, values: &[Interval]) -> Vec<Interval> {
        let range = |&source: &Id| match circuit.nodes.get(source) {
            None => Interval::ONE,
            Some(&Node::Round(operand, rounding)) => circuit.grid(rounding).error(values[operand], rounding.is_on_grid),
            Some(_) => values[source],
        };
        self.sources.iter().map(range).collect()
    }

    /// Narrows `limits` to what each node can be for as long as all the sources have kept to their ranges.
    /// That does not rule out a NaN, which a factor of 0 would hide.
    pub fn narrow(&self, sources: &[Interval], limits: &mut [Interval]) {
        let of_channel = |channel: &Vec<(usize, f64)>| {
            let terms = channel.iter().map(|&(source, sign)| sources[source] * Interval::point(sign));
            terms.fold([Interval::ZERO; 2], |[sum, size], term| [sum + term, size + Interval::within(term.magnitude())])
        };
        let channels = self.channels.iter().map(of_channel).collect_vec();
        for Query { node, direct, gains } in &self.queries {
            let now = direct.iter().map(|&(source, factor)| factor * sources[source]);
            let before = gains.iter().map(|(channel, gain)| gain.of(channels[*channel]));
            let (range, limit) = (now.chain(before).fold(Interval::ZERO, |sum, term| sum + term), &mut limits[*node]);
            if let Some(both) = Interval::new(limit.low, limit.high).meet(range) {
                (limit.low, limit.high) = (both.low, both.high);
            }
        }
    }
}

/// The distinct ways in which sources reach the states, given the sources of each state, and the sources of each way.
fn channels(moves: impl Iterator<Item = Row>, sources: usize) -> (Vec<Row>, Vec<Vec<(usize, f64)>>) {
    let mut columns = vec![Row::new(); sources];
    for (state, row) in moves.enumerate() {
        row.into_iter().for_each(|(source, factor)| columns[source].push((state, factor)));
    }
    let signed = columns.into_iter().enumerate().filter(|column| !column.1.is_empty()).map(|(source, column)| {
        let sign = if column[0].1.high < 0.0 { -1.0 } else { 1.0 };
        (scaled(&column, Interval::point(sign)), (source, sign))
    });
    let key =
        |column: &Row| column.iter().map(|(state, of)| (*state, of.low.to_bits(), of.high.to_bits())).collect_vec();
    let signed = signed.sorted_by_cached_key(|each| key(&each.0)).collect_vec();
    signed.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0.clone(), same.iter().map(|each| each.1).collect())).unzip()
}

/// For each state, whether its own loop seems to die away, or at least stays finite for all the `steps`.
/// It only chooses what is worth following, so it need not be rigorous.
fn dying_away(feedback: &[Row], steps: Option<u64>) -> Vec<bool> {
    let reach = super::response::reach(feedback);
    let partners =
        |state: usize| (0..feedback.len()).filter(|&other| reach[state][other] && reach[other][state]).collect_vec();
    let mut verdicts = vec![true; feedback.len()];
    for group in (0..feedback.len()).map(partners).unique() {
        let entry = |row: usize, column: usize| feedback[group[row]].iter().find(|term| term.0 == group[column]);
        let mut power = DMatrix::from_fn(group.len(), group.len(), |row, column| {
            entry(row, column).map_or(0.0, |term| term.1.middle())
        });
        let doublings = steps.map(|steps| steps.max(1).ilog2() + 1).filter(|doublings| *doublings <= LONGEST_MEMORY);
        for _ in 0..doublings.unwrap_or(LONGEST_MEMORY) {
            // Entry by entry, since a library's product may round otherwise on another processor.
            power = DMatrix::from_fn(group.len(), group.len(), |row, column| {
                (0..group.len()).map(|by| power[(row, by)] * power[(by, column)]).sum()
            });
            if power.iter().all(|entry: &f64| entry.abs() < 1e-30) {
                break;
            }
        }
        let most = if doublings.is_some() { 1e100 } else { 1e-12 };
        group.iter().for_each(|state| verdicts[*state] = power.iter().all(|entry| entry.abs() < most));
    }
    verdicts
}
