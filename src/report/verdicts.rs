//! The rows of `sweep` and `minimize` as a table of one line each, with the answer first.
//!
//! A line has what tells it from the others, its verdict, and then as much else as fits. What all share is said above.

use console::{measure_text_width, truncate_str};
use itertools::Itertools;

use super::layout::{self, TextColumn, abridge, fill, span};
use super::row::{Datum, Row};
use super::seeds;
use super::summary::SNR;
use crate::base::text::printable;

/// A name that does not fit is cut to this width, with a number by which it is found under the table.
const CUT_WIDTH: usize = 16;
const GROWS: &str = "* The error still grows at the end, so it may not hold for longer.";
const SPLIT: &str = "`--each-recording` gives each recording its row, the worst first.";
const BITS: [&str; 3] = ["weight_bits", "state_bits", "value_bits"];

type Column = TextColumn<'static>;

/// The rows of each line, which differ only in their seed.
struct Lines<'a>(Vec<&'a [Row]>);

pub fn lines(rows: &[Row], width: usize, style: fn(&str) -> String) -> Vec<String> {
    let lines = Lines(rows.chunk_by(Row::is_another_seed_of).collect());
    let is_lone = lines.0.len() == 1;
    let is_shared = |column: &Column| column.cells.iter().all_equal();
    let (mut above, mut shown): (Vec<_>, Vec<_>) =
        lines.names().into_iter().partition(|column| is_shared(column) && !(is_lone && column.name == "precision"));
    above.retain(|column| !["params", "seed"].contains(&column.name));
    above
        .iter_mut()
        .filter(|column| column.name == "model")
        .for_each(|model| model.cells[0] = abridge(&model.cells[0]));

    let mut verdict = lines.verdict();
    let fits = |columns: &mut dyn Iterator<Item = &Column>| span(columns.map(Column::full_width)) <= width;
    if !fits(&mut shown.iter().chain(&verdict)) && rows.iter().all(fails_at_next_size) {
        verdict.retain(|column| column.name != "holds_to");
    }
    let cut = cut_names(&mut shown, &verdict, width);
    shown.extend(verdict);
    let mut left_out = Vec::new();
    for column in lines.others() {
        if is_shared(&column) && !is_lone {
            above.push(column);
        } else if fits(&mut shown.iter().chain([&column])) {
            shown.push(column);
        } else {
            left_out.push(column.name);
        }
    }

    let mut text = layout::notes(above.iter(), 0, width, "");
    text.extend(layout::lines(&shown, usize::MAX, style));
    // Each is one line however long, so that it can be pasted.
    text.extend((1..).zip(cut).map(|(number, name)| format!("[{number}] {name}")));
    let named = format!("No room for {}; `-o FILE` has all.", left_out.join(", "));
    let keys = [
        (rows.iter().any(grows), GROWS),
        (lines.has_seeds(), seeds::KEY),
        (!left_out.is_empty(), if named.len() <= width { &named } else { "`-o FILE` has more columns." }),
        (rows.iter().any(|row| row.joins_recordings), SPLIT),
    ];
    text.extend(keys.into_iter().filter(|key| key.0).flat_map(|key| fill(key.1, width, "")));
    text
}

fn grows(row: &Row) -> bool {
    row.finding().is_some_and(|finding| finding.growth_db.is_some())
}

/// Whether its `holds_to` tells nothing that its `first_failure` does not.
fn fails_at_next_size(row: &Row) -> bool {
    let sizes = row.finding().and_then(|finding| finding.holds_to().zip(finding.first_failure()));
    sizes.is_some_and(|(last, failing)| last.0 + 1 == failing.0)
}

