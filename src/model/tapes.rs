//! The tapes of a model that are in use, so that searches which run side by side hold each only once.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::base::error::Result;
use crate::tape::Tape;

type Slot = Arc<Mutex<Weak<Tape>>>;

#[derive(Default)]
pub struct Tapes(Mutex<Vec<(String, Slot)>>);

/// A model is copied only to be changed, so its tapes stay behind.
impl Clone for Tapes {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Tapes {
    /// The tape of that `name`, which `lower` makes unless someone still holds it.
    pub fn get(&self, name: String, lower: impl FnOnce() -> Result<Tape>) -> Result<Arc<Tape>> {
        let slot = self.slot(name);
        let mut known = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tape) = known.upgrade() {
            return Ok(tape);
        }
        let tape = Arc::new(lower()?);
        *known = Arc::downgrade(&tape);
        Ok(tape)
    }

    fn slot(&self, name: String) -> Slot {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_in_use =
            |slot: &Slot| Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|tape| tape.strong_count() > 0);
        slots.retain(|(_, slot)| is_in_use(slot));
        if let Some((_, slot)) = slots.iter().find(|(known, _)| *known == name) {
            return slot.clone();
        }
        slots.push_mut((name, Slot::default())).1.clone()
    }
}
