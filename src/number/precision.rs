//! A precision: the format of each part of a model.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::envelope::Envelope;
use super::format::{Family, Float, Format, StandIn};
use super::format_name::is_hls_name;
use super::setting::{PARTS, Part, Setting, Storage};
use crate::base::error::{Error, Result, bail};
use crate::base::text::suggest;

/// The name whose format every input has, unless it is given its own.
const INPUTS: &str = "x";

/// The arithmetic of a run: `FORMAT[+weights=F][+store=F][+acc=F][+fma][+fused][+bias][+printed][+NAME=F]...`
///
/// ```
/// let precision: tarpit::Precision = "bf16:rtz+c=fp32".parse()?;
/// assert_eq!(precision.to_string(), "bf16:rtz+c=fp32");
/// # Ok::<(), tarpit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Precision {
    text: String,
    pub(crate) format: Format,
    /// In the order written, with a model's pins last.
    pub(crate) settings: Vec<Setting>,
    pub(crate) fma: bool,
    pub(crate) fused: bool,
    pub(crate) bias: bool,
    pub(crate) printed: bool,
    pub(crate) role: Role,
    /// Whether an equation that only names other values has an instruction, though that changes nothing.
    pub(crate) keeps_copies: bool,
    /// What it was before its results were given [less range](Self::with_less_range).
    full_range: Option<Box<Self>>,
}

/// How a precision meets what its model says about formats and references.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The model's pins are yet to be added.
    Given,
    /// The model's own equations run in it as it stands.
    Final,
    /// It ignores the pins, and runs any `reference_equations`.
    Reference,
}

/// The options that a model file pins.
#[derive(Clone, Debug, Default)]
pub struct Pins {
    pub settings: Vec<Setting>,
    pub fma: bool,
    pub fused: bool,
    pub bias: bool,
    pub printed: bool,
}

impl Pins {
    pub fn is_empty(&self) -> bool {
        self.settings.is_empty() && !self.fma && !self.fused && !self.bias && !self.printed
    }
}

impl Precision {
    /// The options that take a format and are not the name of a variable.
    pub(crate) const KEYWORDS: [&str; 3] = [PARTS[0].0, PARTS[1].0, PARTS[2].0];

    pub(crate) fn uniform(text: &str, format: Format) -> Self {
        let text = text.to_owned();
        Self {
            text,
            format,
            settings: Vec::new(),
            fma: false,
            fused: false,
            bias: false,
            printed: false,
            role: Role::Given,
            keeps_copies: false,
            full_range: None,
        }
    }

    pub(crate) fn exact() -> Self {
        Self::uniform("exact", Format::EXACT)
    }

    /// See [`StandIn::Rational`].
    pub(crate) fn rational(bits: u32, is_shaken: bool) -> Self {
        Self::uniform(&format!("{bits}-bit"), Format::standing_in(StandIn::Rational { bits, is_shaken }))
    }

    pub(crate) fn in_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// With a model's pins, unless its role has no use for them. It is still written as before.
    pub(crate) fn pinned(&self, pins: &Pins) -> Self {
        let mut precision = self.clone();
        if self.role == Role::Given {
            precision.settings.extend(pins.settings.iter().map(|pin| Setting { is_pinned: true, ..pin.clone() }));
            precision.fma |= pins.fma;
            precision.bias |= pins.bias;
            precision.printed |= pins.printed;
            // Fused equations have no accumulator, so the pin would undo that option.
            precision.fused |= pins.fused && self.settings.iter().all(|setting| setting.part != Part::Accumulator);
            precision.role = Role::Final;
        }
        precision
    }

    /// Any option beats any pin. Then one with a name beats one without, and a later one an earlier.
    fn setting(&self, part: Part, name: &str) -> Option<&Setting> {
        let applicable = self.settings.iter().filter(|setting| setting.part == part && setting.applies_to(name));
        applicable.max_by_key(|setting| (!setting.is_pinned, setting.name.is_some()))
    }

    fn or_format(&self, setting: Option<&Setting>) -> Storage {
        setting.map_or(self.format.into(), |setting| setting.storage)
    }

    /// What an assignment to `variable` rounds to.
    pub(crate) fn variable(&self, variable: &str) -> Storage {
        self.or_format(self.setting(Part::Variable, variable))
    }

    /// The format of the operations in the equations that assign `variable`.
    pub(crate) fn format_of(&self, variable: &str) -> Format {
        match self.variable(variable) {
            Storage::Plain(format) => format,
            Storage::Scaled(_) => self.format,
        }
    }

