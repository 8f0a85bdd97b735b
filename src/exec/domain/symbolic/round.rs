//! Rounds a line, for as far as the result is a line too.

use rug::Rational;

use super::form::fraction;
use super::{Form, Guards, Line};
use crate::number::{Family, Flags, Format, Overflow, Real, Value};

pub fn round(line: Line, format: &Format, guards: &Guards) -> (Form, Flags) {
    let Some(top) = format.top() else { return (line.into(), Flags::empty()) };
    // The rules below take a format to reach across zero.
    if !format.has_zero() {
        let (value, flags) = format.round(&guards.pin(&line.into()), 0);
        return (Form::Constant(value), flags);
    }
    let rounding = LineRounding { line: &line, format, top, guards };
    if rounding.is_exact().is_some() {
        return (line.into(), Flags::empty());
    }
    let (base, flags) = format.round(&line.base.clone().into(), 0);
    if flags.is_empty()
        && let Some(base) = fraction(&base)
        && rounding.has_constant_offset().is_some()
    {
        return (Line { base, ..line }.into(), flags);
    }
    if flags != Flags::OVERFLOW || rounding.stays_beyond().is_none() {
        guards.keep_within(&line, &line.base, &line.base);
    }
    (Form::Constant(base), flags)
}

/// Each rule gives `None` if it does not fit, and otherwise leaves its guards.
struct LineRounding<'a> {
    line: &'a Line,
    format: &'a Format,
    top: i64,
    guards: &'a Guards,
}

fn power_of_two(exp: i64) -> Option<Rational> {
    fraction(&Value::from(Real::new(1, exp)))
}

/// The exponent of the largest power of two that divides them all, if one does.
fn common_unit(coefficients: &[&Rational]) -> Option<i64> {
    let reals = coefficients.iter().filter(|c| !c.is_zero()).map(|&c| Real::new(c, 0));
    reals.map(|real| real.is_dyadic().then(|| real.exp())).min()?
}

impl LineRounding<'_> {
    /// The value of largest magnitude on one side of zero, or 2^`exp` with that sign if that comes first.
    fn bound(&self, negative: bool, exp: i64) -> Option<Rational> {
        match self.format.family {
            Family::Float(_) if exp < self.top => power_of_two(exp).map(|power| if negative { -power } else { power }),
            _ => fraction(&self.format.end(negative)?),
        }
    }

    fn confine(&self, low: &Rational, high: &Rational) -> Option<()> {
        (low..=high).contains(&&self.line.base).then(|| self.guards.keep_within(self.line, low, high))
    }

    /// Every multiple of the line's unit is in the format, up to as many units as the significand can count.
    fn is_exact(&self) -> Option<()> {
        let least_unit = match self.format.family {
            Family::Float(float) if self.format.flush => float.min_exp,
            _ => self.format.unit(i64::MIN / 2)?,
        };
        let unit = common_unit(&self.line.coefficients()).filter(|&unit| unit >= least_unit)?;
        let reach = unit + i64::from(self.format.significand()?);
        self.confine(&self.bound(true, reach)?, &self.bound(false, reach)?)
    }

    /// Where the spacing is even, a line whose slopes are whole spacings is rounded by the same amount throughout.
    /// Some modes change direction at zero, so the stretch does not cross it.
    fn has_constant_offset(&self) -> Option<()> {
        let (base, negative) = (Real::new(&self.line.base, 0), self.line.leans_negative());
        let (binade, inner) = match self.format.family {
            Family::Float(float) if !base.is_zero() && base.binade() >= float.min_exp => {
                (base.binade(), self.bound(negative, base.binade())?)
            }
            Family::Float(float) if self.format.flush || !float.subnormals => return None,
            Family::Float(float) => (float.min_exp - 1, Rational::new()),
            _ => (0, Rational::new()),
        };
        let unit = self.format.unit(binade)?;
        let is_tie = base.is_dyadic() && !base.is_zero() && base.exp() == unit - 1;
        let needs_parity = is_tie && self.format.rounding == crate::number::Rounding::NearestEven;
        common_unit(&[&self.line.per_size, &self.line.per_step])
            .filter(|&own| own >= unit + i64::from(needs_parity))?;
        let outer = self.bound(negative, binade + 1)?;
        if negative { self.confine(&outer, &inner) } else { self.confine(&inner, &outer) }
    }

    /// A line that overflows gives one result for as long as it does, unless it wraps.
    fn stays_beyond(&self) -> Option<()> {
        let (line, negative) = (self.line, self.line.base.is_negative());
        let end = fraction(&self.format.end(negative)?).filter(|_| self.format.overflow != Overflow::Wrap)?;
        // A whole unit past the end overflows in every mode.
        let unit = power_of_two(self.format.unit(self.top - 1)?)?;
        match negative {
            true => self.guards.keep_at_most(line, &(end - unit).max(line.base.clone())),
            false => self.guards.keep_at_least(line, &(end + unit).min(line.base.clone())),
        }
        Some(())
    }
}
