//! Reads a machine file.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Automaton, Count, Counter, Effect, Move, Readings, Rule};
use crate::base::alphabet::{Alphabet, END};
use crate::base::document::{Document, Field};
use crate::base::error::{Place, Result, bail};
use crate::base::text::{nearest, suggest};

const KEYS: [&str; 8] = ["alphabet", "states", "start", "accept", "rules", "counters", "stacks", "max_extra_steps"];
const TESTS: [&str; 5] = ["zero", "nonzero", "empty", "nonempty", "top"];
const COUNTS: [(&str, Count); 4] =
    [("inc", Count::Inc), ("dec", Count::Dec), ("reset", Count::Reset), ("keep", Count::Keep)];

const DEFAULT_EXTRA_STEPS: usize = 100_000;
const MAX_STORES: usize = 64;
/// The most rules for one state and symbol, every two of which are compared.
const MAX_RIVALS: usize = 1024;

pub fn read(file: &Place) -> Result<Automaton> {
    let document = Document::parse(file, &KEYS)?;
    let root = document.root();
    let alphabet = Alphabet::read(&root.require("alphabet", "[\"a\", \"b\"]")?)?;
    let (counters, stacks) = (entries(&root, "counters")?, entries(&root, "stacks")?);
    if let Some(stray) = counters.iter().chain(&stacks).find(|store| KEYS.contains(&store.key)) {
        bail!(at stray.place(), "`{}` is inside a table; move it above the first table", stray.key);
    }
    if let (Some(_), Some(stack)) = (counters.first(), stacks.first()) {
        bail!(at stack.place(), "a machine has counters or stacks, not both; write the counter as a stack");
    }
    if let Some(store) = counters.iter().chain(&stacks).nth(MAX_STORES) {
        bail!(at store.place(), "more than the limit of {MAX_STORES} counters or stacks");
    }
    let start = root.require("start", "\"A\"")?;
    let accept = root.require("accept", "[{ state = \"A\" }]")?.items()?;
    let listed = root.require("rules", "[{ from = \"A\", read = \"a\", to = \"A\" }]")?.items()?;
    listed
        .iter()
        .try_for_each(|rule| rule.allow_only(&[&["from", "read", "to", "pop", "push"][..], &TESTS].concat()))?;
    let accepting = accept.iter().map(accepting_state).collect::<Result<Vec<_>>>()?;
    let ends = listed.iter().flat_map(|rule| ["from", "to"].map(|key| rule.require(key, "\"A\"")));
    let mentions = [Ok(start)].into_iter().chain(ends).chain(accepting.iter().copied().map(Ok));
    let states = states(root.get("states"), &mentions.collect::<Result<Vec<_>>>()?)?;

    let reader = Reader {
        numbers: states.iter().copied().zip(0..).collect(),
        counters: counters.iter().map(|counter| counter.key).collect(),
        stacks: stacks.iter().map(stack).collect::<Result<_>>()?,
        alphabet: &alphabet,
    };
    let rules = listed.iter().map(|rule| reader.rule(rule)).collect::<Result<Vec<_>>>()?;
    refuse_overlap(&rules, &listed)?;
    let accept = accept.iter().zip(&accepting).map(|(entry, state)| Ok((reader.state(state)?, reader.tests(entry)?)));
    Ok(Automaton {
        description: document.description()?,
        start: reader.state(&start)?,
        accept: accept.collect::<Result<_>>()?,
        counters: counters.iter().map(|field| counter(field, &alphabet)).collect::<Result<_>>()?,
        stacks: stacks.iter().map(|stack| stack.key.to_owned()).collect(),
        states: states.into_iter().map(str::to_owned).collect(),
        max_extra_steps: root.get("max_extra_steps").map_or(Ok(DEFAULT_EXTRA_STEPS), |field| field.count())? as u64,
        rules,
        alphabet,
        file: None,
    })
}

fn entries<'a>(table: &Field<'a>, key: &str) -> Result<Vec<Field<'a>>> {
    table.get(key).map_or(Ok(Vec::new()), |field| Ok(field.entries()?.collect()))
}

fn items<'a>(table: &Field<'a>, key: &str) -> Result<Vec<Field<'a>>> {
    table.get(key).map_or(Ok(Vec::new()), |field| field.items())
}

fn accepting_state<'a>(entry: &Field<'a>) -> Result<Field<'a>> {
    if entry.is_string() {
        return Ok(*entry);
    }
    entry.allow_only(&[&["state"][..], &TESTS].concat())?;
    entry.require("state", "\"A\"")
}

