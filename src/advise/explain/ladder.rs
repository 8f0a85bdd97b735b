//! The usual formats to which a part can be widened.

use crate::advise::part::Part;
use crate::base::error::Result;
use crate::judge::Criterion;
use crate::number::{Family, Format, Precision};
use crate::search::Search;

const FLOATS: [&str; 5] = ["fp16", "bf16", "fp32", "fp64", "fp128"];
const FIXED: [&str; 5] = ["q3.4", "q7.8", "q15.16", "q31.32", "q63.64"];

pub struct Rung {
    pub name: String,
    format: Format,
}

/// Those of the family of the row's FORMAT from the narrowest up, then one wider than any that the row has.
pub fn ladder(search: &Search) -> Result<Vec<Rung>> {
    let precision = search.pinned();
    let usual = if matches!(precision.format.family, Family::Fixed(_)) { FIXED } else { FLOATS };
    let bits = precision.formats().filter_map(|format| format.significand()).max().unwrap_or(0);
    let widest = format!("mpfr{}", (2 * bits).clamp(256, 100_000));
    let exact = (search.criterion == Criterion::Exact).then(|| "exact".to_owned());
    let names = usual.into_iter().map(str::to_owned).chain([widest]).chain(exact);
    names.map(|name| Ok(Rung { format: name.parse()?, name })).collect()
}

impl Rung {
    /// Whether it has more significant bits than the part has now, and no less range.
    pub fn widens(&self, part: Part<'_>, search: &Search) -> bool {
        let (old, new) = (part.format(search), self.format);
        let has_range = match (old.family, new.family) {
            (Family::Exact, _) => return false,
            (_, Family::Exact) => return true,
            // `mpfrP` is chosen for its bits, and no usual format has its range.
            (Family::Float(float), _) if !float.subnormals => true,
            (Family::Fixed(was), Family::Fixed(is)) => is.unit <= was.unit && new.top() >= old.top(),
            _ => new.top() >= old.top(),
        };
        has_range && new.significand() > old.significand()
    }

    /// The row's precision with `parts` in this format.
    pub fn widen(&self, search: &Search, parts: &[Part<'_>]) -> Result<Precision> {
        let precision = &search.precision;
        // FORMAT alone would leave the pins as they are.
        if parts == search.parts() && search.model.0.pins.is_empty() {
            let flags = [(precision.fma, "+fma"), (precision.fused, "+fused"), (precision.bias, "+bias")];
            return flags.iter().filter(|flag| flag.0).fold(self.name.clone(), |text, flag| text + flag.1).parse();
        }
        parts.iter().try_fold(precision.clone(), |precision, part| precision.with(part.name(), &self.name))
    }
}
