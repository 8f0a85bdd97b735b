//! The arrays of an archive that a model asks for, side by side.

use std::sync::Arc;

use itertools::Itertools;

use super::archive::Archive;
use super::layout::{Layout, Rows};
use super::npy::Npy;
use super::request::{Request, Requested};
use super::source::Source;
use crate::base::array::npy::Header;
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
    let plain = |name: &str| Ok(vec![Requested { name: name.to_owned(), width: 1, is_sized: true }]);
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

/// The value of each of `params` that has an array.
pub fn constants(archive: &Archive, params: &[String]) -> Result<Vec<(String, Value)>> {
    let mut constants = Vec::new();
    for name in params.iter().filter(|name| archive.names.contains(name)) {
        let (place, header) = (archive.place(name), archive.header(name)?);
        if header.shape.iter().any(|len| *len != 1) {
            bail!(
                "{place} has the shape {:?}, but the param `{name}` is one number; \
                 save that of one head, or give the array another name",
                header.shape
            );
        }
        let (source, start) = archive.bytes(name)?;
        let npy = Npy::with_header(&place, Header { shape: vec![1], len: start + header.len, ..header })?;
        let mut values = Vec::new();
        npy.rows(&source, &[0])?.next(&mut values)?;
        let value = values.remove(0);
        if !value.is_finite() {
            bail!("{place} is {value}; a param must be finite");
        }
        constants.push((name.clone(), value));
    }
    Ok(constants)
}

/// The array's header, with the shape that it has as a signal.
fn header(archive: &Archive, input: &Requested) -> Result<Header> {
    let mut header = archive.header(&input.name)?;
    let long_axes = header.shape.iter().copied().filter(|len| *len != 1).collect_vec();
    if long_axes.len() > 2 || input.is_scalar() && long_axes.len() == 2 && header.shape.len() > 2 {
        bail!(
            "{} has the shape {:?}, which has an axis of heads or of a batch; save one head of one sequence, as {}",
            archive.place(&input.name),
            header.shape,
            if input.is_scalar() { "[steps]" } else { "[steps, width]" }
        );
    }
    if input.is_scalar() && long_axes.len() == 1 {
        header.shape = long_axes;
    }
    Ok(header)
}

impl Named {
    /// Checks every shape before it reads any numbers.
    pub fn new(archive: &Archive, request: &Request) -> Result<Self> {
        let inputs = choose(archive, request)?;
        let headers: Vec<Header> = inputs.iter().map(|input| header(archive, input)).try_collect()?;
        let mut first = None;
        for (Requested { name, .. }, header) in inputs.iter().zip(&headers) {
            let steps = Npy::with_header(&archive.place(name), header.clone())?.steps;
            let (other, expected) = *first.get_or_insert((name, steps));
            if steps != expected {
                bail!(
                    "{} has {}, but `{other}` has {expected}; each array needs a row for each step",
                    archive.place(name),
                    count(steps as usize, "step")
                );
            }
        }
        let part = |(Requested { name, .. }, header): (Requested, Header)| {
            let (source, start) = archive.bytes(&name)?;
            let npy = Npy::with_header(&archive.place(&name), Header { len: start + header.len, ..header })?;
            if npy.width() > super::columns::MAX_WIDTH {
                bail!("{} is past the limit of 2^20 columns; it may need transposing", archive.place(&name));
            }
            Ok(Part { name, source, columns: (0..npy.width()).collect(), npy })
        };
        inputs.into_iter().zip(headers).map(part).try_collect().map(Self)
    }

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
