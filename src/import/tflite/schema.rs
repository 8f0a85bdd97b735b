//! The tensors and operators of a file. The numbers of the slots are those of TensorFlow Lite's schema.

use itertools::Itertools;

use super::flatbuffer::Table;
use crate::base::array::Element;
use crate::base::builtin;
use crate::base::error::{Result, bail};
use crate::import::builder::plain;
use crate::import::message::quoted;
use crate::import::tensor::{MAX_RANK, Stored, Tensor, size};

const MOST_OPERANDS: usize = 1024;
const MOST_SCALES: usize = 1 << 16;
const MOST_OPERATORS: usize = 1 << 16;

/// By their codes.
const TYPES: [&str; 19] = [
    "float32",
    "float16",
    "int32",
    "uint8",
    "int64",
    "string",
    "bool",
    "int16",
    "complex64",
    "int8",
    "float64",
    "complex128",
    "uint64",
    "resource",
    "variant",
    "uint32",
    "uint16",
    "int4",
    "bfloat16",
];

/// What the file says of a tensor.
#[derive(Clone)]
pub struct Declared<'a> {
    pub name: String,
    pub kind: &'static str,
    pub dims: Vec<usize>,
    /// One, or one for each index along `scaled_axis`. A float has none.
    pub scales: Vec<f32>,
    pub zero_points: Vec<i64>,
    pub scaled_axis: i32,
    pub is_variable: bool,
    data: &'a [u8],
}

pub struct Operator<'a> {
    pub name: String,
    /// An input that is left out is -1.
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    pub intermediates: Vec<i32>,
    table: Table<'a>,
}

#[derive(Clone, Copy)]
pub struct Subgraph<'a> {
    model: Table<'a>,
    table: Table<'a>,
}

fn indices(table: Table<'_>, slot: u16) -> Result<Vec<i32>> {
    table.numbers(slot, MOST_OPERANDS, i32::from_le_bytes)
}

impl<'a> Subgraph<'a> {
    pub fn main(file: &'a [u8]) -> Result<Self> {
        let model = Table::root(file)?;
        match model.int(0, 0)? {
            3 => Self { model, table: model }.other(0),
            version => bail!("version {version} of the schema is not read; convert the network again, to version 3"),
        }
    }

    pub fn other(self, index: i32) -> Result<Self> {
        Ok(Self { table: self.model.item(2, index, "subgraph")?, ..self })
    }

    pub fn inputs(self) -> Result<Vec<i32>> {
        indices(self.table, 1)
    }

    pub fn outputs(self) -> Result<Vec<i32>> {
        indices(self.table, 2)
    }

    pub fn operators(self) -> Result<Vec<Operator<'a>>> {
        let count = self.table.count(3)?;
        if count > MOST_OPERATORS {
            bail!("it has {count} operators, which is past the limit of {MOST_OPERATORS}");
        }
        let names = builtin::file("tflite/operators.txt").expect("it is built in").split_whitespace().collect_vec();
        let operator = |index| {
            let table = self.table.item(3, index, "operator")?;
            let kind = self.model.item(1, table.int(0, 0)?, "operator code")?;
            // The first codes had one byte.
            let code = kind.int(3, 0)?.max(kind.byte(0)?.into());
            let name = match names.get(code as usize) {
                Some(&"CUSTOM") => format!("CUSTOM {}", quoted(&kind.text(1)?)),
                Some(name) => (*name).to_owned(),
                None => format!("the operator of code {code}"),
            };
            let (inputs, outputs, intermediates) = (indices(table, 1)?, indices(table, 2)?, indices(table, 8)?);
            Ok(Operator { name, inputs, outputs, intermediates, table })
        };
        (0..count as i32).map(operator).collect()
    }

    pub fn tensor(self, index: i32) -> Result<Declared<'a>> {
        let table = self.table.item(0, index, "tensor")?;
        let (name, quantization) = (table.text(3)?, table.table(4)?);
        let name = if name.is_empty() { format!("tensor{index}") } else { name };
        let Ok(dims) = table.numbers(0, MAX_RANK, i32::from_le_bytes)?.into_iter().map(usize::try_from).try_collect()
        else {
            bail!("{} has a negative length; convert the network with fixed shapes", quoted(&name));
        };
        if table.table(6)?.is_present() || quantization.byte(4)? != 0 || table.int(10, 0)? != 0 {
            bail!("{} is sparse, scaled in blocks or in another file; convert the network without that", quoted(&name));
        }
        let declared = Declared {
            kind: TYPES.get(usize::from(table.byte(1)?)).unwrap_or(&"of an unknown type"),
            dims,
            scales: quantization.numbers(2, MOST_SCALES, f32::from_le_bytes)?,
            zero_points: quantization.numbers(3, MOST_SCALES, i64::from_le_bytes)?,
            scaled_axis: quantization.int(6, 0)?,
            is_variable: table.byte(5)? != 0,
            data: self.model.item(4, table.int(2, 0)?, "buffer")?.bytes(0)?,
            name,
        };
        size(&declared.dims).map_err(|error| error.within(quoted(&declared.name)))?;
        Ok(declared)
    }
}

