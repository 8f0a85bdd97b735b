//! Runs a recorded row again, and says how it has moved.

use std::sync::atomic::AtomicU64;

use itertools::Itertools;

use super::results::Recorded;
use super::row::{Datum, Row};
use super::{bounds, rows};
use crate::advise::headroom::Headroom;
use crate::advise::trials::Candidate;
use crate::base::error::Result;
use crate::base::text::count;
use crate::search::bound::Query;
use crate::search::{Budget, Finding, Limits, Outcome, Size, Stop};

/// How much work goes into seeking the new threshold of a row that has outlasted its old one. It takes some seconds.
const FOLLOW: u64 = 20_000_000_000;

/// The least change of `snr_db` that counts: 0.1 dB, less half the last of its four places.
const DECIBELS: f64 = 0.1 - 0.00005;

impl Recorded {
    /// How the row fares now. `None` for a row that was stopped, and still gets as far.
    pub fn run_again(&self, limits: &Limits, reached: &AtomicU64) -> Result<Option<Candidate>> {
        let Some(finding) = self.find_again(|| limits.start(reached))? else { return Ok(None) };
        Candidate::new(self.search.clone(), finding, &limits.start(reached)).map(Some)
    }

    /// For a row of `bound`: the row as it is now, and if a finding has moved, what those were and are.
    pub fn bound_again(&self, findings: &[String; 7], budget: &Budget<'_>) -> Result<(Row, Option<[String; 2]>)> {
        let now = bounds::row(&self.search, &Query::new(&self.search)?.bound(budget)?[0], Default::default());
        // A spreadsheet keeps 15 digits, and may write a decimal comma.
        let number = |cell: &str| cell.replace(',', ".").parse::<f64>().ok();
        let is_same = |was: &str, now: &str| match number(was).zip(number(now)) {
            Some((was, now)) => was == now || (was - now).abs() <= 1e-12 * now.abs().min(was.abs()),
            None => was == now || (was == "NA" && now.is_empty()),
        };
        let cells = super::records::FINDINGS
            .into_iter()
            .zip(findings)
            .map(|(column, was)| (column, [was.clone(), now.text(column)]));
        let kept = cells.filter(|(column, _)| self.place.header.iter().any(|name| name == column));
        let moved = kept.filter(|(_, [was, now])| !is_same(was, now)).collect_vec();
        let words = |when: usize| {
            moved
                .iter()
                .map(|(column, cells)| {
                    format!("{column} {}", if cells[when].is_empty() { "none" } else { &cells[when] })
                })
                .join(", ")
        };
        let words = (!moved.is_empty()).then(|| [0, 1].map(words));
        Ok((now, words))
    }

    fn find_again<'a>(&self, budget: impl Fn() -> Budget<'a>) -> Result<Option<Finding>> {
        let search = &self.search;
        let [status, first_failure, holds_to, _] = &self.verdict;
        let up_to = |size: Size| {
            let max = search.options.max.iter().cloned().fold(size, Size::min).max(search.first_size().into());
            search.bounded(Some(max)).outcome(&budget())
        };
        if status == "stopped" {
            let reached = holds_to.parse::<Size>().ok().filter(|size| size.saturated() >= search.first_size());
            let finding = reached.map(up_to).transpose()?;
            return Ok(finding.filter(|finding| !matches!(finding.outcome, Outcome::Holds(_))));
        }
        if self.snr_db.is_some() {
            return search.find(&budget()).map(Some);
        }
        // Under a tolerance, the threshold may depend on where the run ends.
        if status == "holds" || (search.criterion.watches() && search.end().is_some()) {
            return search.outcome(&budget()).map(Some);
        }
        // Otherwise the old threshold bounds the run, so that a row which no longer fails still ends.
        let finding = up_to(first_failure.parse()?)?;
        let Outcome::Holds(Some(cleared)) = &finding.outcome else { return Ok(Some(finding)) };
        let further = search.outcome(&budget().with_work(FOLLOW))?;
        if !further.is_stopped() || further.holds_to() > finding.holds_to() {
            return Ok(Some(further));
        }
        Ok(Some(Finding { outcome: Outcome::Stopped { holds_to: cleared.clone(), reason: Stop::Spent }, ..further }))
    }

    /// What it was and is `now`, each in a few words, if it has moved.
    pub fn moved(&self, now: &Candidate) -> Option<[String; 2]> {
        let verdict = rows::verdict(&now.finding).map(|datum| datum.to_string());
        let [was_brief, brief] = [&self.verdict, &verdict].map(in_words);
        let mut words = if verdict != self.verdict && was_brief == brief {
            [self.verdict.join(", "), verdict.join(", ")]
        } else {
            [was_brief, brief]
        };
        if let Some(was) = self.snr_db
            && !is_near(was, now.finding.snr_db)
        {
            for (words, snr_db) in words.iter_mut().zip([Some(was), now.finding.snr_db]) {
                words.extend(snr_db.map(|snr_db| format!(", with {} dB", Datum::double(snr_db))));
            }
        }
        if let Some(bits) = self.options.headroom
            && now.headroom != Headroom::Enough
        {
            words[0] += &format!(", with {} to spare", count(bits as usize, "bit"));
            words[1].extend(now.headroom.lack().map(|lack| format!(", but {lack}")));
        }
        if words[0] == words[1] { None } else { Some(words) }
    }
}

fn is_near(was: f64, now: Option<f64>) -> bool {
    now.is_some_and(|now| was == now || (was.is_nan() && now.is_nan()) || (was - now).abs() < DECIBELS)
}

fn in_words([status, first_failure, holds_to, witness]: &[String; 4]) -> String {
    match status.as_str() {
        "fails" => format!("fails at {first_failure} on {witness}"),
        "holds" => format!("holds to {holds_to}"),
        _ => format!("holds to at least {holds_to}"),
    }
}
