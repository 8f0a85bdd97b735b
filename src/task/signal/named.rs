//! The arrays of an archive that a model asks for, side by side.

use std::sync::Arc;

use itertools::Itertools;

use super::archive::Archive;
use super::heads::{Captured, Heads};
use super::layout::{Layout, Rows};
use super::npy::Npy;
use super::request::{Request, Requested};
use super::source::Source;
use super::view::{Axis, View};
use crate::base::error::{Result, bail};
use crate::base::text::{count, shorten};
use crate::graph::INPUT;
use crate::number::Value;

struct Part {
    name: String,
    source: Arc<Source>,
    npy: Npy,
    /// All of its own.
    columns: Vec<usize>,
}

pub struct Named(Vec<Part>);

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    shorten(&names.map(|name| format!("`{name}`")).join(", "), 200)
}

/// The arrays to read, in the order of the model's inputs.
fn choose(archive: &Archive, request: &Request) -> Result<Vec<Requested>> {
    let (file, names, inputs) = (&archive.source.name, &archive.names, request.inputs());
    if !inputs.is_empty() {
        let missing = inputs.iter().map(|input| &input.name).filter(|name| !names.contains(name)).collect_vec();
        if !missing.is_empty() {
            bail!(
                "`{file}` has no array {}; it has {}, and the model needs one for each of {}",
                listed(missing.into_iter()),
                listed(names.iter()),
                listed(inputs.iter().map(|input| &input.name))
            );
        }
        return Ok(inputs.to_vec());
    }
    let plain = |name: &str| Ok(vec![Requested::plain(name)]);
    match (request, names.iter().filter(|name| !request.params().contains(name)).exactly_one()) {
        (_, Ok(only)) => plain(only),
        (Request::Variable(variable), _) if names.contains(variable) => plain(variable),
        (Request::Variable(variable), _) => {
            bail!("`{file}` has no array `{variable}`, but {}; name one so, or save it alone", listed(names.iter()))
        }
        _ if names.iter().any(|name| name == INPUT) => plain(INPUT),
        _ => bail!(
            "`{file}` has no array `{INPUT}` for the model's input, but {}; name one `{INPUT}`, or save it alone",
            listed(names.iter())
        ),
    }
}

/// One array that a model asks for, whole.
struct Found {
    input: Requested,
    view: View,
}

/// The arrays of an archive that are a model's inputs and params.
pub struct Chosen<'a> {
    pub archive: &'a Archive,
    /// Whether the model does not name its inputs.
    pub is_plain: bool,
    inputs: Vec<Found>,
    params: Vec<(&'a String, View)>,
    pub heads: Option<Heads>,
}

impl<'a> Chosen<'a> {
    /// It reads no numbers. `axis` is that of the heads.
    pub fn new(archive: &'a Archive, request: &'a Request, axis: Option<usize>) -> Result<Self> {
        let view = |name: &str| archive.header(name).map(|header| View::of(&header));
        let found = |input: Requested| view(&input.name).map(|view| Found { input, view });
        let inputs: Vec<Found> = choose(archive, request)?.into_iter().map(found).try_collect()?;
        let params = request.params().iter().filter(|name| archive.names.contains(name));
        let params: Vec<_> = params.map(|name| view(name).map(|view| (name, view))).try_collect()?;
        let captured = inputs.iter().map(|Found { input, view }| Captured {
            place: archive.place(&input.name),
            input,
            view: view.clone(),
        });
        let of_params = params.iter().flat_map(|param| param.1.shape()).find(|len| *len > 1);
        let heads = axis.map(|axis| Heads::new(axis, &captured.collect_vec(), of_params)).transpose()?;
        Ok(Self { archive, is_plain: request.inputs().is_empty(), inputs, params, heads })
    }

