//! A model's weights, unrounded.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::params::Params;
use super::tensors::{self, Tensor};
use crate::base::document::Field;
use crate::base::error::{Result, bail};
use crate::base::memory;
use crate::base::text::count;
use crate::graph::{self, Expr, INPUT, Term};
use crate::number::{Allowance, Matrix, Value, literal};

/// About what a decimal of some tens of digits takes as a rational.
const EXACT_BYTES: usize = 200;

pub struct Weight {
    pub tensor: Tensor,
    /// The entries that depend on params, by position.
    pub formulas: Vec<(usize, Expr)>,
}

impl From<Tensor> for Weight {
    fn from(tensor: Tensor) -> Self {
        Self { tensor, formulas: Vec::new() }
    }
}

/// Where the weights are, if a model's `weights` is a name and not a table.
pub enum Store<'a> {
    /// In a file, whose path starts at this folder.
    Folder(&'a Path),
    Memory(Vec<Tensor>),
    Nowhere,
}

#[derive(Default)]
pub struct Weights {
    weights: Vec<Weight>,
    /// The safetensors file, if they came from one.
    pub file: Option<PathBuf>,
}

impl Weights {
    pub fn read(field: &Field<'_>, store: Store<'_>, params: &Params) -> Result<Self> {
        let mut file = None;
        let mut allowance = Allowance::default();
        let weights: Vec<Weight> = match (field.string(), store, field.entries()) {
            (Ok(name), Store::Folder(folder), _) => {
                let path = file.insert(folder.join(name));
                tensors::read(path).map_err(|error| error.at(&field.place()))?.into_iter().map(Weight::from).collect()
            }
            (Ok(_), Store::Memory(tensors), _) => tensors.into_iter().map(Weight::from).collect(),
            (Ok(_), Store::Nowhere, _) => return Err(field.expected("a table")),
            (.., Ok(entries)) => entries.map(|entry| inline(&entry, &mut allowance)).collect::<Result<_>>()?,
            (.., Err(_)) => return Err(field.expected("a table, or the path of a safetensors file")),
        };
        if let Some(weight) = weights
            .iter()
            .map(|weight| &weight.tensor)
            .find(|weight| params.names().chain([INPUT]).any(|name| name == weight.name))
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
        self.weights.iter().map(|weight| (weight.tensor.name.as_str(), weight.tensor.dims.as_slice()))
    }

    /// Drops the weights that are not `used`, and names those of them that were not in a safetensors file.
    pub fn keep_only<'a>(&mut self, used: impl Iterator<Item = &'a str>) -> Result<Vec<String>> {
        let used: FxHashSet<&str> = used.collect();
        let unused = self.weights.extract_if(.., |weight| !used.contains(weight.tensor.name.as_str()));
        let inline = unused.map(|weight| weight.tensor.name).filter(|_| self.file.is_none()).collect();
        self.weights.iter().try_for_each(|weight| weight.tensor.values.clone().map(drop))?;
        Ok(inline)
    }

    pub fn evaluate(&self, params: &[(String, Value)]) -> Result<FxHashMap<String, Arc<Matrix>>> {
        let mut allowance = Allowance::default();
        let evaluate = |Weight { tensor, formulas }: &Weight| {
            let mut matrix = tensor.values.clone()?;
            if !formulas.is_empty() {
                let mut values: Vec<Value> = matrix.values().collect();
                for (position, formula) in formulas {
                    values[*position] = formula.evaluate_within(params, &mut allowance)?;
                }
                matrix = Arc::new(Matrix::new(matrix.rows, matrix.columns, |position| values[position].clone())?);
            }
            Ok((tensor.name.clone(), matrix))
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
        if len == 0 || dims.len() == graph::MAX_AXES {
            bail!(at entries[0].place(), "`{name}` must be a number or an array of up to six axes, and not empty");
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
    let (rows, columns) = tensors::rows_and_columns(&dims);
    let tensor = |matrix| Tensor { name: name.to_owned(), dims, values: Ok(Arc::new(matrix)) };
    let decimals: Option<Vec<f64>> = entries.iter().map(|entry| literal::as_shortest(&entry.number().ok()?)).collect();
    if let Some(decimals) = decimals {
        return Ok(tensor(Matrix::of_decimals(rows, columns, &decimals)?).into());
    }
    memory::require(entries.len() * EXACT_BYTES, || format!("the {} exact numbers of `{name}`", entries.len()))?;
    let (mut values, mut formulas) = (Vec::with_capacity(entries.len()), Vec::new());
    for entry in &entries {
        values.push(if entry.is_string() {
            let formula = graph::parse_expression(&entry.source()?)?;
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
    Ok(Weight { tensor: tensor(Matrix::new(rows, columns, |position| values[position].clone())?), formulas })
}
