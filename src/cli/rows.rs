//! Runs rows on several threads, and hands their results over in order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::progress::Progress;
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use crate::number::MAX_ROWS;
use crate::search::{Rows, Search};

const REFRESH: Duration = Duration::from_millis(100);

/// What a row tells while it runs: its results, one or many, and the size it has reached.
pub struct Channel<'a, T> {
    pub send: &'a dyn Fn(T),
    pub reached: &'a AtomicU64,
}

pub fn limit_rows(rows: usize) -> Result<()> {
    if rows > MAX_ROWS {
        bail!("this asks for more than the limit of {MAX_ROWS} rows from one command; split it");
    }
    Ok(())
}

pub fn label(search: &Search) -> String {
    let params = if search.params.is_empty() { String::new() } else { format!(" {}", search.params) };
    format!("{}{params} in {}", shorten(&search.model.0.name, 40), search.precision)
}

/// Calls `work` for each of `searches`, `workers` at a time, and `take` with what they send, row by row.
///
/// The workers are not pool threads: one of those, waiting for a row's own parallel work, could take
/// up another whole row and hold the first past its time limit.
pub fn run_rows<T: Send + 'static>(
    searches: &Arc<impl Rows + ?Sized>,
    workers: usize,
    work: impl Fn(usize, &Search, Channel<'_, T>) -> Result<()> + Send + Sync + 'static,
    take: impl FnMut(usize, T) -> Result<()>,
) -> Result<()> {
    run_more_rows((&mut Progress::new(searches.count() as u64, "rows"), 0), searches, workers, work, take)
}

/// As [`run_rows`], under a progress bar that has already counted `finished` rows.
pub fn run_more_rows<T: Send + 'static>(
    (progress, mut finished): (&mut Progress, u64),
    searches: &Arc<impl Rows + ?Sized>,
    workers: usize,
    work: impl Fn(usize, &Search, Channel<'_, T>) -> Result<()> + Send + Sync + 'static,
    mut take: impl FnMut(usize, T) -> Result<()>,
) -> Result<()> {
    enum Message<T> {
        Item(T),
        Done(Result<()>),
    }
    let reached: Vec<AtomicU64> = (0..searches.count()).map(|_| AtomicU64::new(0)).collect();
    let shared = Arc::new((searches.clone(), reached, AtomicUsize::new(0), work));
    let (sender, receiver) = mpsc::sync_channel(256);
    for _ in 0..workers.min(searches.count()) {
        let (shared, sender) = (shared.clone(), sender.clone());
        // Not joined: after an error the process ends without waiting for the rows still running.
        let worker = std::thread::Builder::new().spawn(move || {
            let (searches, reached, next, work) = &*shared;
            for index in
                std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < searches.count())
            {
                let send = |item| _ = sender.send((index, Message::Item(item)));
                let done = work(index, &searches.get(index), Channel { send: &send, reached: &reached[index] });
                if sender.send((index, Message::Done(done))).is_err() {
                    break;
                }
            }
        });
        worker.map_err(|cause| Error::new(format!("cannot start a thread ({cause}); lower `--threads`")))?;
    }
    drop(sender);

    let (mut waiting, mut current) = (BTreeMap::<usize, Vec<Message<T>>>::new(), 0);
    let mut refreshed = Instant::now();
    while current < searches.count() {
        if refreshed.elapsed() >= REFRESH {
            progress
                .show(finished, &format!("{}: n = {}", label(&searches.get(current)), shared.1[current].load(Relaxed)));
            refreshed = Instant::now();
        }
        let first = match receiver.recv_timeout(REFRESH) {
            Ok(message) => message,
            Err(mpsc::RecvTimeoutError::Timeout) => continue,
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                return Err(Error::new("a row ended without a result; this is a bug in tarpit"));
            }
        };
        for (index, message) in [first].into_iter().chain(receiver.try_iter().take(4096)) {
            finished += u64::from(matches!(message, Message::Done(_)));
            waiting.entry(index).or_default().push(message);
        }
        progress.suspend(|| {
            while let Some(messages) = waiting.remove(&current) {
                for message in messages {
                    match message {
                        Message::Item(item) => take(current, item)?,
                        Message::Done(done) => current += done.map(|()| 1)?,
                    }
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}
