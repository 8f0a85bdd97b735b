//! The calls in a pickle that would make a tensor: PyTorch's dense, quantised and sparse ones, and NumPy's arrays.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::pickle::{Id, Object, Pickle};
use super::state::{Lazy, MAX_DEPTH, MAX_NAME_BYTES};
use crate::base::array::Element;
use crate::base::error::{Result, bail};
use crate::graph::strides;
use crate::import::message::quoted;
use crate::import::sparse;
use crate::import::tensor::{Stored, Tensor};

/// More than PyTorch itself allows.
const MAX_DIMS: usize = 64;

/// A tensor, as a window on a storage.
pub struct View {
    pub key: String,
    class: String,
    offset: usize,
    dims: Vec<usize>,
    strides: Vec<usize>,
}

impl View {
    pub fn load(&self, bytes: &[u8], is_big_endian: bool) -> Result<Tensor> {
        let Some(element) = element(&self.class) else {
            // The newer types, such as float8, have no class of storage.
            if self.class == "UntypedStorage" {
                bail!("its type, such as float8 or uint16, is not read; save it after `.float()`");
            }
            bail!("its type {} is not read; save it after `.float()`", quoted(&self.class));
        };
        Stored { bytes, element, is_big_endian }.view(&self.dims, self.offset, &self.strides)
    }
}

pub fn element(class: &str) -> Option<Element> {
    Some(match class.strip_suffix("Storage")? {
        "Double" => Element::F64,
        "Float" => Element::F32,
        "Half" => Element::F16,
        "BFloat16" => Element::Bf16,
        "Long" => Element::Signed(8),
        "Int" | "QInt32" => Element::Signed(4),
        "Short" => Element::Signed(2),
        "Char" | "QInt8" => Element::Signed(1),
        "Byte" | "Bool" | "QUInt8" => Element::Unsigned(1),
        _ => return None,
    })
}

/// The key and the class of a storage.
pub fn storage<'a>(pickle: &Pickle<'a>, id: Id) -> Option<(&'a str, &'a str)> {
    let Object::Persistent(id) = pickle.objects[id] else { return None };
    let &[_, class, key, _, _, ref window @ ..] = pickle.list(id)? else { return None };
    // Before PyTorch 0.4, a storage could itself be a window on another.
    let is_whole = window.first().is_none_or(|&window| pickle.list(window).is_none());
    let (key, class) = (pickle.text(key)?, pickle.global(class, "torch")?);
    (is_whole && key.len().max(class.len()) <= MAX_NAME_BYTES).then_some((key, class))
}

/// Reads a view from wherever the container keeps its storages.
pub type Storages<'a> = Rc<dyn Fn(&View) -> Result<Tensor> + 'a>;

pub struct Rebuilder<'p, 'a> {
    pickle: &'p Pickle<'p>,
    storages: Storages<'a>,
    /// The data of NumPy's arrays, any number of which may share it.
    buffers: FxHashMap<Id, Rc<[u8]>>,
}

impl<'p, 'a> Rebuilder<'p, 'a> {
    pub fn new(pickle: &'p Pickle<'p>, storages: Storages<'a>) -> Self {
        Self { pickle, storages, buffers: FxHashMap::default() }
    }

