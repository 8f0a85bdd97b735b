//! The mixes of a few parts that are foretold to be the best at each count of bits. They may trade bits between parts,
//! which narrowing one at a time never does.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};

use super::space::{Mix, Space};

/// So many mixes are kept for each count of bits, and so many formats of a part for each width.
const KEPT: usize = 48;
const FORMATS: usize = 3;

/// Those with fewer bits than `mix`, by rising noise.
pub fn shortlist(space: &Space, mix: &Mix) -> Vec<Mix> {
    let most = space.bits(mix) as u64;
    let by_noise = |a: &(f64, Mix), b: &(f64, Mix)| a.0.total_cmp(&b.0);
    let mut best = BTreeMap::from([(0, vec![(0.0, Mix::new())])]);
    for (part, allowed) in space.menu.allowed.iter().enumerate() {
        let (now, noise) = (space.menu.width(mix[part]), |choice| space.noise_of(part, choice));
        let near = allowed.iter().copied().filter(|choice| space.menu.width(*choice).abs_diff(now) <= 8);
        let by_width = near.into_group_map_by(|choice| space.menu.width(*choice)).into_iter().sorted();
        let least =
            |choices: Vec<_>| choices.into_iter().sorted_by(|a, b| noise(*a).total_cmp(&noise(*b))).take(FORMATS);
        let choices = by_width.flat_map(|(_, choices)| least(choices)).collect_vec();
        let mut longer: BTreeMap<u64, Vec<(f64, Mix)>> = BTreeMap::new();
        for ((bits, starts), &choice) in iproduct!(&best, &choices) {
            let bits = bits + space.bits_of(part, choice) as u64;
            if bits < most {
                let mixes = longer.entry(bits).or_default();
                mixes.extend(starts.iter().map(|(sum, start)| (sum + noise(choice), [start, &[choice][..]].concat())));
                mixes.sort_by(by_noise);
                mixes.truncate(KEPT);
            }
        }
        best = longer;
    }
    best.into_values().flatten().sorted_by(by_noise).map(|(_, mix)| mix).collect()
}
