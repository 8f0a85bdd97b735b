//! The element that leaves the reference, against time, with the step at which it does.

use itertools::Itertools;

use super::allowance::{allowed, guide, tolerance_of};
use super::axis::Scale;
use super::curve::Curve;
use super::figure::{Figure, Panel, Series, Style};
use crate::advise::explain::{Element, Explanation, Input, Replay, Story};
use crate::base::error::Result;
use crate::base::text::shorten;
use crate::exec::{self, Abort, Settings};
use crate::judge::Spread;
use crate::report::explanation::subject;
use crate::search::Search;

/// About how many points the line of the tolerance has.
const STRETCHES: u64 = 400;

pub fn departure(Explanation { search, finding, story, census, filter, .. }: &Explanation) -> Result<Figure> {
    let mut figure = Figure {
        title: finding.first_failure().map_or("No failure found".to_owned(), |size| format!("Fails at n = {size}")),
        subtitle: subject(search),
        x_label: if census.is_some() { "step" } else { "step (symbols read)" }.to_owned(),
        panels: Vec::new(),
        columns: 1,
        notes: Vec::new(),
    };
    let grower = census.iter().flat_map(|census| &census.growths).map(|growth| &growth.element).next();
    let Some((story, element)) = story.as_ref().and_then(|story| Some((story, shown(story, grower)?))) else {
        figure.notes.push("no run could be followed".to_owned());
        return Ok(figure);
    };
    let (replay, word) = (&story.replay, story.replay.input.word());
    let recording = finding.leaving.as_ref().map_or(0, |leaving| leaving.recording);
    let label = search.the_task().signal().and_then(|signal| signal.label(recording));
    let input = word.map_or_else(
        || label.unwrap_or(&search.the_task().name).to_owned(),
        |word| finding.witness().map_or_else(|| word.spell(&search.model.0.alphabet), str::to_owned),
    );
    figure.subtitle += &format!(" on {}", shorten(&input, 60));
    let [own, reference, error] = curves(replay, &element).map_err(Abort::into_error)?;
    let limits = limits(search, recording, replay, &element, &reference)?;
    let own_line = |own| line(search.precision.to_string(), 1, own);
    let both = |own, reference| vec![line(format!("{} (reference)", replay.reference), 0, reference), own_line(own)];
    let mut panels = Vec::new();
    if replay.follows_reference() {
        panels.push((element.name(), both(own, reference)));
        let errors = limits.into_iter().chain([line(String::new(), 1, error)]).collect();
        panels.push((format!("error of {}", element.name()), errors));
    } else {
        panels.push((element.name(), vec![own_line(own)]));
        figure.notes.push("the reference is too long to run".to_owned());
    }
    if let Some(grower) = grower.filter(|grower| grower.name() != element.name()) {
        let [own, reference, _] = curves(replay, grower).map_err(Abort::into_error)?;
        panels.push((grower.name(), both(own, reference)));
    }
    for (y_label, mut series) in panels {
        let marks = marks(story, word.is_some() && finding.witness().is_some(), &series);
        series.extend(marks);
        figure.panels.push(Panel { heading: String::new(), y_label, scale: Scale::Linear, series, ..Panel::default() });
    }
    figure.notes.extend(figure.panels.iter().flat_map(Panel::notes).unique().map(str::to_owned));
    figure.panels.extend(filter.iter().flat_map(super::filter::panels));
    Ok(figure)
}

/// The element that departs, or else one that grows or counts, or else the first.
fn shown(story: &Story, grower: Option<&Element>) -> Option<Element> {
    let departed = story.departure.as_ref().map(|departure| &departure.element);
    departed
        .or(grower)
        .or(story.counters.first().map(|counter| &counter.element))
        .cloned()
        .or_else(|| story.replay.elements().next())
}

fn line(label: String, colour: usize, series: Series) -> Series {
    Series { label, style: Style { colour, marker: None }, ..series }
}

fn through(points: Vec<(f64, f64)>) -> Series {
    Series { points, ..Series::default() }
}

