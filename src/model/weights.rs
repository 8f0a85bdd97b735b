//! A model's weights, unrounded.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Params, tensors};
use crate::cell::{self, Expr, INPUT, Term};
use crate::document::Field;
use crate::error::{Result, bail};
use crate::number::{Allowance, Value, literal};
use crate::text::count;

pub struct Weight {
    pub name: String,
    pub dims: Vec<usize>,
    /// Row by row. A tensor that cannot be read is an error only if an equation uses it.
    pub values: Result<Arc<[Value]>>,
    /// The entries that depend on params, by position.
    pub formulas: Vec<(usize, Expr)>,
}

#[derive(Default)]
pub struct Weights {
    weights: Vec<Weight>,
    /// The safetensors file, if they came from one.
    pub file: Option<PathBuf>,
}

impl Weights {
    /// A model that is not itself a file has no `folder`, and reads no other file.
    pub fn read(field: &Field<'_>, folder: Option<&Path>, params: &Params) -> Result<Self> {
        let file = match (field.string(), folder) {
            (Ok(path), Some(folder)) => Some(folder.join(path)),
            (Ok(_), None) => return Err(field.expected("a table")),
            (Err(_), _) => None,
        };
        let mut allowance = Allowance::default();
        let weights = match (&file, field.entries()) {
            (Some(path), _) => tensors::read(path).map_err(|error| error.at(&field.place()))?,
            (None, Ok(entries)) => entries.map(|entry| inline(&entry, &mut allowance)).collect::<Result<_>>()?,
            (None, Err(_)) => return Err(field.expected("a table, or the path of a safetensors file")),
        };
        if let Some(weight) =
            weights.iter().find(|weight| params.names().chain([INPUT]).any(|name| name == weight.name))
        {
            let place = field.get(&weight.name).unwrap_or(*field).place();
            bail!(at place, "`{}` is already a param or the input; give the weight another name", weight.name);
        }
        Ok(Self { weights, file })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Weight> {
        self.weights.iter()
    }

    pub fn dims(&self) -> impl Iterator<Item = (&str, &[usize])> {
        self.weights.iter().map(|weight| (weight.name.as_str(), weight.dims.as_slice()))
    }

    /// Drops the weights that are not `used`, and names those of them that were in the model file itself.
    pub fn keep_only<'a>(&mut self, used: impl Iterator<Item = &'a str>) -> Result<Vec<String>> {
        let used: FxHashSet<&str> = used.collect();
        let unused = self.weights.extract_if(.., |weight| !used.contains(weight.name.as_str()));
        let inline = unused.map(|weight| weight.name).filter(|_| self.file.is_none()).collect();
        self.weights.iter().try_for_each(|weight| weight.values.clone().map(drop))?;
        Ok(inline)
    }

    pub fn evaluate(&self, params: &[(String, Value)]) -> Result<FxHashMap<String, Arc<[Value]>>> {
        let mut allowance = Allowance::default();
        let evaluate = |weight: &Weight| {
            let mut values = weight.values.clone()?;
            for (position, formula) in &weight.formulas {
                Arc::make_mut(&mut values)[*position] = formula.evaluate_within(params, &mut allowance)?;
            }
            Ok((weight.name.clone(), values))
        };
        self.weights.iter().map(evaluate).collect()
    }
}

/// A scalar, an array, or an array of rows.
fn inline(field: &Field<'_>, allowance: &mut Allowance) -> Result<Weight> {
    let name = field.key;
    let (mut dims, mut entries) = (Vec::new(), vec![*field]);
    while entries[0].is_array() {
        let len = entries[0].items()?.len();
        if len == 0 || dims.len() == 2 {
            bail!(at entries[0].place(), "`{name}` must be a number, a vector or a matrix, and not empty");
        }
        let mut inner = Vec::new();
        for row in &entries {
            let items = row.items()?;
            if items.len() != len {
                let found = count(items.len(), "element");
                bail!(at row.place(), "this row of `{name}` has {found} but the first has {len}; make them equal");
            }
            inner.extend(items);
        }
        dims.push(len);
        entries = inner;
    }
    let (mut values, mut formulas) = (Vec::with_capacity(entries.len()), Vec::new());
    for entry in &entries {
        values.push(if entry.is_string() {
            let formula = cell::parse_expression(&entry.source()?)?;
            for (term, place) in &formula.0 {
                if let Term::Number { value, .. } = term {
                    allowance.spend(value).map_err(|error| error.at(place))?;
                }
            }
            formulas.push((values.len(), formula));
            Value::ZERO
        } else {
            literal::parse(&entry.number()?)
                .and_then(|value| allowance.spend(&value).map(|()| value))
                .map_err(|error| error.within(format!("weight `{name}`")).at(&entry.place()))?
        });
    }
    Ok(Weight { name: name.to_owned(), dims, values: Ok(values.into()), formulas })
}
