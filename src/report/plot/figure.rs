//! Draws panels that share an x axis and a legend.

use itertools::{Itertools, MinMaxResult};
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::base::text::{printable, shorten};

const PLOT_WIDTH: u32 = 720;
const MOST_LEGEND_ENTRIES: usize = 20;
const FONT: &str = "sans-serif";

/// Okabe and Ito's colours, which colour-blind readers can tell apart, and three more.
const COLOURS: [RGBColor; 10] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(136, 34, 85),
    RGBColor(128, 128, 128),
    RGBColor(153, 153, 51),
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Style {
    pub colour: usize,
    /// The shape that marks each point, if any does.
    pub marker: Option<usize>,
}

#[derive(Clone)]
pub struct Series {
    /// Series with the same label and style share an entry in the legend.
    pub label: String,
    pub style: Style,
    /// In order of x. The line breaks at a y that is not finite.
    pub points: Vec<(f64, f64)>,
    /// Points at which the true y is at least the one given.
    pub lower_bounds: Vec<(f64, f64)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    Linear,
    /// From 0 to 100.
    Percent,
    /// The values are logarithms to base 2, and the labels are the powers.
    Log2,
}

pub struct Panel {
    pub heading: String,
    pub y_label: String,
    pub scale: Scale,
    pub series: Vec<Series>,
}

pub struct Figure {
    pub title: String,
    pub subtitle: String,
    pub x_label: String,
    /// Row by row, `columns` to a row. Those in one column share the range of x.
    pub panels: Vec<Panel>,
    pub columns: usize,
    /// Lines of small print under the legend.
    pub notes: Vec<String>,
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

impl Style {
    fn stroke(self, width: u32) -> ShapeStyle {
        COLOURS[self.colour % COLOURS.len()].stroke_width(width)
    }

    /// The outline of the marker around a pixel. The shapes are hollow, so that equal points stay visible.
    fn outline(self, (x, y): (i32, i32)) -> Option<PathElement<(i32, i32)>> {
        let shapes: [&[(i32, i32)]; 4] = [
            &[(-3, -1), (-1, -3), (1, -3), (3, -1), (3, 1), (1, 3), (-1, 3), (-3, 1), (-3, -1), (-1, -3)],
            &[(-5, -5), (5, -5), (5, 5), (-5, 5), (-5, -5), (5, -5)],
            &[(0, -6), (6, 0), (0, 6), (-6, 0), (0, -6), (6, 0)],
            &[(-5, -5), (5, 5), (0, 0), (-5, 5), (5, -5)],
        ];
        let shape = shapes[self.marker? % shapes.len()];
        Some(PathElement::new(shape.iter().map(|(dx, dy)| (x + dx, y + dy)).collect_vec(), self.stroke(2)))
    }
}

fn shown(text: &str, width: usize) -> String {
    shorten(&printable(text), width)
}

/// A range that holds `values` with a margin, and is never empty.
fn span(values: impl Iterator<Item = f64>, least_width: f64) -> std::ops::Range<f64> {
    let (low, high) = match values.filter(|value| value.is_finite()).map(|value| value.clamp(-1e300, 1e300)).minmax() {
        MinMaxResult::NoElements => (0.0, 1.0),
        MinMaxResult::OneElement(only) => (only, only),
        MinMaxResult::MinMax(low, high) => (low, high),
    };
    let size = low.abs().max(high.abs());
    let width = if high - low > 1e-300 { (high - low).max(size * 1e-9) } else { size.max(1.0) / 2.0 };
    let margin = (width.max(least_width) * 1.08 - (high - low)) / 2.0;
    low - margin..high + margin
}

fn tick(value: f64, range: &std::ops::Range<f64>) -> String {
    // Enough digits to tell neighbouring ticks apart, and no more.
    let step = (range.end - range.start) / 100.0;
    let digits = (value.abs() / step).log10().ceil().clamp(0.0, 15.0) as usize;
    let rounded: f64 = if value.abs() < step { 0.0 } else { format!("{value:.digits$e}").parse().unwrap_or(value) };
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) { format!("{rounded}") } else { format!("{rounded:e}") }
}

impl Figure {
    pub fn svg(&self) -> String {
        let legend =
            self.panels.iter().flat_map(|panel| &panel.series).map(|series| (shown(&series.label, 56), series.style));
        let legend = legend.filter(|entry| !entry.0.is_empty()).unique().collect_vec();
        let longest = legend
            .iter()
            .map(|entry| entry.0.chars().count() + 6)
            .chain(self.notes.iter().map(|note| note.chars().count()))
            .max();
        let size = (self.width() + 20 + 7 * longest.unwrap_or(0) as u32, 120 + (240 * self.rows() as u32).max(420));
        let mut svg = String::new();
        self.draw(&SVGBackend::with_string(&mut svg, size).into_drawing_area(), &legend)
            .expect("drawing to a string cannot fail");
        svg
    }

    fn rows(&self) -> usize {
        self.panels.len().div_ceil(self.columns).max(1)
    }

