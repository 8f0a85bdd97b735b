//! Each operator, as calls of the builder. Those that are a formula are in `data/onnx/operators.toml`.

mod constants;
mod dynamic;
mod formulas;
mod moves;
mod operation;
mod products;
mod quantize;
mod reader;
mod recurrent;
mod windows;

pub use operation::{Operation, misfit};
pub use reader::{File, Reader};

use super::flow::{Flow, Time};
use crate::base::error::{Result, bail};

impl Operation<'_, '_> {
    /// The outputs of the node, as far as they are supported.
    pub fn apply(&mut self) -> Result<Vec<Flow>> {
        let operator = self.node.standard();
        if self.inputs.iter().flatten().any(|input| input.time == Time::Counter)
            && let Some(result) = self.count()?
        {
            return Ok(vec![result]);
        }
        Ok(vec![match operator {
            "Constant" => self.constant()?,
            "ConstantOfShape" => self.constant_of_shape()?,
            "Shape" | "Size" => self.shape()?,
            "Range" => self.range()?,
            "QuantizeLinear" => self.quantize()?,
            "DynamicQuantizeLinear" => return self.quantize_dynamically(),
            "MatMulInteger" => self.matmul_of_integers()?,
            "DequantizeLinear" => self.dequantize()?,
            "Cast" | "CastLike" => self.cast()?,
            "Dropout" if self.has(2) && !self.known(2)?.is_zero() => {
                bail!("it is in training mode; export the network after `eval()`")
            }
            "Identity" | "Dropout" => self.flow(0)?,
            "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" => self.reshape()?,
            "Transpose" => self.transpose()?,
            "Slice" => self.slice()?,
            "Split" => return self.split(),
            "Concat" => self.concat()?,
            "Gather" => self.gather()?,
            "ScatterND" | "ScatterElements" => self.scatter()?,
            "Pad" => self.pad()?,
            "Expand" | "Tile" => self.expand()?,
            "MatMul" => self.matmul(self.flow(0)?, self.flow(1)?)?,
            "Gemm" => self.gemm()?,
            "Einsum" => self.einsum()?,
            "Conv" | "ConvTranspose" => self.convolve()?,
            "AveragePool" | "MaxPool" => self.pool()?,
            "LSTM" | "GRU" | "RNN" | "DynamicQuantizeLSTM" => return self.recurrent(),
            "BatchNormalization" => self.batch_norm()?,
            "LayerNormalization" | "RMSNormalization" | "GroupNormalization" | "InstanceNormalization" => {
                self.normalize()?
            }
            "Softmax" | "LogSoftmax" => self.softmax()?,
            "Clip" => self.clip()?,
            _ if operator.starts_with("Reduce") || operator.starts_with("Global") => self.reduce()?,
            _ => self.elementwise()?,
        }])
    }
}
