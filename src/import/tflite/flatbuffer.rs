//! The tables of a flatbuffer. The library's verifier checks each position before it is read.

use flatbuffers::{ForwardsUOffset, InvalidFlatbuffer, Vector, Verifiable, Verifier, VerifierOptions};

use crate::base::error::{Error, Result, bail};

/// The size of an offset, and of the length before a vector.
const WORD: usize = 4;

/// A field is known by its slot: its place among those of the schema's table.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    file: &'a [u8],
    /// A table that is left out has the default in each field.
    start: Option<usize>,
}

/// Runs a check of the verifier.
fn verified<T>(file: &[u8], check: impl FnOnce(&mut Verifier) -> Result<T, InvalidFlatbuffer>) -> Result<T> {
    check(&mut Verifier::new(&VerifierOptions::default(), file))
        .map_err(|_| Error::new("an offset leads nowhere, so the file is cut short or damaged; save or copy it again"))
}

/// Where the offset at `position` leads.
fn follow(file: &[u8], position: usize) -> Result<usize> {
    Ok(position.saturating_add(verified(file, |verifier| verifier.get_uoffset(position))? as usize))
}

impl<'a> Table<'a> {
    pub fn root(file: &'a [u8]) -> Result<Self> {
        Ok(Self { file, start: Some(follow(file, 0)?) })
    }

    pub fn is_present(self) -> bool {
        self.start.is_some()
    }

    pub fn absent(self) -> Self {
        Self { start: None, ..self }
    }

    /// The position of a field that is a valid `T`.
    fn field<T: Verifiable>(self, slot: u16) -> Result<Option<usize>> {
        let Some(start) = self.start else { return Ok(None) };
        let offset = flatbuffers::field_index_to_field_offset(slot);
        verified(self.file, |verifier| verifier.visit_table(start)?.visit_field::<T>("", offset, false)?.deref(offset))
    }

    fn scalar<T: Verifiable, const SIZE: usize>(self, slot: u16) -> Result<Option<[u8; SIZE]>> {
        Ok(self.field::<T>(slot)?.and_then(|position| self.file[position..].first_chunk().copied()))
    }

    /// An enumeration or a flag, which is 0 by default.
    pub fn byte(self, slot: u16) -> Result<u8> {
        Ok(self.scalar::<u8, 1>(slot)?.map_or(0, u8::from_le_bytes))
    }

    pub fn int(self, slot: u16, default: i32) -> Result<i32> {
        Ok(self.scalar::<i32, 4>(slot)?.map_or(default, i32::from_le_bytes))
    }

    pub fn float(self, slot: u16) -> Result<f32> {
        Ok(self.scalar::<f32, 4>(slot)?.map_or(0.0, f32::from_le_bytes))
    }

    pub fn table(self, slot: u16) -> Result<Self> {
        let start = self.field::<u32>(slot)?.map(|position| follow(self.file, position)).transpose()?;
        Ok(Self { start, ..self })
    }

    /// The position and the bytes of a vector whose elements have `size` bytes.
    fn vector(self, slot: u16, size: usize) -> Result<(usize, &'a [u8])> {
        let Some(position) = self.field::<ForwardsUOffset<Vector<u8>>>(slot)? else { return Ok((0, &[])) };
        let head = follow(self.file, position)?;
        let len = verified(self.file, |verifier| verifier.get_uoffset(head))? as usize;
        let (start, len) = (head + WORD, len.saturating_mul(size));
        verified(self.file, |verifier| verifier.range_in_buffer(start, len))?;
        Ok((start, &self.file[start..][..len]))
    }

    pub fn bytes(self, slot: u16) -> Result<&'a [u8]> {
        Ok(self.vector(slot, 1)?.1)
    }

    /// The end of a string, which is enough to know it by.
    pub fn text(self, slot: u16) -> Result<String> {
        let bytes = self.bytes(slot)?;
        Ok(String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(1024)..]).into_owned())
    }

    /// A vector of at most `most` numbers.
    pub fn numbers<T, const SIZE: usize>(self, slot: u16, most: usize, read: fn([u8; SIZE]) -> T) -> Result<Vec<T>> {
        let elements = self.vector(slot, SIZE)?.1.as_chunks().0;
        if elements.len() > most {
            bail!("a list has {} numbers, which is past the limit of {most}; the file may be damaged", elements.len());
        }
        Ok(elements.iter().copied().map(read).collect())
    }

    /// How many tables a vector has.
    pub fn count(self, slot: u16) -> Result<usize> {
        Ok(self.vector(slot, WORD)?.1.len() / WORD)
    }

    /// One of a vector of tables, each of which is a `what`.
    pub fn item(self, slot: u16, index: i32, what: &str) -> Result<Self> {
        let (start, offsets) = self.vector(slot, WORD)?;
        match usize::try_from(index) {
            Ok(index) if index < offsets.len() / WORD => {
                Ok(Self { start: Some(follow(self.file, start + index * WORD)?), ..self })
            }
            _ => bail!("there is no {what} {index}, so the file is damaged; save or copy it again"),
        }
    }
}
