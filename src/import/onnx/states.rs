//! Which inputs of a graph are states, and as which outputs it hands them back.

use itertools::Itertools;

use super::inputs::Input;
use super::structure::{Structure, is_recurrent};
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use crate::import::message::{listed, quoted};
use crate::import::options::Options;

/// The words by which the names of one state differ as it goes in and comes out.
const MARKS: [&str; 17] = [
    "in", "out", "input", "output", "new", "next", "old", "prev", "past", "present", "init", "initial", "final",
    "last", "updated", "n", "cur",
];
/// The first input is the signal, unless its name has one of these.
const OF_STATES: [&str; 4] = ["state", "cache", "past", "mem"];

pub struct Pair<'g> {
    pub input: Input<'g>,
    pub output: &'g str,
    /// The index along the output's first axis, if the state is only that part.
    pub index: Option<usize>,
}

#[derive(Default)]
pub struct Roles<'g> {
    pub signals: Vec<Input<'g>>,
    pub pairs: Vec<Pair<'g>>,
    /// The inputs that only start a recurrent node, which then keeps its own states.
    pub starts: Vec<Input<'g>>,
    /// Those that `--constant` fixes, and the lengths of sequences.
    pub fixed: Vec<Input<'g>>,
    /// The outputs that are no states.
    pub results: Vec<&'g str>,
}

/// `h_in`, `new_h` and `hN` all have the stem `h`. With `drops_zero`, so has `h0`.
fn stem(name: &str, drops_zero: bool) -> String {
    let name = name.split(':').next().unwrap_or(name);
    let name = name.strip_suffix('N').unwrap_or(name).to_lowercase();
    let stem = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !MARKS.contains(word)).join("");
    if drops_zero && stem.len() > 1 { stem.strip_suffix(['0', 'n']).unwrap_or(&stem).to_owned() } else { stem }
}

impl<'g> Structure<'g> {
    /// Whether an output holds nothing but the last states of recurrent nodes.
    fn is_last_state(&self, output: &'g str) -> bool {
        let is_last = |name: &&str| self.maker(name).is_some_and(|node| is_recurrent(node) && node.outputs[0] != *name);
        self.origins(output).iter().all(is_last)
    }

    /// Whether an input goes to recurrent nodes alone, and only in these positions.
    fn only_feeds(&self, input: &'g str, positions: &[usize]) -> bool {
        let ends = self.destinations(input);
        !ends.is_empty() && ends.iter().all(|(node, position)| is_recurrent(node) && positions.contains(position))
    }

    /// Whether the shapes are alike, as far as the file gives them.
    fn fits(&self, input: &Input<'_>, output: &str) -> bool {
        let declared = self.graph.outputs.iter().find(|value| value.name == output).and_then(Input::declared);
        declared.is_none_or(|output| {
            let is_alike = |(own, other): (&(Option<usize>, _), &(Option<usize>, _))| {
                other.0.is_none_or(|size| size == own.0.unwrap_or(1))
            };
            input.dims.len() == output.dims.len() && input.dims.iter().zip(&output.dims).all(is_alike)
        })
    }

    /// Whether a recurrent node may keep the state that an input starts: all its states are given, and each is handed back as it is.
    fn is_kept_plainly(&self, input: &'g str) -> bool {
        let outputs = self.graph.outputs.iter().filter(|output| self.is_last_state(&output.name));
        let handed_back = outputs.flat_map(|output| self.origins(&output.name)).collect_vec();
        self.destinations(input).iter().all(|(node, _)| {
            (1..if node.operator.ends_with("LSTM") { 3 } else { 2 }).all(|slot| {
                !node.input(slot + 4).is_empty()
                    && node.outputs.get(slot).is_some_and(|last| handed_back.contains(&&**last))
            })
        })
    }

