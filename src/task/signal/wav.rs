//! The chunks of a WAV file, in which the decoder would pass over lost samples and odd frames.

use std::io::Read;

use super::source::Source;
use crate::base::error::{Result, bail};

/// The most that `symphonia` reads from a plain WAV, and from one with the extensible header.
const MAX_CHANNELS: u64 = 26;
const MAX_EXTENSIBLE_CHANNELS: u64 = 18;
/// The encodings in a WAV's header.
const PCM: u64 = 1;
const FLOAT: u64 = 3;
const EXTENSIBLE: u64 = 0xfffe;
/// The size of the older kind of ID3 tag, which ends a file.
const ID3V1_BYTES: u64 = 128;
const UNFINISHED: &str = "if its writer never finished the header, mend it with `sox --ignore-length IN OUT`";

fn field(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, byte| value << 8 | u64::from(*byte))
}

fn bytes_at<const N: usize>(source: &Source, position: u64) -> Result<[u8; N]> {
    if position + N as u64 > source.size {
        return Err(source.cut_short());
    }
    let mut bytes = [0; N];
    source.cursor(position).read_exact(&mut bytes).map_err(|cause| source.failed(&cause))?;
    Ok(bytes)
}

/// Where the content of the first chunk of this name starts, and its length.
fn find_chunk(source: &Source, name: &str) -> Result<(u64, u64)> {
    let mut position = 12;
    loop {
        let chunk: [u8; 8] = bytes_at(source, position)?;
        if chunk.starts_with(name.as_bytes()) {
            return Ok((position + 8, field(&chunk[4..])));
        }
        // Any name is printable, so this is no chunk.
        if chunk[0] == 0 {
            bail!("`{}` is damaged: it has no `{}` chunk; save it again", source.name, name.trim());
        }
        position += 8 + field(&chunk[4..]).next_multiple_of(2);
    }
}

/// `length` is that of the RIFF header.
pub fn check_chunks(source: &Source, length: u32) -> Result<()> {
    check_frame_layout(source)?;
    let (start, counted) = find_chunk(source, "data")?;
    let end = start + counted;
    // Not every writer pads a chunk of odd length.
    let is_whole = is_metadata(source, end.next_multiple_of(2)) || is_metadata(source, end);
    if !is_whole && counted == 0 || u64::from(length) + 8 <= start && start < source.size {
        bail!("`{}` has a header that counts no samples, and bytes after it; {UNFINISHED}", source.name);
    }
    if !is_whole {
        let (name, excess) = (&source.name, source.size - end);
        bail!("`{name}` has {excess} bytes past the length in its header, which may be samples; {UNFINISHED}");
    }
    Ok(())
}

/// Whether the file has nothing but whole chunks and tags from `position` on.
fn is_metadata(source: &Source, mut position: u64) -> bool {
    while position < source.size {
        let Ok(chunk) = bytes_at::<8>(source, position) else { return false };
        if matches!(chunk, [b'I', b'D', b'3', 2..=4, 0, ..]) {
            return true;
        }
        if chunk.starts_with(b"TAG") && position + ID3V1_BYTES == source.size {
            return true;
        }
        let end = position + 8 + field(&chunk[4..]);
        if end > source.size || !chunk[..4].iter().all(|byte| (b' '..=b'~').contains(byte)) {
            return false;
        }
        let is_padded = end % 2 == 1 && bytes_at(source, end).is_ok_and(|[byte]| byte <= b' ');
        position = end + u64::from(is_padded);
    }
    true
}

/// Refuses frames that are not as long as their samples make them, which the decoder would read as noise.
fn check_frame_layout(source: &Source) -> Result<()> {
    let format: [u8; 16] = bytes_at(source, find_chunk(source, "fmt ")?.0)?;
    let [encoding, channels, frame_bytes, bits] = [0, 2, 12, 14].map(|at| field(&format[at..at + 2]));
    let limit = if encoding == EXTENSIBLE { MAX_EXTENSIBLE_CHANNELS } else { MAX_CHANNELS };
    if channels > limit {
        bail!("`{}` has {channels} channels, and the limit for such a WAV is {limit}; save it as npy", source.name);
    }
    let is_uncompressed = matches!(encoding, PCM | FLOAT | EXTENSIBLE);
    if is_uncompressed && frame_bytes != channels * bits.div_ceil(8) {
        bail!(
            "`{}` has frames of {frame_bytes} bytes for {channels} x {bits} bits, and does not say which bits are \
             padding; save it as 32-bit PCM",
            source.name
        );
    }
    Ok(())
}
