//! Runs a recorded row again, and says how it has moved.

use std::sync::atomic::AtomicU64;

use super::rows;
use crate::base::error::Result;
use crate::search::{Limits, Outcome, Search, Size};

/// How much work goes into seeking the new threshold of a row that has outlasted its old one. It takes some seconds.
const FOLLOW: u64 = 20_000_000_000;

/// The row's verdict now, if it is not the recorded one.
pub fn moved(
    search: &Search,
    recorded: &[String; 4],
    limits: &Limits,
    reached: &AtomicU64,
) -> Result<Option<[String; 4]>> {
    let [status, first_failure, holds_to, _] = recorded;
    let tape = search.tape()?;
    let budget = || limits.start(reached);
    // The recorded size bounds the run, so that a row which no longer fails still ends.
    let bound: Option<Size> = match status.as_str() {
        "fails" => Some(first_failure.parse()?),
        "stopped" => holds_to.parse().ok(),
        _ => None,
    };
    if status == "stopped" && bound.as_ref().is_none_or(|bound| bound.saturated() < search.first_size()) {
        return Ok(None);
    }
    let max = bound.into_iter().chain(search.options.max.clone()).min().map(|max| max.max(search.first_size().into()));
    let mut finding = search.bounded(max).outcome(&tape, &budget())?;
    match (status.as_str(), &finding.outcome) {
        ("stopped", Outcome::Holds(_)) => return Ok(None),
        ("fails", Outcome::Holds(_)) => {
            let further = search.outcome(&tape, &budget().with_work(FOLLOW))?;
            if !further.is_stopped() || further.holds_to() > finding.holds_to() {
                finding = further;
            }
        }
        _ => {}
    }
    let now = rows::verdict(&finding).map(|datum| datum.to_string());
    Ok(Some(now).filter(|now| now != recorded))
}