    /// `None` if the object is no tensor. A tensor that cannot be read says why when it is taken.
    pub fn tensor(&mut self, id: Id) -> Option<Lazy<'a>> {
        let pickle = self.pickle;
        let (callee, arguments) = self.unwrapped(id)?;
        let tensor = match (pickle.global(callee, "torch"), pickle.global(callee, "numpy")) {
            (Some("_rebuild_tensor" | "_rebuild_tensor_v2" | "_rebuild_tensor_v3"), _) => self.dense(arguments),
            (Some("_rebuild_qtensor"), _) => self.quantised(arguments),
            (Some("_rebuild_sparse_tensor"), _) => self.sparse(arguments),
            (Some("_rebuild_meta_tensor_no_storage"), _) => {
                Some(Lazy::unread("it is on the `meta` device, so it has no values; load the weights before saving"))
            }
            (Some(other), _) if other.starts_with("_rebuild") => Some(Lazy::unread(format!(
                "it is made by {}, which is not read; save it as a plain tensor",
                quoted(other)
            ))),
            (_, Some("_reconstruct")) => self.reconstructed(id),
            (_, Some("_frombuffer")) => self.buffered(arguments),
            _ => return None,
        };
        Some(tensor.unwrap_or_else(|| Lazy::unread("its description is damaged; save the file again")))
    }

    /// The callee and arguments inside the wrappers of a parameter, and of a tensor that has attributes.
    fn unwrapped(&self, id: Id) -> Option<(Id, &'p [Id])> {
        let pickle = self.pickle;
        let mut call = pickle.call(id)?;
        for _ in 0..MAX_DEPTH {
            call = match (pickle.global(call.0, "torch"), call.1) {
                (Some("_rebuild_parameter" | "_rebuild_parameter_with_state"), &[tensor, ..]) => pickle.call(tensor)?,
                (Some("_rebuild_from_type" | "_rebuild_from_type_v2"), &[callee, _, arguments, ..]) => {
                    (callee, pickle.list(arguments)?)
                }
                _ => break,
            };
        }
        Some(call)
    }

    /// A tuple of sizes, or a `torch.Size`.
    fn counts(&self, id: Id) -> Option<Vec<usize>> {
        let pickle = self.pickle;
        let items = pickle.list(id).or_else(|| pickle.list(*pickle.call(id)?.1.first()?))?;
        if items.len() > MAX_DIMS {
            return None;
        }
        items.iter().map(|&item| pickle.count(item)).collect()
    }

    fn window(&self, arguments: &[Id]) -> Option<Lazy<'a>> {
        let &[source, offset, dims, strides, ..] = arguments else { return None };
        let (key, class) = storage(self.pickle, source)?;
        let view = View {
            key: key.to_owned(),
            class: class.to_owned(),
            offset: self.pickle.count(offset)?,
            dims: self.counts(dims)?,
            strides: self.counts(strides)?,
        };
        let storages = self.storages.clone();
        Some(Lazy::new(view.dims.clone(), move || storages(&view)))
    }

    fn dense(&self, arguments: &[Id]) -> Option<Lazy<'a>> {
        let flags = arguments.get(6).map(|&flags| &self.pickle.objects[flags]);
        if matches!(flags, Some(Object::Dict(flags)) if !flags.is_empty()) {
            return Some(Lazy::unread("it is a negated or conjugated view; save it after `.clone()`"));
        }
        self.window(arguments)
    }

    /// A number or a dense tensor that is part of another tensor.
    fn part(&self, id: Id) -> Option<Lazy<'a>> {
        let number = match self.pickle.objects[id] {
            Object::Float(number) => number,
            Object::Integer(number) => number as f64,
            _ => return self.dense(self.unwrapped(id)?.1),
        };
        Some(Lazy::of(Tensor::new(Vec::new(), [number])))
    }

    fn quantised(&self, arguments: &[Id]) -> Option<Lazy<'a>> {
        let integers = self.window(arguments)?;
        let &[_scheme, scales, zeros, ref axis @ ..] = self.pickle.list(*arguments.get(4)?)? else { return None };
        let (scales, zeros) = (self.part(scales)?, self.part(zeros)?);
        let axis = match axis {
            [] => None,
            [axis, ..] => Some(self.pickle.count(*axis)?),
        };
        let dims = integers.dims.clone()?;
        let channels = axis.map_or(Some(1), |axis| dims.get(axis).copied())?;
        let run = axis.map_or(1, |axis| strides(&dims)[axis]);
        let tensor = Lazy::new(dims, move || {
            let (integers, scales, zeros) = (integers.load()?, scales.load()?, zeros.load()?);
            if scales.values.len() != channels || zeros.values.len() != channels {
                bail!("it lacks a scale and a zero point for each channel; the file is damaged");
            }
            // As `dequantize` does, which gives float32, and keeps a single scale in that too.
            let value = |(position, integer): (usize, &f64)| {
                let channel = position / run % channels;
                let scale = if axis.is_some() { scales.values[channel] } else { f64::from(scales.values[0] as f32) };
                f64::from(((integer - zeros.values[channel]) * scale) as f32)
            };
            Ok(Tensor::new(integers.dims.clone(), integers.values.iter().enumerate().map(value).collect_vec()))
        });
        Some(tensor.remarked("quantised weights are taken at the values that they stand for"))
    }

    fn sparse(&self, arguments: &[Id]) -> Option<Lazy<'a>> {
        let pickle = self.pickle;
        let &[layout, parts] = arguments else { return None };
        let layout = pickle.text(*pickle.call(layout)?.1.first()?)?;
        Some(match (layout, pickle.list(parts)?) {
            ("torch.sparse_coo", &[indices, values, dims, ..]) => {
                let (indices, values, dims) = (self.part(indices)?, self.part(values)?, self.counts(dims)?);
                Lazy::new(dims.clone(), move || sparse::from_coordinates(&dims, &indices.load()?, &values.load()?))
            }
            ("torch.sparse_csr", &[starts, columns, values, dims]) if self.counts(dims)?.len() == 2 => {
                let (starts, columns) = (self.part(starts)?, self.part(columns)?);
                let (values, dims) = (self.part(values)?, self.counts(dims)?);
                Lazy::new(dims.clone(), move || {
                    sparse::from_rows(&dims, &starts.load()?, &columns.load()?, &values.load()?)
                })
            }
            _ => Lazy::unread(format!("its layout {} is not read; save it after `.to_dense()`", quoted(layout))),
        })
    }

    /// An array as pickle protocols up to 4 describe it.
    fn reconstructed(&mut self, id: Id) -> Option<Lazy<'a>> {
        let pickle = self.pickle;
        let &[_version, dims, dtype, is_fortran, data] = pickle.list(pickle.state(id)?)? else { return None };
        let is_fortran = matches!(pickle.objects[is_fortran], Object::Boolean(true) | Object::Integer(1));
        self.array(data, dtype, dims, is_fortran)
    }

    /// An array as pickle protocol 5 describes it.
    fn buffered(&mut self, arguments: &[Id]) -> Option<Lazy<'a>> {
        let &[data, dtype, dims, order, ..] = arguments else { return None };
        match self.pickle.text(order)? {
            order @ ("C" | "F") => self.array(data, dtype, dims, order == "F"),
            _ => Some(Lazy::unread("its axes are stored out of order; save it after `np.ascontiguousarray`")),
        }
    }

    fn array(&mut self, data: Id, dtype: Id, dims: Id, is_fortran: bool) -> Option<Lazy<'a>> {
        let pickle = self.pickle;
        let element = match pickle.call(dtype)?.1.first().and_then(|&code| pickle.text(code)) {
            Some("f2") => Element::F16,
            Some("f4") => Element::F32,
            Some("f8") => Element::F64,
            Some(code @ ("i1" | "i2" | "i4" | "i8")) => Element::Signed(code[1..].parse().ok()?),
            Some(code @ ("b1" | "u1" | "u2" | "u4" | "u8")) => Element::Unsigned(code[1..].parse().ok()?),
            _ => return Some(Lazy::unread("its NumPy type is not read; save it after `.astype('float32')`")),
        };
        let is_big_endian = pickle.text(*pickle.list(pickle.state(dtype)?)?.get(1)?)? == ">";
        let (bytes, dims) = (self.buffer(data)?, self.counts(dims)?);
        Some(Lazy::new(dims.clone(), move || {
            let stored = Stored { bytes: &bytes, element, is_big_endian };
            if is_fortran { stored.by_columns(&dims) } else { stored.dense(&dims) }
        }))
    }

    fn buffer(&mut self, id: Id) -> Option<Rc<[u8]>> {
        let pickle = self.pickle;
        // Protocol 2 has no bytes, so they are a call that encodes text as Latin-1.
        let encoded = pickle.call(id).and_then(|(_, arguments)| arguments.first().copied());
        let source = encoded.unwrap_or(id);
        if let Some(bytes) = self.buffers.get(&source) {
            return Some(bytes.clone());
        }
        let bytes: Rc<[u8]> = match pickle.objects[source] {
            Object::Text(text) if encoded.is_some() => text.chars().map(|letter| letter as u8).collect(),
            Object::Text(text) => text.as_bytes().into(),
            Object::Bytes(bytes) => bytes.into(),
            _ => return None,
        };
        self.buffers.insert(source, bytes.clone());
        Some(bytes)
    }
}