    /// What the samples of an input round to. An option that spells out its name beats one for all inputs.
    pub(crate) fn input(&self, name: &str) -> Storage {
        let is_for_it = |setting: &&Setting| setting.applies_to(INPUTS) || setting.applies_to(name);
        let variables = self.settings.iter().filter(|setting| setting.part == Part::Variable);
        let own = self.setting(Part::Variable, name).filter(|setting| setting.name.as_deref() == Some(name));
        self.or_format(variables.filter(is_for_it).chain(own).max_by_key(|setting| !setting.is_pinned))
    }

    pub(crate) fn weight(&self, name: &str) -> Storage {
        self.or_format(self.setting(Part::Weights, name))
    }

    /// Under `+printed`, the decimal places of a weight in fixed point: one for each fraction bit.
    pub(crate) fn printed_places(&self, name: &str) -> Option<usize> {
        match self.weight(name) {
            Storage::Plain(Format { family: Family::Fixed(fixed), .. }) if self.printed => {
                Some((-fixed.unit).max(0) as usize)
            }
            _ => None,
        }
    }

    /// What a state is kept in between steps.
    pub(crate) fn state(&self, name: &str) -> Storage {
        self.setting(Part::Store, name).map_or(self.variable(name), |setting| setting.storage)
    }

    pub(crate) fn has_store(&self, state: &str) -> bool {
        self.setting(Part::Store, state).is_some()
    }

    pub(crate) fn accumulator(&self, variable: &str) -> Option<Format> {
        self.setting(Part::Accumulator, variable).map(|setting| setting.storage.format())
    }

    /// Whether the model has chosen the format of the equations that assign `variable`, or that of the weights.
    pub(crate) fn is_pinned(&self, part: Part, name: &str) -> bool {
        self.setting(part, name).is_some_and(|setting| setting.is_pinned)
    }

    /// Whether any option is for this part.
    pub(crate) fn sets(&self, part: Part) -> bool {
        self.settings.iter().any(|setting| setting.part == part)
    }

    /// Whether the equations that assign `variable` are in a type of HLS, `ap_fixed` or `ap_ufixed`.
    pub(crate) fn is_hls(&self, variable: &str) -> bool {
        let own = self.setting(Part::Variable, variable).filter(|setting| matches!(setting.storage, Storage::Plain(_)));
        is_hls_name(own.map_or(self.base_text(), |setting| &setting.text))
    }

    /// The name of FORMAT in lower case. That of a type of HLS starts with `ap_`, however it was written.
    pub(crate) fn format_name(&self) -> String {
        let name = self.base_text().to_lowercase();
        if is_hls_name(&name) && !name.starts_with("ap_") { format!("ap_{name}") } else { name }
    }

    fn base_text(&self) -> &str {
        self.text.split('+').next().unwrap_or_default().trim()
    }

    /// With a `change` to the range of each format that has one of its own. It is still written as before.
    pub(crate) fn with_each_format(&self, change: impl Fn(Format) -> Format) -> Self {
        let mut precision = Self { format: change(self.format), ..self.clone() };
        for setting in &mut precision.settings {
            setting.storage = match setting.storage {
                Storage::Plain(format) => Storage::Plain(change(format)),
                Storage::Scaled(scaled) => Storage::Scaled(scaled.with_range_of(&change)),
            };
        }
        precision
    }

    /// The same roundings, with `bits` bits less range in each format that the model does not pin, if all have so many.
    /// That is for results: the others [keep theirs](Self::in_full_range). It is still written as before.
    pub(crate) fn with_less_range(&self, bits: u32) -> Option<Self> {
        let mut precision = Self { format: self.format.with_less_range(bits)?, ..self.clone() };
        for setting in precision.settings.iter_mut().filter(|setting| !setting.is_pinned) {
            if let (Storage::Plain(format), false) = (&mut setting.storage, setting.part == Part::Weights) {
                *format = format.with_less_range(bits)?;
            }
        }
        Some(Self { full_range: Some(Box::new(self.clone())), ..precision })
    }

    /// The precision of what is no result: weights, literals, start values and samples.
    pub(crate) fn in_full_range(&self) -> &Self {
        self.full_range.as_deref().unwrap_or(self)
    }

    /// This precision with `+part=format`, in place of any format that the part or some of it had.
    pub(crate) fn with(&self, part: &str, format: &str) -> Result<Self> {
        self.with_all(&[(part, format)])
    }

    pub(crate) fn with_all(&self, options: &[(&str, &str)]) -> Result<Self> {
        let is_replaced = |key: &str| {
            let head = key.split('.').next().unwrap_or_default().trim();
            let replaces =
                |part: &str| key.trim() == part || (Self::KEYWORDS.contains(&part) && head.eq_ignore_ascii_case(part));
            options.iter().any(|option| replaces(option.0))
        };
        let kept = self.text.split('+').filter(|option| !option.split_once('=').is_some_and(|set| is_replaced(set.0)));
        kept.map(str::to_owned).chain(options.iter().map(|(part, format)| format!("{part}={format}"))).join("+").parse()
    }

