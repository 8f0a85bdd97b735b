//! The panels of a linear model: its gain and its poles, before and after its coefficients are rounded.

use itertools::Itertools;

use super::axis::{Axis, Scale};
use super::figure::{Panel, Series, Style};
use crate::advise::filter::Filter;

/// How far below the highest gain the plot goes, in decibels.
const DEPTH: f64 = 100.0;
const LABELS: [&str; 2] = ["true", "rounded"];

pub fn panels(filter: &Filter) -> [Panel; 2] {
    let (rate, unit) = filter.rate.map_or((1.0, "cycles a step"), |rate| (rate.into(), "Hz"));
    let gains = filter.response.iter().flat_map(|point| point.1).filter(|gain| gain.is_finite());
    let floor = gains.fold(f64::NEG_INFINITY, f64::max) - DEPTH;
    let series = |which: usize, marker: Option<usize>, points| Series {
        label: format!("{} {}", LABELS[which], if marker.is_some() { "poles" } else { "coefficients" }),
        style: Style { colour: 2 + which, marker },
        points,
        ..Series::default()
    };
    let gain = |which: usize| {
        series(
            which,
            None,
            filter.response.iter().map(|(at, gains)| ((at * rate).log10(), gains[which].max(floor))).collect(),
        )
    };
    // A gap after each pole keeps them from being joined.
    let poles = |which: usize| {
        let points = filter.poles[which].iter().map(|pole| (pole.re, pole.im)).sorted_by(|a, b| a.0.total_cmp(&b.0));
        series(which, Some(1 + which), points.flat_map(|point| [point, (point.0, f64::NAN)]).collect())
    };

    // Poles crowd near the unit circle, so only the arc beside them is drawn.
    let all = filter.poles.iter().flatten();
    let (first, last) = all.clone().map(|pole| pole.arg()).minmax().into_option().unwrap_or((0.0, 0.0));
    let margin = all.map(|pole| (1.0 - pole.norm()).abs()).fold(1e-6, f64::max).min(1.0);
    let (first, last) = ((first - margin).max(0.0), (last + margin).min(std::f64::consts::PI));
    let arc = (0..=100)
        .rev()
        .map(|step| first + (last - first) * f64::from(step) / 100.0)
        .map(|angle| (angle.cos(), angle.sin()));
    let circle =
        Series { label: "unit circle".to_owned(), style: Style::GUIDE, points: arc.collect(), ..Series::default() };

    let axis = |label: String, scale| Some(Axis { label, scale, categories: Vec::new() });
    [
        Panel {
            x_axis: axis(format!("frequency ({unit})"), Scale::Log10),
            y_label: "gain (dB)".to_owned(),
            series: vec![gain(0), gain(1)],
            ..Panel::default()
        },
        Panel {
            x_axis: axis("real part".to_owned(), Scale::Linear),
            y_label: "poles: imaginary part".to_owned(),
            series: vec![circle, poles(0), poles(1)],
            ..Panel::default()
        },
    ]
}
