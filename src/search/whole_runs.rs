//! Remembers how the reference ends on each recording. Under a test of the whole run, that lets a search give up on a
//! precision as soon as no length can hold.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::judge::History;

/// Clones share it.
#[derive(Clone, Default)]
pub struct WholeRuns(Arc<Mutex<Latest>>);

/// The searches of one question follow each other, so only the latest is kept.
#[derive(Default)]
struct Latest {
    question: String,
    by_recording: FxHashMap<usize, History>,
}

impl std::fmt::Debug for WholeRuns {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("WholeRuns")
    }
}

impl WholeRuns {
    fn of(&self, question: &str) -> MutexGuard<'_, Latest> {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if latest.question != question {
            *latest = Latest { question: question.to_owned(), ..Latest::default() };
        }
        latest
    }

    pub fn get(&self, question: &str, recording: usize) -> Option<History> {
        self.of(question).by_recording.get(&recording).cloned()
    }

    pub fn insert(&self, question: &str, recording: usize, history: History) {
        self.of(question).by_recording.insert(recording, history);
    }
}
