//! The plot of `minimize`: quality against bits.

use itertools::Itertools;

use super::axis::Scale;
use super::figure::{Figure, MOST_COLOURS, MOST_NAMED, Panel, Series, Style};
use super::labels::parts;
use crate::advise::trials::Candidate;
use crate::base::text::count;
use crate::judge::Tolerance;
use crate::number::Family;
use crate::search::Search;

/// How far above all else, in decibels, a run with no error is drawn.
const NO_ERROR_MARGIN: f64 = 10.0;

/// A label, and the candidates that it stands for, by rising bits.
type Group<'a> = (String, Vec<&'a Candidate>);

/// `tried` come from the user's list if `is_listed`. `chosen` is among them unless it is a mix.
pub fn quality(row: &Search, tried: &[Candidate], chosen: Option<&Candidate>, is_listed: bool) -> Figure {
    let has_snr = tried.iter().any(|candidate| candidate.finding.snr_db.is_some());
    let quality = |candidate: &Candidate| match has_snr {
        true => candidate.finding.snr_db.filter(|snr| *snr > f64::NEG_INFINITY),
        false => candidate.finding.holds_to().map(|size| if size.0 > 0 { size.log2() } else { 0.0 }),
    };
    let requirement = match has_snr {
        true => {
            row.options.tolerance.as_ref().and_then(Tolerance::decibels).map(|level| (level, format!("{level} dB")))
        }
        false => row.end().filter(|end| end.0 > 0).map(|end| (end.log2(), format!("n = {end}"))),
    };

    let name = |candidate: &Candidate| candidate.search.precision.to_string();
    let mut groups: Vec<Group<'_>> = match is_listed {
        true => tried.iter().map(|candidate| (name(candidate), vec![candidate])).collect(),
        false => best_of_each_width(tried, quality),
    };
    let mix = chosen.filter(|chosen| tried.iter().all(|candidate| name(candidate) != name(chosen)));
    groups.extend(mix.map(|mix| ("mixed".to_owned(), vec![mix])));

    let shown = groups.iter().flat_map(|group| group.1.iter().copied()).collect_vec();
    let heights = shown.iter().copied().filter_map(quality).chain(requirement.as_ref().map(|level| level.0));
    let top = heights.filter(|height| height.is_finite()).fold(0.0, f64::max) + NO_ERROR_MARGIN;
    let point = |candidate: &Candidate| {
        let height = quality(candidate)?;
        Some((candidate.search.footprint().mean_bits()?, if height.is_finite() { height } else { top }))
    };

    let mut series = Vec::new();
    let named = worth_naming(&groups, chosen, point);
    let (named, others): (Vec<_>, Vec<_>) = groups.iter().enumerate().partition(|group| named.contains(&group.0));
    for (index, (_, (label, candidates))) in named.into_iter().enumerate() {
        let style = Style { colour: index, marker: Some(index + 1) };
        let points = candidates.iter().copied().filter_map(point).collect();
        series.push(Series { label: label.clone(), style, points, ..Series::default() });
    }
    if !others.is_empty() {
        let points = others.iter().flat_map(|group| &group.1.1).copied().filter_map(point).flat_map(apart).collect();
        let (label, style) = (format!("{} others", others.len()), Style { marker: Some(0), ..Style::FAINT });
        series.push(Series { label, style, points, ..Series::default() });
    }
    // The SNR is that of all recordings and variables together, so its height does not tell whether a precision holds.
    let level = requirement.as_ref().map_or(f64::NEG_INFINITY, |level| level.0);
    let refused = shown.iter().copied().filter(|candidate| !candidate.holds()).filter_map(point);
    let points = refused.filter(|point| point.1 >= level).flat_map(apart).collect_vec();
    if !points.is_empty() {
        let label = "fails, or lacks headroom".to_owned();
        series.insert(0, Series { label, style: Style::STRUCK, points, ..Series::default() });
    }
    let bits = shown.iter().copied().filter_map(point).map(|point| point.0).minmax().into_option();
    if let Some(((level, text), (fewest, most))) = requirement.zip(bits) {
        let points = vec![(fewest - 0.5, level), (most + 0.5, level)];
        series.insert(
            0,
            Series { label: format!("required: {text}"), style: Style::REQUIRED, points, ..Series::default() },
        );
    }
    if let Some(chosen) = chosen {
        let (label, points) = (format!("chosen: {}", name(chosen)), Vec::from_iter(point(chosen)));
        series.insert(0, Series { label, style: Style::RING, points, ..Series::default() });
    }

    let unplaced = shown.iter().filter(|candidate| point(candidate).is_none()).count();
    let has_exact = shown.iter().any(|candidate| quality(candidate) == Some(f64::INFINITY));
    let notes = [
        has_exact.then(|| "at the top: no error at all".to_owned()),
        (unplaced > 0).then(|| format!("not shown: {} without a number", count(unplaced, "precision"))),
    ];
    let (y_label, scale) =
        if has_snr { ("SNR (dB)", Scale::Linear) } else { ("holds to size n (log scale)", Scale::Log2) };
    let [model, params] = [0, 1].map(|index| parts(row).swap_remove(index));
    let subtitle = [model, params, format!("task {}", row.the_task().name), format!("criterion {}", row.criterion)];
    Figure {
        title: "Quality against bits".to_owned(),
        subtitle: subtitle.iter().filter(|part| !part.is_empty()).join("; "),
        x_label: "mean bits per element of the weights and the state".to_owned(),
        panels: vec![Panel { y_label: y_label.to_owned(), scale, series, ..Panel::default() }],
        columns: 1,
        notes: notes.into_iter().flatten().collect(),
    }
}

