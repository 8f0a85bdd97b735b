//! Weights in a safetensors file.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors};

use crate::base::array::{Array, Element};
use crate::base::error::{Error, Result, bail};
use crate::base::{memory, text_file};
use crate::graph::MAX_WEIGHTS;
use crate::number::{Matrix, Value};

/// The format's own limit on its header.
const MAX_HEADER: u64 = 100_000_000;

/// A named array of weights.
#[derive(Clone)]
pub struct Tensor {
    pub name: String,
    pub dims: Vec<usize>,
    /// A tensor that cannot be read is an error only if an equation uses it.
    pub values: Result<Arc<Matrix>>,
}

/// How a tensor is kept as a [`Matrix`].
pub fn rows_and_columns(dims: &[usize]) -> (usize, usize) {
    match dims.split_last() {
        Some((columns, rest)) => (rest.iter().product(), *columns),
        None => (1, 1),
    }
}

/// Packs the weights that `value` gives row by row, which must be finite.
pub fn pack(dims: &[usize], value: impl Fn(usize) -> Value) -> Result<Arc<Matrix>> {
    let (rows, columns) = rows_and_columns(dims);
    if rows * columns == 0 {
        bail!("it has no elements");
    }
    let matrix = Matrix::new(rows, columns, &value)?;
    if let Some(position) =
        (0..matrix.len()).take_while(|_| matrix.envelope.not_finite).find(|&at| !value(at).is_finite())
    {
        bail!("element {position} is {}; weights must be finite", value(position));
    }
    Ok(Arc::new(matrix))
}

impl Tensor {
    pub fn of_array(name: &str, array: &Array) -> Self {
        let values = pack(&array.shape, |at| Value::from(array.get(at)));
        let values = values.map_err(|error| error.within(format!("weight `{name}`")));
        Self { name: name.to_owned(), dims: array.shape.clone(), values }
    }
}

/// The tensors of a file that [`write`] has just made.
pub fn unpack(bytes: &[u8]) -> Result<Vec<Tensor>> {
    let file =
        SafeTensors::deserialize(bytes).map_err(|cause| Error::new(format!("cannot decode the weights: {cause}")))?;
    let tensor = |(name, view): (&str, TensorView<'_>)| {
        let array = Array::new(view.shape(), Element::of_dtype(view.dtype())?, view.data().into())?;
        Ok(Tensor::of_array(name, &array))
    };
    file.iter().map(tensor).collect()
}

/// Reads one tensor at a time, so that the file is never held whole.
pub fn read(path: &Path) -> Result<Vec<Tensor>> {
    text_file::require_file("weights", path)?;
    let unreadable = |cause| Error::io("read", path, &cause);
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::new(format!("`{}` is not a whole safetensors file ({cause}); save or copy it again", path.display()))
    };

    // The header alone first, so that too many weights are refused before they are read.
    let mut file = std::fs::File::open(path).map_err(unreadable)?;
    let mut bytes = Vec::new();
    file.by_ref().take(8).read_to_end(&mut bytes).map_err(unreadable)?;
    let header = bytes.first_chunk().map(|size| u64::from_le_bytes(*size)).filter(|&size| size <= MAX_HEADER);
    let header = header.ok_or_else(|| damaged(&"it does not start with the size of a header"))?;
    file.by_ref().take(header).read_to_end(&mut bytes).map_err(unreadable)?;
    let metadata: Metadata = serde_json::from_slice(&bytes[8..]).map_err(|cause| damaged(&cause))?;
    let sizes = metadata
        .tensors()
        .into_values()
        .map(|info| info.shape.iter().fold(1usize, |size, &dim| size.saturating_mul(dim)));
    if sizes.fold(0, usize::saturating_add) > MAX_WEIGHTS {
        bail!("`{}` holds more than the limit of 10^8 weights", path.display());
    }

    if file.metadata().map_err(unreadable)?.len() != (bytes.len() as u64).saturating_add(metadata.data_len() as u64) {
        return Err(damaged(&"its size is not what its header says"));
    }
    let mut tensors = Vec::new();
    for name in metadata.offset_keys() {
        let Some(info) = metadata.info(&name) else { continue };
        let size = info.data_offsets.1 - info.data_offsets.0;
        memory::require(size, || format!("weight `{name}` in `{}`", path.display()))?;
        bytes = vec![0; size];
        file.read_exact(&mut bytes).map_err(unreadable)?;
        let values = Element::of_dtype(info.dtype)
            .and_then(|element| {
                pack(&info.shape, |at| Value::from(element.read(&bytes[at * element.bytes()..], false)))
            })
            .map_err(|error| error.within(format!("weight `{name}` in `{}`", path.display())));
        tensors.push(Tensor { name, dims: info.shape.clone(), values });
    }
    tensors.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tensors)
}

/// The key and value in the header of every file that `write` makes.
const SIGNATURE: [&str; 2] = ["writer", "tarpit"];

/// A file of named weights, each with its dimensions. A weight is F32 if that loses nothing, and else F64.
pub fn write<'a>(weights: impl Iterator<Item = (&'a str, &'a [usize], &'a [f64])>) -> Result<Vec<u8>> {
    let encode = |values: &[f64]| -> (Dtype, Vec<u8>) {
        if values.iter().all(|&value| f64::from(value as f32) == value) {
            (Dtype::F32, values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect())
        } else {
            (Dtype::F64, values.iter().flat_map(|value| value.to_le_bytes()).collect())
        }
    };
    let encoded: Vec<_> = weights.map(|(name, dims, values)| (name, dims, encode(values))).collect();
    let views =
        encoded.iter().map(|(name, dims, (dtype, bytes))| Ok((*name, TensorView::new(*dtype, dims.to_vec(), bytes)?)));
    let signature = [SIGNATURE.map(str::to_owned).into()].into();
    let file = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, Some(signature)));
    file.map_err(|cause| Error::new(format!("cannot encode the weights: {cause}")))
}

/// Whether `write` made the file at `path`.
pub fn is_own(path: &Path) -> bool {
    let ([key, value], mut start) = (SIGNATURE, Vec::new());
    path.is_file()
        && std::fs::File::open(path).and_then(|file| file.take(100).read_to_end(&mut start)).is_ok()
        && String::from_utf8_lossy(&start).contains(&format!(r#""{key}":"{value}""#))
}
