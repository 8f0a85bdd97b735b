//! Which inputs of a graph are states, and as which outputs it hands them back.

use itertools::Itertools;

use super::inputs::Input;
use super::structure::{Structure, is_recurrent};
use crate::base::error::{Result, bail};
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

    pub fn roles(&self, inputs: Vec<Input<'g>>, options: &Options) -> Result<Roles<'g>> {
        let mut roles =
            Roles { results: self.graph.outputs.iter().map(|output| &*output.name).collect(), ..Roles::default() };
        let (all, first) = (roles.results.clone(), inputs.first().map(|input| input.name));
        let mut open = Vec::new();
        for input in inputs.iter().cloned() {
            let may_be_state =
                Some(input.name) != first || OF_STATES.iter().any(|word| input.name.to_lowercase().contains(word));
            let is_start = self.only_feeds(input.name, &[5, 6]);
            let by_name = [false, true].into_iter().find_map(|drops_zero| {
                let own = stem(input.name, drops_zero);
                let alike = all
                    .iter()
                    .filter(|output| !own.is_empty() && stem(output, drops_zero) == own && self.fits(&input, output));
                alike.copied().exactly_one().ok().filter(|_| may_be_state || is_start)
            });
            match (options.states.iter().find(|given| given.0 == input.name), by_name) {
                _ if input.constant.is_some() || self.only_feeds(input.name, &[4]) => roles.fixed.push(input),
                (Some((_, output)), _) if output == "none" => {}
                (Some((_, output)), _) => roles.pairs.push(given_pair(input, output, &all)?),
                (None, Some(output)) if !(is_start && self.is_last_state(output)) => {
                    roles.pairs.push(Pair { input, output, index: None })
                }
                _ if is_start => roles.starts.push(input),
                _ if may_be_state => open.push(input),
                _ => {}
            }
        }
        if let Some((output, _)) = roles.pairs.iter().map(|pair| (pair.output, pair.index)).duplicates().next() {
            bail!(
                "two inputs would be handed back as {}; say which with `--state IN=OUT`, and `--state IN=none` of one that is no state",
                quoted(output)
            );
        }
        let is_handed_back = |output: &&str| roles.pairs.iter().any(|pair| pair.output == *output);
        roles.results = all.iter().copied().filter(|output| !is_handed_back(output)).collect();
        // The first result is `y`, even if it is the last state of a layer.
        let y =
            roles.results.iter().copied().find(|output| !self.is_last_state(output)).or(roles.results.first().copied());
        roles.results.retain(|output| Some(*output) == y || !self.is_last_state(output));
        self.pair_by_flow(open, &mut roles)?;
        let is_other = |name: &str| {
            let others = roles.pairs.iter().map(|pair| &pair.input).chain(&roles.starts).chain(&roles.fixed);
            others.into_iter().any(|other| other.name == name)
        };
        roles.signals = inputs.into_iter().filter(|input| !is_other(input.name)).collect();
        if roles.results.is_empty() {
            roles.results.extend(all.first());
        }
        if roles.signals.is_empty() || roles.results.is_empty() {
            bail!("the graph needs an output, and an input that is no state; `--state IN=none` says that of one");
        }
        Ok(roles)
    }

    /// Pairs an input with the one later result of its shape that depends on it, or such a result with its one input.
    fn pair_by_flow(&self, mut open: Vec<Input<'g>>, roles: &mut Roles<'g>) -> Result<()> {
        // A layer may hand back its state once more has been done to it.
        let is_handed_back_plainly = self.graph.outputs.iter().any(|output| self.is_last_state(&output.name));
        let starts = if is_handed_back_plainly { Vec::new() } else { roles.starts.clone() };
        open.extend(starts.iter().cloned());
        let sources = roles.results.iter().map(|output| (*output, self.ancestry([*output], |_| false).1)).collect_vec();
        let flows = |input: &Input<'_>, output: &str| {
            self.fits(input, output) && sources.iter().any(|source| source.0 == output && source.1.contains(input.name))
        };
        loop {
            let spare = roles.results.get(1..).unwrap_or_default();
            let mut possible =
                open.iter().enumerate().cartesian_product(spare).filter(|((_, input), output)| flows(input, output));
            let is_forced = |((_, input), output): &((usize, &Input<'_>), &&str)| {
                let (outputs, inputs) = (
                    spare.iter().filter(|other| flows(input, other)),
                    open.iter().filter(|other| flows(other, output)),
                );
                let alike = [
                    spare.iter().filter(|other| self.fits(input, other)).count(),
                    open.iter().filter(|other| self.fits(other, output)).count(),
                ];
                alike[0] == alike[1] && (outputs.count() == 1 || inputs.count() == 1)
            };
            let Some(((index, _), &output)) = possible.find(is_forced) else { break };
            let input = open.remove(index);
            roles.starts.retain(|start| start.name != input.name);
            roles.results.retain(|result| *result != output);
            roles.pairs.push(Pair { input, output, index: None });
        }
        for input in open.iter().filter(|input| starts.iter().all(|start| start.name != input.name)) {
            // The first output may be both the result and a state.
            let is_possible = |(index, output): &(usize, &&str)| {
                self.fits(input, output) && (*index > 0 || (roles.pairs.is_empty() && roles.starts.is_empty()))
            };
            let possible = roles.results.iter().enumerate().filter(is_possible).map(|each| *each.1).collect_vec();
            if let Some(first) =
                possible.first().filter(|_| self.graph.outputs.iter().all(|output| output.dims().is_some()))
            {
                let name = quoted(input.name);
                let bare = name.trim_matches('`');
                bail!(
                    "the input {name} may be a state that is handed back as {}; say which with `--state {bare}={}`, or `--state {bare}=none`",
                    listed(possible.iter().copied(), 8),
                    quoted(possible.get(1).filter(|_| *first == roles.results[0]).unwrap_or(first)).trim_matches('`')
                );
            }
        }
        Ok(())
    }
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
