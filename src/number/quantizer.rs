//! Rounds tensors to a scaled format in machine floats, with the bits of [`Scaled::reference`].

use super::affine::Affine;
use super::double::{DoubleRounding, power_of_two};
use super::random::{self, Stream};
use super::scaled::Rule;
use super::{Envelope, Family, Float, Format, Rounding, Scaled, Specials, Value};

const EXPONENT_FIELD: u32 = f32::INFINITY.to_bits();

/// A scaled format, made ready to round many tensors.
#[derive(Clone, Debug)]
pub struct Quantizer {
    scaled: Scaled,
    /// `None` if an element or a scale need not be an `f32`.
    formats: Option<(Elements, Scales)>,
}

#[derive(Clone, Debug)]
struct Scales {
    grid: DoubleRounding,
    /// The least and the largest scale.
    range: [f64; 2],
    /// What a group's peak is divided by.
    divisor: f32,
}

#[derive(Clone, Debug)]
struct Elements {
    grid: DoubleRounding,
    range: [f32; 2],
    /// `None` if the format needs more than a loop without branches can do.
    spacing: Option<Spacing>,
}

/// The distance between neighbouring elements.
#[derive(Clone, Copy, Debug)]
struct Spacing {
    /// From a binade to its spacing; 0 in fixed point.
    per_binade: f32,
    least: f32,
    /// Added to every element: 0 turns -0 into 0, and -0 changes nothing.
    zero: f32,
}

impl Quantizer {
    pub fn new(scaled: &Scaled) -> Self {
        let is_single = |format: &Format| Envelope::of(format).within(&Envelope::F32);
        let fits = is_single(&scaled.element) && is_single(&scaled.scale);
        Self { scaled: *scaled, formats: fits.then(|| (Elements::new(scaled), Scales::new(scaled))) }
    }

    /// Rounds a row-major tensor. Under `sr`, element i draws `stream.draw(i, 0)`.
    #[inline(always)]
    pub fn apply(&self, values: &mut [f32], columns: usize, stream: Option<Stream>) {
        let Some((elements, scales)) = &self.formats else {
            return self.scaled.reference(values, columns, stream);
        };
        let rule = self.scaled.rule;
        if matches!(rule, Rule::Affine(_)) && !peak(values).is_finite() {
            return self.scaled.reference(values, columns, stream);
        }
        let outer =
            if rule == Rule::TwoLevels { peak(values) / (scales.divisor * scales.range[1] as f32) } else { 1.0 };
        let (row_len, group_len) = self.scaled.lengths(values.len(), columns);
        let mut first = 0;
        for row in values.chunks_mut(row_len) {
            for group in row.chunks_mut(group_len) {
                let scale = scales.for_group(rule, peak(group), outer);
                if scale > 0.0 {
                    elements.round_group(group, scale, first, stream);
                } else {
                    // The scale is 0 or NaN, and so is every product with it.
                    group.fill(scale);
                }
                first += group.len();
            }
        }
    }
}

/// The largest magnitude, which is not finite if any value is not. Magnitudes are ordered as their bits are.
#[inline(always)]
fn peak(values: &[f32]) -> f32 {
    let mut largest = 0;
    for value in values {
        largest = value.abs().to_bits().max(largest);
    }
    f32::from_bits(largest)
}

/// Rounds a number within the format's range.
#[inline]
fn round(grid: &DoubleRounding, x: f64, random: u32) -> f32 {
    match grid.round_exact(x, random) {
        Some((rounded, _)) => rounded as f32,
        None => grid.format.round(&Value::Double(x), random).0.approximate() as f32,
    }
}

impl Scales {
    fn new(scaled: &Scaled) -> Self {
        let [least, largest] = scaled.scale.ends();
        let mut format = scaled.scale;
        // Within its range a format without zero rounds as one with it does, which doubles handle in full.
        if let (Family::Float(float), false) = (format.family, format.has_zero()) {
            format.family = Family::Float(Float { specials: Specials::Ieee, ..float });
        }
        let divisor = match scaled.rule {
            Rule::TopBinade => scaled.top_binade().approximate(),
            Rule::Largest | Rule::TwoLevels | Rule::Affine(_) => scaled.element.ends()[1],
        };
        Self { grid: DoubleRounding::new(&format), range: [least.max(0.0), largest], divisor: divisor as f32 }
    }

