//! Resource variables, in which a network keeps tensors from one call to the next.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::recipe::Operand;
use super::schema::Operator;
use super::scope::{Scope, index};
use crate::base::error::{Result, bail};
use crate::import::builder::Value;
use crate::import::message::quoted;

/// A container, and a name in it.
type Name = (String, String);

#[derive(Default)]
pub struct Resources<'a> {
    /// Those of the subgraph that is being read.
    pub handles: FxHashMap<i32, Name>,
    /// What each was given before the first call, and so far in this one.
    pub starts: BTreeMap<Name, Operand<'a>>,
    pub latest: BTreeMap<Name, Operand<'a>>,
    states: Vec<(Name, Operand<'a>)>,
}

impl<'a> Resources<'a> {
    pub fn open(&mut self, operator: &Operator<'_>) -> Result<()> {
        let options = operator.options(111)?;
        self.handles.insert(index(&operator.outputs, 0)?, (options.text(0)?, options.text(1)?));
        Ok(())
    }

    fn name(&self, operator: &Operator<'_>) -> Result<Name> {
        match self.handles.get(&index(&operator.inputs, 0)?) {
            Some(name) => Ok(name.clone()),
            None => bail!("its variable comes from no VAR_HANDLE; the file is damaged"),
        }
    }

    pub fn assign(&mut self, scope: &mut Scope<'a, '_>, operator: &Operator<'_>) -> Result<()> {
        self.latest.insert(self.name(operator)?, scope.input(operator, 1)?);
        Ok(())
    }

    /// One that is read before it is assigned is a state.
    pub fn read(&mut self, scope: &mut Scope<'a, '_>, operator: &Operator<'_>) -> Result<Value> {
        let name = self.name(operator)?;
        if !self.latest.contains_key(&name) {
            let Some(Operand { declared, value: Value::Known(start, _), .. }) = self.starts.get(&name) else {
                bail!("no CALL_ONCE starts the variable {} at a constant; give it a start value", quoted(&name.1));
            };
            declared.require(&["float32", "int8"])?;
            let state = scope.state(&name.1, declared.clone(), Some(start))?;
            scope.pin(&state)?;
            self.states.push((name.clone(), state.clone()));
            self.latest.insert(name.clone(), state);
        }
        let latest = &self.latest[&name];
        latest.declared.require_like(&scope.output(operator)?)?;
        Ok(latest.value.clone())
    }

    /// Each state, with what it becomes.
    pub fn updates(&self) -> impl Iterator<Item = (Operand<'a>, Operand<'a>)> {
        self.states.iter().map(|(name, state)| (state.clone(), self.latest[name].clone()))
    }
}
