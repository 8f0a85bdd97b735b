//! Reads `BASE[:MODIFIER]...`.

use std::ops::RangeInclusive;
use std::str::FromStr;

use winnow::ascii::digit1;
use winnow::combinator::{opt, preceded, separated_pair};
use winnow::error::EmptyError;
use winnow::prelude::*;

use super::{Family, Fixed, Float, Format, Overflow, Rounding, Specials};
use crate::base::error::{Error, Result, bail};
use crate::base::text::{nearest, shorten, suggest};

const MAX_FIXED_WIDTH: i64 = 1024;

const fn small(width: u32, precision: u32, bias: i64, max_exp: i64, specials: Specials) -> Float {
    Float { width, precision, min_exp: 1 - bias, max_exp, subnormals: true, specials }
}

const NAMED: &[(&[&str], Float)] = &[
    (&["fp16", "half", "float16", "f16", "binary16"], Float::ieee(5, 10)),
    (&["fp32", "single", "float", "float32", "f32", "binary32"], Float::ieee(8, 23)),
    (&["fp64", "double", "float64", "f64", "binary64"], Float::ieee(11, 52)),
    (&["fp128", "quad", "float128", "f128", "binary128"], Float::ieee(15, 112)),
    (&["bf16", "bfloat16"], Float::ieee(8, 7)),
    (&["tf32", "tensorfloat32"], Float::ieee(8, 10)),
    (&["e5m2", "float8_e5m2"], Float::ieee(5, 2)),
    (&["e4m3", "float8_e4m3"], Float::ieee(4, 3)),
    (&["e3m4", "float8_e3m4"], Float::ieee(3, 4)),
    (&["e4m3fn", "float8_e4m3fn"], small(8, 4, 7, 8, Specials::NanAtTop)),
    (&["e4m3fnuz", "float8_e4m3fnuz"], small(8, 4, 8, 7, Specials::NanAtMinusZero)),
    (&["e5m2fnuz", "float8_e5m2fnuz"], small(8, 3, 16, 15, Specials::NanAtMinusZero)),
    (&["e2m3fn", "float6_e2m3fn"], small(6, 4, 1, 2, Specials::None)),
    (&["e3m2fn", "float6_e3m2fn"], small(6, 3, 3, 4, Specials::None)),
    (&["e2m1fn", "float4_e2m1fn"], small(4, 2, 1, 2, Specials::None)),
    (&["e8m0", "e8m0fnu", "float8_e8m0fnu"], Float::E8M0),
];

/// The scaled formats that have names, each with its elements.
pub(super) const SCALED: [(&str, &str); 7] = [
    ("mxfp8", "e4m3fn"),
    ("mxfp8_e5m2", "e5m2"),
    ("mxfp6", "e2m3fn"),
    ("mxfp6_e3m2", "e3m2fn"),
    ("mxfp4", "e2m1fn"),
    ("mxint8", "q1.6"),
    ("nvfp4", "e2m1fn"),
];

/// The entry of [`SCALED`] that `text` names, with or without modifiers.
pub(super) fn named_scaled(text: &str) -> Option<(&'static str, &'static str)> {
    let base = text.split(':').next()?.trim();
    SCALED.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(base))
}

/// Each mode's modifier, and its name in `ap_fixed`.
const ROUNDINGS: &[(&str, Option<&str>, Rounding)] = &[
    ("rne", Some("AP_RND_CONV"), Rounding::NearestEven),
    ("rna", Some("AP_RND_INF"), Rounding::NearestAway),
    ("halfzero", Some("AP_RND_ZERO"), Rounding::NearestZero),
    ("halfup", Some("AP_RND"), Rounding::NearestUp),
    ("halfdown", Some("AP_RND_MIN_INF"), Rounding::NearestDown),
    ("rtz", Some("AP_TRN_ZERO"), Rounding::Zero),
    ("rup", None, Rounding::Up),
    ("rdn", Some("AP_TRN"), Rounding::Down),
    ("sr", None, Rounding::Stochastic),
];