    /// The one output that is named as `input` is, and has as many elements.
    fn namesake(&self, input: &Input<'g>, numbers_tell: bool) -> Option<&'g str> {
        let outputs = self.graph.outputs.iter().filter(|output| {
            let size = |value: &Input<'_>| value.least_dims().iter().product::<usize>();
            self.fits(input, &output.name) || Input::declared(output).is_some_and(|output| size(&output) == size(input))
        });
        [false, true].into_iter().find_map(|drops_zero| {
            let own = stem(input.name, drops_zero);
            let tells = !own.is_empty() && (numbers_tell || own.contains(char::is_alphabetic));
            let alike = outputs.clone().filter(|output| tells && stem(&output.name, drops_zero) == own);
            alike.exactly_one().ok().map(|output| output.name.as_str())
        })
    }

    pub fn roles(&self, inputs: Vec<Input<'g>>, options: &Options) -> Result<Roles<'g>> {
        let all = self.graph.outputs.iter().map(|output| &*output.name).collect_vec();
        let (Some(first), Some(first_output)) = (inputs.first(), all.first()) else {
            bail!("the graph needs an input and an output")
        };
        // As in `input_0` and `output_0`.
        let numbers_tell = stem(first.name, false) == stem(first_output, false);
        let (mut roles, mut open, mut doubtful) = (Roles::default(), Vec::new(), None);
        for input in inputs.iter().cloned() {
            let is_start = self.only_feeds(input.name, &[5, 6]);
            let is_signal =
                input.name == first.name && !OF_STATES.iter().any(|word| input.name.to_lowercase().contains(word));
            let may_come_back = self.graph.outputs.iter().skip(1).filter_map(Input::declared).any(|output| {
                let sizes = |value: &Input<'g>| value.dims.iter().map(|dim| dim.0).collect_vec();
                sizes(&output) == sizes(&input)
            });
            match (options.states.iter().find(|given| given.0 == input.name), self.namesake(&input, numbers_tell)) {
                _ if input.constant.is_some() || self.only_feeds(input.name, &[4]) => roles.fixed.push(input),
                (Some((_, output)), _) if output == "none" => {}
                (Some((_, output)), _) => roles.pairs.push(given_pair(input, output, &all)?),
                (None, namesake)
                    if is_start && (self.is_kept_plainly(input.name) || (namesake.is_none() && !may_come_back)) =>
                {
                    roles.starts.push(input);
                }
                (None, Some(output)) if is_start || !is_signal => roles.pairs.push(Pair { input, output, index: None }),
                _ if is_start || !is_signal => open.push(input),
                (None, namesake) => doubtful = namesake.filter(|_| !numbers_tell || stem(input.name, false) != "0"),
            }
        }
        if let Some(output) = doubtful.filter(|_| !open.is_empty()) {
            return Err(in_doubt(first, &[output]));
        }
        if let Some((output, _)) = roles.pairs.iter().map(|pair| (pair.output, pair.index)).duplicates().next() {
            bail!(
                "two inputs would be handed back as {}; say which with `--state IN=OUT`, and `--state IN=none` of one that is no state",
                quoted(output)
            );
        }
        let is_handed_back = |output: &&str| roles.pairs.iter().any(|pair| pair.output == *output);
        roles.results = all.iter().copied().filter(|output| !is_handed_back(output)).collect();
        // The last state of a layer is `y` only if nothing else can be.
        roles.results.sort_by_key(|output| self.is_last_state(output));
        let y = roles.results.first().copied().unwrap_or(first_output);
        if !roles.starts.is_empty() {
            // The nodes that keep their states account for those.
            roles.results.retain(|output| *output == y || !self.is_last_state(output));
        }
        self.pair_by_flow(open, &mut roles)?;
        roles.results.retain(|output| !self.is_last_state(output));
        roles.results.extend(roles.results.is_empty().then_some(y));
        let is_other = |name: &str| {
            let others = roles.pairs.iter().map(|pair| &pair.input).chain(&roles.starts).chain(&roles.fixed);
            others.into_iter().any(|other| other.name == name)
        };
        roles.signals = inputs.iter().filter(|input| !is_other(input.name)).cloned().collect();
        if roles.signals.is_empty() {
            bail!("every input of the graph seems to be a state; say which is the signal with `--state IN=none`");
        }
        Ok(roles)
    }

    /// Pairs the inputs that no name has, where their shapes, the flow of data and the order in the file all agree.
    fn pair_by_flow(&self, mut open: Vec<Input<'g>>, roles: &mut Roles<'g>) -> Result<()> {
        let sources = roles.results.iter().map(|output| (*output, self.ancestry([*output], |_| false).1)).collect_vec();
        let flows = |input: &Input<'_>, output: &str| {
            self.fits(input, output) && sources.iter().any(|source| source.0 == output && source.1.contains(input.name))
        };
        // A recurrent node that is given no state takes whole sequences, and so does all that feeds it.
        let is_given = |name: &'g str| {
            self.origins(name).iter().any(|origin| self.inputs().iter().any(|input| input.name == *origin))
        };
        let unfed = self.graph.nodes.iter().filter(|node| is_recurrent(node) && !is_given(node.input(5)));
        let sequences = self.ancestry(unfed.map(|node| node.input(0)).filter(|_| roles.pairs.is_empty()), |_| false).1;
        while let Some((y, spare)) = roles.results.split_first() {
            let is_forced = |((_, input), output): &((usize, &Input<'_>), &&str)| {
                let outputs = spare.iter().filter(|other| self.fits(input, other)).collect_vec();
                let inputs = open.iter().filter(|other| self.fits(other, output)).collect_vec();
                let is_in_order = inputs.len() == outputs.len()
                    && inputs.iter().position(|other| other.name == input.name)
                        == outputs.iter().position(|other| other == output);
                let is_only = outputs.iter().filter(|other| flows(input, other)).count() == 1
                    || inputs.iter().filter(|other| flows(other, output)).count() == 1;
                let may_be_y = flows(input, y) && !matches!(&*stem(y, false), "" | "y" | "0");
                flows(input, output) && is_in_order && is_only && !may_be_y && !sequences.contains(input.name)
            };
            let Some(((index, _), &output)) = open.iter().enumerate().cartesian_product(spare).find(is_forced) else {
                break;
            };
            roles.pairs.push(Pair { input: open.remove(index), output, index: None });
            roles.results.retain(|result| *result != output);
        }
        for input in open {
            let declared = self
                .graph
                .outputs
                .iter()
                .filter(|output| output.dims().is_some())
                .map(|output| &*output.name)
                .collect_vec();
            let mut possible = roles
                .results
                .iter()
                .copied()
                .filter(|output| declared.contains(output) && self.fits(&input, output))
                .collect_vec();
            // `y` is the least likely.
            possible.sort_by_key(|output| *output == roles.results[0]);
            if !possible.is_empty() || self.only_feeds(input.name, &[5, 6]) {
                return Err(in_doubt(&input, if possible.is_empty() { &declared } else { &possible }));
            }
        }
        Ok(())
    }
}

fn in_doubt(input: &Input<'_>, outputs: &[&str]) -> Error {
    let [name, first] = [input.name, outputs.first().unwrap_or(&"OUT")].map(|name| shorten(name, 100));
    Error::new(format!(
        "the input `{name}` may be a state that is handed back as {}; say which with `--state {name}={first}`, or `--state {name}=none`",
        listed(outputs.iter().copied(), 8)
    ))
}

fn given_pair<'g>(input: Input<'g>, text: &str, outputs: &[&'g str]) -> Result<Pair<'g>> {
    let part = text.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')).filter(|_| !outputs.contains(&text));
    let (name, index) = part.and_then(|(name, index)| Some((name, Some(index.parse().ok()?)))).unwrap_or((text, None));
    match outputs.iter().find(|output| **output == name) {
        Some(output) => Ok(Pair { input, output, index }),
        None => {
            bail!("`--state`: the graph has no output {}, only {}", quoted(text), listed(outputs.iter().copied(), 40))
        }
    }
}