impl Lines<'_> {
    fn has_seeds(&self) -> bool {
        self.0.iter().any(|rows| rows.len() > 1)
    }

    /// `None` if every cell is empty.
    fn column(&self, name: &'static str, is_numeric: bool, cell: impl Fn(&[Row]) -> String) -> Option<Column> {
        let cells = self.0.iter().map(|rows| printable(&cell(rows))).collect_vec();
        cells.iter().any(|cell| !cell.is_empty()).then_some(TextColumn { name, is_numeric, cells })
    }

    fn plain(&self, name: &'static str, is_numeric: bool) -> Option<Column> {
        self.column(name, is_numeric, |rows| rows[0].text(name))
    }

    fn measure(&self, name: &'static str) -> Option<Column> {
        self.column(name, !self.has_seeds(), |rows| seeds::measure(rows, name))
    }

    /// The columns that say which row it is.
    fn names(&self) -> Vec<Column> {
        let recordings = self.plain("recording", false).map(without_shared_path);
        // Any other follows from the model or the recording.
        let set_params = |rows: &[Row]| {
            let set = rows[0].params.0.iter().filter(|param| param.is_set);
            set.map(|param| format!("{}={}", param.name, param.text)).join(" ")
        };
        let params = self.column("params", false, set_params);
        let seeds = match self.has_seeds() {
            true => self.column("seeds", true, |rows| rows.len().to_string()),
            false => self.plain("seed", true),
        };
        [self.plain("model", false), params, self.plain("precision", false), recordings, seeds]
            .into_iter()
            .flatten()
            .collect()
    }

    fn verdict(&self) -> Vec<Column> {
        let status = |rows: &[Row]| seeds::tally(rows, "status") + if rows.iter().any(grows) { "*" } else { "" };
        let sizes = match self.has_seeds() {
            true => [self.column("first_failure", false, seeds::threshold), None],
            false => [self.plain("first_failure", true), self.plain("holds_to", true)],
        };
        let bits = self.column("total_bits", true, |rows| total_bits(&rows[0]).unwrap_or_default());
        [self.column("status", false, status)]
            .into_iter()
            .chain(sizes)
            .chain([self.measure(SNR), bits])
            .flatten()
            .collect()
    }

    /// The rest, with the first to be given room first.
    fn others(&self) -> Vec<Column> {
        let bits = BITS.into_iter().filter(|_| self.0[0][0].shows_bits).map(|name| self.plain(name, true));
        let rest = [
            self.measure("flips"),
            self.measure("growth_db"),
            self.column("cause", false, |rows| seeds::tally(rows, "cause")),
            self.column("witness", false, |rows| abridge(&rows[0].text("witness"))).filter(|_| self.needs_witness()),
            self.measure("max_error"),
            self.measure("rms_error"),
            self.column("detail", false, |rows| abridge(&seeds::detail(rows))),
        ];
        bits.chain(rest).flatten().collect()
    }

    /// On one recording a witness is only the step that fails.
    fn needs_witness(&self) -> bool {
        let tells_more = |row: &Row| row.joins_recordings || !row.text("task").starts_with("signal");
        !self.has_seeds() && self.0.iter().any(|rows| tells_more(&rows[0]))
    }
}

fn total_bits(row: &Row) -> Option<String> {
    let bits = |name: &str| match row.get(name) {
        Some(Datum::Integer(bits)) if row.shows_bits => Some(bits.0.clone()),
        _ => None,
    };
    BITS.into_iter().map(bits).sum::<Option<rug::Integer>>().map(|total| total.to_string())
}

/// Leaves out the folder or the file that several recordings are all in.
fn without_shared_path(column: Column) -> Column {
    let first = &column.cells[0];
    let mut stems = first.rmatch_indices(['/', '[']).map(|(at, _)| &first[..=at]);
    let stem = stems.find(|stem| column.cells.iter().all(|cell| cell.starts_with(stem)));
    let Some(stem) = stem.filter(|_| !column.cells.iter().all_equal()) else { return column };
    let start = stem.strip_suffix('[').unwrap_or(stem).len();
    Column { cells: column.cells.iter().map(|cell| cell[start..].to_owned()).collect(), ..column }
}

/// Cuts the longest cells of `names` until they fit beside the verdict. Gives those, whole.
fn cut_names(names: &mut [Column], verdict: &[Column], width: usize) -> Vec<String> {
    let widths = |column: &Column| column.cells.iter().map(|cell| measure_text_width(cell)).unique().collect_vec();
    let (widths, others) =
        (names.iter().map(widths).collect_vec(), verdict.iter().map(Column::full_width).collect_vec());
    let fits_with = |most: usize| {
        let cut = |width: &usize| if *width > most { CUT_WIDTH } else { *width };
        let columns = names
            .iter()
            .zip(&widths)
            .map(|(column, widths)| widths.iter().map(cut).fold(column.name.len(), usize::max));
        span(columns.chain(others.iter().copied())) <= width
    };
    let longest_first = widths.iter().flatten().copied().filter(|width| *width > CUT_WIDTH).sorted().rev();
    let most = longest_first.dedup().find(|most| fits_with(*most)).unwrap_or(CUT_WIDTH);

    let mut cut = Vec::new();
    for cell in names.iter_mut().flat_map(|column| &mut column.cells).filter(|cell| measure_text_width(cell) > most) {
        let index = cut.iter().position(|known| known == cell).unwrap_or(cut.len());
        if index == cut.len() {
            cut.push(cell.clone());
        }
        let mark = format!(" [{}]", index + 1);
        *cell = format!("{}{mark}", truncate_str(cell, CUT_WIDTH - mark.len(), "..."));
    }
    cut
}
