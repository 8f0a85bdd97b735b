//! Turns a network that a framework saved into a model file.
//!
//! `dict` and `onnx` each find a chain of stages in their kind of file, and `network` writes that as equations.

mod activation;
mod dict;
mod layer;
mod live;
mod network;
mod onnx;
mod sparse;
mod symbols;
mod tensor;

use std::io::Read;
use std::path::{Path, PathBuf};

use itertools::Itertools;

pub use self::layer::{Framework, Kind as LayerKind};
pub use self::live::{Network, Recurrent};
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use crate::base::text_file;
use crate::model::tensors;

/// The largest file that is read, which is also the most that Protocol Buffers allow.
const MAX_FILE_BYTES: u64 = 2 << 30;

/// What `--head` takes to mean the last layer's own output.
const NO_HEAD: &str = "none";

/// The activation of an `nn.RNN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
#[expect(missing_docs, reason = "a line for each would go into `--help`")]
pub enum Nonlinearity {
    Tanh,
    Relu,
}

/// The answers to what a file leaves open.
#[derive(Default)]
pub struct Options {
    pub layers: Vec<String>,
    pub head: Option<String>,
    pub activation: Option<Nonlinearity>,
    pub alphabet: Vec<String>,
    /// The symbol that each output stands for, in a model that predicts the next one.
    pub logits: Vec<String>,
    pub threshold: Option<f64>,
    /// The path by which the model file reaches its weights.
    pub weights_name: String,
}

pub enum Note {
    Took(String),
    LeftOut(String),
    Remark(String),
    Warning(String),
}

pub struct Imported {
    /// The model file.
    pub text: String,
    /// The safetensors file.
    pub weights: Vec<u8>,
    pub notes: Vec<Note>,
}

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
    let chain = match dict::read(bytes)? {
        Some(dict) => dict::chain(&dict, options)?,
        None if onnx::is_likely(bytes) => onnx::chain(bytes, folder, options)?,
        None if bytes.is_empty() => bail!("the file is empty; save or copy it again"),
        None if bytes.starts_with(b"version https://git-lfs") => {
            bail!("this is a Git LFS pointer, not the network; fetch it with `git lfs pull`")
        }
        None if bytes.starts_with(b"\x89HDF") => return Err(keras_refusal("this is an HDF5 file, as Keras saves")),
        None if bytes.get(4..8) == Some(b"TFL3") => {
            bail!("TensorFlow Lite files are not read; save the weights with `np.savez`, under PyTorch's names")
        }
        None if bytes.starts_with(crate::base::array::npy::MAGIC) => {
            bail!("an npy file is one array without a name; save the state dict with `np.savez`")
        }
        None => bail!("not a PyTorch, ONNX, safetensors, npz or JSON file; save the network as one of those"),
    };
    network::write(chain, options)
}

/// Where the weights of `model` go. A file of that name from elsewhere may be someone's only copy, so it is spared.
pub fn weights_path(model: &Path, source: &Path) -> PathBuf {
    let path = model.with_extension("safetensors");
    let is_source = path.canonicalize().ok() == source.canonicalize().ok();
    let is_taken = path.exists() && (is_source || !tensors::is_own(&path));
    if is_taken || path == model { model.with_extension("weights.safetensors") } else { path }
}

/// Every refusal of a network from Keras. `sign` is how the file shows that it is one.
fn keras_refusal(sign: &str) -> Error {
    Error::new(format!(
        "{sign}. Networks from Keras are not read from files; in Python, give the loaded model to \
         `tarpit.from_keras`, and `save` what it returns"
    ))
}

/// A name from the file, for a message.
fn quoted(name: &str) -> String {
    format!("`{}`", shorten(name, 100))
}

/// The first names of many, for a message.
fn listed<'a>(names: impl IntoIterator<Item = &'a str>, most: usize) -> String {
    let names = names.into_iter().unique().collect_vec();
    let more = if names.len() > most { format!(" and {} more", names.len() - most) } else { String::new() };
    names.into_iter().take(most).map(quoted).join(", ") + &more
}
