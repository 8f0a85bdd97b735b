//! The counters, the departure, and the roundings to blame for it.

use itertools::Itertools;

use super::numbers::Digits;
use super::phrases::list;
use crate::advise::explain::{
    Against, Blame, Blames, Counter, Departure, Flip, Origin, OtherEquation, Rounded, Sign, Story,
};
use crate::base::text::{count, shorten};
use crate::number::{Format, Notation, Op, Value};
use crate::search::{Finding, Search};
use crate::task::Word;

const MOST_COUNTERS: usize = 4;
const STANDS_OUT: f64 = 0.1;
const MOST_SYMBOLS: usize = 4;
/// A shorter word need not show a counter that is there.
const TELLING: u32 = 8;

pub fn lines(search: &Search, finding: &Finding, story: Option<&Story>, is_network: bool) -> Vec<String> {
    let Some(story) = story else {
        let excuse =
            "The witness is too long to step through in time, and no proof follows it, so no operation is blamed.";
        return finding.witness().map(|_| excuse.to_owned()).into_iter().collect();
    };
    let is_witness = finding.witness().is_some();
    let mut lines = story.replay.input.word().map(|word| counters(search, story, word, is_witness)).unwrap_or_default();
    let Blames { roundings, flip, .. } = &story.blames;
    // The table of its layers says more of a network, unless one rounding stands out.
    let stands_out = roundings.first().is_some_and(|first| first.share >= STANDS_OUT);
    let roundings = if is_network { &roundings[..usize::from(stands_out)] } else { roundings };
    if let Some(departure) = &story.departure {
        lines.extend(
            story
                .against
                .iter()
                .flat_map(|against| &against.first_difference)
                .map(|first| format!("The run first differs from the recording at {first}.")),
        );
        let flipped = flip.iter().map(flipped).join("");
        let differs = story.other_equation.iter().map(differs).join("");
        let blame = match roundings {
            [] => String::new(),
            [only] => format!(" Blame {}:", part(&only.rounded)),
            [first, ..] => format!(" Blame {} most:", part(&first.rounded)),
        };
        lines.push(left(search, story, departure) + &differs + &flipped + &blame);
    }
    let has_shares = roundings.len() > 1 || roundings.iter().any(|blame| blame.share < 0.9);
    lines.extend(roundings.iter().map(|blame| rounding(search, blame, has_shares)));
    lines
}

fn counters(search: &Search, story: &Story, word: &Word, is_witness: bool) -> Vec<String> {
    let (replay, alphabet) = (&story.replay, &search.model.0.alphabet);
    let run =
        if replay.follows_reference() { format!("the {} reference", replay.reference) } else { "this run".to_owned() };
    let spelled = if is_witness { "this word".to_owned() } else { shorten(&word.spell(alphabet), 60) };
    let describe = |Counter { element, strides }: &Counter| {
        let stride = |&(symbol, stride): &(usize, f64)| {
            let sign = if stride > 0.0 { "+" } else { "" };
            format!("{sign}{} on `{}`", Digits(3).show(&Value::Double(stride)), alphabet.name(symbol))
        };
        format!("{} ({})", element.name(), strides.iter().take(MOST_SYMBOLS).map(stride).join(", "))
    };
    let mut named = story.counters.iter().take(MOST_COUNTERS).map(describe).collect_vec();
    let more = story.counters.len() - named.len();
    named.extend((more > 0).then(|| count(more, "other")));
    vec![match named.len() {
        0 if word.len() < TELLING => return Vec::new(),
        0 => format!("In {run}, no state element acts as a counter on {spelled}."),
        1 => format!("In {run}, {} acts as a counter.", named[0]),
        _ => format!("In {run}, {} act as counters.", list(&named)),
    }]
}

/// With as many digits as tell them apart.
fn both(values: [f64; 2]) -> [String; 2] {
    let values = values.map(Value::Double);
    values.each_ref().map(|value| Digits::telling(&Format::TRUTH, values.each_ref()).show(value))
}

fn flipped(Flip { step, expression, results, operands, .. }: &Flip) -> String {
    let ([own, reference], [read, true_read]) = (both(*results), both(*operands));
    let expression = shorten(expression, 60);
    format!(
        " At step {step} `{expression}` flips: it reads {read} for {true_read}, and so gives {own} for {reference}."
    )
}

fn differs(OtherEquation { step, element, values }: &OtherEquation) -> String {
    let [own, reference] = both(*values);
    format!(
        " Without any rounding, the equations give {own} for {element} at step {step}, and `reference_equations` give {reference}."
    )
}

