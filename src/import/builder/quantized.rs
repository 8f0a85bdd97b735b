//! What a quantised network says of its own roundings: pinned formats, and recipes that the reference does without.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::draft::{Builder, Role};
use super::value::{Term, Value};
use crate::base::error::{Result, bail};
use crate::graph::{INPUT, is_name};
use crate::import::runtime::Recipe;
use crate::model::blueprint::Entry;

impl Builder<'_> {
    /// Marks the network as quantised. A runtime's own pins and recipes would be mixed with those of the file.
    pub(super) fn begin_quantised(&mut self) -> Result<()> {
        if self.options.runtime.is_some() {
            bail!("a quantised network says itself where it rounds; leave `--as` out");
        }
        self.out.choices.get_or_insert_default();
        Ok(())
    }

    /// Lists the formats that a kernel can take for a variable.
    pub fn offer(&mut self, variable: &Value, formats: impl Iterator<Item = String>) {
        if let Value::Term(term) = variable {
            let formats = formats.map(|format| Entry::from(&*format)).collect();
            self.out.choices.get_or_insert_default().push((term.text.clone(), formats));
        }
    }

    /// The value as a new variable. Each of `pins` is a part, such as `acc.` or none, and its format for that variable.
    pub fn pinned(&mut self, name: &str, value: &Value, pins: &[(&str, &str)]) -> Result<Value> {
        self.begin_quantised()?;
        let Value::Term(term) = value else { return Ok(value.clone()) };
        let variable = self.assign(name, term);
        self.out.pins.extend(pins.iter().map(|&(part, format)| (format!("{part}{}", variable.text), format.into())));
        Ok(Value::Term(variable))
    }

    /// A new variable that starts as a vector of `len` values, and that a recipe may assign.
    pub fn copy(&mut self, name: &str, value: &Value, len: usize) -> Result<Value> {
        if value.len() != len {
            bail!("its first state has the shape {:?}", value.dims());
        }
        let term = self.term(value, &[len], Role::Factor)?;
        Ok(Value::Term(self.assign(name, &term)))
    }

    /// Pins the weights that have been written since there were `first` of them.
    pub fn pin_weights(&mut self, first: usize, format: &str) {
        let pins = self.out.weights[first..].iter().map(|(name, _)| (format!("weights.{name}"), format.into()));
        self.out.pins.extend(pins);
    }

    /// Writes one recipe for the model, and one for its reference. `given` has `x` and the other names that they
    /// read, each with its shape there; a variable among them may be assigned. Tells the names of `results`.
    pub fn follow_recipes<const N: usize>(
        &mut self,
        [rounded, true_one]: &[Recipe; 2],
        given: &[(&str, &Value, &[usize])],
        results: [&str; N],
    ) -> Result<[String; N]> {
        self.begin_quantised()?;
        let mut texts = FxHashMap::default();
        for &(own, value, form) in given {
            let name = format!("{}_{own}", self.module);
            let value = match value {
                Value::Known(tensor, _) => Value::Known(tensor.clone(), Some(name.as_str().into())),
                Value::Term(_) => self.named_if_computed(value)?,
            };
            let term = self.term(&value, form, Role::Factor)?;
            let term = if is_name(&term.text) { term } else { self.assign(&name, &term) };
            texts.insert(own.to_owned(), term.text);
        }
        let (input, module) = (texts[INPUT].clone(), &self.module);
        let known = RefCell::new((texts, &mut self.names));
        let namer = |own: &str| {
            let (texts, names) = &mut *known.borrow_mut();
            texts.entry(own.to_owned()).or_insert_with(|| names.fresh(&format!("{module}_{own}"))).clone()
        };
        self.out.follow(rounded.write(&input, &namer, |own| Some(namer(own)))?);
        self.out.text += &true_one.write(&input, &namer, |own| Some(namer(own)))?.equations;
        Ok(results.map(namer))
    }
}

impl Value {
    /// A variable that a recipe has assigned, in the shape `form`.
    pub fn variable(name: String, dims: &[usize], form: &[usize]) -> Self {
        Self::Term(Term::atom(name, dims.to_vec(), form.to_vec()))
    }
}
