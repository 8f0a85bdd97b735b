//! Weights that PyTorch keeps in two parts, and works out before each run: under weight norm, and under pruning.

use itertools::Itertools;

use super::names::{is_parameter, join};
use super::state::{Lazy, StateDict};
use crate::base::error::Result;
use crate::graph::{positions, strides};
use crate::import::tensor::Tensor;

/// Puts each such weight in the place of its parts.
pub fn resolve(dict: &mut StateDict<'_>) {
    for name in dict.entries.keys().cloned().collect_vec() {
        if let Some(weight) = name.strip_suffix("_orig") {
            replace(dict, weight, [&name, &format!("{weight}_mask")], pruned);
        } else if let Some(weight) = name.strip_suffix("_v") {
            replace(dict, weight, [&name, &format!("{weight}_g")], normed);
        } else if let Some(holder) = name.strip_suffix(".original1")
            && let Some((module, key)) = holder.rsplit_once("parametrizations.")
        {
            let weight = join(module.trim_end_matches('.'), key);
            // Only with nothing else beside them are the two parts those of weight norm alone.
            if dict.under(holder).take(3).count() == 2 {
                replace(dict, &weight, [&name, &format!("{holder}.original0")], normed);
            }
        }
    }
}

type Derive = for<'a> fn(Lazy<'a>, Lazy<'a>) -> Option<Lazy<'a>>;

fn replace(dict: &mut StateDict<'_>, weight: &str, parts: [&str; 2], derive: Derive) {
    let [Some(first), Some(second)] = parts.map(|part| dict.entries.get(part).cloned()) else { return };
    if is_parameter(weight)
        && let Some(derived) = derive(first, second)
    {
        for part in parts {
            dict.entries.remove(part);
        }
        // A whole module also holds the weight as it was at the last run.
        dict.entries.insert(weight.to_owned(), derived);
    }
}

fn pruned<'a>(original: Lazy<'a>, mask: Lazy<'a>) -> Option<Lazy<'a>> {
    let dims = original.dims.clone().filter(|_| mask.dims == original.dims)?;
    let weight = Lazy::new(dims.clone(), move || {
        let (original, mask) = (original.load()?, mask.load()?);
        let products = original.values.iter().zip(&*mask.values).map(|(value, kept)| value * kept);
        Ok(Tensor::new(dims.clone(), products.collect_vec()))
    });
    Some(weight.remarked("pruned weights are multiplied by their masks"))
}

fn normed<'a>(direction: Lazy<'a>, length: Lazy<'a>) -> Option<Lazy<'a>> {
    let dims = direction.dims.clone()?;
    // There is one length in all, or one for each index along one axis.
    let mut groups = length.dims.clone()?;
    if groups.is_empty() {
        groups = vec![1; dims.len()];
    }
    let fits = groups.len() == dims.len() && groups.iter().zip(&dims).all(|(group, dim)| *group == 1 || group == dim);
    if !fits || groups.iter().filter(|&&group| group != 1).count() > 1 {
        return None;
    }
    let weight = Lazy::new(dims, move || with_lengths(&direction.load()?, &length.load()?.reshaped(groups.clone())));
    Some(weight.remarked("weight norm is worked out as `g * v / |v|`, whose last bit may differ from PyTorch's"))
}

fn with_lengths(direction: &Tensor, length: &Tensor) -> Result<Tensor> {
    let strides = strides(&length.dims);
    let groups = || positions(&direction.dims, |axis, index| index % length.dims[axis] * strides[axis]);
    let mut squares = vec![0.0; length.values.len()];
    for (group, value) in groups().zip(&*direction.values) {
        squares[group] += value * value;
    }
    // The weight is no wider than its parts.
    let single = |value: f64| f64::from(value as f32);
    let is_single = direction.values.iter().chain(&*length.values).all(|&value| single(value) == value);
    let values = groups().zip(&*direction.values).map(|(group, value)| {
        let weight = value * length.values[group] / squares[group].sqrt();
        if is_single { single(weight) } else { weight }
    });
    Tensor::new(direction.dims.clone(), values.collect_vec()).into_weight()
}
