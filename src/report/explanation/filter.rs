//! A linear model as a filter: its poles, its gain and any limit cycle.

use itertools::Itertools;

use super::numbers::Digits;
use crate::advise::filter::Filter;
use crate::number::Value;
use crate::report::page::aligned;
use crate::search::bound::Cycle;

const MOST_POLES: usize = 4;
/// A gain that is off by less is not spelt out, and nor are the poles.
const LEAST_DECIBELS: f64 = 0.005;

fn show(number: f64, digits: usize) -> String {
    Digits(digits).show(&Value::Double(format!("{number:.*e}", digits - 1).parse().unwrap_or(number)))
}

pub fn lines(filter: &Filter, width: usize) -> Vec<String> {
    let frequency = |cycles: f64| match filter.rate {
        Some(rate) => format!("{} Hz", show(cycles * f64::from(rate), 4)),
        None => format!("{} cycles a step", show(cycles, 4)),
    };
    let [before, after] = filter.poles.each_ref().map(|poles| poles.first().map_or(0.0, |pole| pole.norm()));
    let is_unstable = before < 1.0 && after >= 1.0 - 1e-12;
    let worst = filter.worst_gain().filter(|(_, [exact, rounded])| (exact - rounded).abs() >= LEAST_DECIBELS);
    let mut lines = vec![match worst {
        _ if is_unstable => {
            "This is a linear filter, and its rounded coefficients make it unstable: a pole reaches the unit circle."
                .to_owned()
        }
        Some(_) if filter.response.iter().all(|(_, gains)| gains[1] == f64::NEG_INFINITY) => {
            "This is a linear filter, and with its coefficients rounded it passes nothing: a gain is rounded to 0."
                .to_owned()
        }
        Some((at, [exact, rounded])) => format!(
            "This is a linear filter. With its coefficients rounded, it has a gain of {rounded:+.2} dB at {}, where it should have {exact:+.2}.",
            frequency(at)
        ),
        None => "This is a linear filter, and rounding its coefficients leaves its gain as it is.".to_owned(),
    }];
    if (is_unstable || worst.is_some()) && before > 0.0 {
        let pole = |pole: Option<&nalgebra::Complex<f64>>| {
            pole.map(|pole| format!("{} at {}", show(pole.norm(), 6), frequency(pole.arg() / std::f64::consts::TAU)))
                .unwrap_or_default()
        };
        let rows =
            filter.poles[0].iter().zip_longest(&filter.poles[1]).take(MOST_POLES).map(|pair| pair.left_and_right());
        lines.extend(aligned(
            ["true poles", "rounded"],
            rows.map(|(exact, rounded)| [pole(exact), pole(rounded)]),
            width,
        ));
    }
    lines.extend(filter.cycle.iter().map(|Cycle { period, peak: (peak, _), .. }| match period {
        1 => format!("It has a limit cycle: in silence after this signal, it sticks at {}.", show(*peak, 4)),
        _ => format!(
            "It has a limit cycle: in silence after this signal, it swings to {} every {period} steps.",
            show(*peak, 4)
        ),
    }));
    lines
}
