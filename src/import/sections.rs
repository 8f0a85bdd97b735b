//! Reads a filter as SciPy's second-order sections, from npy or CSV.

use std::cell::RefCell;

use clap::ValueEnum;
use itertools::Itertools;

use super::equations::Equations;
use super::message::Note;
use super::model_file::{Contents, Imported};
use super::options::{Form, Options};
use super::runtime::Recipe;
use super::tensor::{Stored, Tensor};
use crate::base::array::npy::{self, Header};
use crate::base::builtin::LAYERS;
use crate::base::document::Document;
use crate::base::error::{Error, Result, bail};
use crate::base::sheet::{self, Sheet};
use crate::base::text::{count, shorten};
use crate::graph::{INPUT, READOUT};
use crate::number::{Family, Flags, Format, Value, resized_name};

const MAX_SECTIONS: usize = 256;
const LAYOUT: &str = "each row must be `b0, b1, b2, 1, a1, a2`, as from `scipy.signal.butter(..., output=\"sos\")`";

type Section = [f64; 6];

fn rows(bytes: &[u8]) -> impl Iterator<Item = Result<sheet::Row>> {
    let rows = Sheet::new("the file", bytes, sheet::delimiter(bytes).unwrap_or(b','));
    rows.filter(|row| !row.as_ref().is_ok_and(|row| row.cells[0].starts_with('#') || row.cells[0].starts_with("sep=")))
}

/// An npy, or text with three numbers at the start of its first row, or of the one after a header.
pub fn is_likely(bytes: &[u8]) -> bool {
    let has_numbers = |row: Result<sheet::Row>| {
        row.is_ok_and(|row| row.cells.iter().take_while(|cell| cell.parse::<f64>().is_ok()).count() >= 3)
    };
    bytes.starts_with(npy::MAGIC) || rows(&bytes[..bytes.len().min(1 << 12)]).take(2).any(has_numbers)
}

fn from_npy(bytes: &[u8]) -> Result<Vec<Vec<f64>>> {
    let header = Header::read(bytes, bytes.len() as u64)?;
    let dims = match header.shape[..] {
        [6] => [1, 6],
        [sections, 6] if sections <= MAX_SECTIONS as u64 => [sections as usize, 6],
        _ => bail!(
            "an npy file is read as up to {MAX_SECTIONS} sections of a filter, but this has the shape {:?}; {LAYOUT}. \
             For a network, save the state dict with `np.savez`",
            header.shape
        ),
    };
    let stored =
        Stored { bytes: &bytes[header.len as usize..], element: header.element, is_big_endian: header.is_big_endian };
    let tensor = if header.is_fortran { stored.by_columns(&dims) } else { stored.dense(&dims) }?;
    Ok(tensor.values.chunks(6).map(<[f64]>::to_vec).collect())
}

fn from_csv(bytes: &[u8]) -> Result<Vec<Vec<f64>>> {
    const HEADER: [&str; 6] = ["b0", "b1", "b2", "a0", "a1", "a2"];
    let mut sections = Vec::new();
    for (position, row) in rows(bytes).take(MAX_SECTIONS + 2).enumerate() {
        let sheet::Row { line, cells, .. } = row?;
        if position == 0 && cells.iter().map(|cell| cell.to_lowercase()).eq(HEADER) {
            continue;
        }
        let number = |cell: &String| {
            cell.parse()
                .map_err(|_| Error::new(format!("line {line}: `{}` is not a number; {LAYOUT}", shorten(cell, 40))))
        };
        sections.push(cells.iter().map(number).try_collect()?);
    }
    Ok(sections)
}

fn checked(rows: Vec<Vec<f64>>) -> Result<Vec<Section>> {
    if !(1..=MAX_SECTIONS).contains(&rows.len()) {
        bail!("a filter has from 1 to {MAX_SECTIONS} sections; {LAYOUT}");
    }
    let check = |(row, number): (Vec<f64>, usize)| match Section::try_from(row) {
        Err(row) => bail!("section {number} has {}; {LAYOUT}", count(row.len(), "number")),
        Ok(section) if section.iter().any(|number| !number.is_finite()) => {
            bail!("section {number} has a number that is not finite")
        }
        Ok([_, _, _, a0, ..]) if a0 != 1.0 => bail!("section {number} has an `a0` of {a0}; {LAYOUT}"),
        Ok(section) => Ok(section),
    };
    rows.into_iter().zip(1..).map(check).collect()
}

