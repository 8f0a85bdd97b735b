//! Scaled formats, which store a group of values as elements times one scale, and their definition.

use super::affine::Affine;
use super::format_name::named_scaled;
use super::random::Stream;
use super::{Family, Float, Format, Op, Overflow, Real, Rounding, Value, reference};
use crate::base::error::{Result, bail};
use crate::base::text::shorten;

/// A format for the elements, a way to group them, and a way to find each group's scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scaled {
    /// Both formats saturate.
    pub(super) element: Format,
    pub(super) scale: Format,
    pub(super) rule: Rule,
    group: Group,
}

/// The values that share a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Group {
    Tensor,
    Row,
    /// So many neighbours along a row. The row's last group may be short.
    Neighbours(usize),
}

/// How a scale follows from its group's largest magnitude.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    /// That magnitude becomes the largest element.
    Largest,
    /// It falls in the elements' top binade, as in OCP Microscaling.
    TopBinade,
    /// As `Largest`, but the scales are themselves scaled, by one fp32 for the whole tensor.
    TwoLevels,
    /// It does not: the scale is given, and so is a zero point.
    Affine(Affine),
}

/// A tensor as a scaled format keeps it.
#[derive(Default)]
pub struct Split {
    pub elements: Vec<Value>,
    /// One for each group.
    pub scales: Vec<Value>,
    /// The scale of the scales, if they have one.
    pub tensor_scale: Option<Value>,
}

impl Scaled {
    /// The scaled formats that have names, each with the format of its elements.
    #[cfg(test)]
    pub const NAMES: [(&str, &str); 7] = super::format_name::SCALED;

