//! Where the searches of a sweep go along x: by a param, by significant bits, or side by side by name.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::axis::Axis;
use super::figure::{MOST_COLOURS, Series, Style};
use super::labels::differences;
use crate::number::{Family, Precision};
use crate::search::Search;

/// The share of a category's width over which its models are spread.
const SPREAD: f64 = 0.6;

pub struct Placement {
    pub axis: Axis,
    /// As yet without points.
    pub series: Vec<Series>,
    /// For each search, its series and its x, if it has one.
    pub places: Vec<Option<(usize, f64)>>,
    /// What all series have in common, in words.
    pub shared: String,
    /// From this colour on, each search can have a line of its own with no colour meaning two things.
    pub first_line_colour: usize,
}

/// Numbers keys in the order in which they are first met.
#[derive(Default)]
struct Numbering<'a>(FxHashMap<&'a [String], usize>);

impl<'a> Numbering<'a> {
    fn of(&mut self, key: &'a [String]) -> usize {
        let next = self.0.len();
        *self.0.entry(key).or_insert(next)
    }
}

impl Placement {
    /// `identities` are the [parts](super::labels::parts) of each search. With `has_lines`, each also has a line
    /// in another panel.
    pub fn new(searches: &[&Search], identities: &[Vec<String>], has_lines: bool) -> Self {
        match swept_param(searches) {
            None if searches.iter().any(|search| search.options.recording.is_some()) => {
                Self::by_recording(searches, identities, has_lines)
            }
            None if is_crowded(searches) => Self::by_name(identities, "precision", has_lines),
            param => Self::by_number(searches, identities, param),
        }
    }

