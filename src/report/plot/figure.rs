//! Draws panels that share a legend.

use std::ops::Range;

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::{Axis, Scale};
use crate::base::text::{printable, shorten};

const PLOT_WIDTH: u32 = 720;
/// A figure widens up to this, to give each category so many pixels. Past that, only some are named.
const MOST_WIDTH: u32 = 2000;
const CATEGORY_WIDTH: u32 = 15;
const MOST_LEGEND_ENTRIES: usize = 20;
/// Of more series than there are colours, so many are named, and the rest are faint.
pub const MOST_NAMED: usize = 8;
pub const MOST_COLOURS: usize = COLOURS.len();
const FONT: &str = "sans-serif";
/// In pixels: about the width of a character of a label, and the room that a panel leaves beside its x axis.
const CHARACTER_WIDTH: u32 = 7;
const PANEL_MARGINS: u32 = 108;
const MOST_CATEGORY_CHARACTERS: usize = 32;
const BAND_OPACITY: f64 = 0.18;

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

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Style {
    pub colour: usize,
    /// The shape that marks each point, if any does.
    pub marker: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Series {
    /// Series with the same label and style share an entry in the legend.
    pub label: String,
    pub style: Style,
    /// In order of x. The line breaks at a y that is not finite.
    pub points: Vec<(f64, f64)>,
    /// Points at which the true y is at least the one given.
    pub lower_bounds: Vec<(f64, f64)>,
    /// An x with its least and greatest y. They are whiskers if the points have markers, and otherwise a band.
    pub ranges: Vec<(f64, f64, f64)>,
    /// Whether the band stands for the line itself. It then has an outline, and breaks as a line does.
    pub is_envelope: bool,
}

#[derive(Default)]
pub struct Panel {
    /// In place of the figure's.
    pub x_axis: Option<Axis>,
    pub heading: String,
    pub y_label: String,
    pub scale: Scale,
    pub series: Vec<Series>,
    /// Points that are not drawn, but that the axes must reach.
    pub reach: Vec<(f64, f64)>,
}

pub struct Figure {
    pub title: String,
    pub subtitle: String,
    pub x_label: String,
    /// Row by row, `columns` to a row. Those in one column share the range of x, unless they have their own axis.
    pub panels: Vec<Panel>,
    pub columns: usize,
    /// Lines of small print under the legend.
    pub notes: Vec<String>,
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

impl Style {
    /// A black ring, which goes around any other marker.
    pub const RING: Self = Self { colour: 6, marker: Some(usize::MAX) };
    /// A black stroke through any other marker.
    pub const STRUCK: Self = Self { colour: 6, marker: Some(usize::MAX - 1) };
    /// A grey line.
    pub const GUIDE: Self = Self { colour: 8, marker: None };
    /// A dashed grey line, for what is required.
    pub const REQUIRED: Self = Self { colour: usize::MAX, marker: None };
    /// A pale line, behind all others.
    pub const FAINT: Self = Self { colour: usize::MAX - 1, marker: None };

    fn stroke(self, width: u32) -> ShapeStyle {
        match self.colour {
            colour if colour == Self::REQUIRED.colour => RGBColor(70, 70, 70).stroke_width(2),
            colour if colour == Self::FAINT.colour => RGBColor(190, 190, 190).stroke_width(1),
            colour => COLOURS[colour % COLOURS.len()].stroke_width(width),
        }
    }

    fn draw_line(self, area: &Area<'_>, pixels: Vec<(i32, i32)>, width: u32) -> Drawn {
        if self == Self::REQUIRED {
            return area.draw(&DashedPathElement::new(pixels, 8, 5, self.stroke(width)));
        }
        area.draw(&PathElement::new(pixels, self.stroke(width)))
    }

    /// The outline of the marker around a pixel. The shapes are hollow, so that equal points stay visible.
    fn outline(self, (x, y): (i32, i32)) -> Option<PathElement<(i32, i32)>> {
        let shapes: [&[(i32, i32)]; 4] = [
            &[(-3, -1), (-1, -3), (1, -3), (3, -1), (3, 1), (1, 3), (-1, 3), (-3, 1), (-3, -1), (-1, -3)],
            &[(-5, -5), (5, -5), (5, 5), (-5, 5), (-5, -5), (5, -5)],
            &[(0, -6), (6, 0), (0, 6), (-6, 0), (0, -6), (6, 0)],
            &[(-5, -5), (5, 5), (0, 0), (-5, 5), (5, -5)],
        ];
        let ring = [(-9, -4), (-4, -9), (4, -9), (9, -4), (9, 4), (4, 9), (-4, 9), (-9, 4), (-9, -4), (-4, -9)];
        let shape = match self {
            Self::RING => &ring,
            Self::STRUCK => &[(-9, 9), (9, -9)][..],
            _ => shapes[self.marker? % shapes.len()],
        };
        Some(PathElement::new(shape.iter().map(|(dx, dy)| (x + dx, y + dy)).collect_vec(), self.stroke(2)))
    }
}

impl Series {
    /// Every point that the axes must reach.
    pub(super) fn extent(&self) -> impl Iterator<Item = (f64, f64)> + Clone {
        let ends = self.ranges.iter().flat_map(|&(x, least, greatest)| [(x, least), (x, greatest)]);
        self.points.iter().chain(&self.lower_bounds).copied().chain(ends)
    }

    fn draw_ranges(&self, root: &Area<'_>, pixel: impl Fn(&(f64, f64)) -> (i32, i32)) -> Drawn {
        let ends = |&(x, least, greatest): &(f64, f64, f64)| (pixel(&(x, least)), pixel(&(x, greatest)));
        if self.is_envelope {
            for part in self.ranges.split(|range| !(range.1 + range.2).is_finite()).filter(|part| !part.is_empty()) {
                let (lows, highs): (Vec<_>, Vec<_>) = part.iter().map(ends).unzip();
                let outline = lows.iter().chain(highs.iter().rev()).chain(&lows[..1]).copied().collect_vec();
                root.draw(&Polygon::new(outline.clone(), self.style.stroke(0).color.mix(BAND_OPACITY)))?;
                self.style.draw_line(root, outline, 1)?;
            }
            return Ok(());
        }
        let ends = self.ranges.iter().map(ends).collect_vec();
        if self.style.marker.is_some() {
            for &((x, low), (_, high)) in ends.iter().filter(|(low, high)| low != high) {
                let whisker = [(x - 4, low), (x + 4, low), (x, low), (x, high), (x - 4, high), (x + 4, high)];
                root.draw(&PathElement::new(whisker, self.style.stroke(1)))?;
            }
        } else if ends.iter().any(|(low, high)| low != high) {
            let outline = ends.iter().map(|ends| ends.0).chain(ends.iter().rev().map(|ends| ends.1));
            root.draw(&Polygon::new(outline.dedup().collect_vec(), self.style.stroke(0).color.mix(BAND_OPACITY)))?;
        }
        Ok(())
    }
}

impl Panel {
    /// What a reader must be told of the series that it has.
    pub fn notes(&self) -> impl Iterator<Item = &'static str> {
        let has_gap = self.series.iter().flat_map(Series::extent).any(|point| !point.1.is_finite());
        let has_envelope = self.series.iter().any(|series| series.is_envelope);
        has_gap.then_some("gap: infinite or NaN").into_iter().chain(has_envelope.then_some("band: least to greatest"))
    }

    /// Every point that the axes must reach.
    pub fn extent(&self) -> impl Iterator<Item = (f64, f64)> + Clone {
        self.series.iter().flat_map(Series::extent).chain(self.reach.iter().copied())
    }
}

fn shown(text: &str, width: usize) -> String {
    shorten(&printable(text), width)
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
        let own_axes = self.panels.iter().filter_map(|panel| panel.x_axis.as_ref());
        let row_height = 240 + own_axes.map(|axis| 40 + self.upright_labels(axis).unwrap_or(0)).max().unwrap_or(0);
        let width = self.width() + 20 + CHARACTER_WIDTH * longest.unwrap_or(0) as u32;
        let size = (width, 120 + (row_height * self.rows() as u32).max(420));
        let mut svg = String::new();
        self.draw(&SVGBackend::with_string(&mut svg, size).into_drawing_area(), &legend)
            .expect("drawing to a string cannot fail");
        svg
    }

    fn rows(&self) -> usize {
        self.panels.len().div_ceil(self.columns).max(1)
    }

    fn width(&self) -> u32 {
        let categories = self.panels.iter().filter_map(|panel| Some(panel.x_axis.as_ref()?.categories.len())).max();
        let for_names = (PANEL_MARGINS + CATEGORY_WIDTH * categories.unwrap_or(0) as u32).min(MOST_WIDTH);
        PLOT_WIDTH.max(for_names.max(480) * self.columns as u32)
    }

    /// The height of the names of the categories, if they are too long to lie side by side.
    fn upright_labels(&self, axis: &Axis) -> Option<u32> {
        let longest = axis.categories.iter().map(|name| name.chars().count().min(MOST_CATEGORY_CHARACTERS)).max()?;
        let length = CHARACTER_WIDTH * longest as u32;
        let room = (self.width() / self.columns as u32 - PANEL_MARGINS) / axis.categories.len() as u32;
        (length + CHARACTER_WIDTH > room).then_some(length)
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
            let sharing = match panel.x_axis {
                Some(_) => vec![panel],
                None => self.panels.iter().skip(index % self.columns).step_by(self.columns).collect(),
            };
            let xs = sharing.iter().flat_map(|panel| panel.extent()).map(|point| point.0);
            let axis = panel.x_axis.clone().unwrap_or_else(|| Axis { label: self.x_label.clone(), ..Axis::default() });
            let range = match axis.categories.len() {
                0 => axis.scale.range(xs.clone()),
                count => -0.5..count as f64 - 0.5,
            };
            self.draw_panel(root, area, panel, &axis, &range, xs.clone().all(|x| x.fract() == 0.0))?;
        }

        let mut y = 16;
        for (label, style) in legend.iter().take(MOST_LEGEND_ENTRIES) {
            style.draw_line(&side, vec![(4, y), (30, y)], 2)?;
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
        axis: &Axis,
        xs: &Range<f64>,
        is_whole: bool,
    ) -> Drawn {
        let ys = panel.scale.range(panel.extent().map(|point| point.1));
        let y_label = |y: &f64| panel.scale.label(*y, &ys);
        let x_label =
            |x: &f64| if is_whole && (x - x.round()).abs() > 1e-6 { String::new() } else { axis.scale.label(*x, xs) };
        let upright = self.upright_labels(axis);
        let mut builder = ChartBuilder::on(area);
        if !panel.heading.is_empty() {
            builder.caption(shown(&panel.heading, 60), (FONT, 18));
        }
        let mut chart = builder
            .margin(8)
            .margin_right(16)
            .x_label_area_size(44 + upright.unwrap_or(0))
            .y_label_area_size(84)
            .build_cartesian_2d(xs.clone(), ys.clone())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(RGBColor(228, 228, 228))
            .x_labels(if axis.categories.is_empty() { axis.scale.ticks(xs, 12 / self.columns + 1) } else { 0 })
            .y_labels(panel.scale.ticks(&ys, if self.rows() > 1 { 8 } else { 14 }))
            .label_style((FONT, 15))
            .axis_desc_style((FONT, 17))
            .x_desc(shown(&axis.label, 80))
            .y_desc(shown(&panel.y_label, 60))
            .x_label_formatter(&x_label)
            .y_label_formatter(&y_label)
            .draw()?;
        // NaN is drawn as the greatest of all.
        let pixel =
            |(x, y): &(f64, f64)| chart.backend_coord(&(x.clamp(xs.start, xs.end), y.min(ys.end).max(ys.start)));
        let font = TextStyle::from((FONT, 15));
        let font = match upright {
            Some(_) => font.transform(FontTransform::Rotate270).pos(Pos::new(HPos::Right, VPos::Center)),
            None => font.pos(Pos::new(HPos::Center, VPos::Top)),
        };
        let every = (CATEGORY_WIDTH * axis.categories.len() as u32).div_ceil(MOST_WIDTH - PANEL_MARGINS).max(1);
        for (place, name) in axis.categories.iter().enumerate().step_by(every as usize) {
            let (x, y) = pixel(&(place as f64, ys.start));
            root.draw(&Text::new(shown(name, MOST_CATEGORY_CHARACTERS), (x, y + 9), &font))?;
        }
        panel.series.iter().try_for_each(|series| series.draw_ranges(root, pixel))?;
        let (faint, clear): (Vec<_>, Vec<_>) =
            panel.series.iter().partition(|series| series.style.colour == Style::FAINT.colour);
        for Series { style, points, lower_bounds, .. } in faint.iter().chain(&clear) {
            let width = if style.marker.is_none() && clear.len() <= 12 { 2 } else { 1 };
            for line in points.split(|point| !point.1.is_finite()).filter(|line| !line.is_empty()) {
                let pixels = line.iter().map(pixel).dedup().collect_vec();
                if pixels.len() == 1 && style.marker.is_none() {
                    root.draw(&Circle::new(pixels[0], 2, style.stroke(1).filled()))?;
                }
                style.draw_line(root, pixels.clone(), width)?;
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