    /// The value of each param that has an array.
    pub fn constants(&self, head: u64) -> Result<Vec<(String, Value)>> {
        let mut constants = Vec::new();
        for (name, whole) in &self.params {
            let (place, shape, view) = (self.archive.place(name), whole.shape(), whole.clone().squeezed(0));
            let view = match (&view.shape()[..], &self.heads) {
                ([], _) => view,
                ([len], Some(heads)) if *len == heads.count => view.pick(0, head),
                (_, Some(heads)) => bail!(
                    "{place} has the shape {shape:?}, but the param `{name}` is one number for each of {} heads, \
                     or one for all; save it so, or give the array another name",
                    heads.count
                ),
                (_, None) => bail!(
                    "{place} has the shape {shape:?}, but the param `{name}` is one number; \
                     save that of one head, split the arrays with `--heads`, or give this one another name"
                ),
            };
            let (source, start) = self.archive.bytes(name)?;
            let npy = Npy::new(&place, View { axes: vec![Axis::UNIT], ..view.moved(start) })?;
            let mut values = Vec::new();
            npy.rows(&source, &[0])?.next(&mut values)?;
            let value = values.remove(0);
            if !value.is_finite() {
                bail!("{place} is {value}; a param must be finite");
            }
            constants.push(((*name).clone(), value));
        }
        Ok(constants)
    }

    /// What a head reads of the input at `position`, with the shape that it has as a signal.
    fn view(&self, position: usize, head: u64) -> Result<View> {
        let Found { input, view: whole } = &self.inputs[position];
        let view = self.heads.as_ref().map_or_else(|| whole.clone(), |heads| heads.slice(position, whole, head));
        if view.long_axes() > 2 || input.is_scalar() && view.long_axes() == 2 && view.axes.len() > 2 {
            let (place, shape) = (self.archive.place(&input.name), whole.shape());
            if self.heads.is_some() {
                bail!("{place} has the shape {shape:?}, which has a further axis, as of a batch; save one sequence");
            }
            bail!(
                "{place} has the shape {shape:?}, which has an axis of heads or of a batch; \
                 name that axis in `--heads`, or save one head of one sequence, as {}",
                if input.is_scalar() { "[steps]" } else { "[steps, width]" }
            );
        }
        Ok(if input.is_scalar() && view.long_axes() == 1 { view.squeezed(1) } else { view })
    }

    /// Checks every shape before it reads any numbers.
    pub fn layout(&self, head: u64) -> Result<Named> {
        let (archive, names) = (self.archive, || self.inputs.iter().map(|found| &found.input.name));
        let views: Vec<View> = (0..self.inputs.len()).map(|position| self.view(position, head)).try_collect()?;
        let mut first = None;
        for (name, view) in names().zip(&views) {
            let steps = Npy::new(&archive.place(name), view.clone())?.steps;
            let (other, expected) = *first.get_or_insert((name, steps));
            if steps != expected {
                bail!(
                    "{} has {}, but `{other}` has {expected}; each array needs a row for each step",
                    archive.place(name),
                    count(steps as usize, "step")
                );
            }
        }
        let part = |(name, view): (&String, View)| {
            let (source, start) = archive.bytes(name)?;
            let npy = Npy::new(&archive.place(name), view.moved(start))?;
            if npy.width() > super::columns::MAX_WIDTH {
                bail!("{} is past the limit of 2^20 columns; it may need transposing", archive.place(name));
            }
            Ok(Part { name: name.clone(), source, columns: (0..npy.width()).collect(), npy })
        };
        names().zip(views).map(part).try_collect().map(Named)
    }
}

impl Named {
    /// The name and the width of each array.
    pub fn widths(&self) -> Vec<(String, usize)> {
        self.0.iter().map(|part| (part.name.clone(), part.columns.len())).collect()
    }
}

impl Layout for Named {
    fn width(&self) -> usize {
        self.0.iter().map(|part| part.columns.len()).sum()
    }

    fn rows<'a>(&'a self, _: &'a Source, columns: &'a [usize]) -> Result<Box<dyn Rows + 'a>> {
        if let [only] = self.0.as_slice() {
            return only.npy.rows(&only.source, columns);
        }
        debug_assert_eq!(columns.len(), self.width(), "`--columns` is refused with several arrays");
        Ok(Box::new(NamedRows(self.0.iter().map(|part| part.npy.rows(&part.source, &part.columns)).try_collect()?)))
    }

    fn column_name(&self, column: usize) -> String {
        let mut columns = self.0.iter().flat_map(|part| part.columns.iter().map(|column| (&part.name, column)));
        let (name, column) = columns.nth(column).expect("the column is one of the arrays'");
        format!("array `{}`, column {}", shorten(name, 40), column + 1)
    }
}

struct NamedRows<'a>(Vec<Box<dyn Rows + 'a>>);

impl Rows for NamedRows<'_> {
    fn next(&mut self, samples: &mut Vec<Value>) -> Result<bool> {
        for rows in &mut self.0 {
            if !rows.next(samples)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
