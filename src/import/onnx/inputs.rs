//! The inputs of a graph and their shapes, as the file and the flags give them.

use itertools::Itertools;

use super::proto::ValueInfo;
use super::structure::Structure;
use crate::base::error::{Result, bail};
use crate::import::message::{listed, quoted};
use crate::import::options::Options;
use crate::import::tensor::{MAX_RANK, size};

#[derive(Clone)]
pub struct Input<'g> {
    pub name: &'g str,
    /// `None` for a size that is left open, which has its name beside it.
    pub dims: Vec<(Option<usize>, &'g str)>,
    pub is_integer: bool,
    /// The value that `--constant` gives all its elements.
    pub constant: Option<f64>,
}

impl<'g> Input<'g> {
    /// An output too.
    pub fn declared(value: &'g ValueInfo) -> Option<Self> {
        let dims = value.dims().filter(|dims| dims.len() <= MAX_RANK)?.iter();
        let dims =
            dims.map(|dim| (usize::try_from(dim.size).ok().filter(|size| *size > 0), dim.name.as_str())).collect();
        Some(Self { name: &value.name, dims, is_integer: value.is_integer(), constant: None })
    }

    /// With 1 for each size that is open.
    pub fn least_dims(&self) -> Vec<usize> {
        self.dims.iter().map(|dim| dim.0.unwrap_or(1)).collect()
    }

    /// How `--shape` would fix it, with `?` for each size that is open.
    pub fn shape_flag(&self) -> String {
        let sizes = self.dims.iter().map(|dim| dim.0.map_or("?".to_owned(), |size| size.to_string())).join(",");
        format!("`--shape {}={sizes}`", quoted(self.name).trim_matches('`'))
    }
}

pub fn read<'g>(structure: &Structure<'g>, options: &Options) -> Result<Vec<Input<'g>>> {
    let values = structure.inputs();
    for (flag, given) in [("shape", &options.shapes), ("state", &options.states), ("constant", &options.constants)] {
        if let Some((name, _)) = given.iter().find(|pair| values.iter().all(|value| value.name != pair.0)) {
            bail!(
                "`--{flag}`: the graph has no input {}, only {}",
                quoted(name),
                listed(values.iter().map(|value| &*value.name), 40)
            );
        }
    }
    values.into_iter().map(|value| one(value, structure, options)).collect()
}

fn one<'g>(value: &'g ValueInfo, structure: &Structure<'g>, options: &Options) -> Result<Input<'g>> {
    let (name, declared) = (quoted(&value.name), Input::declared(value));
    let given = |pairs: &[(String, String)]| pairs.iter().find(|pair| pair.0 == value.name).map(|pair| pair.1.clone());
    let mut input = match (given(&options.shapes), declared) {
        (None, Some(declared)) => declared,
        (None, None) => bail!("the graph does not give the shape of its input {name}; add `--shape NAME=SIZES`"),
        (Some(text), declared) => {
            let sizes = text.split_terminator(',').map(|size| size.trim().parse().ok().filter(|size| *size > 0));
            let Some(sizes) = sizes.collect::<Option<Vec<usize>>>() else {
                bail!("`--shape`: the sizes of {name} are whole numbers from 1, with commas between them");
            };
            let fits = |input: &Input<'_>| {
                input.dims.len() == sizes.len()
                    && input.dims.iter().zip(&sizes).all(|(dim, size)| dim.0.is_none_or(|own| own == *size))
            };
            if let Some(declared) = declared.filter(|declared| !fits(declared)) {
                bail!("`--shape` can only fill in the sizes that are open, each a `?` in {}", declared.shape_flag());
            }
            let dims = sizes.into_iter().map(|size| (Some(size), "")).collect();
            Input { name: &value.name, dims, is_integer: value.is_integer(), constant: None }
        }
    };
    if let Some((open @ None, _)) = input.dims.last_mut() {
        *open = structure.features(input.name).filter(|size| *size > 0);
    }
    size(&input.least_dims()).map_err(|error| error.within(format!("the input {name}")))?;
    if let Some(text) = given(&options.constants) {
        input.constant = text.parse().ok().filter(|number: &f64| number.is_finite());
        if input.constant.is_none() {
            bail!("`--constant`: give {name} a number, as in `--constant sr=16000`");
        }
    }
    Ok(input)
}
