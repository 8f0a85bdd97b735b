//! A figure as a study's template describes it.

use itertools::Itertools;
use serde::Deserialize;

use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Style};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sketch {
    title: String,
    subtitle: String,
    x: String,
    #[serde(default)]
    notes: Vec<String>,
    /// How many panels stand side by side.
    columns: Option<usize>,
    /// The names of the places 0, 1, 2 and so on, if x is not a number.
    #[serde(default)]
    categories: Vec<String>,
    /// Whether all panels have the same ranges of x and y.
    #[serde(default)]
    shared: bool,
    panels: Vec<PanelSketch>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PanelSketch {
    #[serde(default)]
    heading: String,
    y: String,
    #[serde(default)]
    log: bool,
    series: Vec<SeriesSketch>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SeriesSketch {
    label: String,
    /// By default the points are at 0, 1, 2 and so on, and have no markers.
    x: Option<Vec<f64>>,
    y: Vec<f64>,
    /// Which points are only lower bounds.
    #[serde(default)]
    at_least: Vec<bool>,
    /// Whether to leave out the line between the points.
    #[serde(default)]
    dots: bool,
    /// Which shape marks the points. By default each series has its own.
    marker: Option<usize>,
    /// Whether it is a plain grey line to compare the others with.
    #[serde(default)]
    guide: bool,
}

impl SeriesSketch {
    fn series(self, colour: usize, log: bool) -> Series {
        let marker = self.x.as_ref().map(|_| self.marker.unwrap_or(colour));
        let style = if self.guide { Style::GUIDE } else { Style { colour, marker } };
        let xs = self.x.unwrap_or_else(|| (0..self.y.len()).map(|x| x as f64).collect());
        let all = xs.into_iter().zip(self.y.iter().map(|&y| if log { pxfm::f_log2(y) } else { y }));
        let (mut points, mut lower_bounds) = (Vec::new(), Vec::new());
        for (point, is_bound) in all.zip(self.at_least.into_iter().chain(std::iter::repeat(false))) {
            if is_bound { &mut lower_bounds } else { &mut points }.push(point);
        }
        if self.dots {
            points = points.into_iter().flat_map(|point| [point, (point.0, f64::NAN)]).collect_vec();
        }
        Series { label: self.label, style, points, lower_bounds, ..Series::default() }
    }
}

impl Sketch {
    pub fn figure(self) -> Figure {
        let Self { title, subtitle, x: x_label, notes, columns, categories, shared, panels } = self;
        let x_axis =
            (!categories.is_empty()).then(|| Axis { label: x_label.clone(), scale: Scale::Linear, categories });
        let panel = |PanelSketch { heading, y, log, series }| Panel {
            heading,
            x_axis: x_axis.clone(),
            y_label: y,
            scale: if log { Scale::Log2 } else { Scale::Linear },
            series: series.into_iter().enumerate().map(|(colour, series)| series.series(colour, log)).collect(),
            reach: Vec::new(),
        };
        let mut panels = panels.into_iter().map(panel).collect_vec();
        if shared {
            let all = panels.iter().flat_map(Panel::extent).collect_vec();
            panels.iter_mut().for_each(|panel| panel.reach.clone_from(&all));
        }
        Figure { title, subtitle, x_label, notes, columns: columns.unwrap_or(1), panels }
    }
}
