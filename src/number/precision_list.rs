//! Lists of precisions, with commas and braces.

use itertools::Itertools;

use super::Precision;
use crate::base::error::{Result, bail};
use crate::base::text::shorten;

/// The most rows that one command may ask for.
pub const MAX_ROWS: usize = 100_000;

const MAX_BRACES: usize = 256;

/// The most text that expanding may write, partial results included.
const MAX_BYTES: usize = 16 << 20;

/// Reads each list in turn, expands its braces as a shell does, and drops repeats.
pub fn parse_precisions(lists: &[impl AsRef<str>]) -> Result<Vec<Precision>> {
    expand_lists(lists)?.iter().map(|text| text.parse()).collect()
}

/// The text of each item of the lists.
pub fn expand_lists(lists: &[impl AsRef<str>]) -> Result<Vec<String>> {
    let (mut texts, mut room) = (Vec::new(), MAX_BYTES);
    for list in lists.iter().map(AsRef::as_ref) {
        let context = format!("precisions `{}`", shorten(list, 60));
        expand_list(list, &mut texts, &mut room).map_err(|error| error.within(context))?;
    }
    Ok(texts.iter().map(|text| text.trim()).unique().map(str::to_owned).collect())
}

fn expand_list(list: &str, texts: &mut Vec<String>, room: &mut usize) -> Result<()> {
    for item in split(list) {
        if item.trim().is_empty() {
            bail!("an entry is empty; remove the extra comma");
        }
        if item.matches('{').count() > MAX_BRACES {
            bail!("more than {MAX_BRACES} pairs of braces");
        }
        texts.extend(expand(item, room)?);
        within_limit(texts.len())?;
    }
    Ok(())
}

fn within_limit(count: usize) -> Result<()> {
    if count > MAX_ROWS {
        bail!("more than the limit of {MAX_ROWS} rows from one command; split the list");
    }
    Ok(())
}

/// Splits at the commas that are outside `<>` and `{}`.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i64;
    list.split(move |c| {
        depth += i64::from(matches!(c, '<' | '{')) - i64::from(matches!(c, '>' | '}'));
        c == ',' && depth == 0
    })
}

pub fn expand_braces(text: &str) -> Result<Vec<String>> {
    expand(text, &mut { MAX_BYTES })
}

fn expand(text: &str, room: &mut usize) -> Result<Vec<String>> {
    let Some((head, rest)) = text.split_once('{') else {
        return Ok(vec![text.to_owned()]);
    };
    let mut depth = 1;
    let closes = |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    };
    let Some((inside, tail)) = rest.split_once(closes) else {
        bail!("a `{{` is never closed");
    };
    let mut choices = Vec::new();
    if inside.contains("..") && !inside.contains([',', '{']) {
        choices = range(inside)?;
    } else {
        for choice in split(inside) {
            choices.extend(expand(choice, room)?);
            within_limit(choices.len())?;
        }
    }
    let tails = expand(tail, room)?;
    within_limit(choices.len().saturating_mul(tails.len()))?;
    let join = |(choice, tail): (&String, &String)| {
        // An empty text takes time too.
        let Some(left) = room.checked_sub(head.len() + choice.len() + tail.len() + 8) else {
            bail!("the braces expand past the limit of 16 MiB of text; split the list");
        };
        *room = left;
        Ok([head, choice, tail].concat())
    };
    choices.iter().cartesian_product(&tails).map(join).collect()
}

fn range(text: &str) -> Result<Vec<String>> {
    let numbers: Option<Vec<i64>> =
        text.split("..").map(|part| part.trim().parse::<i32>().ok().map(i64::from)).collect();
    let (first, last, step) = match numbers.as_deref() {
        Some(&[first, last]) => (first, last, 1),
        Some(&[first, last, step]) if step != 0 => (first, last, step.abs()),
        _ => bail!("`{{{text}}}` is not a range of whole numbers, such as `{{2..10}}` or `{{8..64..8}}`"),
    };
    let count = (last - first).abs() / step + 1;
    within_limit(count as usize)?;
    Ok((0..count).map(|k| (first + k * step * (last - first).signum()).to_string()).collect())
}
