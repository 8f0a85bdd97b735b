//! Turns a network that a framework saved into a model file.
//!
//! Each reader calls the `builder`: `onnx` and `tflite` for each node of a graph, `keras`, `nam` and `rtneural` for each layer, and
//! `dict` and `live` through a chain of stages in `network`.

mod activation;
mod archive;
mod batch_norm;
mod builder;
mod dict;
mod equations;
mod keras;
mod layer;
mod live;
mod message;
mod model_file;
mod nam;
mod network;
mod onnx;
mod options;
mod rtneural;
pub mod runtime;
mod sections;
mod settings;
mod sparse;
mod symbols;
mod tensor;
mod tflite;

use std::io::Read;
use std::path::{Path, PathBuf};

pub use self::layer::{Framework, Kind as LayerKind};
pub use self::live::{Network, Recurrent};
pub use self::message::Note;
pub use self::model_file::Imported;
pub use self::options::{Form, Import, Nonlinearity, Options};
use crate::base::error::{Error, Result, bail};
use crate::base::text_file;
use crate::model::tensors;
use archive::Archive;
use message::keras_refusal;
use settings::Settings;
use tensor::MAX_FILE_BYTES;

/// Imports the file at `path`, and tells which other files hold its data.
pub fn open(path: &Path, options: &Options) -> Result<(Imported, Vec<PathBuf>)> {
    text_file::require_file("network", path)?;
    let failed = |cause| Error::io("read", path, &cause);
    let file = std::fs::File::open(path).map_err(failed)?;
    let (mut size, mut bytes) = (file.metadata().map_err(failed)?.len(), Vec::new());
    if size <= MAX_FILE_BYTES {
        size = file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(failed)? as u64;
    }
    if size > MAX_FILE_BYTES {
        bail!("`{}` is larger than the limit of 2 GiB; save the recurrent layers alone", path.display());
    }
    let mut folder = onnx::Folder::of(path);
    let imported = read(&bytes, Some(&mut folder), options);
    Ok((imported.map_err(|error| error.within(format!("`{}`", path.display())))?, folder.files))
}

/// Imports a file of any kind, known by its content. Without a `folder`, it does not touch the disk.
pub(crate) fn read(bytes: &[u8], folder: Option<&mut onnx::Folder>, options: &Options) -> Result<Imported> {
    if sections::is_likely(bytes) {
        return sections::read(bytes, options);
    }
    options.require_no_filter()?;
    if tflite::is_likely(bytes) {
        return tflite::read(bytes, options);
    }
    if bytes.starts_with(b"PK")
        && let Ok(archive) = Archive::open(bytes)
        && keras::is_likely(&archive)
    {
        return keras::read(&archive, options);
    }
    let dict = dict::read(bytes)?;
    match dict.as_ref().and_then(|_| Settings::with_any(bytes, &[nam::SIGN, rtneural::SIGN])) {
        Some(file) if nam::is_likely(&file) => return nam::read(file, options),
        Some(file) if rtneural::is_likely(&file) => return rtneural::read(file, options),
        _ => {}
    }
    match dict {
        Some(_) if let Some(flag) = options.of_graphs() => bail!("`--{flag}` is for an ONNX graph; leave it out"),
        Some(dict) => network::write(dict::chain(&dict, options)?, options),
        None if onnx::is_likely(bytes) => onnx::read(bytes, folder, options),
        None if bytes.is_empty() => bail!("the file is empty; save or copy it again"),
        None if bytes.starts_with(b"version https://git-lfs") => {
            bail!("this is a Git LFS pointer, not the network; fetch it with `git lfs pull`")
        }
        None if bytes.starts_with(b"\x89HDF") => Err(keras_refusal("this is an HDF5 file, as Keras saves")),
        None => bail!(
            "not a PyTorch, ONNX, Keras, TensorFlow Lite, safetensors, npz or JSON file; save the network as one of those"
        ),
    }
}

/// Where the weights of `model` go. A file of that name from elsewhere may be someone's only copy, so it is spared.
pub fn weights_path(model: &Path, source: &Path) -> PathBuf {
    let path = model.with_extension("safetensors");
    let is_source = path.canonicalize().ok() == source.canonicalize().ok();
    let is_taken = path.exists() && (is_source || !tensors::is_own(&path));
    if is_taken || path == model { model.with_extension("weights.safetensors") } else { path }
}