    /// Reads `ELEMENT/GROUP[/SCALE]`, `INTEGER/scale=S[/zero=Z]` or a name. Gives `None` if `text` is none of them.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let scaled = if text.contains('/') {
            Self::from_parts(text)
        } else if let Some((name, element)) = named_scaled(text) {
            let modifiers = text.find(':').map_or("", |colon| &text[colon..]);
            Self::from_name(name, &format!("{element}{modifiers}"))
        } else {
            return Ok(None);
        };
        scaled.map(Some).map_err(|error| error.within(format!("scaled format `{}`", shorten(text, 60))))
    }

    fn from_name(name: &str, element: &str) -> Result<Self> {
        let element = element_format(element)?;
        if name == "nvfp4" {
            let scale = scale_format("e4m3fn")?;
            return Ok(Self { element, scale, rule: Rule::TwoLevels, group: Group::Neighbours(16) });
        }
        let scale =
            Format { rounding: Rounding::Down, overflow: Overflow::Saturate, ..Format::of(Family::Float(Float::E8M0)) };
        Ok(Self { element, scale, rule: Rule::TopBinade, group: Group::Neighbours(32) })
    }

    fn from_parts(text: &str) -> Result<Self> {
        let parts: Vec<&str> = text.split('/').map(str::trim).collect();
        let (element, group, scale) = match parts[..] {
            [element, ..] if text.contains('=') && !element.is_empty() => {
                let element = element_format(element)?;
                let rule = Rule::Affine(Affine::parse(&element, &parts[1..])?);
                return Ok(Self { element, scale: scale_format("fp32")?, rule, group: Group::Tensor });
            }
            [element, group] if !element.is_empty() => (element, group, "fp32"),
            [element, group, scale] if !element.is_empty() && !scale.is_empty() => (element, group, scale),
            _ => bail!("expected ELEMENT/GROUP or ELEMENT/GROUP/SCALE, as in `int8/row` or `int4/32/fp16`"),
        };
        let element = element_format(element)?;
        let group = match (group.to_lowercase().as_str(), group.parse()) {
            ("tensor", _) => Group::Tensor,
            ("row", _) => Group::Row,
            (_, Ok(0)) => bail!("a group of 0 holds nothing; give a count from 1 up, `row` or `tensor`"),
            (_, Ok(count)) => Group::Neighbours(count),
            _ if group.contains(':') => bail!("a mode follows the element or the scale, as in `int8:sr/row`"),
            _ => bail!("the group must be `tensor`, `row` or a count such as 32, not `{}`", shorten(group, 30)),
        };
        Ok(Self { element, scale: scale_format(scale)?, rule: Rule::Largest, group })
    }

    pub fn element(&self) -> Format {
        self.element
    }

    pub fn scale(&self) -> Format {
        self.scale
    }

    /// The name of the scales' format, given how this one was written.
    pub fn scale_name<'a>(&self, written: &'a str) -> &'a str {
        match self.rule {
            Rule::Largest => written.split('/').nth(2).map_or("fp32", str::trim),
            Rule::TopBinade => "e8m0",
            Rule::TwoLevels => "e4m3fn",
            Rule::Affine(_) => "fp32",
        }
    }

    /// The least and the greatest value, if the scale is fixed.
    pub fn ends(&self) -> Option<[f32; 2]> {
        let Rule::Affine(affine) = self.rule else { return None };
        Some(affine.reach.map(|steps| steps as f32 * affine.scale()))
    }

    /// The distance between two neighbours, if the scale is fixed.
    pub fn step(&self) -> Option<f32> {
        self.affine().map(|affine| affine.0)
    }

    /// The scale and the zero point, if they are fixed.
    pub fn affine(&self) -> Option<(f32, i32)> {
        if let Rule::Affine(affine) = self.rule { Some((affine.scale(), affine.zero)) } else { None }
    }

    /// Under a fixed scale the elements set the range. If `change` gives them more, they get all that they can have.
    pub fn with_range_of(self, change: impl Fn(Format) -> Format) -> Self {
        match self.rule {
            Rule::Affine(affine) if change(self.element).width() > self.element.width() => {
                let (element, affine) = affine.widest(&self.element);
                Self { element, rule: Rule::Affine(affine), ..self }
            }
            _ => self,
        }
    }

    /// Whether a fixed scale clamps `value`. One that follows from the values never overflows.
    pub fn overflows(&self, value: f32, random: u32) -> bool {
        let Rule::Affine(affine) = self.rule else { return false };
        let is_inside = (affine.reach[0] as f32..=affine.reach[1] as f32).contains(&(value / affine.scale()));
        !is_inside && affine.steps(&self.element, &Value::Double(value.into()), random).1
    }

    pub fn has_tensor_scale(&self) -> bool {
        self.rule == Rule::TwoLevels
    }

    /// The rows and columns of the scales of a tensor.
    pub fn groups(&self, rows: usize, columns: usize) -> [usize; 2] {
        match self.group {
            Group::Tensor => [1, 1],
            Group::Row => [rows, 1],
            Group::Neighbours(count) => [rows, columns.div_ceil(count)],
        }
    }

    pub fn is_stochastic(&self) -> bool {
        self.element.is_stochastic()
    }

    /// The format that rounds weights and start values, which is never stochastic.
    pub fn for_constants(self) -> Self {
        Self { element: self.element.for_constants(), ..self }
    }

    /// The bits that a tensor takes, in its elements and its scales.
    pub fn bits(&self, rows: usize, columns: usize) -> u64 {
        let width = |format: Format| u64::from(format.width().unwrap_or(0));
        let groups: usize = self.groups(rows, columns).iter().product();
        let second_level = if self.rule == Rule::TwoLevels { width(Format::FP32) } else { 0 };
        (rows * columns) as u64 * width(self.element) + groups as u64 * width(self.scale) + second_level
    }

    /// The length of a stretch that no group leaves, and that of a whole group, in a tensor of `len` values.
    #[inline(always)]
    pub(super) fn lengths(&self, len: usize, columns: usize) -> (usize, usize) {
        match self.group {
            Group::Tensor => (len.max(1), len.max(1)),
            Group::Row => (columns.max(1), columns.max(1)),
            Group::Neighbours(count) => (columns.max(1), count),
        }
    }

    /// The definition, on a row-major tensor. Under `sr`, element i draws `stream.draw(i, 0)`.
    pub fn reference(&self, values: &mut [f32], columns: usize, stream: Option<Stream>) {
        let peak_of_tensor = peak(values);
        let (row_len, group_len) = self.lengths(values.len(), columns);
        let mut index = 0;
        for group in values.chunks_mut(row_len).flat_map(|row| row.chunks_mut(group_len)) {
            let scale = self.scale_for(&peak(group), &peak_of_tensor);
            for value in group {
                let random = stream.map_or(0, |stream| stream.draw(index, 0));
                let element = self.element_for(&Value::Double((*value).into()), &scale, random);
                *value = in_fp32(Op::Mul, &element, &scale).approximate() as f32;
                index += 1;
            }
        }
    }

    /// The elements and scales by which a tensor of the values `before` became `after`. `None` if it holds a NaN.
    pub fn split(&self, before: &[f32], after: &[f32], columns: usize) -> Option<Split> {
        let peak_of_tensor = peak(before);
        let tensor_scale = self.tensor_scale(&peak_of_tensor);
        let nearest = Self { element: Format { rounding: Rounding::NearestEven, ..self.element }, ..*self };
        let (row_len, group_len) = self.lengths(before.len(), columns);
        let mut split = Split { tensor_scale, ..Split::default() };
        for group in before.chunks(row_len).flat_map(|row| row.chunks(group_len)) {
            let scale = self.scale_for(&peak(group), &peak_of_tensor);
            split.scales.push(self.kept_scale(&peak(group), split.tensor_scale.as_ref()));
            for value in group {
                let result = Value::Double(after[split.elements.len()].into());
                // Under `sr` only the result tells which neighbour was drawn.
                let element = match self.is_stochastic() {
                    true => nearest.element_for(&result, &scale, 0),
                    false => self.element_for(&Value::Double((*value).into()), &scale, 0),
                };
                if in_fp32(Op::Mul, &element, &scale) != result {
                    return None;
                }
                split.elements.push(match self.rule {
                    Rule::Affine(_) if element.is_nan() => return None,
                    Rule::Affine(affine) => Value::Double(element.approximate() + f64::from(affine.zero)),
                    _ => element,
                });
            }
        }
        Some(split)
    }

    /// What a group's elements are multiplied by. It is NaN if a peak that it depends on is.
    fn scale_for(&self, peak: &Value, peak_of_tensor: &Value) -> Value {
        match self.tensor_scale(peak_of_tensor) {
            Some(outer) => in_fp32(Op::Mul, &self.kept_scale(peak, Some(&outer)), &outer),
            None => self.kept_scale(peak, None),
        }
    }

    fn tensor_scale(&self, peak_of_tensor: &Value) -> Option<Value> {
        let top = || in_fp32(Op::Mul, &largest(&self.element), &largest(&self.scale));
        self.has_tensor_scale().then(|| in_fp32(Op::Div, peak_of_tensor, &top()))
    }

    /// A group's own scale, in the format of scales.
    fn kept_scale(&self, peak: &Value, tensor_scale: Option<&Value>) -> Value {
        let to_top = in_fp32(Op::Div, peak, &largest(&self.element));
        match (self.rule, tensor_scale) {
            (Rule::Affine(affine), _) => Value::Double(affine.scale().into()),
            _ if peak.is_nan() => Value::NAN,
            (Rule::TopBinade, _) => reference::apply(Op::Div, [peak, &self.top_binade(), peak], &self.scale, 0).0,
            (_, None) => self.scale.round(&to_top, 0).0,
            (_, Some(outer)) if outer.is_zero() => Value::ZERO,
            (_, Some(outer)) => self.scale.round(&in_fp32(Op::Div, &to_top, outer), 0).0,
        }
    }

    /// Less any zero point.
    fn element_for(&self, value: &Value, scale: &Value, random: u32) -> Value {
        if let Rule::Affine(affine) = self.rule {
            return affine.steps(&self.element, value, random).0;
        }
        if scale.is_zero() {
            return Value::ZERO;
        }
        let element = self.element.round(&in_fp32(Op::Div, value, scale), random).0;
        // Two's complement reaches one step further down than up.
        let lowest = largest(&self.element).neg();
        if element < lowest { lowest } else { element }
    }

    /// The largest power of two that the elements hold.
    pub(super) fn top_binade(&self) -> Value {
        let binade = largest(&self.element).real().map_or(0, |top| top.binade());
        Real::new(1, binade).into()
    }
}

