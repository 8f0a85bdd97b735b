//! Finds the recordings that a name stands for, and knows the kind of each file by its first bytes.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::archive::Archive;
use super::generated::Generator;
use super::heads::{Captured, Heads};
use super::layout::Layout;
use super::named::Chosen;
use super::npy::Npy;
use super::recording::Recording;
use super::request::{Choices, Request, Requested};
use super::source::Source;
use super::view::View;
use super::{audio, table};
use crate::base::array::Array;
use crate::base::array::npy::{Header, MAGIC};
use crate::base::error::{Error, Result, bail};
use crate::base::text::{count, shorten};
use crate::graph::INPUT;

const MAX_RECORDINGS: usize = 100_000;
/// What comes before the index in the name of one head.
const HEAD: &str = "head=";
/// The files of a folder that are taken for recordings.
const SUFFIXES: [&str; 8] = ["wav", "wave", "flac", "npy", "npz", "safetensors", "csv", "tsv"];
/// Those that may be recordings, and cannot be read.
const UNREAD_SUFFIXES: [&str; 24] = [
    "mp3", "ogg", "opus", "m4a", "aac", "wma", "aif", "aiff", "au", "caf", "w64", "raw", "pcm", "bin", "dat", "mat",
    "h5", "hdf5", "pt", "pth", "pkl", "parquet", "xlsx", "gz",
];

/// Which arrays of an archive are the recording depends on the model, and so may the columns of a table with a header.
pub enum Part {
    Recording(Arc<Recording>),
    /// With the one head that is wanted, if not all are.
    Archive(Archive, Option<u64>),
    Table(Arc<dyn Layout>, Arc<Source>),
}

type Labelled = (String, Arc<Recording>);

impl Part {
    /// One that is called `name`, or one for each head.
    pub fn recordings(&self, name: &str, request: &Request, choices: &Choices) -> Result<Vec<Labelled>> {
        let Some(frames) = choices.frames else { return self.samples(name, request, choices) };
        // The model's inputs are parts of a frame, so the file need not name them.
        let request = Request::Model { inputs: Vec::new(), params: request.params().to_vec() };
        let framed = |(name, samples): Labelled| Ok((name, Arc::new(samples.framed(frames)?)));
        self.samples(name, &request, choices)?.into_iter().map(framed).collect()
    }

    fn samples(&self, name: &str, request: &Request, choices: &Choices) -> Result<Vec<Labelled>> {
        let only = match self {
            Self::Recording(recording) => recording.clone(),
            Self::Table(layout, source) => {
                Arc::new(Recording::of_table(layout.clone(), source.clone(), request.inputs(), choices)?)
            }
            Self::Archive(archive, index) => {
                let (chosen, file) = (Chosen::new(archive, request, choices.heads)?, &archive.source.name);
                if let Some(heads) = &chosen.heads {
                    let choices = Choices { is_among_several: true, ..choices.clone() };
                    let of_head = |head| {
                        let recording =
                            Recording::of_archive(&format!("{file}[{HEAD}{head}]"), &chosen, head, &choices)?;
                        Ok((format!("{name}[{HEAD}{head}]"), Arc::new(recording)))
                    };
                    return wanted(name, heads.count, "head", *index)?.map(of_head).collect();
                }
                Arc::new(Recording::of_archive(file, &chosen, 0, choices)?)
            }
        };
        Ok(vec![(name.to_owned(), only)])
    }
}

/// All of so many recordings or heads, or that of `index`.
fn wanted(name: &str, all: u64, what: &str, index: Option<u64>) -> Result<Range<u64>> {
    match index {
        Some(index) if index >= all => bail!("`{name}` has {}, counted from 0", count(all as usize, what)),
        Some(index) => Ok(index..index + 1),
        None => limit(all).map(|()| 0..all),
    }
}

