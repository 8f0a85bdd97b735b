//! The counters, the departure, and the roundings to blame for it.

use itertools::Itertools;

use super::numbers::Digits;
use super::phrases::list;
use crate::advise::explain::{Blame, Counter, Departure, Origin, Rounded, Sign, Story};
use crate::base::text::{count, shorten};
use crate::number::{Notation, Op, Value};
use crate::search::{Finding, Search};
use crate::task::Word;

const MOST_COUNTERS: usize = 4;
const MOST_SYMBOLS: usize = 4;
/// A shorter word need not show a counter that is there.
const TELLING: u32 = 8;

pub fn lines(search: &Search, finding: &Finding, story: Option<&Story>) -> Vec<String> {
    let Some(story) = story else {
        let excuse =
            "The witness is too long to step through in time, and no proof follows it, so no operation is blamed.";
        return finding.witness().map(|_| excuse.to_owned()).into_iter().collect();
    };
    let is_witness = finding.witness().is_some();
    let mut lines = story.replay.input.word().map(|word| counters(search, story, word, is_witness)).unwrap_or_default();
    if let Some(departure) = &story.departure {
        let blame = match story.blames.as_slice() {
            [] => String::new(),
            [only] => format!(" Blame {}:", part(&only.rounded)),
            [first, ..] => format!(" Blame {} most:", part(&first.rounded)),
        };
        lines.push(left(story, departure) + &blame);
    }
    let has_shares = story.blames.len() > 1 || story.blames.iter().any(|blame| blame.share < 0.9);
    lines.extend(story.blames.iter().map(|blame| rounding(search, blame, has_shares)));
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

fn left(story: &Story, Departure { sign, step, element, values }: &Departure) -> String {
    let digits = Digits::telling(&element.variable.format, values.each_ref());
    let ([own, reference], name) = (values.each_ref().map(|value| digits.show(value)), element.name());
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
