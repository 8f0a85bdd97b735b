//! A batch norm in inference, which is `x * scale + shift`.

use rug::Float;

use super::tensor::Tensor;

/// Both to the nearest double, from the gain, the bias, the mean and the variance, which are equally long.
pub fn scale_and_shift(tensors: &[Tensor; 4], epsilon: f64) -> [Tensor; 2] {
    let wide = |value: f64| Float::with_val(256, value);
    let of_channel = |channel: usize| {
        let [gain, bias, mean, variance] = tensors.each_ref().map(|tensor| wide(tensor.values[channel]));
        let scale = gain / (variance + wide(epsilon)).sqrt();
        (scale.to_f64(), (bias - mean * &scale).to_f64())
    };
    let channels = tensors[0].values.len();
    let (scales, shifts): (Vec<f64>, Vec<f64>) = (0..channels).map(of_channel).unzip();
    [scales, shifts].map(|values| Tensor::new(vec![channels], values))
}
