//! The criteria's tests on forms. A verdict that lets a word go on leaves the guards under which it stands.

use rug::Rational;

use super::comparison::{Comparison, Excess, Ruling, Test};
use super::limit::{Closeness, Limit};
use super::reference::DOUBT;
use super::tolerance::{Basis, Bound};
use crate::exec::{Form, Guards, Line, Machine, Number, Symbolic, fraction};
use crate::number::softmax::Softmax;
use crate::number::{Op, Value};
use crate::tape::{Jump, Span};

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

/// What a proof remembers of a variable: the peak, and then what [`Recent`](super::recent::Recent) knows of its swing.
type Memory = [Form; 5];

impl Comparison {
    /// How many forms [`Self::judge_forms`] carries from step to step. Each starts at 0.
    pub fn remembered_forms(&self) -> usize {
        self.pairs.len() * size_of::<Memory>() / size_of::<Form>()
    }

    /// As [`Self::judge`], for a test of each step. What it cannot settle is `Lost`, and is left to a plain run.
    pub fn judge_forms(
        &self,
        guards: &Guards,
        machine: &Machine<'_, Symbolic>,
        is_start: bool,
        memory: &mut [Form],
    ) -> Ruling {
        let read = |span: Span| machine.read(span, 0);
        if !is_start && !self.assertion_jumps.iter().all(|jumps| is_sure_of_jump(guards, machine, jumps)) {
            return Ruling::Lost;
        }
        for (index, assertion) in self.assertions.iter().enumerate().filter(|_| !is_start) {
            let is_broken = |form: &Form| form.to_value().is_nan() || guards.compare(Op::Equal, form, &Form::ZERO);
            if let Some(element) = read(assertion.span).position(is_broken) {
                return Ruling::Fails(Excess::Assertion { index, element });
            }
        }
        let mut jumps = self.jumps.iter().filter(|jumps| !is_start || jumps[0].is_in_readout);
        let Test::Drift(Bound::Step { limit, basis }) = &self.test else { return Ruling::Lost };
        if !jumps.all(|jumps| is_sure_of_jump(guards, machine, jumps)) {
            return Ruling::Lost;
        }
        for (index, (pair, memory)) in self.pairs.iter().zip(memory.as_chunks_mut().0).enumerate() {
            if is_start && !pair.from_start {
                continue;
            }
            let [own, references, shadows] = pair.spans.map(read);
            let finite = references.clone().filter(|form| form.to_value().is_finite());
            let [peak, ..]: &mut Memory = memory;
            if limit.has_share() && *basis != Basis::Element {
                finite.clone().for_each(|reference| *peak = guards.max(peak, &guards.abs(reference)));
            }
            let peak = peak.clone();
            let elements = itertools::izip!(own, references, shadows).map(<[&Form; 3]>::from);
            for (element, forms) in elements.clone().enumerate() {
                let of = if *basis == Basis::Element { &guards.abs(forms[1]) } else { &peak };
                match self.closeness(guards, limit, forms, of) {
                    Closeness::Within => {}
                    Closeness::Beyond => {
                        let (element, peak) = (Some(element), of.approximate());
                        return Ruling::Fails(Excess::Variable { index, element, peak, is_lasting: false });
                    }
                    Closeness::Unsure | Closeness::TooLarge => return Ruling::Lost,
                }
            }
            if *basis == Basis::Recent {
                let top = finite
                    .reduce(|top, next| if guards.is_above(&guards.abs(next), &guards.abs(top)) { next } else { top });
                let Some(level) = level(guards, memory, top.unwrap_or(&Form::ZERO)) else { return Ruling::Lost };
                let is_exact =
                    |[own, reference, shadow]: [&Form; 3]| own.equivalent(reference) && shadow.equivalent(reference);
                let is_near_peak =
                    || level.line().is_some_and(|level| !guards.is_above(&peak, &level.times(&2.into()).into()));
                let is_within = |forms| self.closeness(guards, limit, forms, &level) == Closeness::Within;
                // An error that might last is not followed.
                if !(elements.clone().all(is_exact) || is_near_peak() || elements.clone().all(is_within)) {
                    return Ruling::Lost;
                }
            }
        }
        Ruling::Passes
    }