fn in_fp32(op: Op, a: &Value, b: &Value) -> Value {
    reference::apply(op, [a, b, b], &Format::FP32, 0).0
}

/// The largest magnitude, or NaN if one is not finite.
fn peak(values: &[f32]) -> Value {
    if values.iter().any(|value| !value.is_finite()) {
        return Value::NAN;
    }
    Value::Double(values.iter().map(|value| value.abs()).fold(0.0, f32::max).into())
}

fn largest(format: &Format) -> Value {
    format.end(false).expect("an element or a scale has a largest value")
}

fn element_format(text: &str) -> Result<Format> {
    let format = saturating("element", text)?;
    if !format.has_zero() {
        bail!("`{text}` holds no zero and no negative number, so it cannot be the element; it can be the scale");
    }
    if !(f64::from(f32::MIN_POSITIVE)..=f64::from(f32::MAX)).contains(&largest(&format).approximate()) {
        bail!("the largest value of `{text}` is outside the range of fp32, in which the scale is computed");
    }
    Ok(format)
}

fn scale_format(text: &str) -> Result<Format> {
    let format = saturating("scale", text)?;
    if format.is_stochastic() {
        bail!("the scale cannot round stochastically; the element can, as in `int8:sr/row`");
    }
    Ok(format)
}

/// The format of the element or the scale, which `role` names.
fn saturating(role: &str, text: &str) -> Result<Format> {
    if named_scaled(text).is_some() {
        bail!("`{text}` has a group and a scale of its own, so it cannot be the {role}");
    }
    let format: Format = text.parse()?;
    let Some(top) = format.end(false) else {
        bail!("`{text}` has no largest value, so it cannot be the {role}");
    };
    if top.is_zero() {
        bail!("`{text}` holds no positive number, so it cannot be the {role}");
    }
    // `ap_fixed` wraps unless told otherwise, so only a wrap that was asked for is a mistake.
    if text.to_lowercase().contains("wrap") {
        bail!("the {role} always saturates, so it cannot wrap");
    }
    Ok(Format { overflow: Overflow::Saturate, ..format })
}
