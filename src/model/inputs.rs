//! The numeric inputs of a model: `x`, or several by name.

use crate::base::document::Field;
use crate::base::error::{Result, bail};
use crate::base::text::suggest;
use crate::graph::{self, INPUT, MAX_ELEMENTS, is_name};

#[derive(Clone, PartialEq, Eq)]
pub struct NamedInput {
    pub name: String,
    pub width: usize,
    /// The entry of `sizes` that gives the width, if a signal may give another.
    pub size: Option<String>,
}

/// In the order of a signal's columns.
#[derive(Clone, PartialEq, Eq)]
pub struct Inputs(pub Vec<NamedInput>);

impl Inputs {
    pub fn of_width(width: usize) -> Self {
        Self(vec![NamedInput { name: INPUT.to_owned(), width, size: None }])
    }

    /// `field` is a width, or a table of widths by name. There a width may be the name of one of `sizes`.
    pub fn read(field: &Field<'_>, sizes: Option<Field<'_>>) -> Result<Self> {
        let sizes: Vec<Field<'_>> = sizes.map(|sizes| sizes.entries()).transpose()?.into_iter().flatten().collect();
        let inputs = match field.entries() {
            Ok(entries) => Self(entries.map(|entry| named(&entry, &sizes)).collect::<Result<_>>()?),
            Err(_) => Self::of_width(field.count()?),
        };
        if inputs.0.is_empty() {
            bail!(at field.place(), "`inputs` is empty; give each input its width, as in `{{ q = 128, g = 1 }}`");
        }
        if inputs.width() > MAX_ELEMENTS {
            bail!(at field.place(), "`inputs` is past the limit of 2^24 numbers in one step");
        }
        if let Some(size) =
            sizes.iter().find(|size| !inputs.0.iter().any(|input| input.size.as_deref() == Some(size.key)))
        {
            bail!(at size.place(), "no input has the size `{}`; use it in `inputs`, or remove it", size.key);
        }
        Ok(inputs)
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|input| input.width).sum()
    }

    /// The name and value of each size.
    pub fn sizes(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0.iter().filter_map(|input| Some((input.size.as_deref()?, input.width)))
    }

    pub fn for_cell(&self) -> Vec<graph::Input> {
        self.0.iter().map(|input| graph::Input::new(&input.name, input.width)).collect()
    }

    /// With each size taken from the first input of that size whose width `width_of` tells. The others must agree.
    pub fn sized(&self, width_of: impl Fn(&str) -> Option<usize>) -> Result<Self> {
        let mut inputs = self.clone();
        for input in &mut inputs.0 {
            let mut alike = self.0.iter().filter(|other| input.size.is_some() && other.size == input.size);
            let first = alike.find_map(|other| Some((&other.name, width_of(&other.name)?)));
            input.width = first.map_or(input.width, |first| first.1);
            let (name, width) = (&input.name, input.width);
            match (width_of(name).filter(|given| *given != width), first) {
                (None, _) => {}
                (Some(given), Some((other, _))) => {
                    bail!(
                        "`{name}` has {given} numbers for each step but `{other}` has {width}; the model needs them equal"
                    )
                }
                (Some(given), None) => bail!("`{name}` has {given} numbers for each step, but the model takes {width}"),
            }
        }
        Ok(inputs)
    }
}

fn named(entry: &Field<'_>, sizes: &[Field<'_>]) -> Result<NamedInput> {
    if !is_name(entry.key) {
        bail!(at entry.place(), "`{}` cannot name an input; use letters, digits and `_`", entry.key);
    }
    let name = entry.key.to_owned();
    let Ok(size) = entry.string() else { return Ok(NamedInput { name, width: entry.count()?, size: None }) };
    let Some(default) = sizes.iter().find(|known| known.key == size) else {
        let hint = suggest(size, sizes.iter().map(|known| known.key));
        bail!(at entry.place(), "`{size}` is not among the `sizes`; {hint}");
    };
    Ok(NamedInput { name, width: default.count()?, size: Some(size.to_owned()) })
}
