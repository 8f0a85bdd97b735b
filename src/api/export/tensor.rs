//! One weight or variable as arrays of codes: its elements, and any scales.

use crate::base::error::{Result, bail};
use crate::graph::Shape;
use crate::number::{Format, Precision, Scaled, Storage, Value};
use crate::report::arrays::{Coded, Role};

pub struct Tensor {
    elements: Coded,
    scales: Option<Scales>,
}

struct Scales {
    scaled: Scaled,
    columns: usize,
    of_groups: Coded,
    of_tensor: Option<Coded>,
}

impl Tensor {
    /// `storage` is one of those of `precision`.
    pub fn new(name: &str, role: Role, shape: Shape, storage: Storage, precision: &Precision) -> Result<Self> {
        let format_name = precision.name_of(storage).expect("each format comes from the precision");
        let elements = Coded::new(name.to_owned(), role, storage.element(), format_name, shape.dims())?;
        let Storage::Scaled(scaled) = storage else { return Ok(Self { elements, scales: None }) };

        let dims = match (shape, scaled.groups(shape.rows(), shape.columns())) {
            (Shape::Matrix(..) | Shape::Tensor(_), groups) => groups.to_vec(),
            (Shape::Vector(_), [_, groups]) => vec![groups],
            (Shape::Scalar, _) => Vec::new(),
        };
        let of_groups =
            Coded::new(format!("{name}.scale"), role, scaled.scale(), scaled.scale_name(format_name), dims)?;
        let of_tensor = || Coded::new(format!("{name}.tensor_scale"), role, Format::FP32, "fp32", Vec::new());
        let of_tensor = scaled.has_tensor_scale().then(of_tensor).transpose()?;
        Ok(Self { elements, scales: Some(Scales { scaled, columns: shape.columns(), of_groups, of_tensor }) })
    }

    pub fn plain(elements: Coded) -> Self {
        Self { elements, scales: None }
    }

    pub fn is_scaled(&self) -> bool {
        self.scales.is_some()
    }

    /// Adds its values. `unscaled` is what they were in fp32 before they were scaled, if they were.
    pub fn push(&mut self, values: &[Value], unscaled: &[Value], step: Option<u64>) -> Result<()> {
        self.encode(values, unscaled).map_err(|error| {
            let when = step.map(|step| format!(" at step {step}")).unwrap_or_default();
            error.within(format!("cannot export `{}`{when}", self.elements.name))
        })
    }

    fn encode(&mut self, values: &[Value], unscaled: &[Value]) -> Result<()> {
        let Some(scales) = &mut self.scales else { return self.elements.extend(values) };
        let singles = |values: &[Value]| values.iter().map(|value| value.approximate() as f32).collect::<Vec<_>>();
        let Some(split) = scales.scaled.split(&singles(unscaled), &singles(values), scales.columns) else {
            bail!("it holds a nan or an infinity, for which `{}` has no elements and scale", self.elements.format_name);
        };
        self.elements.extend(&split.elements)?;
        scales.of_groups.extend(&split.scales)?;
        scales.of_tensor.iter_mut().try_for_each(|array| array.extend(split.tensor_scale.as_slice()))
    }

    pub fn arrays(&self) -> impl Iterator<Item = &Coded> {
        let scales = self.scales.iter().flat_map(|scales| [&scales.of_groups].into_iter().chain(&scales.of_tensor));
        [&self.elements].into_iter().chain(scales)
    }

    pub fn into_arrays(self) -> impl Iterator<Item = Coded> {
        let scales = self.scales.into_iter().flat_map(|scales| [scales.of_groups].into_iter().chain(scales.of_tensor));
        [self.elements].into_iter().chain(scales)
    }
}
