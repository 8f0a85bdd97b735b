//! Finds a model's named inputs among the columns of a table, by their header.

use itertools::Itertools;

use super::request::Requested;
use crate::base::error::{Result, bail};

/// The input that a column's name stands for, and the number after it in a name such as `k3`, `k_3` or `k[3]`.
fn meaning(name: &str, inputs: &[Requested]) -> Option<(usize, Option<u64>)> {
    let find = |name: &str| {
        let in_any_case = || inputs.iter().positions(|input| input.name.eq_ignore_ascii_case(name)).exactly_one().ok();
        inputs.iter().position(|input| input.name == name).or_else(in_any_case)
    };
    if let Some(input) = find(name) {
        return Some((input, None));
    }
    let name = name.trim_end_matches([']', ')']);
    let (stem, number) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    Some((find(stem.trim_end_matches(['_', '.', ' ', '[', '(']))?, Some(number.parse().ok()?)))
}

/// Those of `columns` that belong to each input, or `None` if they go by their order.
///
/// `are_chosen` says that `--columns` gave them, which settles any doubt.
pub fn columns_of_inputs(
    headers: &[Vec<String>],
    columns: &[usize],
    are_chosen: bool,
    inputs: &[Requested],
) -> Result<Option<Vec<Vec<usize>>>> {
    let meanings = |names: &Vec<String>| columns.iter().map(|&column| meaning(&names[column], inputs)).collect_vec();
    let meanings = headers.iter().map(meanings).max_by_key(|found| found.iter().flatten().count()).unwrap_or_default();
    let mut groups = vec![Vec::new(); inputs.len()];
    for (meaning, &column) in meanings.iter().zip(columns).sorted_by_key(|(meaning, _)| **meaning) {
        if let Some((input, _)) = meaning {
            groups[*input].push(column);
        }
    }
    let named = meanings.iter().flatten().count();
    let missing = groups.iter().position(Vec::is_empty);
    if missing.is_none() && named == columns.len() {
        return Ok(Some(groups));
    }
    let owners = inputs.iter().enumerate().flat_map(|(index, input)| std::iter::repeat_n(index, input.width));
    let is_in_order = owners.clone().count() == columns.len()
        && meanings.iter().zip(owners).all(|(meaning, owner)| meaning.is_none_or(|(input, _)| input == owner));
    if named == 0 || are_chosen {
        return Ok(None);
    }
    match (missing, inputs) {
        // A name such as `z` in `x,y,z` may be the input's by chance.
        (None, [only]) if only.is_sized => {
            bail!("only some columns are named like the input `{}`; say which it takes with `--columns`", only.name)
        }
        _ if is_in_order => Ok(None),
        (None, _) => Ok(Some(groups)),
        (Some(missing), _) => bail!(
            "the header names some of the model's inputs, but not `{}`; \
             name its columns too, or give the columns of {} in that order with `--columns`",
            inputs[missing].name,
            inputs.iter().map(|input| format!("`{}`", input.name)).join(", ")
        ),
    }
}
