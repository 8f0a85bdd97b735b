//! The elements of an ONNX tensor, which may be in the model or in a file beside it.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use super::proto;
use crate::base::array::Element;
use crate::base::error::{Error, Result, bail};
use crate::import::message::quoted;
use crate::import::sparse;
use crate::import::tensor::{Stored, Tensor, size};

/// The folder of a model. No file outside it is opened, or a model could copy any file into its weights.
pub struct Folder {
    path: PathBuf,
    /// The data files that the model names.
    pub files: Vec<PathBuf>,
}

impl Folder {
    pub fn of(model: &Path) -> Self {
        Self { path: Path::new(".").join(model).with_file_name(""), files: Vec::new() }
    }

    pub(super) fn admit(&mut self, location: &str) -> Result<()> {
        self.resolve(location).map(|path| self.files.push(path))
    }

    fn resolve(&self, location: &str) -> Result<PathBuf> {
        let name = quoted(location);
        let outside = || Error::new(format!("its external data {name} is outside the model's folder; copy it there"));
        if !Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(outside());
        }
        match (self.path.canonicalize(), self.path.join(location).canonicalize()) {
            (Ok(folder), Ok(path)) if !path.starts_with(&folder) => Err(outside()),
            (Ok(_), Ok(path)) if path.is_file() => Ok(path),
            _ => bail!("its external data file {name} is missing; put it beside the model"),
        }
    }

    fn read(&self, location: &str, offset: u64, len: u64) -> Result<Vec<u8>> {
        let failed = |cause| Error::io("read", Path::new(location), &cause);
        let mut file = std::fs::File::open(self.resolve(location)?).map_err(failed)?;
        let held = file.metadata().map_err(failed)?.len();
        if offset.saturating_add(len) > held {
            bail!(
                "it needs {len} bytes from byte {offset} of {}, which has {held}; that file is cut short",
                quoted(location)
            );
        }
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(len).read_to_end(&mut bytes)).map_err(failed)?;
        Ok(bytes)
    }
}

pub fn element(data_type: i64) -> Option<Element> {
    Some(match data_type {
        1 => Element::F32,
        2 | 9 => Element::Unsigned(1),
        3 => Element::Signed(1),
        4 => Element::Unsigned(2),
        5 => Element::Signed(2),
        6 => Element::Signed(4),
        7 => Element::Signed(8),
        10 => Element::F16,
        11 => Element::F64,
        16 => Element::Bf16,
        _ => return None,
    })
}

pub fn dims(dims: &[i64]) -> Result<Vec<usize>> {
    let dims = dims.iter().map(|&dim| usize::try_from(dim)).collect::<Result<Vec<_>, _>>();
    let dims = dims.map_err(|_| Error::new("its shape has a negative size; the file is damaged"))?;
    size(&dims).map(|_| dims)
}

pub fn load(tensor: &proto::Tensor, folder: Option<&Folder>) -> Result<Tensor> {
    let Some(element) = element(tensor.data_type.into()) else {
        bail!("its data type, number {}, is not read; export the network in float32", tensor.data_type);
    };
    let dims = dims(&tensor.dims)?;
    let needed = size(&dims)? as u64 * element.bytes() as u64;
    let agree = |held: u64| {
        if held != needed {
            bail!("its shape {dims:?} needs {needed} bytes, but the file holds {held}; it is cut short or damaged");
        }
        Ok(())
    };
    let gathered: Vec<u8> = match (tensor.external("location"), element) {
        (Some(location), _) => {
            let number = |key, default| tensor.external(key).map_or(Ok(default), str::parse);
            let (Ok(offset), Ok(len)) = (number("offset", 0), number("length", needed)) else {
                bail!("the place of its external data is not a number; the file is damaged");
            };
            agree(len)?;
            let Some(folder) = folder else { bail!("its data is in another file, {}", quoted(location)) };
            folder.read(location, offset, len)?
        }
        _ if !tensor.raw.is_empty() => Vec::new(),
        (_, Element::F32) => tensor.floats.iter().flat_map(|value| value.to_le_bytes()).collect(),
        (_, Element::F64) => tensor.doubles.iter().flat_map(|value| value.to_le_bytes()).collect(),
        (_, Element::Signed(8)) => tensor.int64s.iter().flat_map(|value| value.to_le_bytes()).collect(),
        // Every narrower type, 16-bit floats too, has its bits in a 32-bit integer.
        _ => tensor.int32s.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(element.bytes())).collect(),
    };
    let bytes = if gathered.is_empty() { &tensor.raw } else { &gathered };
    agree(bytes.len() as u64)?;
    Stored { bytes, element, is_big_endian: false }.dense(&dims)
}

pub fn load_sparse(tensor: &proto::SparseTensor, folder: Option<&Folder>) -> Result<Tensor> {
    let (Some(values), Some(indices)) = (&tensor.values, &tensor.indices) else {
        bail!("it has no indices; the graph is damaged");
    };
    let (values, indices, dims) = (load(values, folder)?, load(indices, folder)?, dims(&tensor.dims)?);
    // An index is a row of coordinates, or one position among all the elements.
    match *indices.dims {
        [_, _] => sparse::from_coordinates(&dims, &indices.permuted(&[1, 0]), &values),
        _ => {
            let positions = indices.reshaped(vec![1, indices.values.len()]);
            Ok(sparse::from_coordinates(&[size(&dims)?], &positions, &values)?.reshaped(dims))
        }
    }
}