/// The declared states, or else those that are mentioned more than once. Any other name is likely a slip.
fn states<'a>(declared: Option<Field<'a>>, mentions: &[Field<'a>]) -> Result<Vec<&'a str>> {
    let names = mentions.iter().map(Field::string).collect::<Result<Vec<_>>>()?;
    let known: Vec<&str> = match declared {
        Some(list) => list.items()?.iter().map(Field::string).process_results(|names| names.unique().collect())?,
        None => names.iter().copied().duplicates().collect(),
    };
    let set: rustc_hash::FxHashSet<&str> = known.iter().copied().collect();
    if let Some((mention, name)) = mentions.iter().zip(names).find(|mention| !set.contains(mention.1)) {
        let hint = suggest(name, known);
        if declared.is_some() {
            bail!(at mention.place(), "unknown state `{name}`; {hint}");
        }
        bail!(at mention.place(), "unknown state `{name}`, which is named nowhere else; {hint} (to keep it, list all the `states`)");
    }
    Ok(known)
}

fn choose(what: &str, name: &str, place: &Place, known: &[&str]) -> Result<usize> {
    let Some(position) = known.iter().position(|known| *known == name) else {
        bail!(at place, "unknown {what} `{name}`; {}", suggest(name, known.iter().copied()));
    };
    Ok(position)
}

fn counter(field: &Field<'_>, alphabet: &Alphabet) -> Result<Counter> {
    let mut on = vec![Count::Keep; alphabet.0.len()];
    let symbols = alphabet.0.iter().map(String::as_str).collect_vec();
    for entry in field.entries()? {
        let action = choose("action", entry.string()?, &entry.place(), &COUNTS.map(|count| count.0))?;
        on[choose("symbol", entry.key, &entry.place(), &symbols)?] = COUNTS[action].1;
    }
    Ok(Counter { name: field.key.to_owned(), on })
}

fn stack<'a>(field: &Field<'a>) -> Result<(&'a str, Vec<&'a str>)> {
    let symbols = field.items()?.iter().map(Field::string).collect::<Result<Vec<_>>>()?;
    if !(1..=2).contains(&symbols.len()) || !symbols.iter().all_unique() {
        bail!(at field.place(), "a stack has one or two different symbols, as in [\"a\", \"b\"]");
    }
    Ok((field.key, symbols))
}

struct Reader<'a> {
    alphabet: &'a Alphabet,
    numbers: FxHashMap<&'a str, usize>,
    counters: Vec<&'a str>,
    stacks: Vec<(&'a str, Vec<&'a str>)>,
}

impl Reader<'_> {
    fn state(&self, field: &Field<'_>) -> Result<usize> {
        Ok(self.numbers[field.string()?])
    }

    fn stack(&self, name: &str, place: &Place) -> Result<usize> {
        choose("stack", name, place, &self.stacks.iter().map(|stack| stack.0).collect_vec())
    }

    /// An entry `stack = "symbol"`.
    fn stack_symbol(&self, entry: &Field<'_>) -> Result<(usize, usize)> {
        let stack = self.stack(entry.key, &entry.place())?;
        Ok((stack, choose("stack symbol", entry.string()?, &entry.place(), &self.stacks[stack].1)?))
    }

    fn tests(&self, entry: &Field<'_>) -> Result<Vec<Readings>> {
        let (nothing, something) = (Readings::NOTHING, Readings::SOMETHING);
        let mut tests = vec![Readings::all(); self.counters.len() + self.stacks.len()];
        for (key, readings) in [("zero", nothing), ("nonzero", something)] {
            for item in items(entry, key)? {
                tests[choose("counter", item.string()?, &item.place(), &self.counters)?] &= readings;
            }
        }
        for (key, readings) in [("empty", nothing), ("nonempty", something), ("pop", something)] {
            for item in items(entry, key)? {
                tests[self.stack(item.string()?, &item.place())?] &= readings;
            }
        }
        for top in entries(entry, "top")? {
            let (stack, symbol) = self.stack_symbol(&top)?;
            tests[stack] &= Readings::top(symbol);
        }
        if tests.iter().any(Readings::is_empty) {
            bail!(at entry.place(), "these tests can never hold together; remove one");
        }
        Ok(tests)
    }

    fn rule(&self, rule: &Field<'_>) -> Result<Rule> {
        let symbol = rule.require("read", "\"a\"")?;
        let read = match symbol.string()? {
            END if self.stacks.is_empty() => bail!(at symbol.place(), "only a machine with stacks steps after `{END}`"),
            END => self.alphabet.0.len(),
            name if self.alphabet.position(name).is_none() && nearest(name, [END]).is_some() => {
                bail!(at symbol.place(), "unknown symbol `{name}`; did you mean `{END}`?")
            }
            _ => self.alphabet.find(&symbol.source()?, "machine")?,
        };
        let mut moves = vec![Move::default(); self.stacks.len()];
        for item in items(rule, "pop")? {
            moves[self.stack(item.string()?, &item.place())?].pop = true;
        }
        for entry in entries(rule, "push")? {
            let (stack, symbol) = self.stack_symbol(&entry)?;
            moves[stack].push = Some(symbol);
        }
        let state = |key| self.state(&rule.require(key, "\"A\"")?);
        Ok(Rule { from: state("from")?, effect: Effect { read, tests: self.tests(rule)?, moves, to: state("to")? } })
    }
}

fn refuse_overlap(rules: &[Rule], written: &[Field<'_>]) -> Result<()> {
    let mut seen: FxHashMap<(usize, usize), Vec<usize>> = FxHashMap::default();
    for (index, rule) in rules.iter().enumerate() {
        let rivals = seen.entry((rule.from, rule.effect.read)).or_default();
        let overlaps =
            |rival: &&usize| rules[**rival].effect.tests.iter().zip(&rule.effect.tests).all(|(a, b)| a.intersects(*b));
        if let Some(&rival) = rivals.iter().find(overlaps) {
            let line = written[rival].place().line();
            bail!(at written[index].place(), "this rule overlaps the one on line {line}: both can apply; remove one, or add a test that tells them apart");
        }
        if rivals.len() == MAX_RIVALS {
            bail!(at written[index].place(), "more than the limit of {MAX_RIVALS} rules for one state and symbol");
        }
        rivals.push(index);
    }
    Ok(())
}
