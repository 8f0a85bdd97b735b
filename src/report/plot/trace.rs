//! Each variable against time.

use itertools::Itertools;

use super::axis::Scale;
use super::curve::Curve;
use super::figure::{Figure, Panel, Series, Style};
use crate::exec::Sample;

const MOST_VARIABLES: usize = 8;
const MOST_ELEMENTS: usize = 128;

/// A panel for each variable, with a line for each element at each precision.
pub struct TraceCurves {
    steps: u64,
    precisions: Vec<String>,
    /// Each variable's name, and for each precision, the curves of its elements.
    variables: Vec<(String, Vec<Vec<Curve>>)>,
    is_cut: bool,
}

impl TraceCurves {
    pub fn new(steps: u64, precisions: Vec<String>, variables: &[&str]) -> Self {
        let empty = |name: &&str| ((*name).to_owned(), precisions.iter().map(|_| Vec::new()).collect());
        let is_cut = variables.len() > MOST_VARIABLES;
        Self { steps, variables: variables.iter().take(MOST_VARIABLES).map(empty).collect(), precisions, is_cut }
    }

    pub fn push(&mut self, precision: usize, sample: &Sample<'_>) {
        if let Some((_, curves)) = self.variables.iter_mut().find(|variable| variable.0 == sample.variable.name) {
            self.is_cut |= sample.values.len() > MOST_ELEMENTS;
            curves[precision].resize_with(sample.values.len().min(MOST_ELEMENTS), || Curve::new(self.steps));
            curves[precision]
                .iter_mut()
                .zip(sample.values)
                .for_each(|(curve, value)| curve.push(sample.step, value.approximate()));
        }
    }

    pub fn figure(self, subtitle: String) -> Figure {
        let by_element = self.precisions.len() == 1 && self.variables.iter().any(|variable| variable.1[0].len() > 1);
        let series = |(precision, curves): (usize, Vec<Curve>)| {
            let name = &self.precisions[precision];
            curves.into_iter().enumerate().map(move |(element, curve)| {
                let (label, colour) =
                    if by_element { (format!("element {element}"), element) } else { (name.clone(), precision) };
                Series { label, style: Style { colour, marker: None }, ..curve.into_series() }
            })
        };
        let panel = |(y_label, curves): (String, Vec<Vec<Curve>>)| Panel {
            heading: String::new(),
            y_label,
            scale: Scale::Linear,
            series: curves.into_iter().enumerate().flat_map(series).collect(),
            ..Panel::default()
        };
        let panels = self.variables.into_iter().map(panel).collect_vec();
        let cut = self.is_cut.then(|| format!("first {MOST_VARIABLES} variables, {MOST_ELEMENTS} elements"));
        let notes = cut.into_iter().chain(panels.iter().flat_map(Panel::notes).unique().map(str::to_owned)).collect();
        let subtitle = if by_element { format!("{}, {subtitle}", self.precisions[0]) } else { subtitle };
        let (title, x_label) = ("Values after each step".to_owned(), "step (inputs read)".to_owned());
        Figure { title, subtitle, x_label, panels, columns: 1, notes }
    }
}
