//! The range of each sample, from `--input-range`.

use itertools::Itertools;

use crate::base::error::{Result, bail};
use crate::base::text::{shorten, suggest};
use crate::model::Model;
use crate::number::{Interval, Value, literal};

#[derive(Clone)]
pub struct Inputs {
    /// For each sample of a step: doubles that cover its range, and doubles that lie within it.
    pub(super) outer: Vec<Interval>,
    pub(super) inner: Vec<Interval>,
}

/// Reads `LOW..HIGH`.
fn ends(text: &str) -> Result<[Value; 2]> {
    let shown = shorten(text, 60);
    let Some((low, high)) = text.split_once("..").filter(|(_, high)| !high.starts_with('.')) else {
        bail!("`{shown}` is not a range; write one such as `-1..1`, or for one input, `k=0..0.5`");
    };
    let end = |text: &str| match literal::parse(text.trim()) {
        Ok(value) if value.approximate().is_finite() => Ok(value),
        _ => bail!("each end of `{shown}` must be a finite number, as in `-1..1`"),
    };
    let [low, high] = [end(low)?, end(high)?];
    if low > high {
        bail!("`{shown}` runs backwards; write `{high}..{low}`");
    }
    if low == high {
        bail!("`{shown}` is empty, since its ends are equal; for one constant signal, use `sweep --signal`");
    }
    Ok([low, high])
}

impl Inputs {
    /// A range without a name is for each input that has none of its own. An input keeps to its model's `[ranges]` too.
    pub fn new(model: &Model, lists: &[String]) -> Result<Self> {
        Self::read(model, lists).map_err(|error| error.within("`--input-range`"))
    }

    fn read(model: &Model, lists: &[String]) -> Result<Self> {
        let parts = lists.iter().flat_map(|list| list.split(',')).map(str::trim).collect_vec();
        let known = || model.0.graph.named_inputs.iter().map(|input| input.name.as_str());
        let mut given: Vec<(Option<&str>, [Value; 2])> = Vec::new();
        for part in &parts {
            let (name, range) = part.split_once('=').map_or((None, *part), |(name, range)| (Some(name.trim()), range));
            if let Some(name) = name.filter(|name| !known().contains(name)) {
                bail!(
                    "`{}` has no input `{}`; {}",
                    shorten(model.name(), 60),
                    shorten(name, 40),
                    suggest(name, known())
                );
            }
            if given.iter().any(|earlier| earlier.0 == name) {
                bail!(
                    "it gives {} two ranges; leave one out",
                    name.map_or("the inputs".to_owned(), |name| format!("`{name}`"))
                );
            }
            given.push((name, ends(range)?));
        }
        let (mut outer, mut inner) = (Vec::new(), Vec::new());
        for input in &model.0.graph.named_inputs {
            let name = input.name.as_str();
            let own = [Some(name), None].into_iter().find_map(|key| given.iter().find(|range| range.0 == key));
            let declared = model.range_of(name).map(|range| [range.low.clone(), range.high.clone()]);
            let both = own.map(|range| range.1.clone()).into_iter().chain(declared);
            let both = both.reduce(|[a, b], [c, d]| [if a > c { a } else { c }, if b < d { b } else { d }]);
            let Some([low, high]) =
                both.map(|ends| ends.each_ref().map(Interval::of)).filter(|ends| !ends[0].hull(ends[1]).is_broken)
            else {
                bail!("the input `{name}` has no range; add one such as `{name}=-1..1`");
            };
            if low.high > high.low {
                let takes =
                    model.range_of(name).map(|range| format!(", and the model takes {range}")).unwrap_or_default();
                bail!("the range of `{name}` has no sample in it{takes}; widen it");
            }
            outer.extend(std::iter::repeat_n(low.hull(high), input.shape.len()));
            inner.extend(std::iter::repeat_n(Interval::new(low.high, high.low), input.shape.len()));
        }
        Ok(Self { outer, inner })
    }
}
