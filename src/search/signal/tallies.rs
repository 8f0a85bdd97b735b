//! How the recordings fare at each step. They run one group after another, so the steps wait, in a temporary file.

use std::io::{Read, Result, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;

use crate::judge::worse;

/// So many steps are in hand at a time, and so many bytes of the file stay in memory.
const PAGE: u64 = 1 << 12;
const IN_MEMORY: usize = 1 << 20;
const BYTES: usize = 17;

/// Of one step.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub passing: u32,
    pub failing: u32,
    pub error: Option<f64>,
}

impl Counts {
    pub fn with(self, passes: bool, error: Option<f64>) -> Self {
        Self {
            passing: self.passing + u32::from(passes),
            failing: self.failing + u32::from(!passes),
            error: error.into_iter().chain(self.error).reduce(worse),
        }
    }

    /// Zeros are a step that nothing has reached.
    fn decode(bytes: &[u8; BYTES]) -> Self {
        let [a, b, c, d, e, f, g, h, has_error, error @ ..] = *bytes;
        let error = (has_error == 1).then_some(f64::from_le_bytes(error));
        Self { passing: u32::from_le_bytes([a, b, c, d]), failing: u32::from_le_bytes([e, f, g, h]), error }
    }

    fn encode(self, bytes: &mut [u8; BYTES]) {
        bytes[..4].copy_from_slice(&self.passing.to_le_bytes());
        bytes[4..8].copy_from_slice(&self.failing.to_le_bytes());
        bytes[8] = self.error.is_some().into();
        bytes[9..].copy_from_slice(&self.error.unwrap_or_default().to_le_bytes());
    }
}

pub struct Tallies {
    file: SpooledTempFile,
    page: Vec<[u8; BYTES]>,
    /// That of the page in hand.
    number: u64,
    /// How many steps have been reached.
    pub len: u64,
}

impl Tallies {
    pub fn new() -> Self {
        Self { file: SpooledTempFile::new(IN_MEMORY), page: vec![[0; BYTES]; PAGE as usize], number: 0, len: 0 }
    }

    fn at(&mut self, place: u64) -> Result<&mut [u8; BYTES]> {
        if place / PAGE != self.number {
            let start = |number: u64| SeekFrom::Start(number * PAGE * BYTES as u64);
            self.file.seek(start(self.number))?;
            self.file.write_all(self.page.as_flattened())?;
            self.number = place / PAGE;
            if self.number * PAGE < self.len {
                self.file.seek(start(self.number))?;
                self.file.read_exact(self.page.as_flattened_mut())?;
            } else {
                self.page.fill([0; BYTES]);
            }
        }
        Ok(&mut self.page[(place % PAGE) as usize])
    }

    /// Each recording gives its steps in order, from place 0.
    pub fn add(&mut self, place: u64, passes: bool, error: Option<f64>) -> Result<()> {
        let bytes = self.at(place)?;
        Counts::decode(bytes).with(passes, error).encode(bytes);
        self.len = self.len.max(place + 1);
        Ok(())
    }

    pub fn get(&mut self, place: u64) -> Result<Counts> {
        self.at(place).map(|bytes| Counts::decode(bytes))
    }
}