    /// For the forms of the run, the reference and its shadow.
    fn closeness(&self, guards: &Guards, limit: &Limit, forms: [&Form; 3], basis: &Form) -> Closeness {
        if let Some(closeness) = self.judge_specials(forms.map(Number::to_value).each_ref()) {
            return closeness;
        }
        let as_lines = || {
            let [own, reference, shadow] = forms.map(Form::line);
            let (share, distance) = (fraction(&limit.share)?, fraction(&limit.distance)?);
            let reference = reference?;
            let doubt = guards.abs(&shadow?.minus(&reference).times(&Rational::from_f64(DOUBT)?).into());
            let limit = basis.line()?.times(&share).plus(&Line::flat(distance));
            Some((own?.minus(&reference), doubt.line()?.into_owned(), limit))
        };
        let moves = forms.into_iter().chain([basis]).any(|form| form.as_constant().is_none());
        let Some((error, doubt, limit)) = moves.then(as_lines).flatten() else {
            return limit.admits(forms.map(|form| guards.pin(form)).each_ref(), &guards.pin(basis));
        };
        let exceeds =
            |most: Line| [error.neg(), error.clone()].iter().any(|error| guards.is_positive(&error.minus(&most)));
        if !exceeds(limit.minus(&doubt)) {
            Closeness::Within
        } else if exceeds(limit.plus(&doubt)) {
            Closeness::Beyond
        } else {
            Closeness::Unsure
        }
    }
}

/// Operands that move are followed only where the shadow's are the same lines, or keep to the same side of a comparison.
fn is_sure_of_jump(guards: &Guards, machine: &Machine<'_, Symbolic>, jumps: &[Jump; 2]) -> bool {
    (0..jumps[0].len).all(|element| {
        let [first, second] =
            jumps.each_ref().map(|jump| jump.operands.map(|operand| machine.get(operand.at(element), 0)));
        if first.iter().zip(second).all(|(a, b)| a.equivalent(b)) {
            return true;
        }
        let margin = |[a, b]: [&Form; 2]| Some(a.line()?.minus(b.line()?.as_ref()));
        if jumps[0].op.is_comparison()
            && let (Some(margin), Some(other), Some(times)) = (margin(first), margin(second), Rational::from_f64(DOUBT))
        {
            let doubt = guards.abs(&other.minus(&margin).times(&times).into());
            return margin == other || guards.is_above(&guards.abs(&margin.into()), &doubt);
        }
        super::jumps::is_sure_at(jumps[0].op, [first, second].map(|operands| operands.map(|form| guards.pin(form))))
    })
}

/// The level of a signal that is now at `value`, as [`Recent`](super::recent::Recent) has it.
fn level(guards: &Guards, [_, latest, direction, steps, from]: &mut Memory, value: &Form) -> Option<Form> {
    let pace: Form = value.line()?.minus(latest.line()?.as_ref()).into();
    let sign = if guards.is_above(&pace, &Form::ZERO) { 1.0 } else { -f64::from(guards.is_above(&Form::ZERO, &pace)) };
    let new_direction = Form::Constant(Value::Double(sign));
    if sign != 0.0 && direction.equivalent(&new_direction) {
        *steps = steps.line()?.plus(&Line::flat(1.into())).into();
    } else {
        (*steps, *from) = (Form::Constant(Value::ONE), guards.abs(latest));
    }
    (*latest, *direction) = (value.clone(), new_direction);
    let (magnitude, pace) = (guards.abs(value), guards.abs(&pace));
    if !guards.is_above(from, &magnitude) {
        return Some(magnitude);
    }
    let way = match steps.as_constant() {
        Some(steps) => pace.line()?.times(&fraction(steps)?),
        None => steps.line()?.times(&fraction(&guards.pin(&pace))?),
    };
    Some(guards.min(from, &magnitude.line()?.plus(&way).into()))
}
