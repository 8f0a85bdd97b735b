//! SVG plots. Each kind gathers its data into a [`Figure`], which knows how to draw.

mod accuracy;
mod curve;
mod departure;
mod figure;
mod labels;
mod thresholds;
mod trace;

pub use accuracy::Accuracy;
pub use departure::departure;
pub use figure::{Figure, Panel, Scale, Series, Style};
pub use thresholds::thresholds;
pub use trace::TraceCurves;