    fn by_number(searches: &[&Search], identities: &[Vec<String>], param: Option<&str>) -> Self {
        let x_of = |search: &Search| match param {
            Some(name) => {
                search.params.0.iter().find(|param| param.name == name).map(|param| param.value.approximate())
            }
            None => search.precision.format.significand().map(f64::from),
        };
        let xs = searches.iter().map(|search| x_of(search).filter(|x| x.is_finite()));
        let placed = xs.enumerate().filter_map(|(row, x)| Some((row, x?))).collect_vec();
        // A series is the searches that differ in x alone.
        let without_x = |row: usize| {
            let mut parts = identities[row].clone();
            match param {
                Some(name) => {
                    let others = searches[row].params.0.iter().filter(|param| param.name != name);
                    parts[1] = others.map(|param| format!("{}={}", param.name, param.text)).join(" ");
                }
                None => parts[2] = family(&searches[row].precision),
            }
            parts
        };
        let keys = placed.iter().map(|&(row, _)| without_x(row)).collect_vec();
        let (labels, shared) = differences(&keys);
        let has_one_model = keys.iter().map(|parts| &parts[..2]).all_equal();

        let [mut lines, mut models, mut kinds] = <[Numbering<'_>; 3]>::default();
        let mut series = Vec::new();
        let mut places = vec![None; searches.len()];
        for ((row, x), parts, label) in itertools::izip!(placed, &keys, labels) {
            let index = lines.of(parts);
            if index == series.len() {
                let colour = if has_one_model { index } else { models.of(&parts[..2]) };
                let style = Style { colour, marker: Some(kinds.of(&parts[2..3])) };
                let label = if label.is_empty() { parts[2].clone() } else { label };
                series.push(Series { label, style, ..Series::default() });
            }
            places[row] = Some((index, x));
        }
        let axis = Axis { label: param.unwrap_or("significant bits").to_owned(), ..Axis::default() };
        Self { axis, first_line_colour: series.len(), series, places, shared }
    }

    /// The recordings stand side by side, as precisions otherwise do.
    fn by_recording(searches: &[&Search], identities: &[Vec<String>], has_lines: bool) -> Self {
        let swapped = |(search, parts): (&&Search, &Vec<String>)| {
            let label = search.recording_label().unwrap_or_default();
            let model = parts[0].strip_prefix(label).unwrap_or(&parts[0]).trim_start_matches(", ");
            let rest = [&parts[1], &parts[2]].into_iter().filter(|part| !part.is_empty()).join(", ");
            vec![model.to_owned(), rest, label.to_owned(), parts[3].clone()]
        };
        Self::by_name(&searches.iter().zip(identities).map(swapped).collect_vec(), "recording", has_lines)
    }

    fn by_name(identities: &[Vec<String>], what: &str, has_lines: bool) -> Self {
        let models = identities.iter().map(|parts| parts[..2].to_vec()).collect_vec();
        let (model_labels, _) = differences(&models);
        let model_count = models.iter().unique().count();
        let [mut model_numbers, mut precisions] = <[Numbering<'_>; 2]>::default();
        let mut series = Vec::new();
        let mut places = Vec::new();
        for (row, (parts, label)) in identities.iter().zip(model_labels).enumerate() {
            let model = model_numbers.of(&parts[..2]);
            let offset = SPREAD * ((model as f64 + 0.5) / model_count as f64 - 0.5);
            places.push(Some((row, precisions.of(&parts[2..3]) as f64 + offset)));
            // A point has the colour of its line, which the legend names.
            let (colour, label) =
                if has_lines && identities.len() <= MOST_COLOURS { (row, String::new()) } else { (model, label) };
            series.push(Series { label, style: Style { colour, marker: Some(model) }, ..Series::default() });
        }
        let names = identities.iter().map(|parts| parts[2].as_str()).unique().collect_vec();
        let stem = shared_stem(&names);
        let axis = Axis {
            label: if stem.is_empty() { what.to_owned() } else { format!("{what}: {stem}...") },
            categories: names
                .iter()
                .map(|name| name[stem.len()..].trim_end_matches(|c| c == ']' && stem.contains('[')).to_owned())
                .collect(),
            ..Axis::default()
        };
        Self {
            axis,
            series,
            places,
            shared: differences(identities).1,
            first_line_colour: if identities.len() <= MOST_COLOURS { 0 } else { model_count },
        }
    }
}

/// The longest start of all `names` that ends in `=` or `+`, such as `fp32+store=`.
fn shared_stem<'a>(names: &[&'a str]) -> &'a str {
    let mut stems = names[0].rmatch_indices(['=', '+']).map(|(at, _)| &names[0][..=at]);
    stems.find(|stem| names.iter().all(|name| name.starts_with(stem))).unwrap_or_default()
}

/// Whether most of the precisions have the same significant bits, as do those that differ only in a store.
fn is_crowded(searches: &[&Search]) -> bool {
    let precisions = searches.iter().map(|search| &search.precision).unique_by(ToString::to_string).collect_vec();
    let counts = precisions.iter().counts_by(|precision| precision.format.significand());
    counts.into_values().any(|count| count > 1 && 2 * count > precisions.len())
}

/// The kind of a precision without its size: `float`, `fixed point:rtz+fma`.
fn family(precision: &Precision) -> String {
    let text = precision.to_string();
    let kind = match precision.format.family {
        Family::Float(float) if float.subnormals => "float",
        Family::Float(_) => "MPFR",
        _ if precision.format_name().starts_with("ap_") => "ap_fixed",
        _ => "fixed point",
    };
    format!("{kind}{}", &text[text.find([':', '+']).unwrap_or(text.len())..])
}

/// The param that takes the most values within one model, if any takes more than one.
fn swept_param<'a>(searches: &[&'a Search]) -> Option<&'a str> {
    let settings = searches.iter().flat_map(|search| {
        let set = search.params.0.iter().filter(|param| param.is_set);
        set.map(|param| ((&param.name, &search.model.0.name), &param.text))
    });
    let counts = settings.unique().map(|setting| setting.0).counts();
    counts
        .into_iter()
        .filter(|count| count.1 > 1)
        .max_by_key(|&(key, count)| (count, key))
        .map(|((name, _), _)| name.as_str())
}
