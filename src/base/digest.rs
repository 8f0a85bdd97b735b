//! Digests of content, which are the same on every machine.
//!
//! Results files keep them, so a change to what is fed, or to how, marks every recorded row as changed.

use std::fmt;

use crate::base::document::Field;

/// BLAKE3 is fast only on long inputs, so numbers are gathered into blocks of this many bytes.
const BLOCK: usize = 1 << 16;

/// The start of a BLAKE3 hash: enough to notice an edit, though not to withstand a forger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest([u8; 6]);

impl Digest {
    pub fn of(content: &(impl Content + ?Sized)) -> Self {
        Hasher::default().add(content).finish()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// What can be digested. Whatever varies in length feeds its length first, so that no two contents feed the same bytes.
pub trait Content {
    fn feed(&self, hasher: &mut Hasher);
}

#[derive(Default)]
pub struct Hasher {
    state: blake3::Hasher,
    block: Vec<u8>,
}

impl Hasher {
    pub fn add(&mut self, content: &(impl Content + ?Sized)) -> &mut Self {
        content.feed(self);
        self
    }

    pub fn finish(&mut self) -> Digest {
        self.flush();
        let mut start = [0; 6];
        self.state.finalize_xof().fill(&mut start);
        Digest(start)
    }

    fn write(&mut self, bytes: &[u8]) {
        self.block.extend_from_slice(bytes);
        if self.block.len() >= BLOCK {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.state.update(&self.block);
        self.block.clear();
    }
}

impl Content for Digest {
    fn feed(&self, hasher: &mut Hasher) {
        hasher.write(&self.0);
    }
}

impl Content for u8 {
    fn feed(&self, hasher: &mut Hasher) {
        hasher.write(&[*self]);
    }
}

impl Content for bool {
    fn feed(&self, hasher: &mut Hasher) {
        hasher.add(&u8::from(*self));
    }
}

impl Content for u64 {
    fn feed(&self, hasher: &mut Hasher) {
        hasher.write(&self.to_le_bytes());
    }
}

impl Content for i64 {
    fn feed(&self, hasher: &mut Hasher) {
        hasher.write(&self.to_le_bytes());
    }
}

impl Content for usize {
    fn feed(&self, hasher: &mut Hasher) {
        hasher.add(&(*self as u64));
    }
}

impl Content for str {
    fn feed(&self, hasher: &mut Hasher) {
        hasher.add(&self.len()).write(self.as_bytes());
    }
}

impl Content for String {
    fn feed(&self, hasher: &mut Hasher) {
        hasher.add(self.as_str());
    }
}

impl<T: Content> Content for [T] {
    fn feed(&self, hasher: &mut Hasher) {
        hasher.add(&self.len());
        self.iter().for_each(|item| item.feed(hasher));
    }
}

impl<T: Content> Content for Vec<T> {
    fn feed(&self, hasher: &mut Hasher) {
        hasher.add(self.as_slice());
    }
}

impl<T: Content> Content for Option<T> {
    fn feed(&self, hasher: &mut Hasher) {
        hasher.add(self.as_slice());
    }
}

impl<A: Content, B: Content> Content for (A, B) {
    fn feed(&self, hasher: &mut Hasher) {
        hasher.add(&self.0).add(&self.1);
    }
}

/// A value of TOML, without its comments and layout.
impl Content for Field<'_> {
    fn feed(&self, hasher: &mut Hasher) {
        if self.is_string() {
            hasher.add("string").add(self.string().unwrap_or_default());
        } else if self.is_array() {
            hasher.add("array").add(&self.items().unwrap_or_default());
        } else if let Ok(entries) = self.entries() {
            let entries: Vec<_> = entries.map(|entry| (entry.key.to_owned(), entry)).collect();
            hasher.add("table").add(&entries);
        } else {
            hasher.add("literal").add(self.place().text());
        }
    }
}