fn left(search: &Search, story: &Story, Departure { sign, step, element, values }: &Departure) -> String {
    let digits = Digits::telling(&element.variable.format, values.each_ref());
    let ([own, reference], name) = (values.each_ref().map(|value| digits.show(value)), element.name());
    if let Some(Against { value, is_own_fault, .. }) = &story.against {
        let digits = Digits::telling(&element.variable.format, [&values[0], value]);
        let [own, other, truth] = [&values[0], value, &values[1]].map(|value| digits.show(value));
        let fault = if *is_own_fault {
            ""
        } else if search.is_quantised() {
            " So the two networks differ without any rounding of a value, as when the weights are too coarse."
        } else {
            " So it is `--against` that is off, and no rounding of this run is to blame."
        };
        return format!(
            "At step {step} {name} is {own}, where `--against` has {other} and the true value is {truth}.{fault}"
        );
    }
    let instead = match story.replay.follows_reference() && *sign != Sign::Stalls {
        true => format!("the reference has {reference}"),
        false => format!("{} would step to {reference}", story.replay.reference),
    };
    match sign {
        Sign::Stalls => format!("At step {step} the run stalls: {name} stays at {own}, where {instead}."),
        Sign::Strays | Sign::Fails => {
            format!("At step {step} the run leaves the reference: {name} is {own}, where {instead}.")
        }
        Sign::Ends => {
            format!("No state strays by half a step, but after step {step} {name} is {own}, where {instead}.")
        }
    }
}

/// The part of the precision that a rounding belongs to.
fn part(rounded: &Rounded) -> String {
    match &rounded.origin {
        Origin::Operation { variable, .. } => format!("`{variable}`"),
        Origin::Store(_) => "the store".to_owned(),
        Origin::Weight(_) => "the weights".to_owned(),
        Origin::Sample(_) => "the samples".to_owned(),
        Origin::Literal => "a literal".to_owned(),
        Origin::Start(_) => "the start state".to_owned(),
    }
}

fn rounding(search: &Search, Blame { rounded, step, share }: &Blame, has_share: bool) -> String {
    let Rounded { origin, truth, result, storage } = rounded;
    let digits = Digits::telling(&storage.element(), [truth, result]);
    let (true_value, became) = (digits.show(truth), digits.show(result));
    let subject = match origin {
        Origin::Operation { expression, element, applied, .. } => {
            let element = element.as_ref().map(|element| format!("element {element} of ")).unwrap_or_default();
            let value = applied.as_ref().and_then(|(op, operands)| spell(*op, operands, truth, digits));
            format!("{element}`{}` is {}", shorten(expression, 60), value.unwrap_or(true_value))
        }
        Origin::Store(name) => format!("{name} is {true_value} when stored"),
        Origin::Weight(name) => format!("the weight {name} is {true_value}"),
        Origin::Sample(name) => format!("the sample {name} is {true_value}"),
        Origin::Literal => format!("a literal is {true_value}"),
        Origin::Start(name) => format!("{name} starts at {true_value}"),
    };
    let precision = search.pinned();
    let name = precision.name_of(*storage).unwrap_or("its format");
    let fate = match origin {
        _ if truth.is_nan() => "which is not a number".to_owned(),
        _ if !truth.is_finite() && truth == result => "which is infinite".to_owned(),
        _ if !truth.is_finite() || rounded.overflows() => format!("which overflows {name} and becomes {became}"),
        Origin::Operation { applied: None, .. } => format!("but added up in {name} it comes to {became}"),
        _ => format!("which {name} rounds to {became}"),
    };
    let step = step.as_ref().map(|step| format!("step {step}: ")).unwrap_or_default();
    let share = if has_share { format!("{:>3.0}%  ", share * 100.0) } else { String::new() };
    format!("  {share}{step}{subject}, {fate}")
}

/// An operation with its operands filled in, and its value unless that is plain to see.
fn spell(op: Op, operands: &[Value; 2], truth: &Value, digits: Digits) -> Option<String> {
    let [a, b] = operands.each_ref().map(|operand| digits.show(operand));
    let infix = |sign: &str| if b.starts_with('-') { format!("{a} {sign} ({b})") } else { format!("{a} {sign} {b}") };
    let text = match op.entry().notation {
        Notation::Infix(sign) => infix(sign),
        Notation::Call(name) if op.entry().operands == 1 => format!("{name}({a})"),
        Notation::Call(_) | Notation::Prefix(_) | Notation::Unwritten => return None,
    };
    let value = digits.show(truth);
    // sigmoid(40) is not 1, though it would be shown so.
    let misleads = op.is_irrational() && !value.contains(['.', 'e']);
    let is_plain = !truth.is_finite() || (matches!(op, Op::Add | Op::Sub) && !text.contains(['.', 'e']));
    Some(if is_plain || misleads { text } else { format!("{text} = {value}") })
}