impl<'a> Operator<'a> {
    /// Its options, which must be the schema's `kind` of them, if it has any.
    pub fn options(&self, kind: u8) -> Result<Table<'a>> {
        match self.table.byte(3)? {
            0 => Ok(self.table.absent()),
            own if own == kind => self.table.table(4),
            _ => bail!("it has the options of another operator, so the file is damaged; convert the network again"),
        }
    }
}

impl Declared<'_> {
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// The name as equations can have it. The converter joins those of fused operators with `;`.
    pub fn plain_name(&self) -> String {
        plain(self.name.split(';').next().unwrap_or_default())
    }

    pub fn is_constant(&self) -> bool {
        !self.data.is_empty()
    }

    pub fn is_float(&self) -> bool {
        self.kind == "float32"
    }

    pub fn require(&self, kinds: &[&str]) -> Result<()> {
        if !kinds.contains(&self.kind) {
            bail!(
                "{} is {}, and only {} has a recipe here; convert the network to float32, or to int8 throughout",
                quoted(&self.name),
                self.kind,
                kinds.join(" or ")
            );
        }
        Ok(())
    }

    /// The numbers that the file stores.
    pub fn stored(&self) -> Result<Tensor> {
        let element = match self.kind {
            "float32" => Element::F32,
            "float16" => Element::F16,
            "int8" => Element::Signed(1),
            "int16" => Element::Signed(2),
            "int32" => Element::Signed(4),
            kind => {
                bail!("{} is {kind}, which is not read; convert the network to float32 or int8", quoted(&self.name))
            }
        };
        if self.data.is_empty() || self.data.len() != self.len() * element.bytes() {
            bail!(
                "{} must be a constant of the shape {:?}, but has {} bytes",
                quoted(&self.name),
                self.dims,
                self.data.len()
            );
        }
        Stored { bytes: self.data, element, is_big_endian: false }.dense(&self.dims)
    }

    /// The scale and the zero point of a tensor that has one of each.
    pub fn affine(&self) -> Result<(f32, i64)> {
        match (&*self.scales, &*self.zero_points) {
            (&[scale], &[zero @ -128..=127]) if is_scale(scale) => Ok((scale, zero)),
            _ => bail!("{} must have one scale from 1e-30 to 1e30 and one zero point of 8 bits", quoted(&self.name)),
        }
    }

    /// That of a quantised tensor, which rounds as QUANTIZE does.
    pub fn format(&self) -> Result<String> {
        let (scale, zero) = self.affine()?;
        Ok(format!("{}:rna/scale={scale}/zero={zero}", self.kind))
    }

    /// The scale of each of the channels of weights, which lie along `axis`.
    pub fn channel_scales(&self, axis: usize) -> Result<Vec<f32>> {
        let channels = self.dims[axis];
        let fits = self.scales.len() == 1 || (self.scales.len() == channels && self.scaled_axis == axis as i32);
        if !fits || !self.scales.iter().all(|scale| is_scale(*scale)) || self.zero_points.iter().any(|zero| *zero != 0)
        {
            bail!("{} must have a positive scale, or one for each output, and zero points of 0", quoted(&self.name));
        }
        Ok(self.scales.iter().copied().cycle().take(channels).collect())
    }

    /// Refuses two tensors in which one code would stand for different values.
    pub fn require_like(&self, other: &Self) -> Result<()> {
        if self.kind != other.kind || (!self.is_float() && self.affine()? != other.affine()?) {
            bail!(
                "{} and {} differ in type, scale or zero point; put a QUANTIZE between them",
                quoted(&self.name),
                quoted(&other.name)
            );
        }
        Ok(())
    }
}

/// Within these bounds, the real value of each code is a normal float.
fn is_scale(scale: f32) -> bool {
    (1e-30..=1e30).contains(&scale)
}
