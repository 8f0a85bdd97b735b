//! What a digest takes of a model: all that bears on a result, and no path.

use itertools::Itertools;

use super::weights::{Weight, Weights};
use crate::base::builtin::{CELL_KEYS, CELLS};
use crate::base::digest::{Content, Digest, Hasher};
use crate::base::document::Field;

/// Of a model file and the weights that it uses, wherever those were kept.
pub fn of_file(root: &Field<'_>, weights: &Weights) -> Digest {
    let mut hasher = Hasher::default();
    for field in root.entries().into_iter().flatten().sorted_by_key(|field| field.key) {
        match field.key {
            // The task has a digest of its own, and the weights follow.
            "description" | "choices" | "checked_in" | "version" | "task" | "weights" => {}
            "cell" => {
                let cell = field.string().ok().and_then(|name| CELLS.get(name));
                hasher.add(field.key).add(&cell.map(|cell| of_equations(cell.text())));
                if let Some(keys) = field.string().ok().and_then(|name| CELL_KEYS.get(name)) {
                    hasher.add(&of_equations(keys.text()));
                }
            }
            _ => _ = hasher.add(field.key).add(&field),
        }
    }
    for weight in weights.iter().sorted_by_key(|weight| &weight.tensor.name) {
        hasher.add(weight);
    }
    hasher.finish()
}

/// The space around them is left out, since a cell of CSV loses it.
pub fn of_equations(equations: &str) -> Digest {
    Digest::of(&equations.trim().replace("\r\n", "\n"))
}

impl Content for Weight {
    fn feed(&self, hasher: &mut Hasher) {
        let Self { tensor, formulas } = self;
        hasher.add(&tensor.name).add(&tensor.dims);
        if let Ok(matrix) = &tensor.values {
            hasher.add(&matrix.len());
            matrix.values().for_each(|value| value.feed(hasher));
        }
        hasher.add(&formulas.len());
        for (position, formula) in formulas {
            hasher.add(position).add(formula.place().text());
        }
    }
}
