//! The signals that `bound` has found, and the response to each beside its bound.

use itertools::Itertools;

use super::curve::Curve;
use super::figure::{Figure, Panel, Series, Style};
use crate::base::error::Result;
use crate::base::text::shorten;
use crate::search::bound::{Bounds, Query};
use crate::search::{Budget, Search};

/// So many samples of a step are drawn.
const MOST_INPUTS: usize = 4;
/// A bound that is further than this from what is reached would flatten the curve.
const MOST_GAP: f64 = 8.0;

fn series(label: &str, style: Style, values: impl ExactSizeIterator<Item = f64>) -> Series {
    let mut curve = Curve::new(values.len() as u64);
    values.zip(1..).for_each(|(value, step)| curve.push(step, value));
    Series { label: label.to_owned(), style, ..curve.into_series() }
}

/// A column of panels, for the variable with the largest error: each witness, and under it the response.
pub fn witnesses(query: &Query, all: &[Bounds], budget: &Budget<'_>) -> Result<Vec<Panel>> {
    let bounds = all
        .iter()
        .max_by(|a, b| a.found.reached[1].value.total_cmp(&b.found.reached[1].value))
        .expect("one is watched");
    let (width, shape) = (query.width(), query.search.model.0.graph.shape_of(&bounds.variable));
    let mut panels = Vec::new();
    for (is_error, (witness, proved)) in [false, true].into_iter().zip(bounds.found.reached.iter().zip(bounds.proved)) {
        let [own, truth] = query.response(&bounds.variable, witness, budget)?;
        let style = |colour: usize| Style { colour, marker: (own.len() < 8).then_some(0) };
        let input =
            |column: usize| series("signal", style(8), witness.signal.iter().skip(column).step_by(width).copied());
        let subscript = shape.filter(|shape| shape.len() > 1).map(|shape| shape.subscript(witness.element));
        let name = shorten(&bounds.variable, 24) + &subscript.unwrap_or_default();
        let (what, y_label, mut curves) = if is_error {
            (
                "error",
                format!("error of {name}"),
                vec![series("error", style(1), own.iter().zip(&truth).map(|(a, b)| a - b))],
            )
        } else {
            (
                "size",
                name,
                vec![series("true", style(2), truth.iter().copied()), series("rounded", style(0), own.iter().copied())],
            )
        };
        let ends = [1.0, own.len().max(2) as f64];
        let line = |level: f64| Series {
            label: "proved bound".to_owned(),
            style: Style::REQUIRED,
            points: ends.map(|x| (x, level)).into(),
            ..Series::default()
        };
        curves.extend(
            [proved, -proved]
                .map(line)
                .into_iter()
                .filter(|_| proved.is_finite() && proved <= MOST_GAP * witness.value),
        );
        let x_axis =
            || Some(super::Axis { label: "step".to_owned(), scale: super::Scale::Linear, categories: Vec::new() });
        let heading =
            format!("{}: the largest {what} that was found", shorten(&query.search.precision.to_string(), 40));
        let inputs = (0..width.min(MOST_INPUTS)).map(input).collect();
        panels.push(Panel {
            x_axis: x_axis(),
            heading,
            y_label: "signal".to_owned(),
            series: inputs,
            ..Panel::default()
        });
        panels.push(Panel { x_axis: x_axis(), y_label, series: curves, ..Panel::default() });
    }
    Ok(panels)
}

/// `columns` are of the first of `searches`.
pub fn bounds(columns: Vec<Vec<Panel>>, searches: &[Search]) -> Figure {
    let (first, count) = (&searches[0], columns.len());
    let models = searches[..count].iter().map(|search| shorten(search.model.name(), 60)).dedup().join(", ");
    let numbered = columns.into_iter().flat_map(|column| column.into_iter().enumerate());
    Figure {
        title: "The worst signals that were found".to_owned(),
        subtitle: format!("{models}, within {}", shorten(&first.options.input_range.join(", "), 60)),
        x_label: "step".to_owned(),
        panels: numbered.sorted_by_key(|panel| panel.0).map(|panel| panel.1).collect(),
        columns: count,
        notes: (count < searches.len())
            .then(|| format!("first {count} of {} precisions", searches.len()))
            .into_iter()
            .collect(),
    }
}