    /// This precision with another FORMAT.
    pub(crate) fn based_on(&self, format: &str) -> Result<Self> {
        format!("{format}{}", self.text.find('+').map_or("", |options| &self.text[options..])).parse()
    }

    /// How one of its formats was written.
    pub(crate) fn name_of(&self, storage: impl Into<Storage>) -> Option<&str> {
        let storage = storage.into();
        let settings = self.settings.iter().map(|setting| (setting.storage, setting.text.as_str()));
        let mut named = [(self.format.into(), self.base_text())].into_iter().chain(settings);
        let exactly = named.clone().find(|named| named.0 == storage);
        exactly.or_else(|| named.find(|named| named.0.for_constants() == storage)).map(|named| named.1)
    }

    /// A scaled format counts as fp32.
    pub(crate) fn formats(&self) -> impl Iterator<Item = Format> {
        [self.format].into_iter().chain(self.settings.iter().map(|setting| setting.storage.format()))
    }

    /// Whether a step can draw random bits. Weights never do.
    pub(crate) fn is_stochastic(&self) -> bool {
        let mut settings = self.settings.iter().filter(|setting| setting.part != Part::Weights);
        self.format.is_stochastic() || settings.any(|setting| setting.storage.format().is_stochastic())
    }

    /// A float that is far finer than this precision.
    pub(crate) fn default_reference(&self) -> Self {
        let narrow = |format: Format| Envelope::of(&format).bits <= 32 && Envelope::of(&format).within(&Envelope::F64);
        // A model pins `exact` to spare a rounding between two others, which asks nothing more of the reference.
        let rounds = |setting: &&Setting| !setting.is_pinned || setting.storage != Format::EXACT.into();
        // Nor does an accumulator, whose total is rounded to another format.
        let counts = |setting: &&Setting| rounds(setting) && setting.part != Part::Accumulator;
        let formats = self.settings.iter().filter(counts).map(|setting| setting.storage.format());
        if formats.chain([self.format]).all(narrow) {
            return Self::uniform("fp64", Format::FP64);
        }
        let bits = self.rational_bits();
        Self::uniform(&format!("mpfr{bits}"), Format::of(Family::Float(Float::mpfr(bits))))
    }

    /// Far more significant bits than any of its formats has.
    pub(crate) fn rational_bits(&self) -> u32 {
        let widest = self.formats().filter_map(|format| format.significand()).max().unwrap_or(0);
        (2 * widest + 64).max(256)
    }

    fn add_option(&mut self, option: &str) -> Result<()> {
        let (key, format) = match option.split_once('=') {
            Some((key, format)) => (key.trim(), Some(format)),
            None => (option, None),
        };
        let repeated = match (key.to_lowercase().as_str(), format) {
            ("", _) => bail!("expected an option after `+`, such as `+fma` or `+store=bf16`"),
            ("fma", None) => std::mem::replace(&mut self.fma, true),
            ("fused", None) => std::mem::replace(&mut self.fused, true),
            ("bias", None) => std::mem::replace(&mut self.bias, true),
            ("printed", None) => std::mem::replace(&mut self.printed, true),
            (_, Some(format)) => {
                let setting = Setting::new(key, format)?;
                // Of two options for the same names within a part, the later wins.
                let is_sole = setting.part == Part::Variable || setting.name.is_none();
                let is_repeat =
                    self.settings.iter().any(|known| (known.part, &known.name) == (setting.part, &setting.name));
                self.settings.push(setting);
                is_sole && is_repeat
            }
            (_, None) if format!("fp32:{key}").parse::<Format>().is_ok() => {
                bail!("`{key}` is a modifier; write `:{key}` after its format")
            }
            (_, None) => {
                let known = ["fma", "fused", "bias", "printed", "weights=F", "store=F", "acc=F", "NAME=F"];
                bail!("unknown option `{key}`; {}", suggest(key, known))
            }
        };
        if repeated {
            bail!("`{key}` is given twice; keep one");
        }
        Ok(())
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        /// Each option is compared with all before it.
        const MAX_OPTIONS: usize = 10_000;
        let text = text.trim();
        if text.matches('+').count() > MAX_OPTIONS {
            bail!("a precision has more than the limit of {MAX_OPTIONS} options");
        }
        let mut parts = text.split('+').map(str::trim);
        let mut precision = Self::uniform(text, parts.next().unwrap_or_default().parse()?);
        for option in parts {
            precision.add_option(option).map_err(|error| error.within(format!("precision `{text}`")))?;
        }
        Ok(precision)
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
