//! The containers that are plain lists of named arrays: safetensors and npz.

use std::rc::Rc;

use itertools::Itertools;
use safetensors::SafeTensors;

use super::names::is_parameter;
use super::state::{Lazy, MAX_TENSORS, StateDict};
use crate::base::array::Element;
use crate::base::array::npy::Header;
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use crate::import::archive::Archive;
use crate::import::message::quoted;
use crate::import::tensor::Stored;

/// The file starts with the size of a JSON header, which is below 2^32, in eight bytes.
pub fn is_safetensors(bytes: &[u8]) -> bool {
    matches!(bytes, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
}

pub fn safetensors(bytes: &[u8]) -> Result<StateDict<'_>> {
    let damaged = |cause: safetensors::SafeTensorError| {
        let cause = shorten(&cause.to_string(), 200);
        Error::new(format!("the safetensors file is cut short or damaged ({cause}); save or copy it again"))
    };
    let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
    let mut dict = StateDict::default();
    for (name, view) in file.iter().sorted_by_key(|tensor| tensor.0) {
        let dims = view.shape().to_vec();
        let load = move || {
            Stored { bytes: view.data(), element: Element::of_dtype(view.dtype())?, is_big_endian: false }
                .dense(view.shape())
        };
        dict.insert(name, Lazy::new(dims, load))?;
    }
    // `save_model` writes tied weights once, and maps each name that it dropped to the one that it kept.
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    for (dropped, kept) in header.metadata().iter().flatten().sorted() {
        let entry = match dict.entries.get(kept) {
            _ if dict.entries.contains_key(dropped) => continue,
            Some(entry) => entry.clone(),
            None if dropped.contains('.') && is_parameter(dropped) => {
                Lazy::unread(format!("it is tied to {}, which is missing; save the whole state dict", quoted(kept)))
            }
            None => continue,
        };
        dict.insert(dropped, entry)?;
    }
    Ok(dict)
}

pub fn npz(archive: Rc<Archive<'_>>) -> Result<StateDict<'_>> {
    let (mut dict, mut members) = (StateDict::default(), archive.names());
    if !members.iter().any(|member| member.ends_with(".npy")) {
        bail!("the zip archive has neither PyTorch's `data.pkl` nor NumPy's arrays; unpack it, or export to ONNX");
    }
    members.retain(|member| !member.ends_with('/'));
    for member in members.into_iter().take(MAX_TENSORS + 1) {
        let name = member.strip_suffix(".npy").unwrap_or(&member).to_owned();
        let header = match archive.peek(&member, |file, size| Header::read(file, size)) {
            Ok(header) => header,
            Err(error) if name.contains("weight") || name.contains("bias") => {
                return Err(error.within(format!("array {}", quoted(&name))));
            }
            // Strings and objects may be saved beside the weights.
            Err(error) => {
                dict.insert(&name, Lazy::unread(error.to_string()))?;
                continue;
            }
        };
        let dims = header.shape.iter().map(|&dim| dim.try_into().unwrap_or(usize::MAX)).collect_vec();
        let archive = archive.clone();
        let entry = Lazy::new(dims.clone(), move || {
            let bytes = archive.read(&member)?;
            let bytes = bytes.get(header.len as usize..).unwrap_or_default();
            let stored = Stored { bytes, element: header.element, is_big_endian: header.is_big_endian };
            if header.is_fortran { stored.by_columns(&dims) } else { stored.dense(&dims) }
        });
        dict.insert(&name, entry)?;
    }
    Ok(dict)
}