    fn width(&self) -> u32 {
        PLOT_WIDTH.max(480 * self.columns as u32)
    }

    fn draw(&self, root: &Area<'_>, legend: &[(String, Style)]) -> Drawn {
        root.fill(&WHITE)?;
        root.draw(&Text::new(shown(&self.title, 70), (20, 14), (FONT, 24)))?;
        root.draw(&Text::new(
            shown(&self.subtitle, self.width() as usize / 6),
            (20, 42),
            (FONT, 16).into_font().color(&RGBColor(80, 80, 80)),
        ))?;
        let (plots, side) = root.split_vertically(62).1.split_horizontally(self.width());
        for (index, (area, panel)) in
            plots.split_evenly((self.rows(), self.columns)).iter().zip(&self.panels).enumerate()
        {
            let column =
                self.panels.iter().skip(index % self.columns).step_by(self.columns).flat_map(|panel| &panel.series);
            let xs = column.flat_map(|series| series.points.iter().chain(&series.lower_bounds)).map(|point| point.0);
            self.draw_panel(root, area, panel, &span(xs.clone(), 0.0), xs.clone().all(|x| x.fract() == 0.0))?;
        }

        let mut y = 16;
        for (label, style) in legend.iter().take(MOST_LEGEND_ENTRIES) {
            side.draw(&PathElement::new([(4, y), (30, y)], style.stroke(2)))?;
            style.outline((17, y)).iter().try_for_each(|marker| side.draw(marker))?;
            side.draw(&Text::new(label.as_str(), (38, y - 5), (FONT, 15)))?;
            y += 20;
        }
        let more =
            (legend.len() > MOST_LEGEND_ENTRIES).then(|| format!("and {} more", legend.len() - MOST_LEGEND_ENTRIES));
        for note in more.iter().chain(&self.notes) {
            side.draw(&Text::new(printable(note), (4, y), (FONT, 14).into_font().color(&RGBColor(80, 80, 80))))?;
            y += 17;
        }
        root.present()
    }

    fn draw_panel(
        &self,
        root: &Area<'_>,
        area: &Area<'_>,
        panel: &Panel,
        xs: &std::ops::Range<f64>,
        is_whole: bool,
    ) -> Drawn {
        let values = panel
            .series
            .iter()
            .flat_map(|series| series.points.iter().chain(&series.lower_bounds))
            .map(|point| point.1);
        let ys = match panel.scale {
            Scale::Linear => span(values, 0.0),
            Scale::Percent => -4.0..104.0,
            Scale::Log2 => span(values, 3.0),
        };
        let y_label = |y: &f64| match (panel.scale, y.round()) {
            (Scale::Log2, power) if (y - power).abs() > 1e-6 || power < 0.0 => String::new(),
            (Scale::Log2, power @ ..=20.0) => format!("{}", 1 << power as u32),
            (Scale::Log2, power) => format!("2^{power}"),
            _ => tick(*y, &ys),
        };
        let x_label = |x: &f64| if is_whole && (x - x.round()).abs() > 1e-6 { String::new() } else { tick(*x, xs) };
        let mut builder = ChartBuilder::on(area);
        if !panel.heading.is_empty() {
            builder.caption(shown(&panel.heading, 60), (FONT, 18));
        }
        let mut chart = builder
            .margin(8)
            .margin_right(16)
            .x_label_area_size(44)
            .y_label_area_size(84)
            .build_cartesian_2d(xs.clone(), ys.clone())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(RGBColor(228, 228, 228))
            .x_labels(12 / self.columns + 1)
            .y_labels(if self.rows() > 1 { 8 } else { 14 })
            .label_style((FONT, 15))
            .axis_desc_style((FONT, 17))
            .x_desc(shown(&self.x_label, 80))
            .y_desc(shown(&panel.y_label, 60))
            .x_label_formatter(&x_label)
            .y_label_formatter(&y_label)
            .draw()?;
        for Series { style, points, lower_bounds, .. } in &panel.series {
            let pixel =
                |(x, y): &(f64, f64)| chart.backend_coord(&(x.clamp(xs.start, xs.end), y.clamp(ys.start, ys.end)));
            let width = if style.marker.is_none() && panel.series.len() <= 12 { 2 } else { 1 };
            for line in points.split(|point| !point.1.is_finite()).filter(|line| !line.is_empty()) {
                let pixels = line.iter().map(pixel).dedup().collect_vec();
                if pixels.len() == 1 && style.marker.is_none() {
                    root.draw(&Circle::new(pixels[0], 2, style.stroke(1).filled()))?;
                }
                root.draw(&PathElement::new(pixels.clone(), style.stroke(width)))?;
                pixels
                    .into_iter()
                    .filter_map(|pixel| style.outline(pixel))
                    .try_for_each(|marker| root.draw(&marker))?;
            }
            lower_bounds
                .iter()
                .try_for_each(|point| root.draw(&TriangleMarker::new(pixel(point), 6, style.stroke(1).filled())))?;
        }
        Ok(())
    }
}
