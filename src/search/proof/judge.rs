//! The criteria's tests on forms. A verdict that lets a word go on leaves the guards under which it stands.

use crate::exec::{Form, Guards, Line, Number, fraction};
use crate::number::Value;
use crate::number::softmax::Softmax;
use crate::search::walk::Pair;

pub fn are_positive(guards: &Guards, readout: &[Form]) -> bool {
    // One element that stays at or below 0 is enough to reject.
    match readout.iter().find(|form| form.to_value().partial_cmp(&Value::ZERO).is_none_or(|order| order.is_le())) {
        Some(form) => guards.is_above(form, &Form::ZERO),
        None => readout.iter().all(|form| guards.is_above(form, &Form::ZERO)),
    }
}

fn others(logits: &[Form], chosen: usize) -> impl Iterator<Item = &Form> {
    logits.iter().enumerate().filter(move |logit| logit.0 != chosen).map(|logit| logit.1)
}

pub fn is_largest(guards: &Guards, logits: &[Form], chosen: usize) -> bool {
    !logits[chosen].to_value().is_nan() && others(logits, chosen).all(|other| guards.is_above(&logits[chosen], other))
}

/// `None` if it is too close to tell.
pub fn is_likely(guards: &Guards, softmax: &Softmax, logits: &[Form], chosen: usize) -> Option<bool> {
    let values: Vec<Value> = logits.iter().map(Number::to_value).collect();
    let estimate = softmax.estimate(values.iter().map(Value::approximate), chosen, values[chosen].approximate());
    let verdict = estimate.or_else(|| softmax.decide(&values, chosen))?;
    // What is not finite is constant. Another logit of -inf adds nothing, and any other such value settles the verdict.
    let is_masked = |logit: &Form| logit.to_value().kind() == f64::NEG_INFINITY;
    let is_settled = others(logits, chosen).any(|other| !other.to_value().is_finite() && !is_masked(other));
    if is_settled || !values[chosen].is_finite() || logits.iter().all(|logit| logit.as_constant().is_some()) {
        return Some(verdict);
    }
    let lead = |other: &Form| Some(other.line()?.minus(logits[chosen].line()?.as_ref()));
    let Some(leads) = others(logits, chosen).filter(|other| !is_masked(other)).map(lead).collect::<Option<Vec<Line>>>()
    else {
        logits.iter().for_each(|logit| _ = guards.pin(logit));
        return Some(verdict);
    };
    // The probability falls as any other logit's lead grows. Without bounds on the leads, every probability will do.
    let [Some(safe), Some(fatal)] = softmax.sure_leads().map(|lead| fraction(&Value::Double(lead))) else {
        return Some(verdict);
    };
    if leads.iter().all(|lead| lead.base <= safe) {
        leads.iter().for_each(|lead| guards.keep_at_most(lead, &safe));
    } else if let Some(lead) = leads.iter().find(|lead| lead.base >= fatal) {
        guards.keep_at_least(lead, &fatal);
    } else if verdict {
        leads.iter().for_each(|lead| guards.keep_at_most(lead, &lead.base));
    } else {
        leads.iter().for_each(|lead| guards.keep_at_least(lead, &lead.base));
    }
    Some(verdict)
}

/// `peak` is the largest magnitude that the reference has had, if the tolerance is a share of that.
pub fn is_close(guards: &Guards, pair: &Pair, forms: [&Form; 2], peak: Option<&Form>) -> Option<bool> {
    let [value, reference] = forms;
    let as_lines = || {
        let (share, distance) = (fraction(&pair.limit.share)?, fraction(&pair.limit.distance)?);
        let limit = match peak {
            Some(peak) => peak.line()?.times(&share).minus(&Line::flat(distance).neg()),
            None => Line::flat(distance),
        };
        Some((value.line()?.minus(reference.line()?.as_ref()), limit))
    };
    let moves = forms.into_iter().chain(peak).any(|form| form.as_constant().is_none());
    match moves.then(as_lines).flatten() {
        Some((error, limit)) => {
            Some([error.neg(), error].iter().all(|error| !guards.is_positive(&error.minus(&limit))))
        }
        None => {
            let peak = peak.map(|peak| guards.pin(peak));
            pair.limit.admits(&guards.pin(value), &guards.pin(reference), peak.as_ref())
        }
    }
}