/// A point that no line joins to the next.
fn apart(point: (f64, f64)) -> [(f64, f64); 2] {
    [point, (point.0, f64::NAN)]
}

/// The places of the groups to name: all, or of very many, those nearest the chosen one that nothing cheaper beats.
fn worth_naming(
    groups: &[Group<'_>],
    chosen: Option<&Candidate>,
    point: impl Fn(&Candidate) -> Option<(f64, f64)>,
) -> Vec<usize> {
    if groups.len() <= MOST_COLOURS {
        return (0..groups.len()).collect();
    }
    let placed =
        groups.iter().enumerate().filter_map(|(place, group)| Some((place, point(group.1.first()?)?))).collect_vec();
    let is_beaten =
        |own: (f64, f64)| placed.iter().any(|(_, other)| other.0 <= own.0 && other.1 >= own.1 && *other != own);
    let most_bits = placed.iter().map(|each| each.1.0).fold(0.0, f64::max);
    let middle = chosen.and_then(&point).map_or(most_bits, |chosen| chosen.0);
    let best = placed.iter().filter(|each| !is_beaten(each.1));
    let nearest = best.sorted_by(|a, b| (a.1.0 - middle).abs().total_cmp(&(b.1.0 - middle).abs()));
    nearest.take(MOST_NAMED).map(|each| each.0).collect()
}

/// A group for each family. One that holds beats one that does not.
fn best_of_each_width(tried: &[Candidate], quality: impl Fn(&Candidate) -> Option<f64>) -> Vec<Group<'_>> {
    let rank = |candidate: &Candidate| (candidate.holds(), quality(candidate).unwrap_or(f64::NEG_INFINITY));
    let (fixed, floats): (Vec<_>, Vec<_>) =
        tried.iter().partition(|candidate| matches!(candidate.search.precision.format.family, Family::Fixed(_)));
    let mut groups = Vec::new();
    for (label, family) in [("best float of each width", floats), ("best fixed point of each width", fixed)] {
        let widths = family.chunk_by(|a, b| a.search.precision.format.width() == b.search.precision.format.width());
        let best =
            widths.filter_map(|width| width.iter().copied().reduce(|a, b| if rank(b) > rank(a) { b } else { a }));
        groups.extend((!family.is_empty()).then(|| (label.to_owned(), best.collect())));
    }
    groups
}
