//! Finds and reads files of text.

use std::path::Path;

use itertools::Itertools;

use super::error::{Error, Result, bail};
use super::text::nearest;

/// The largest text file that is read whole.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

/// Reads a text file as an editor may have saved it: with a byte-order mark, in UTF-16, with CRLF.
pub fn read(path: &Path) -> Result<String> {
    let (text, is_malformed) = decode(path)?;
    if is_malformed {
        let line = 1 + text.chars().take_while(|&c| c != '\u{fffd}').filter(|&c| c == '\n').count();
        bail!("`{}`, line {line}: not UTF-8 text; save the file as UTF-8", path.display());
    }
    Ok(text)
}

/// As [`read`], for a file that may end in the middle of a character.
pub fn read_torn(path: &Path) -> Result<String> {
    decode(path).map(|decoded| decoded.0)
}

fn decode(path: &Path) -> Result<(String, bool)> {
    use std::io::Read;
    let failed = |cause| Error::io("read", path, &cause);
    let file = std::fs::File::open(path).map_err(failed)?;
    let mut size = file.metadata().map_err(failed)?.len();
    let mut bytes = Vec::new();
    if size <= MAX_FILE_BYTES {
        size = file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(failed)? as u64;
    }
    if size > MAX_FILE_BYTES {
        bail!("`{}` is larger than the limit of 256 MiB for a text file", path.display());
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    Ok((text.replace("\r\n", "\n").replace('\r', "\n"), malformed))
}

/// The way out of a missing file: a neighbour with a similar name, if there is one.
pub fn suggest_file(path: &Path) -> Option<String> {
    let folder = path.parent()?;
    let entries = std::fs::read_dir(if folder.as_os_str().is_empty() { Path::new(".") } else { folder });
    let names: Vec<String> =
        entries.ok()?.take(10_000).filter_map(|entry| entry.ok()?.file_name().into_string().ok()).sorted().collect();
    let typed = path.file_name()?.to_str()?;
    let with_suffix = names.iter().find(|name| Path::new(name).file_stem().is_some_and(|stem| stem == typed));
    let name = with_suffix.map(String::as_str).or_else(|| nearest(typed, names.iter().map(String::as_str)))?;
    Some(format!("did you mean `{}`?", folder.join(name).display()))
}

/// Refuses a path at which there is nothing, suggesting a neighbour.
pub fn require_file(what: &str, path: &Path) -> Result<()> {
    if !path.exists() {
        let hint = suggest_file(path).unwrap_or_else(|| "check the path".to_owned());
        bail!("no {what} file `{}`; {hint}", path.display());
    }
    Ok(())
}
