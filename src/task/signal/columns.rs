//! Picks the columns of `--columns`.

use super::layout::Layout;
use crate::base::error::{Result, bail};
use crate::base::text::{count, shorten, suggest};

/// The most columns that a signal may have.
pub const MAX_WIDTH: usize = 1 << 20;

/// Each of `chosen` is a name in the header, a number from 1, or a range such as `2..5`. With none, the file decides.
pub fn choose(chosen: &[String], layout: &dyn Layout) -> Result<Vec<usize>> {
    let (width, headers) = (layout.width(), layout.headers());
    let mut columns = Vec::new();
    let mut chosen = chosen.to_vec();
    if chosen.is_empty() {
        let default = layout.default_columns()?;
        chosen.push(format!("{}..{}", default.start + 1, default.end));
    }
    for item in chosen.iter().map(|item| item.trim()) {
        let (first, last) = item.split_once("..").unwrap_or((item, item));
        let named = headers.iter().flat_map(|names| names.iter().enumerate()).filter(|name| name.1 == item);
        let range =
            match (first.parse::<usize>(), last.parse::<usize>(), &named.map(|name| name.0).collect::<Vec<_>>()[..]) {
                (Ok(first), Ok(last), _) if 1 <= first && first <= last && last <= width => first - 1..last,
                (Ok(_), Ok(_), _) => bail!("no column `{item}`: there are {}, counted from 1", count(width, "column")),
                (.., &[column]) => column..column + 1,
                (.., [_, ..]) => bail!("several columns are named `{item}`; give the number of one, counted from 1"),
                _ if headers.is_empty() => {
                    bail!("no header names a column `{}`; give its number, counted from 1", shorten(item, 40))
                }
                _ => bail!(
                    "no column `{}`; {}",
                    shorten(item, 40),
                    suggest(item, headers.iter().flatten().map(String::as_str))
                ),
            };
        if columns.len() + range.len() > MAX_WIDTH {
            bail!("more than the limit of {MAX_WIDTH} columns; each row is one step, so the file may need transposing");
        }
        columns.extend(range);
    }
    Ok(columns)
}