fn curves(replay: &Replay, element: &Element) -> Result<[Series; 3], Abort> {
    // The ends of leaps are few, and may lie beyond any 64-bit step.
    if replay.leaps() {
        let mut curves: [Vec<_>; 3] = Default::default();
        replay.follow(element, &mut |step, values| {
            curves.iter_mut().zip(values).for_each(|(curve, value)| curve.push((step.to_f64(), value)));
        })?;
        return Ok(curves.map(through));
    }
    let mut curves = [(); 3].map(|()| Curve::new(replay.input.steps().to_u64_wrapping()));
    replay.follow(element, &mut |step, values| {
        curves.iter_mut().zip(values).for_each(|(curve, value)| curve.push(step.to_u64_wrapping(), value));
    })?;
    Ok(curves.map(Curve::into_series))
}

/// The tolerance above and below 0, if it is by these errors that `element` is judged. `reference` is that of the element.
fn limits(
    search: &Search,
    recording: usize,
    replay: &Replay,
    element: &Element,
    reference: &Series,
) -> Result<Vec<Series>> {
    let is_judged = search.against.is_none() && search.watched().contains(&element.variable.name.as_str());
    let Some(tolerance) = tolerance_of(search).filter(|_| is_judged) else { return Ok(Vec::new()) };
    let is_own = element.variable.span.len == 1 || tolerance.is_of_each_element();
    let stretches = if !replay.leaps() {
        magnitudes(search, recording, replay, &element.variable.name, is_own.then_some(element.index))?
    } else if (is_own || tolerance.is_distance()) && tolerance.decibels().is_none() {
        let alone = |&(step, value): &(f64, f64)| {
            let mut spread = Spread::default();
            spread.add(value.abs());
            (step, spread)
        };
        reference.points.iter().map(alone).collect()
    } else {
        // Leaps show neither the other elements nor the steps between.
        return Ok(Vec::new());
    };
    let above = allowed(tolerance, &stretches).into_iter().filter(|point| point.1.is_finite()).collect_vec();
    let below = above.iter().map(|&(step, error)| (step, -error)).collect();
    Ok(vec![guide(tolerance, above), guide(tolerance, below)])
}

/// Those of a variable in the reference, or of one element of it, over each stretch of steps.
fn magnitudes(
    search: &Search,
    recording: usize,
    replay: &Replay,
    variable: &str,
    only: Option<usize>,
) -> Result<Vec<(f64, Spread)>> {
    let (params, input) = match &replay.input {
        Input::Word(word) => (search.params.clone(), exec::Input::Word(word)),
        Input::Signal(steps) => {
            (search.on_recording(recording).params, exec::Input::Signal(search.samples(recording, *steps)))
        }
    };
    let tape = search.model.0.tape(&params, &[&replay.reference])?;
    let (watched, len) =
        (Vec::from_iter(tape.runs[0].variable(variable)), replay.input.steps().to_u64_wrapping() / STRETCHES + 1);
    let mut stretches: Vec<(f64, Spread)> = Vec::new();
    exec::trace(&tape, Settings { seed: search.seed, ..Settings::default() }, input, &watched, |sample| {
        if stretches.is_empty() || (sample.step - 1) % len == 0 {
            stretches.push(Default::default());
        }
        let (last, spread) = stretches.last_mut().expect("the first step has started a stretch");
        *last = sample.step as f64;
        let values = only.map_or(sample.values, |index| &sample.values[index..=index]);
        values.iter().filter(|value| value.is_finite()).for_each(|value| spread.add(value.approximate().abs()));
        Ok(())
    })?;
    Ok(stretches)
}

/// An upright line at the departure, and a cross where the model's run ends on a witness.
fn marks(story: &Story, is_witness: bool, series: &[Series]) -> Vec<Series> {
    let finite = || series.iter().flat_map(Series::extent).filter(|point| point.1.is_finite());
    let ends = finite().map(|point| point.1).minmax().into_option();
    let upright = story.departure.as_ref().zip(ends).map(|(departure, (low, high))| {
        let x = departure.step.to_f64();
        line(format!("departs at step {}", departure.step), 8, through(vec![(x, low), (x, high)]))
    });
    let last = series.last().and_then(|own| own.points.last()).filter(|last| is_witness && last.1.is_finite());
    let cross = last.map(|&last| Series {
        style: Style { colour: 6, marker: Some(3) },
        ..line("end of the failing word".to_owned(), 6, through(vec![last]))
    });
    upright.into_iter().chain(cross).collect()
}
