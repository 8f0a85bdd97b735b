//! Tells the rows of a plot apart.

use itertools::Itertools;

use crate::base::text::shorten;
use crate::search::Search;

/// The parts of a row that say which it is: any recording and the model, params, precision and seed.
pub fn parts(search: &Search) -> Vec<String> {
    let name = &search.model.0.name;
    let file = std::path::Path::new(name).file_stem().filter(|_| !search.model.0.files.is_empty());
    let model = shorten(&file.map_or(name.into(), std::ffi::OsStr::to_string_lossy), 40);
    let model = search.recording_label().map_or(model.clone(), |label| format!("{label}, {model}"));
    // Those that a recording brings would only repeat its name.
    let params = search.params.0.iter().filter(|param| param.is_set || search.options.recording.is_none());
    let params = params.map(|param| format!("{}={}", param.name, param.text)).join(" ");
    let seed = if search.precision.is_stochastic() || search.seed != 0 {
        format!("seed {}", search.seed)
    } else {
        String::new()
    };
    vec![model, params, search.precision.to_string(), seed]
}

/// For each row, the parts in which rows differ; and the parts that all share.
pub fn differences(rows: &[Vec<String>]) -> (Vec<String>, String) {
    let varies: Vec<bool> = (0..rows.first().map_or(0, Vec::len))
        .map(|index| rows.iter().any(|row| row[index] != rows[0][index]))
        .collect();
    let join = |row: &Vec<String>, wanted: bool| {
        let parts = row.iter().enumerate().filter(|(index, part)| varies[*index] == wanted && !part.is_empty());
        parts.map(|part| part.1.as_str()).collect::<Vec<_>>().join(", ")
    };
    (rows.iter().map(|row| join(row, true)).collect(), rows.first().map(|row| join(row, false)).unwrap_or_default())
}