/// The recordings so far, each with the name by which a witness knows it.
#[derive(Default)]
pub struct Opened {
    pub parts: Vec<(String, Part)>,
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

/// The file and the index in a name such as `batch.npy[3]` or `layer.npz[head=3]`.
pub fn indexed(name: &str) -> Option<(&str, u64)> {
    let (file, index) = name.strip_suffix(']')?.rsplit_once('[')?;
    Some((file, index.strip_prefix(HEAD).unwrap_or(index).parse().ok()?))
}

impl Opened {
    /// Adds a generated signal, `-` for stdin, a file, one recording of a file, or a folder.
    pub fn add_named(&mut self, name: &str, folder: &Path, choices: &Choices) -> Result<()> {
        let generated = Generator::named(name).map_err(|error| error.within(format!("`{}`", shorten(name, 40))))?;
        if let Some((generator, steps)) = generated {
            if !choices.columns.is_empty() {
                bail!("`--columns` is for a file; `{}` has a column for each input", shorten(name, 40));
            }
            refuse_heads(name, choices)?;
            return self.add_recording(name, Recording::generated(name, generator, steps));
        }
        let path = folder.join(name);
        if name != "-" && path.is_dir() {
            return self.add_folder(name, folder, choices);
        }
        let (file, index) = match indexed(name).filter(|_| !path.exists()) {
            Some((file, index)) => (file, Some(index)),
            None => (name, None),
        };
        if choices.heads.is_none() && name[file.len()..].contains(HEAD) {
            bail!("`{name}` is one head; give the axis of the heads too, as in `--heads 1`");
        }
        self.files.push(folder.join(file));
        self.add_source(file, Source::open(file, folder, choices.is_among_several)?, index, choices)
    }

    pub fn add_array(&mut self, name: &str, array: &Array, choices: &Choices) -> Result<()> {
        self.add_npy(name, Source::in_memory(name, array.bytes.clone()), Header::of_array(array), None, choices)
    }

    pub fn add(&mut self, name: &str, part: Part) -> Result<()> {
        limit(self.parts.len() as u64 + 1)?;
        self.parts.push((name.to_owned(), part));
        Ok(())
    }

    fn add_recording(&mut self, name: &str, recording: Recording) -> Result<()> {
        self.add(name, Part::Recording(Arc::new(recording)))
    }

    /// In the order of their names. Hidden files are passed over.
    fn add_folder(&mut self, name: &str, folder: &Path, choices: &Choices) -> Result<()> {
        let path = folder.join(name);
        let entries: std::io::Result<Vec<_>> = std::fs::read_dir(&path).and_then(Iterator::collect);
        let entries = entries.map_err(|cause| Error::io("read", &path, &cause))?;
        let files = entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned());
        let is_recording = |file: &String| has_suffix(Path::new(file), &SUFFIXES) && !path.join(file).is_dir();
        let (taken, others): (Vec<_>, Vec<_>) =
            files.filter(|file| !file.starts_with('.')).sorted().partition(is_recording);
        let kinds = format!("only files that end in {} are read", SUFFIXES.join(", "));
        if taken.is_empty() && others.is_empty() {
            bail!("the folder `{}` is empty; put a file in it for each recording", path.display());
        }
        if taken.is_empty() {
            bail!("the folder `{}` has no recordings: {kinds}, and not those of its subfolders", path.display());
        }
        if let Some(other) = others.iter().find(|other| may_hold_recordings(&path.join(other))) {
            bail!(
                "`{}` would be left out, since {kinds}, and no subfolders; \
                 convert or move it, or name the recordings with a `--signal` for each",
                path.join(other).display()
            );
        }
        if !others.is_empty() {
            let (how_many, names) = (count(others.len(), "name"), shorten(&others.join(", "), 60));
            self.warnings.push(format!("left out {how_many} in `{}` ({names}): {kinds}", path.display()));
        }
        limit(taken.len() as u64)?;
        self.files.push(path);
        let choices = Choices { is_among_several: true, ..choices.clone() };
        taken
            .iter()
            .try_for_each(|file| self.add_named(&Path::new(name).join(file).to_string_lossy(), folder, &choices))
    }

    /// `index` picks one recording of several.
    pub(super) fn add_source(
        &mut self,
        name: &str,
        source: Source,
        index: Option<u64>,
        choices: &Choices,
    ) -> Result<()> {
        let mut start = Vec::new();
        source.reader(0).take(64).read_to_end(&mut start).map_err(|cause| source.failed(&cause))?;
        match *start.as_slice() {
            _ if start.starts_with(MAGIC) => {
                let header = Header::read(source.reader(0), source.size);
                let header = header.map_err(|error| error.within(format!("`{}`", source.name)))?;
                self.add_npy(name, source, header, index, choices)
            }
            _ if index.is_some() && choices.heads.is_none() => Err(not_a_batch(name)),
            [b'P', b'K', 3, 4, ..] => self.add(name, Part::Archive(Archive::npz(source)?, index)),
            [a, b, c, d, 0, 0, 0, 0, b'{', ..] => {
                let header_len = u32::from_le_bytes([a, b, c, d]).into();
                self.add(name, Part::Archive(Archive::safetensors(source, header_len)?, index))
            }
            _ => {
                refuse_heads(name, choices)?;
                let (layout, shown) = (layout_of(&source, &start)?, source.name.clone());
                if !layout.headers().is_empty() {
                    return self.add(name, Part::Table(layout, Arc::new(source)));
                }
                self.add_recording(name, Recording::read(&shown, layout, Arc::new(source), choices)?)
            }
        }
    }

