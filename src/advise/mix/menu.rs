//! The formats that each part may be given.

use std::collections::hash_map::Entry;

use itertools::{Itertools, iproduct};
use rustc_hash::FxHashMap;

use crate::advise::part::Part;
use crate::base::error::Result;
use crate::number::{Family, Fixed, Format, Precision, Storage, in_modes_of, resized_name};

/// The floats that hardware has, and then two that stand for any more bits.
const FLOATS: [&str; 9] = ["e5m2", "e4m3fn", "fp16", "bf16", "fp32", "fp64", "fp128", "mpfr256", "mpfr1024"];
/// Fixed point is widened by any count of bits up to the first of these, and then by the others.
const MORE_BITS: [u32; 5] = [16, 24, 32, 64, 128];

/// A position in the [`Menu`].
pub type Choice = usize;

/// Which formats are tried.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Those of the family, the modes and the width that each part has now.
    SameWidth,
    /// The same, of that width or more.
    Wider,
    /// These, in the modes of FORMAT. What the model pins is left alone.
    Any(&'a [String]),
}

pub struct Menu {
    /// Each as it is written.
    pub formats: Vec<(String, Storage)>,
    /// FORMAT, and the format of each part, in the precision that the search starts from.
    pub format: Choice,
    pub given: Vec<Choice>,
    /// Whether a part has that format only because FORMAT is.
    pub follows_format: Vec<bool>,
    /// For each part, in rising order.
    pub allowed: Vec<Vec<Choice>>,
    positions: FxHashMap<Storage, Choice>,
}

/// A fixed-point format with more integer and fraction bits. A float becomes the next that has more of one and no less of the other.
pub fn widened(name: &str, [integer, fraction]: [u32; 2]) -> Option<String> {
    let old: Format = name.parse().ok()?;
    match old.family {
        Family::Fixed(Fixed { width, unit, .. }) => {
            resized_name(name, width + integer + fraction, i64::from(fraction) - unit)
        }
        Family::Float(float) => floats(name).into_iter().find(|name| {
            let new = name.parse().unwrap_or(old);
            // `mpfrP` is chosen for its bits, and no usual format has its range.
            new.significand() > old.significand() && (new.top() >= old.top() || !float.subnormals)
        }),
        Family::Exact | Family::Unrounded { .. } => None,
    }
}

/// The usual ones, in the modes of `name` if that is one too.
fn floats(name: &str) -> Vec<String> {
    let bits = name.parse::<Format>().ok().and_then(|format| format.significand()).unwrap_or(0);
    let longer = (bits >= 1024).then(|| format!("mpfr{}", (2 * bits).min(100_000)));
    let modes = name.split('/').next().unwrap_or(name);
    FLOATS.into_iter().chain(longer.as_deref()).map(|float| in_modes_of(float, modes)).collect()
}

/// A quantised tensor with its `scale` halved or doubled some times, and if it `may_grow`, in 16 bits too.
fn rescaled(name: &str, scale: f32, may_grow: bool) -> Vec<String> {
    let (element, rest) = name.split_once('/').unwrap_or_default();
    let zero = rest.find('/').map_or("", |slash| &rest[slash..]);
    let at = |power: i32| scale * 2f32.powi(power);
    let same = (-4..=4).map(|power| format!("{element}/scale={}{zero}", at(power)));
    let wider =
        (-8..=0).filter(|_| may_grow).map(|power| format!("{}/scale={}", in_modes_of("int16", element), at(power)));
    same.chain(wider).filter(|name| name.parse::<Storage>().is_ok()).collect()
}

/// The formats of the family and the modes of `name`, with as many bits, or if they `may_grow`, with more too.
fn kin(name: &str, storage: Storage, may_grow: bool) -> Vec<String> {
    let Some(width) = storage.element().width() else { return Vec::new() };
    if let Some(scale) = storage.fixed_scale() {
        return rescaled(name, scale, may_grow && width < 16);
    }
    let mut names = match storage.element().family {
        Family::Fixed(Fixed { unit, .. }) => {
            let more = (0..MORE_BITS[0]).chain(MORE_BITS).take(if may_grow { usize::MAX } else { 1 });
            let fractions = |more: u32| (-unit).min(0) - 8..=(-unit).max(width.into()) + i64::from(more) + 8;
            let sizes = more.flat_map(|more| fractions(more).map(move |fraction| (width + more, fraction)));
            // Where the point lies means nothing under a scale.
            let sizes =
                sizes.filter(|size| matches!(storage, Storage::Plain(_)) || (size.1 == -unit && size.0 % 8 == 0));
            let names = sizes.filter_map(|(width, fraction)| resized_name(name, width, fraction));
            // An element can be too wide to be scaled in fp32.
            names.filter(|name| name.parse::<Storage>().is_ok()).collect()
        }
        _ => Vec::new(),
    };
    if !matches!(storage, Storage::Plain(Format { family: Family::Fixed(_), .. })) {
        let fits = |other: u32| other == width || (may_grow && other > width);
        let fits = |name: &String| name.parse::<Format>().is_ok_and(|format| format.width().is_some_and(fits));
        names.extend(floats(name).into_iter().filter(fits));
    }
    names
}

