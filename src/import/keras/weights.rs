//! `model.weights.h5`. Each layer has a group, whose `vars` holds its weights as `0`, `1` and so on.

use std::collections::{BTreeMap, BTreeSet};

use hdf5_reader::{ByteOrder, Dataset, Datatype, Hdf5File};
use itertools::Itertools;

use crate::base::array::Element;
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use crate::import::message::{listed, quoted};
use crate::import::tensor::{Stored, Tensor};

/// Links can make a circle of groups.
const MAX_GROUPS: usize = 100_000;
const MAX_PATH_BYTES: usize = 1000;

pub struct Weights {
    /// By their paths, such as `/layers/dense_1/vars/0`.
    datasets: BTreeMap<String, Dataset>,
    /// The path of each layer, with its name. The first releases of Keras 3 record none.
    names: BTreeMap<String, String>,
    taken: BTreeSet<String>,
    /// How many more bytes the file can hold. Keras does not compress its weights.
    room: usize,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    let cause = shorten(&cause.to_string(), 200);
    Error::new(format!("`model.weights.h5` is cut short or damaged ({cause}); save the model again"))
}

impl Weights {
    pub fn open(bytes: &[u8]) -> Result<Self> {
        let root = Hdf5File::from_bytes(bytes).and_then(|file| file.root_group()).map_err(damaged)?;
        let (mut datasets, mut names) = (BTreeMap::new(), BTreeMap::new());
        // Beside `layers` are only the optimiser and the metrics.
        let mut groups = vec![("/layers".to_owned(), root.group("layers").map_err(damaged)?)];
        let mut count = 0;
        while let Some((path, group)) = groups.pop() {
            let (inner, own) = group.members().map_err(damaged)?;
            count += inner.len() + own.len();
            if count > MAX_GROUPS || path.len() > MAX_PATH_BYTES {
                return Err(damaged("its groups are too many, or too deep"));
            }
            if let Some(layer) = path.strip_suffix("/vars") {
                for name in group.attributes().map_err(damaged)?.iter().filter(|each| each.name == "name") {
                    names.insert(layer.to_owned(), name.read_string().map_err(damaged)?);
                }
            }
            datasets.extend(own.into_iter().map(|dataset| (format!("{path}/{}", dataset.name()), dataset)));
            groups.extend(inner.into_iter().map(|group| (format!("{path}/{}", group.name()), group)));
        }
        Ok(Self { datasets, names, taken: BTreeSet::new(), room: bytes.len() })
    }

    /// Where the layer `name` is. That is `path`, unless it is in several models and was saved with another.
    pub fn locate(&self, path: &str, name: &str) -> Result<String> {
        if self.names.is_empty() || self.names.get(path).is_some_and(|own| own == name) {
            return Ok(path.to_owned());
        }
        match self.names.iter().filter(|layer| layer.1 == name).collect_vec()[..] {
            [(path, _)] => Ok(path.clone()),
            [] => Err(damaged("it lacks this layer")),
            _ => bail!("it is shared, and other layers have its name; give each layer a name of its own"),
        }
    }

    /// The weights of the layer at `path`.
    pub fn take(&mut self, path: &str) -> Result<Vec<Tensor>> {
        let mut tensors = Vec::new();
        loop {
            let path = format!("{path}/vars/{}", tensors.len());
            let Some(dataset) = self.datasets.get(&path) else { return Ok(tensors) };
            if self.taken.insert(path.clone()) {
                let room = self.room.checked_sub(dataset.raw_byte_len().map_err(damaged)?);
                self.room = room.ok_or_else(|| damaged("its weights are larger than itself"))?;
            }
            tensors.push(tensor(dataset).map_err(|error| error.within(format!("weight {}", quoted(&path))))?);
        }
    }

    pub fn require_all_taken(&self) -> Result<()> {
        let rest = self.datasets.keys().filter(|path| !self.taken.contains(*path)).collect_vec();
        if !rest.is_empty() {
            return Err(damaged(format!("no layer has {}", listed(rest.into_iter().map(String::as_str), 3))));
        }
        Ok(())
    }
}

fn tensor(dataset: &Dataset) -> Result<Tensor> {
    // HDF5 has no bfloat16, so Keras saves its bytes and says what they are.
    let is_bf16 = dataset.attribute("dtype").and_then(|name| name.read_string()).is_ok_and(|name| name == "bfloat16");
    let (element, order) = match dataset.dtype() {
        Datatype::FloatingPoint { size: 2, byte_order } => (Element::F16, *byte_order),
        Datatype::FloatingPoint { size: 4, byte_order } => (Element::F32, *byte_order),
        Datatype::FloatingPoint { size: 8, byte_order } => (Element::F64, *byte_order),
        Datatype::Opaque { size: 2, .. } if is_bf16 => (Element::Bf16, ByteOrder::LittleEndian),
        _ => bail!("it is no float of 16, 32 or 64 bits; save the model before it is quantised"),
    };
    let dims = dataset.shape().iter().map(|&dim| dim.try_into().unwrap_or(usize::MAX)).collect_vec();
    let bytes = dataset.read_raw_bytes().map_err(damaged)?;
    Stored { bytes: &bytes, element, is_big_endian: order == ByteOrder::BigEndian }.dense(&dims)?.into_weight()
}