const AP_OVERFLOWS: &[(&str, Overflow)] = &[
    ("AP_WRAP", Overflow::Wrap),
    ("AP_SAT", Overflow::Saturate),
    ("AP_SAT_SYM", Overflow::Symmetric),
    ("AP_SAT_ZERO", Overflow::Zero),
];

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.contains('/') || named_scaled(text).is_some() {
            bail!(
                "`{0}` is a scaled format, which is only for the weights, a store, an input or a named variable, \
                 as in `fp32+store={0}`",
                shorten(text, 60)
            );
        }
        let mut parts = text.split(':').map(str::trim);
        let mut format = base(parts.next().unwrap_or_default())?;
        let (mut rounding, mut overflow) = (None, None);
        for typed in parts {
            let modifier = typed.to_lowercase();
            let earlier = match (modifier.as_str(), format.family) {
                (_, Family::Exact) => bail!("`{text}`: `exact` never rounds, so it takes no modifier"),
                ("ftz", Family::Float(_)) => {
                    format.flush = true;
                    None
                }
                ("ftz", _) => bail!("`{text}`: `ftz` is for floats; fixed point has no subnormals"),
                ("wrap", Family::Float(_)) => bail!("`{text}`: `wrap` is for fixed point; a float can take `sat`"),
                ("wrap" | "sat", _) => {
                    format.overflow = if modifier == "sat" { Overflow::Saturate } else { Overflow::Wrap };
                    overflow.replace(modifier.clone())
                }
                _ => {
                    let Some(mode) = ROUNDINGS.iter().find(|mode| mode.0 == modifier) else {
                        let known = ROUNDINGS.iter().map(|mode| mode.0).chain(["sat", "wrap", "ftz"]);
                        bail!("unknown modifier `{typed}` in `{text}`; {}", suggest(typed, known));
                    };
                    format.rounding = mode.2;
                    rounding.replace(modifier.clone())
                }
            };
            if let Some(earlier) = earlier.filter(|earlier| *earlier != modifier) {
                bail!("`{text}`: `{earlier}` and `{modifier}` contradict each other; keep one");
            }
        }
        Ok(format)
    }
}

impl Format {
    /// The float formats that have names, each with its usual name first.
    pub fn named() -> impl Iterator<Item = (&'static [&'static str], Self)> {
        NAMED.iter().map(|&(names, float)| (names, Self::of(Family::Float(float))))
    }
}

/// The name of a fixed-point format, or of a scaled one, with another width and count of fraction bits, if it can have them.
pub fn resized_name(name: &str, width: u32, fraction: i64) -> Option<String> {
    let (element, group) = name.split_at(name.find('/').unwrap_or(name.len()));
    let Family::Fixed(Fixed { signed, .. }) = element.parse::<Format>().ok()?.family else { return None };
    let whole = i64::from(width) - fraction;
    let resized = match (element.split_once('<'), whole - i64::from(signed)) {
        (Some((head, sizes)), _) => {
            let rest = sizes.split_once(',')?.1;
            format!("{head}<{width},{whole}{}", &rest[rest.find([',', '>'])?..])
        }
        (None, whole) if whole < 0 || fraction < 0 => return None,
        (None, whole) => {
            let (base, modifiers) = element.split_at(element.find(':').unwrap_or(element.len()));
            let is_integer = fraction == 0 && base.to_lowercase().contains("int");
            let base = if is_integer { format!("int{width}") } else { format!("q{whole}.{fraction}") };
            format!("{}{base}{modifiers}", if signed { "" } else { "u" })
        }
    };
    resized.parse::<Format>().is_ok().then(|| resized + group)
}

/// The name of a format without modifiers, with as many of the modes of `model` as its family can have.
pub fn in_modes_of(name: &str, model: &str) -> String {
    if let Ok(Family::Fixed(Fixed { width, unit, signed: true })) = name.parse().map(|format: Format| format.family)
        && let Ok(Family::Fixed(Fixed { signed: true, .. })) = model.parse().map(|format: Format| format.family)
        && is_hls_name(model)
    {
        return resized_name(model, width, -unit).unwrap_or_else(|| name.to_owned());
    }
    let with = |name: String, modifier: &str| {
        Some(format!("{name}:{}", modifier.trim())).filter(|longer| longer.parse::<Format>().is_ok()).unwrap_or(name)
    };
    model.split(':').skip(1).fold(name.to_owned(), with)
}

/// Whether the name of a format is that of a type of HLS. No other has brackets.
pub(super) fn is_hls_name(name: &str) -> bool {
    name.contains('<')
}

/// The name of a format, or of a scaled one, with `sr` in place of its mode.
pub fn stochastic_name(name: &str) -> String {
    let (element, group) = name.split_at(name.find('/').unwrap_or(name.len()));
    let is_mode = |modifier: &str| ROUNDINGS.iter().any(|mode| mode.0.eq_ignore_ascii_case(modifier.trim()));
    let kept: Vec<&str> = element.split(':').filter(|part| !is_mode(part)).collect();
    format!("{}:sr{group}", kept.join(":"))
}

/// A count of bits. One too long to read is past every limit anyway.
fn number(input: &mut &str) -> winnow::Result<i64, EmptyError> {
    digit1.map(|digits: &str| digits.parse().unwrap_or(i64::MAX / 4)).parse_next(input)
}