impl Menu {
    /// `precision` has the model's pins. With `needs_exact`, only `exact` may do.
    pub fn new(parts: &[Part], precision: &Precision, scope: Scope<'_>, needs_exact: bool) -> Result<Self> {
        let name_of = |storage: Storage| precision.name_of(storage).unwrap_or_default();
        let mut menu = Self {
            formats: Vec::new(),
            format: 0,
            given: Vec::new(),
            follows_format: Vec::new(),
            allowed: Vec::new(),
            positions: FxHashMap::default(),
        };
        let format = name_of(precision.format.into());
        menu.add(format)?;
        let mut other = precision.clone();
        other.format = Format::UNROUNDED;
        let mut lists: FxHashMap<Option<Choice>, Vec<Choice>> = FxHashMap::default();
        for part in parts {
            let storage = part.storage(precision);
            let given = menu.add(name_of(storage))?;
            let is_listed = matches!(scope, Scope::Any(_));
            let list = (!is_listed).then_some(given);
            if let Entry::Vacant(place) = lists.entry(list) {
                let mut names = match scope {
                    Scope::Any(names) => names.iter().map(|name| in_modes_of(name, format)).collect(),
                    _ => kin(name_of(storage), storage, matches!(scope, Scope::Wider)),
                };
                names.extend((needs_exact && matches!(scope, Scope::Wider)).then(|| "exact".to_owned()));
                place.insert(names.iter().map(|name| menu.add(name)).try_collect()?);
            }
            let is_fixed = if is_listed { part.is_pinned(precision) } else { part.is_index };
            let mut allowed = match &part.choices {
                _ if is_fixed => Vec::new(),
                Some(names) => names.iter().map(|name| menu.add(name)).try_collect()?,
                None => lists[&list].clone(),
            };
            allowed.extend((is_fixed || !is_listed || part.storage(&other) == storage).then_some(given));
            allowed.sort_unstable();
            allowed.dedup();
            menu.allowed.push(allowed);
            menu.given.push(given);
            menu.follows_format.push(part.storage(&other) != storage);
        }
        Ok(menu)
    }

    fn add(&mut self, name: &str) -> Result<Choice> {
        let storage = name.parse()?;
        Ok(*self.positions.entry(storage).or_insert_with(|| {
            self.formats.push((name.to_owned(), storage));
            self.formats.len() - 1
        }))
    }

    pub fn find(&self, storage: Storage) -> Option<Choice> {
        self.positions.get(&storage).copied()
    }

    pub fn widened(&self, choice: Choice, bits: [u32; 2]) -> Option<Choice> {
        let (name, storage) = &self.formats[choice];
        let wider = match storage {
            Storage::Plain(_) => widened(name, bits)?,
            // The new bits go half to the range and half to the step.
            Storage::Scaled(_) if let Some(scale) = storage.fixed_scale() => {
                format!("{}/scale={}", in_modes_of("int16", name.split('/').next()?), scale / 16.0)
            }
            // That is what it is computed in.
            Storage::Scaled(_) => in_modes_of("fp32", name.split('/').next()?),
        };
        self.find(wider.parse().ok()?)
    }

    pub fn allows(&self, part: usize, choice: Choice) -> bool {
        self.allowed[part].binary_search(&choice).is_ok()
    }

    /// `exact` has the most.
    pub fn width(&self, choice: Choice) -> u32 {
        self.formats[choice].1.element().width().unwrap_or(u32::MAX)
    }

    /// The given formats with more and more bits in every part that may have them, in rising order.
    pub fn ladder(&self) -> Vec<Vec<Choice>> {
        let few = iproduct!([1, 2, 4], [[1, 0], [0, 1], [1, 1]]).map(|(bits, sides)| sides.map(|side| side * bits));
        let steps = few.chain([8, 16, 32, 64].map(|bits| [bits; 2])).sorted_by_key(|step| step[0] + step[1]);
        let mut rungs: Vec<Vec<Choice>> = Vec::new();
        for (number, step) in steps.enumerate() {
            let is_fixed = |choice: Choice| {
                matches!(self.formats[choice].1, Storage::Plain(Format { family: Family::Fixed(_), .. }))
            };
            let mut wider = FxHashMap::default();
            let rung = self.given.iter().enumerate().map(|(part, &given)| {
                let below = rungs.last().map_or(given, |rung| rung[part]);
                // A float takes a step for each three that fixed point takes.
                let from = if is_fixed(given) { Some(given) } else { (number % 3 == 0).then_some(below) };
                let choice = from.and_then(|from| *wider.entry(from).or_insert_with(|| self.widened(from, step)));
                choice.filter(|choice| self.allows(part, *choice)).unwrap_or(below)
            });
            rungs.push(rung.collect());
        }
        if let Some(exact) =
            self.find(Format::EXACT.into()).filter(|exact| (0..self.given.len()).all(|part| self.allows(part, *exact)))
        {
            rungs.push(vec![exact; self.given.len()]);
        }
        rungs.into_iter().dedup().filter(|rung| *rung != self.given).collect()
    }
}
