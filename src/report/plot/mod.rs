//! SVG plots. Each kind gathers its data into a [`Figure`], which knows how to draw.

mod accuracy;
mod allowance;
mod axis;
mod bounds;
mod curve;
mod departure;
mod figure;
mod filter;
mod labels;
mod placement;
mod quality;
mod sweep;
mod trace;

pub use accuracy::Accuracy;
pub use axis::{Axis, Scale};
pub use bounds::{bounds, witnesses};
pub use departure::departure;
pub use figure::{Figure, Panel, Series, Style};
pub use quality::quality;
pub use sweep::{Run, sweep};
pub use trace::TraceCurves;