fn coefficient([b0, b1, b2, _, a1, a2]: Section, name: &str) -> Option<f64> {
    let named =
        [("b0", b0), ("b1", b1), ("b2", b2), ("a1", a1), ("a2", a2), ("minus_a1", 0.0 - a1), ("minus_a2", 0.0 - a2)];
    named.into_iter().find(|known| known.0 == name).map(|known| known.1)
}

/// The format of the coefficients with its point moved by `--post-shift`, or by as few places as hold them all.
fn shifted(name: &str, weights: &[(String, Tensor)], given: Option<u32>) -> Result<(u32, String)> {
    let Family::Fixed(fixed) = name.parse::<Format>()?.family else {
        bail!("`coefficients` must be a fixed-point format")
    };
    let moved = |shift: u32| resized_name(name, fixed.width, -fixed.unit - i64::from(shift));
    let misfit = |name: &str| {
        let format: Format = name.parse().ok()?;
        weights.iter().find(|weight| format.round(&Value::Double(weight.1.values[0]), 0).1.contains(Flags::OVERFLOW))
    };
    let mut shifts = (0..fixed.width).map_while(|shift| Some((shift, moved(shift)?)));
    let Some(least) = shifts.find(|(_, name)| misfit(name).is_none()) else {
        bail!("a coefficient is too large for {} bits; share the gain among the sections", fixed.width);
    };
    match given.map(|shift| (shift, moved(shift))) {
        None => Ok(least),
        Some((shift, None)) => {
            bail!("`--post-shift {shift}` is more than the {} fraction bits of `{name}`", -fixed.unit)
        }
        Some((shift, Some(name))) => match misfit(&name) {
            None => Ok((shift, name)),
            Some((weight, tensor)) => {
                bail!(
                    "with `--post-shift {shift}`, `{name}` cannot hold {weight} = {}; give {} or more",
                    tensor.values[0],
                    least.0
                )
            }
        },
    }
}

pub fn read(bytes: &[u8], options: &Options) -> Result<Imported> {
    options.require_none_for("a filter")?;
    let sections = checked(if bytes.starts_with(npy::MAGIC) { from_npy(bytes) } else { from_csv(bytes) }?)?;
    let form = options.form.unwrap_or(Form::Df1).to_possible_value().expect("each has a name").get_name().to_owned();
    let (place, plain);
    let recipe = match &options.runtime {
        Some(runtime) => runtime.recipe(&form)?,
        None => {
            place = LAYERS.get("sections").expect("it is built in");
            plain = Recipe::read(&Document::parse(&place, &["df1", "df2", "df2t"])?.root().require(&form, "")?)?;
            &plain
        }
    };

    let (mut equations, mut input) = (Equations::default(), INPUT.to_owned());
    for (section, number) in sections.iter().zip(1..) {
        let (namer, used) = (|name: &str| format!("s{number}_{name}"), RefCell::new(Vec::new()));
        let written = recipe.write(&input, &namer, |name| {
            used.borrow_mut().push((namer(name), coefficient(*section, name)?));
            Some(namer(name))
        })?;
        for (name, value) in used.into_inner().into_iter().unique_by(|weight| weight.0.clone()) {
            equations.weight(name, Tensor::new(Vec::new(), [value]))?;
        }
        equations.heading(&format!("Section {number}"), &form);
        written.equations.lines().for_each(|line| equations.shared_line(line.to_owned()));
        equations.pins.extend(written.pins);
        input = written.output;
    }
    equations.shared_line(format!("\n{READOUT} = {input}"));

    let description = format!("A filter of {}, as {form}", count(sections.len(), "section"));
    let mut notes = vec![Note::Took(format!("{}, as {form}", count(sections.len(), "section")))];
    match options.runtime.as_ref().and_then(|runtime| runtime.coefficients.as_deref()) {
        Some(name) => {
            let (shift, format) = shifted(name, &equations.weights, options.post_shift)?;
            notes.push(Note::Remark(format!("`postShift` is {shift}, so the coefficients are in {format}")));
            equations.pins.push(("weights".to_owned(), format.as_str().into()));
        }
        None if options.post_shift.is_some() => {
            bail!("`--post-shift` is for a runtime with coefficients in fixed point; add one, as in `--as cmsis-q15`")
        }
        None => {}
    }
    Contents { equations, inputs: vec![(INPUT.to_owned(), 1)], readout: None, description, notes }.write(options)
}