    /// `outer` is the scale of the scales, if they have one.
    #[inline(always)]
    fn for_group(&self, rule: Rule, peak: f32, outer: f32) -> f32 {
        let rounded = |x: f64| {
            let x = x.clamp(self.range[0], self.range[1]);
            self.grid.round_double(x).map_or_else(|| round(&self.grid, x, 0), |(rounded, _)| rounded as f32)
        };
        match rule {
            Rule::Affine(affine) => affine.scale(),
            _ if !peak.is_finite() || !outer.is_finite() => f32::NAN,
            Rule::Largest => rounded((peak / self.divisor).into()),
            Rule::TopBinade => rounded(f64::from(peak) / f64::from(self.divisor)),
            Rule::TwoLevels if outer == 0.0 => 0.0,
            Rule::TwoLevels => rounded((peak / self.divisor / outer).into()) * outer,
        }
    }
}

impl Elements {
    fn new(Scaled { element, rule, .. }: &Scaled) -> Self {
        let [lowest, top] = element.ends();
        let (format, range) = match rule {
            Rule::Affine(affine) => (Affine::format_of_steps(element), affine.reach.map(|steps| steps as f32)),
            _ => (*element, [lowest.max(-top) as f32, top as f32]),
        };
        Self { grid: DoubleRounding::new(&format), range, spacing: Spacing::new(&format) }
    }

    /// Rounds a group whose scale is above 0. `first` is its place in the tensor.
    #[inline(always)]
    fn round_group(&self, group: &mut [f32], scale: f32, first: usize, stream: Option<Stream>) {
        let [low, high] = self.range;
        // Both ends are elements, so clamping before the rounding is the same as after it.
        let in_range = |value: f32| {
            let x = value / scale;
            let x = if x < low { low } else { x };
            if x > high { high } else { x }
        };
        match (self.spacing, self.grid.format.rounding, stream) {
            (Some(spacing), Rounding::NearestEven, _) => {
                for value in group {
                    *value = spacing.nearest(in_range(*value)) * scale;
                }
            }
            // A last bit of 1 takes a tie outward, and nothing else across one: there are two bits to spare.
            (Some(spacing), Rounding::NearestAway, _) => {
                for value in group {
                    *value = spacing.nearest(f32::from_bits(in_range(*value).to_bits() | 1)) * scale;
                }
            }
            (Some(spacing), Rounding::Stochastic, Some(stream)) => {
                for (offset, value) in group.iter_mut().enumerate() {
                    *value = spacing.stochastic(in_range(*value), stream.draw(first + offset, 0)) * scale;
                }
            }
            _ => {
                for (offset, value) in group.iter_mut().enumerate() {
                    let random = stream.map_or(0, |stream| stream.draw(first + offset, 0));
                    *value = round(&self.grid, in_range(*value).into(), random) * scale;
                }
            }
        }
    }
}

impl Spacing {
    fn new(format: &Format) -> Option<Self> {
        let envelope = Envelope::of(format);
        // The spacing, and a number 24 binades above it, must be normal.
        if format.flush || envelope.bits > 22 || envelope.unit < -100 || envelope.top > 100 {
            return None;
        }
        let power = |exp: i64| power_of_two(exp as i32) as f32;
        Some(Self {
            per_binade: if matches!(format.family, Family::Float(_)) { power(1 - envelope.bits) } else { 0.0 },
            least: power(envelope.unit),
            zero: if format.has_minus_zero() { -0.0 } else { 0.0 },
        })
    }

    #[inline(always)]
    fn at(self, x: f32) -> f32 {
        let spacing = f32::from_bits(x.to_bits() & EXPONENT_FIELD) * self.per_binade;
        if spacing > self.least { spacing } else { self.least }
    }

    /// Adds and subtracts a number whose last place is the spacing.
    #[inline(always)]
    fn nearest(self, x: f32) -> f32 {
        let magic = self.at(x) * power_of_two(23) as f32;
        ((x.abs() + magic) - magic).copysign(x) + self.zero
    }

    #[inline(always)]
    fn stochastic(self, x: f32, random: u32) -> f32 {
        let spacing = self.at(x);
        let nearest = self.nearest(x.abs());
        let below = if nearest > x.abs() { nearest - spacing } else { nearest };
        // The pivot has 28 bits, so it takes a double.
        let pivot = f64::from((1 << random::BITS) - random as i32) * power_of_two(-(random::BITS as i32));
        let goes_outward = f64::from(x.abs() - below) >= pivot * f64::from(spacing);
        (if goes_outward { below + spacing } else { below }).copysign(x) + self.zero
    }
}