    fn add_npy(
        &mut self,
        name: &str,
        source: Source,
        header: Header,
        index: Option<u64>,
        choices: &Choices,
    ) -> Result<()> {
        let source = Arc::new(source);
        let (place, view) = (format!("`{}`", source.name), View::of(&header));
        let lone = [Captured { place: place.clone(), input: &Requested::plain(INPUT), view: view.clone() }];
        let heads = choices.heads.map(|axis| Heads::new(axis, &lone, None)).transpose()?;
        let batch = view.clone().squeezed(2);
        let (chosen, mark) = match (&heads, &batch.shape()[..]) {
            (Some(heads), _) => (wanted(name, heads.count, "head", index)?, HEAD),
            (None, shape @ [recordings, _, _]) if !shape.contains(&0) => {
                (wanted(name, *recordings, "recording", index)?, "")
            }
            _ if index.is_some() => return Err(not_a_batch(name)),
            _ => {
                let layout = Arc::new(Npy::new(&place, view)?);
                return self.add_recording(name, Recording::read(&source.name, layout, source.clone(), choices)?);
            }
        };
        let choices = Choices { is_among_several: true, ..choices.clone() };
        for index in chosen {
            let slice =
                heads.as_ref().map_or_else(|| batch.clone().pick(0, index), |heads| heads.slice(0, &view, index));
            if slice.long_axes() > 2 {
                bail!(
                    "{place} has the shape {:?}, which has a further axis, as of a batch; save one sequence",
                    header.shape
                );
            }
            let (layout, shown) = (Arc::new(Npy::new(&place, slice)?), format!("{}[{mark}{index}]", source.name));
            let recording = Recording::read(&shown, layout, source.clone(), &choices)?;
            self.add_recording(&format!("{name}[{mark}{index}]"), recording)?;
        }
        Ok(())
    }
}

fn has_suffix(path: &Path, suffixes: &[&str]) -> bool {
    path.extension().is_some_and(|suffix| suffixes.iter().any(|known| suffix.eq_ignore_ascii_case(known)))
}

/// Whether to leave `path` out of a folder could hide a recording on which a row fails. Notes and plots could not.
fn may_hold_recordings(path: &Path) -> bool {
    let is_data = |path: &Path| has_suffix(path, &SUFFIXES) || has_suffix(path, &UNREAD_SUFFIXES);
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| entry.path().is_dir() || is_data(&entry.path())),
        Err(_) => is_data(path),
    }
}

pub fn limit(recordings: u64) -> Result<()> {
    if recordings > MAX_RECORDINGS as u64 {
        bail!("the signal has more than the limit of {MAX_RECORDINGS} recordings; split it");
    }
    Ok(())
}

fn refuse_heads(name: &str, choices: &Choices) -> Result<()> {
    if choices.heads.is_some() {
        bail!(
            "`--heads` splits arrays, and `{name}` has none; save them as npy, npz or safetensors, or leave the flag out"
        );
    }
    Ok(())
}

fn not_a_batch(name: &str) -> Error {
    Error::new(format!("`{name}` is no npy of [recordings, steps, inputs], so leave out the index after it"))
}

/// Of a file that is neither an archive nor npy, and begins with `start`.
fn layout_of(source: &Source, start: &[u8]) -> Result<Arc<dyn Layout>> {
    let name = &source.name;
    let is_wave = start.get(8..12) == Some(b"WAVE");
    Ok(match *start {
        [b'R', b'I', b'F', b'F', a, b, c, d, ..] if is_wave => {
            Arc::new(audio::Audio::wav(source, u32::from_le_bytes([a, b, c, d]))?)
        }
        [b'f', b'L', b'a', b'C', ..] => Arc::new(audio::Audio::new(source)?),
        _ if is_wave && [b"RF64", b"BW64", b"RIFX"].iter().any(|kind| start.starts_with(*kind)) => {
            let kind = String::from_utf8_lossy(&start[..4]);
            bail!("`{name}` is {kind}, a kind of WAV that is not read; convert it to FLAC, npy or plain WAV")
        }
        [b'I', b'D', b'3', 2..=4, ..] => {
            bail!("`{name}` starts with an ID3 tag, as MP3 does; convert it to WAV, or to FLAC without one")
        }

        _ => Arc::new(table::Table::new(source)?),
    })
}
