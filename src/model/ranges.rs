//! The table `[ranges]` of a model file: what the model asks of its inputs and params.

use super::inputs::Inputs;
use super::params::Params;
use crate::base::document::Field;
use crate::base::error::{Result, bail};
use crate::base::text::suggest;
use crate::number::{Value, literal};
use crate::task::{Bound, Range};

#[derive(Clone, Default)]
pub struct Ranges(Vec<Range>);

impl Ranges {
    /// The model's `own` win over those of its cell.
    pub fn read(own: Option<Field<'_>>, of_cell: Option<Field<'_>>, inputs: &Inputs, params: &Params) -> Result<Self> {
        let known = || inputs.0.iter().map(|input| input.name.as_str()).chain(params.names());
        let mut ranges: Vec<Range> = Vec::new();
        for field in own.map(|table| table.entries()).transpose()?.into_iter().flatten() {
            if !known().any(|name| name == field.key) {
                bail!(at field.place(), "`{}` is no input or param; {}", field.key, suggest(field.key, known()));
            }
            ranges.push(range(&field)?);
        }
        for field in of_cell.map(|table| table.entries()).transpose()?.into_iter().flatten() {
            if !ranges.iter().any(|range| range.name == field.key) {
                ranges.push(range(&field)?);
            }
        }
        Ok(Self(ranges))
    }

    pub fn of(&self, name: &str) -> Option<&Range> {
        self.0.iter().find(|range| range.name == name)
    }

    /// Those of the inputs, each with its place among the samples of a step.
    pub fn bounds(&self, inputs: &Inputs) -> Vec<Bound> {
        let (mut bounds, mut first) = (Vec::new(), 0);
        for input in &inputs.0 {
            bounds.extend(self.of(&input.name).map(|range| (range.clone(), first..first + input.width)));
            first += input.width;
        }
        bounds
    }

    pub fn admit(&self, params: &Params) -> Result<()> {
        for param in &params.0 {
            if let Some(range) = self.of(&param.name).filter(|range| !range.contains(&param.value)) {
                bail!("the param `{}` is {}, but the model takes {range}; correct it", param.name, param.text);
            }
        }
        Ok(())
    }
}

fn range(field: &Field<'_>) -> Result<Range> {
    let end = |item: &Field<'_>| match item.number()?.as_str() {
        "inf" | "+inf" => Ok(Value::Double(f64::INFINITY)),
        "-inf" => Ok(Value::Double(f64::NEG_INFINITY)),
        number => literal::parse(number).map_err(|error| error.at(&item.place())),
    };
    match field.items()?.iter().map(end).collect::<Result<Vec<_>>>()?.as_slice() {
        [low, high] if low.approximate() < high.approximate() => {
            Ok(Range { name: field.key.to_owned(), low: low.clone(), high: high.clone() })
        }
        _ => bail!(at field.place(), "a range is a least value and a greater one, such as `[0, 1]` or `[-inf, 0]`"),
    }
}
