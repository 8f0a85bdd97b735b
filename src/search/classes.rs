//! A model's `classes`, set against the states of a task's machine.

use rustc_hash::FxHashMap;

use super::Search;
use crate::base::error::{Result, bail};
use crate::base::text::{shorten, suggest};
use crate::judge::Criterion;
use crate::task::Word;
use crate::task::automaton::Interpreter;

impl Search {
    /// The model's classes, if the criterion judges by them.
    pub(crate) fn classes(&self) -> Option<&[String]> {
        self.model.0.classes.as_deref().filter(|_| matches!(self.criterion, Criterion::Decide | Criterion::Accept))
    }

    /// The element of the readout for each state of the machine, if the criterion judges by classes.
    fn match_classes(&self) -> Result<Option<Vec<usize>>> {
        let (Some(classes), task) = (self.classes(), self.the_task()) else { return Ok(None) };
        let Some((automaton, _)) = task.machine() else {
            bail!(
                "`classes` names the states of a machine, and `{}` has none; use `random:MACHINE` or `all:MACHINE`",
                task.name
            );
        };
        let states: FxHashMap<&String, usize> = automaton.states.iter().zip(0..).collect();
        let mut elements = vec![None; states.len()];
        for (element, class) in classes.iter().enumerate() {
            let Some(&state) = states.get(class) else {
                let hint = suggest(class, automaton.states.iter().map(String::as_str));
                bail!("`classes` lists `{}`, which is no state of `{}`; {hint}", shorten(class, 40), task.name);
            };
            elements[state] = Some(element);
        }
        if let Some(state) = elements.iter().position(Option::is_none) {
            let state = shorten(&automaton.states[state], 40);
            bail!("`classes` lacks the state `{state}` of `{}`; give each state an element of the readout", task.name);
        }
        Ok(elements.into_iter().collect())
    }

    pub(super) fn check_classes(&self) -> Result<()> {
        self.match_classes().map(drop)
    }

    /// As [`Self::match_classes`], for a checked search.
    pub(crate) fn class_of_each_state(&self) -> Option<Vec<usize>> {
        self.match_classes().expect("a checked search has a class for each state")
    }

    /// The element that must be the largest after `word`, if the criterion judges by classes and the word has a state.
    pub(super) fn class_of(&self, word: &Word) -> Option<usize> {
        let classes = self.class_of_each_state()?;
        let (automaton, symbols) = self.the_task().machine()?;
        let mut interpreter = Interpreter::new(automaton);
        let mut at = interpreter.start();
        for symbol in word.symbols() {
            at = interpreter.read(&at, symbols.iter().position(|known| *known == symbol)?)?;
        }
        Some(classes[at.state()])
    }
}
