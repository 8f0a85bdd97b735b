//! The files of `data/`, embedded in the binary.

use std::path::Path;

use include_dir::{Dir, include_dir};

use crate::base::error::{Place, Result, bail};

static DATA: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/data");

/// Before a name, says that it is the built-in one, whatever files there are.
pub const BUILT_IN: &str = "built-in:";

/// A folder of `data/`, whose files are known by their stems.
#[derive(Clone, Copy)]
pub struct Shelf {
    folder: &'static str,
    suffix: &'static str,
}

pub const CELLS: Shelf = Shelf { folder: "cells", suffix: ".cell" };
/// The `[formats]`, `[ranges]` and `reference_equations` that come with a cell, if any do.
pub const CELL_KEYS: Shelf = Shelf { folder: "cells", suffix: ".toml" };
pub const LAYERS: Shelf = Shelf { folder: "layers", suffix: ".toml" };
pub const RUNTIMES: Shelf = Shelf { folder: "runtimes", suffix: ".toml" };
pub const MACHINES: Shelf = Shelf { folder: "machines", suffix: ".toml" };
pub const TARGETS: Shelf = Shelf { folder: "targets", suffix: ".toml" };
pub const MODELS: Shelf = Shelf { folder: "models", suffix: ".toml" };
pub const TASKS: Shelf = Shelf { folder: "tasks", suffix: ".toml" };

/// A file by its path within `data/`.
pub fn file(path: &str) -> Option<&'static str> {
    // As paths, `models/./NAME` would equal `models/NAME`.
    DATA.get_file(path).filter(|file| file.path().as_os_str() == path)?.contents_utf8()
}

impl Shelf {
    pub fn names(self) -> Vec<&'static str> {
        let files = DATA.get_dir(self.folder).into_iter().flat_map(Dir::files);
        let mut names: Vec<_> =
            files.filter_map(|file| file.path().file_name()?.to_str()?.strip_suffix(self.suffix)).collect();
        names.sort_by_key(|name| (name.trim_end_matches(char::is_numeric), name.len(), *name));
        names
    }

    /// The file beside that of `name` that has another suffix.
    pub fn beside(self, name: &str, suffix: &str) -> Option<&'static [u8]> {
        let name = name.strip_prefix(BUILT_IN).unwrap_or(name);
        Some(DATA.get_file(format!("{}/{name}{suffix}", self.folder))?.contents())
    }

    /// As [`Self::get`], for a name that could also be a path from `folder`. One that is both is refused.
    pub fn find(self, name: &str, folder: &Path) -> Result<Option<Place>> {
        let (found, path) = (self.get(name), folder.join(name));
        if found.is_some() && path.is_file() {
            bail!(
                "`{name}` is one of the built-in {}, and there is also a file `{}`; \
                 write `./{name}` for the file, or `{BUILT_IN}{name}`",
                self.folder,
                path.display()
            );
        }
        Ok(found)
    }

    pub fn get(self, name: &str) -> Option<Place> {
        let name = format!("{}{}", name.strip_prefix(BUILT_IN).unwrap_or(name), self.suffix);
        Some(Place::new(format!("built-in {name}"), file(&format!("{}/{name}", self.folder))?))
    }
}