fn base(typed: &str) -> Result<Format> {
    let lower = typed.to_lowercase();
    let name = lower.as_str();
    let within = |what: &str, value: i64, range: RangeInclusive<i64>| {
        if !range.contains(&value) {
            bail!("format `{typed}`: {what} must be from {} to {}", range.start(), range.end());
        }
        Ok(value as u32)
    };
    if let Some((_, format)) = Format::named().find(|(names, _)| names.contains(&name)) {
        return Ok(format);
    }
    let family = if name == "exact" {
        Family::Exact
    } else if let Ok((exponent, stored)) = preceded('e', separated_pair(number, 'm', number)).parse(name) {
        let exponent = within("the exponent bits", exponent, 2..=20)?;
        Family::Float(Float::ieee(exponent, within("the stored significand bits", stored, 1..=1000)?))
    } else if let Ok(bits) = preceded("mpfr", number).parse(name) {
        Family::Float(Float::mpfr(within("the significant bits", bits, 2..=100_000)?))
    } else if let Ok((unsigned, _, first, second)) = (opt('u'), 'q', number, opt(preceded('.', number))).parse(name) {
        let (whole, fraction) = second.map_or((0, first), |second| (first, second));
        let signed = unsigned.is_none();
        let width = within("the width in bits", i64::from(signed) + whole + fraction, 1..=MAX_FIXED_WIDTH)?;
        Family::Fixed(Fixed { width, signed, unit: -fraction })
    } else if let Ok((unsigned, _, bits)) = (opt('u'), "int", number).parse(name) {
        let width = within("the width in bits", bits, 1..=MAX_FIXED_WIDTH)?;
        Family::Fixed(Fixed { width, signed: unsigned.is_none(), unit: 0 })
    } else if let Some((kind @ ("fixed" | "ufixed"), arguments)) =
        name.strip_prefix("ap_").unwrap_or(name).split_once('<')
    {
        return ap_fixed(kind == "fixed", arguments).map_err(|error| error.within(format!("format `{typed}`")));
    } else {
        let examples = ["exact", "q7.8", "uq8.8", "mpfr128", "ap_fixed<16,6>", "int8", "uint8"];
        let scaled = SCALED.map(|(name, _)| name);
        let known = NAMED.iter().flat_map(|named| named.0.iter().copied()).chain(examples).chain(scaled);
        let hint = nearest(name, known).map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
        bail!("unknown format `{}`{hint} (`tarpit formats` lists them)", shorten(typed, 60));
    };
    Ok(Format::of(family))
}

/// hls4ml leaves `ap_` off the name of a type, and `AP_` off that of a mode.
fn ap_fixed(signed: bool, arguments: &str) -> Result<Format> {
    let upper = arguments.to_uppercase();
    let arguments: Vec<&str> = upper.strip_suffix('>').unwrap_or_default().split(',').map(str::trim).collect();
    let size = |index: usize| arguments.get(index).and_then(|text| text.parse::<i64>().ok());
    let (Some(width), Some(whole), ..=5) = (size(0), size(1), arguments.len()) else {
        bail!("expected <W,I>, <W,I,Q> or <W,I,Q,O>, as in `ap_fixed<16,6,AP_RND,AP_SAT>`");
    };
    if !(1..=MAX_FIXED_WIDTH).contains(&width) {
        bail!("the width in bits must be from 1 to {MAX_FIXED_WIDTH}");
    }
    if !(-1_000_000..=1_000_000).contains(&whole) {
        bail!("the integer bits must be from -1000000 to 1000000");
    }
    if arguments.len() == 5 && size(4) != Some(0) {
        bail!("the fifth argument, the saturation bits, can only be 0; wrap without them, or saturate with `AP_SAT`");
    }
    let mode = |index: usize, default: &str| {
        let typed = arguments.get(index).copied().unwrap_or(default);
        format!("AP_{}", typed.strip_prefix("AP_").unwrap_or(typed))
    };
    let (quantization, mode) = (&*mode(2, "TRN"), &*mode(3, "WRAP"));
    let Some(&(.., rounding)) = ROUNDINGS.iter().find(|mode| mode.1 == Some(quantization)) else {
        let known = ROUNDINGS.iter().filter_map(|mode| mode.1);
        bail!("unknown quantization mode `{quantization}`; {}", suggest(quantization, known));
    };
    let Some(&(_, overflow)) = AP_OVERFLOWS.iter().find(|known| known.0 == mode) else {
        bail!("unknown overflow mode `{mode}`; {}", suggest(mode, AP_OVERFLOWS.iter().map(|known| known.0)));
    };
    let family = Family::Fixed(Fixed { width: width as u32, signed, unit: whole - width });
    Ok(Format { family, rounding, overflow, flush: false, stand_in: None })
}
