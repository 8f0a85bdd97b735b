//! Groups the parts of a model by their names, so that one option with a `*` gives a whole layer its format.

use itertools::Itertools;

use super::part::{Kind, Part};
use crate::number::matches;

/// Some parts, and the smaller layers that they fall into. A lone part has none.
pub struct Layer {
    /// The NAME of `+NAME=F`, unless no option stands for just these parts.
    pub key: Option<String>,
    pub parts: Vec<usize>,
    pub layers: Vec<Layer>,
}

impl Layer {
    /// All the parts, for which FORMAT stands.
    pub fn of(parts: &[Part]) -> Self {
        let of_kind = |keyword| parts.iter().positions(|part| part.kind.keyword() == keyword).collect_vec();
        let mut layers = Names { parts, all: &of_kind(None) }.layers();
        for kind in [Kind::Weight, Kind::Store, Kind::Accumulator] {
            let all = of_kind(kind.keyword());
            // `+store=F` would give a store to each state that has none.
            let says_more = kind == Kind::Store && parts.iter().any(|part| part.is_state && part.kind != kind);
            if !all.is_empty() {
                let key = kind.keyword().filter(|_| !says_more).map(str::to_owned);
                layers.push(Self { key, layers: Names { parts, all: &all }.layers(), parts: all });
            }
        }
        Self { key: None, parts: (0..parts.len()).collect(), layers }
    }

    /// Itself and all within it, each before those that it holds.
    pub fn walk(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.layers.iter().flat_map(Self::walk)).collect()
    }
}

/// The parts of one kind.
struct Names<'a> {
    parts: &'a [Part],
    all: &'a [usize],
}

impl Names<'_> {
    fn layers(&self) -> Vec<Layer> {
        self.split(self.all, 1)
    }

    /// `encoder_0_conv` is in `encoder_*` and then in `encoder_0_*`. A short name such as `h2` is in `*2`.
    fn stem(&self, part: usize, words: usize) -> String {
        let name = &self.parts[part].name;
        let letters = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_numbered = words == 1 && !name.contains('_') && letters.len() < name.len() && letters.len() <= 3;
        if is_numbered { format!("*{}", &name[letters.len()..]) } else { name.split('_').take(words).join("_") }
    }

    fn split(&self, members: &[usize], words: usize) -> Vec<Layer> {
        let groups = members.iter().copied().into_group_map_by(|&part| self.stem(part, words));
        let mut layers = Vec::new();
        for (stem, group) in groups.into_iter().sorted_by_key(|(_, group)| group[0]) {
            if let [part] = group[..] {
                let key = self.parts[part].can_be_named().then(|| self.key(&self.parts[part].name));
                layers.push(Layer { key, parts: group, layers: Vec::new() });
                continue;
            }
            let inner = self.split(&group, words + 1);
            let patterns = if stem.starts_with('*') { vec![stem] } else { vec![format!("{stem}_*"), stem + "*"] };
            let picks_group =
                |pattern: &String| self.all.iter().filter(|&&part| matches(pattern, &self.parts[part].name)).eq(&group);
            match patterns.into_iter().find(picks_group).filter(|_| group.len() < members.len()) {
                Some(pattern) => layers.push(Layer { key: Some(self.key(&pattern)), parts: group, layers: inner }),
                None => layers.extend(inner),
            }
        }
        layers
    }

    fn key(&self, pattern: &str) -> String {
        self.parts[self.all[0]].kind.keyword().into_iter().chain([pattern]).join(".")
    }
}
