//! Runs rows on several threads, and hands their results over in order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Barrier, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use super::monitor::{Monitor, Progress, REFRESH};
use crate::advise::trials::News;
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use crate::search::{Budget, Limits, Search, Searches};

const MAX_THREADS: usize = 1024;
/// So many results may wait to be taken. Under `--each`, a count of words can have very many digits.
const QUEUE: usize = 256;
/// How often the caller's flag is looked at.
const POLL: Duration = Duration::from_millis(10);

pub fn label(search: &Search) -> String {
    let params = if search.params.is_empty() { String::new() } else { format!(" {}", search.params) };
    let recording = search.recording_label().map(|label| format!(" on {label}")).unwrap_or_default();
    format!("{}{params} in {}{recording}", shorten(&search.model.0.name, 40), search.precision)
}

/// Lends `work` a pool whose threads have all ended when this returns.
pub fn with_pool<T>(threads: Option<usize>, work: impl FnOnce(&ThreadPool) -> Result<T>) -> Result<T> {
    let done = ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build_scoped(ThreadBuilder::run, work);
    done.map_err(|cause| Error::new(format!("cannot start the threads ({cause}); lower `--threads`")))?
}

/// One row, as the worker that runs it sees it.
pub struct Assignment<'a, T> {
    pub index: usize,
    pub search: Search,
    pub limits: &'a Limits,
    /// The size that it has reached.
    pub reached: &'a AtomicU64,
    /// What the message of the progress starts with.
    pub aside: &'a Mutex<String>,
    /// Takes its results, one or many.
    pub send: &'a dyn Fn(T),
}

impl<T> Assignment<'_, T> {
    /// Starts the clock of a search.
    pub fn budget(&self) -> Budget<'_> {
        self.limits.start(self.reached)
    }

    pub fn news(&self) -> News<'_> {
        News { reached: self.reached, aside: self.aside }
    }
}

enum Message<T> {
    Item(T),
    Done(Result<()>),
}

pub struct Workers {
    threads: Option<usize>,
    pub limits: Limits,
    /// The caller's flag.
    cancel: Option<Arc<AtomicBool>>,
    /// What the searches watch. It follows the caller's flag, and an error sets it too.
    stop: Arc<AtomicBool>,
    /// It counts the rows that have ended.
    pub progress: Progress,
    /// What the message of the progress starts with.
    pub aside: Arc<Mutex<String>>,
    /// How many rows may run at once. Threads without a row help those that have one.
    pub most_rows: usize,
    /// Whether a cancelled row still has a result to give. Otherwise cancelling is an error.
    pub keeps_cancelled_rows: bool,
}

impl Workers {
    pub fn new(threads: Option<usize>, limits: Limits, progress: Progress, monitor: &mut dyn Monitor) -> Result<Self> {
        if threads.is_some_and(|threads| !(1..=MAX_THREADS).contains(&threads)) {
            bail!("`--threads` must be from 1 to {MAX_THREADS}");
        }
        let stop = Arc::new(AtomicBool::new(false));
        let limits = Limits { cancel: Some(stop.clone()), ..limits };
        let cancel = monitor.cancel_flag();
        Ok(Self {
            threads,
            limits,
            cancel,
            stop,
            progress,
            aside: Arc::default(),
            most_rows: usize::MAX,
            keeps_cancelled_rows: false,
        })
    }

    /// Once this is set, every search ends soon.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.stop.clone()
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(|cancel| cancel.load(Relaxed))
    }

    /// Calls `work` for each of `searches`, and `take`, on this thread, with what they send, row by row.
    pub fn run<T: Send>(
        &mut self,
        searches: &(impl Searches + ?Sized),
        monitor: &mut dyn Monitor,
        work: impl Fn(Assignment<'_, T>) -> Result<()> + Sync,
        take: impl FnMut(usize, T, &mut dyn Monitor) -> Result<()>,
    ) -> Result<()> {
        self.heed_cancel()?;
        let reached: Vec<AtomicU64> = (0..searches.count()).map(|_| AtomicU64::new(0)).collect();
        let (limits, stop, most_rows) = (self.limits.clone(), self.stop_flag(), self.most_rows);
        let aside = self.aside.clone();
        let next = AtomicUsize::new(0);
        let (sender, receiver) = mpsc::sync_channel(QUEUE);
        let run_rows = |sender: &mpsc::SyncSender<_>| {
            loop {
                let index = next.fetch_add(1, Relaxed);
                let Some(reached) = reached.get(index) else { break };
                let send = |item| _ = sender.send((index, Message::Item(item)));
                let done = work(Assignment {
                    index,
                    search: searches.get(index),
                    limits: &limits,
                    reached,
                    aside: &aside,
                    send: &send,
                });
                if sender.send((index, Message::Done(done))).is_err() {
                    break;
                }
            }
        };
        // A thread that waits for its row's parallel work takes up other jobs. Were another row among them, the first
        // would be held past its time limit. So each thread has one job for all its rows, and none starts before all do.
        with_pool(self.threads, |pool| {
            let all_started = &Barrier::new(pool.current_num_threads());
            let run_rows = &run_rows;
            pool.in_place_scope(|scope| {
                scope.spawn_broadcast(move |_, thread| {
                    all_started.wait();
                    if thread.index() < most_rows {
                        run_rows(&sender);
                    }
                });
                let taken = self.take_in_order(receiver, searches, &reached, monitor, take);
                taken.inspect_err(|_| stop.store(true, Relaxed))
            })
        })
    }

    fn heed_cancel(&self) -> Result<()> {
        if self.is_cancelled() {
            self.stop.store(true, Relaxed);
            if !self.keeps_cancelled_rows {
                return Err(Error::interrupted());
            }
        }
        Ok(())
    }

    fn take_in_order<T>(
        &mut self,
        receiver: Receiver<(usize, Message<T>)>,
        searches: &(impl Searches + ?Sized),
        reached: &[AtomicU64],
        monitor: &mut dyn Monitor,
        mut take: impl FnMut(usize, T, &mut dyn Monitor) -> Result<()>,
    ) -> Result<()> {
        let mut waiting = BTreeMap::<usize, Vec<Message<T>>>::new();
        let mut current = 0;
        let mut next_refresh = Instant::now();
        while current < searches.count() {
            if Instant::now() >= next_refresh {
                let size = reached[current].load(Relaxed);
                let aside = self.aside.lock().unwrap_or_else(PoisonError::into_inner).clone();
                self.progress.message = format!("{aside}{}: n = {size}", label(&searches.get(current)));
                monitor.progress(&self.progress);
                next_refresh = Instant::now() + REFRESH;
            }
            self.heed_cancel()?;
            let first = match receiver.recv_timeout(POLL) {
                Ok(message) => message,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => bail!("a row ended without a result; this is a bug in tarpit"),
            };
            for (index, message) in [first].into_iter().chain(receiver.try_iter().take(QUEUE)) {
                self.progress.done += u64::from(matches!(message, Message::Done(_)));
                waiting.entry(index).or_default().push(message);
            }
            while let Some(messages) = waiting.remove(&current) {
                for message in messages {
                    match message {
                        Message::Item(item) => take(current, item, monitor)?,
                        Message::Done(done) => {
                            done?;
                            current += 1;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
