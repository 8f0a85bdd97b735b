//! Arrays by name: an npz or safetensors file, or several in memory. Only those that are asked for are read.

use std::io::{BufReader, Read};
use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use zip::{CompressionMethod, ZipArchive};

use super::source::{Cursor, Source};
use crate::base::array::npy::Header;
use crate::base::array::{Array, Element};
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;

/// The safetensors format's own limit.
const MAX_HEADER: u64 = 100_000_000;
const NPY: &str = ".npy";

pub struct Archive {
    pub source: Arc<Source>,
    /// In order.
    pub names: Vec<String>,
    kind: Kind,
    /// The members of an npz that have been read through, which each head need not do again.
    unzipped: Mutex<FxHashMap<String, (Arc<Source>, u64)>>,
}

enum Kind {
    Npz,
    /// With the position of the first tensor's first byte.
    Safetensors(Metadata, u64),
    InMemory(Vec<(String, Array)>),
}

fn damaged(source: &Source, cause: impl ToString) -> Error {
    let cause = shorten(&cause.to_string(), 200);
    Error::new(format!("`{}` is cut short or damaged ({cause}); save or copy it again", source.name))
}

fn zip(source: &Source) -> Result<ZipArchive<BufReader<Cursor<'_>>>> {
    ZipArchive::new(source.reader(0)).map_err(|cause| damaged(source, cause))
}

impl Archive {
    pub fn npz(source: Source) -> Result<Self> {
        let members = zip(&source)?.file_names().flatten().map(String::from).collect_vec();
        let names = members.iter().filter_map(|member| member.strip_suffix(NPY)).map(String::from).collect_vec();
        if names.is_empty() {
            bail!(
                "`{}` is an archive without NumPy's arrays, such as xlsx or a file of `torch.save`; \
                 save the signal as npy, npz, safetensors or CSV",
                source.name
            );
        }
        Self::new(source, names, Kind::Npz)
    }

    /// `header_len` is the number that the file starts with.
    pub fn safetensors(source: Source, header_len: u64) -> Result<Self> {
        let start = 8 + header_len;
        if header_len > MAX_HEADER || start > source.size {
            return Err(damaged(&source, "its header is too long"));
        }
        let header = serde_json::from_reader(source.reader(8).take(header_len));
        let metadata: Metadata = header.map_err(|cause| damaged(&source, cause))?;
        if metadata.data_len() as u64 != source.size - start {
            return Err(damaged(&source, "its tensors do not end where it does"));
        }
        Self::new(source, metadata.offset_keys(), Kind::Safetensors(metadata, start))
    }

    pub fn in_memory(name: &str, arrays: &[(String, Array)]) -> Result<Self> {
        let names = arrays.iter().map(|array| array.0.clone()).collect();
        Self::new(Source::in_memory(name, Arc::default()), names, Kind::InMemory(arrays.to_vec()))
    }

    fn new(source: Source, mut names: Vec<String>, kind: Kind) -> Result<Self> {
        names.sort();
        if names.is_empty() {
            bail!("`{}` has no arrays", source.name);
        }
        if let Some(name) = names.iter().duplicates().next() {
            bail!("`{}` has two arrays named `{}`; keep one", source.name, shorten(name, 40));
        }
        Ok(Self { source: Arc::new(source), names, kind, unzipped: Mutex::default() })
    }

    /// How a message names one of the arrays.
    pub fn place(&self, name: &str) -> String {
        format!("`{}`, array `{}`", self.source.name, shorten(name, 40))
    }

    /// The shape and type of one of [`Self::names`], which are known without reading its numbers.
    pub fn header(&self, name: &str) -> Result<Header> {
        let header = match &self.kind {
            Kind::Npz => {
                let mut zip = zip(&self.source)?;
                let member = zip.by_name(&format!("{name}{NPY}")).map_err(|cause| damaged(&self.source, cause))?;
                let size = member.size();
                Header::read(member, size)
            }
            Kind::Safetensors(metadata, _) => {
                let info = metadata.info(name).expect("the name is the archive's own");
                let element =
                    if info.dtype == Dtype::BOOL { Ok(Element::Unsigned(1)) } else { Element::of_dtype(info.dtype) };
                element.map(|element| Header::plain(&info.shape, element, 0))
            }
            Kind::InMemory(arrays) => Ok(Header::of_array(named(arrays, name))),
        };
        header.map_err(|error| error.within(self.place(name)))
    }

    /// What holds the bytes of an array, and where in that they start, counting its header.
    pub fn bytes(&self, name: &str) -> Result<(Arc<Source>, u64)> {
        match &self.kind {
            Kind::Npz => self.unzipped(name),
            Kind::Safetensors(metadata, start) => {
                let info = metadata.info(name).expect("the name is the archive's own");
                Ok((self.source.clone(), start + info.data_offsets.0 as u64))
            }
            Kind::InMemory(arrays) => {
                Ok((Arc::new(Source::in_memory(&self.source.name, named(arrays, name).bytes.clone())), 0))
            }
        }
    }

    /// Reading a member to its end compares its checksum. One that is compressed goes to a temporary file meanwhile,
    /// so that every run can read it from any position.
    fn unzipped(&self, name: &str) -> Result<(Arc<Source>, u64)> {
        let mut unzipped = self.unzipped.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = unzipped.get(name) {
            return Ok(known.clone());
        }
        let mut zip = zip(&self.source)?;
        let mut member = zip.by_name(&format!("{name}{NPY}")).map_err(|cause| damaged(&self.source, cause))?;
        let size = member.size();
        let in_place = member.data_start().filter(|_| member.compression() == CompressionMethod::Stored);
        let mut bytes = member.by_ref().take(size.saturating_add(1));
        let (source, start, found) = match in_place {
            Some(start) => {
                let found = std::io::copy(&mut bytes, &mut std::io::sink());
                (self.source.clone(), start, found.map_err(|cause| damaged(&self.source, cause))?)
            }
            None => {
                let copy = Source::spool(&self.source.name, bytes).map_err(|error| error.within(self.place(name)))?;
                let found = copy.size;
                (Arc::new(copy), 0, found)
            }
        };
        if found != size {
            return Err(damaged(&self.source, format!("`{name}` is not of its declared size")));
        }
        unzipped.insert(name.to_owned(), (source.clone(), start));
        Ok((source, start))
    }
}

fn named<'a>(arrays: &'a [(String, Array)], name: &str) -> &'a Array {
    &arrays.iter().find(|array| array.0 == name).expect("the name is the archive's own").1
}
