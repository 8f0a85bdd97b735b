//! Scaled formats, and the plain formats that they are made of.

use rand::prelude::*;

use crate::number::double::DoubleRounding;
use crate::number::random::Stream;
use crate::number::{Flags, Format, Quantizer, Scaled, Value, samples};

fn scaled(name: &str) -> Scaled {
    Scaled::parse(name).unwrap().unwrap()
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| if value.is_nan() { f32::NAN } else { *value }.to_bits()).collect()
}

/// The tensor as the definition rounds it, once the quantizer has agreed.
#[track_caller]
fn rounded(name: &str, values: &[f32], columns: usize, stream: Option<Stream>) -> Vec<f32> {
    let (mut slow, mut fast) = (values.to_vec(), values.to_vec());
    scaled(name).reference(&mut slow, columns, stream);
    Quantizer::new(&scaled(name)).apply(&mut fast, columns, stream);
    assert_eq!(bits(&fast), bits(&slow), "{name} in {columns} columns of {values:?}");
    slow
}

/// The rows that `tests/cases/scaled.py` recorded for the formats whose names start so.
fn recorded(prefix: &str) -> Vec<(&'static str, Vec<f32>, Vec<f32>)> {
    let numbers =
        |text: &str| text.split(' ').map(|word| f32::from_bits(u32::from_str_radix(word, 16).unwrap())).collect();
    let lines = include_str!("../../../tests/cases/scaled.csv").lines().filter(|line| line.starts_with(prefix));
    let fields = lines.map(|line| line.split(',').collect::<Vec<_>>());
    fields.map(|fields| (fields[0], numbers(fields[1]), numbers(fields[2]))).collect()
}

#[test]
fn the_mx_floats_agree_with_gfloat() {
    let rows = recorded("mx");
    assert_eq!(rows.len(), 60);
    for (name, values, expected) in rows {
        assert_eq!(bits(&rounded(name, &values, 32, None)), bits(&expected), "{name} of {values:?}");
    }
}

#[test]
fn a_scale_that_rounds_up_agrees_with_flashinfer() {
    let rows = recorded("e4m3fn/32/e8m0:rup");
    assert_eq!(rows.len(), 15);
    for (name, values, expected) in rows {
        assert_eq!(bits(&rounded(name, &values, 32, None)), bits(&expected), "{values:?}");
    }
}

#[test]
fn e8m0_agrees_with_ml_dtypes() {
    let rows = recorded("e8m0");
    assert_eq!(rows.len(), 13);
    let grid = DoubleRounding::new(&samples::format("e8m0"));
    for (_, values, expected) in rows {
        for (value, expected) in values.into_iter().zip(expected) {
            let (value, expected) = (Value::Double(value.into()), Value::Double(expected.into()));
            assert!(grid.format.round(&value, 0).0.identical(&expected), "{value}");
            assert!(grid.round_constant(&value).0.identical(&expected), "{value}");
        }
    }
}

#[test]
fn e8m0_saturates_at_both_ends_when_told_to() {
    for (value, expected) in [(0.0, -127), (-3.0, -127), (1e300, 127), (f64::INFINITY, 127)] {
        let result = samples::format("e8m0:sat").round(&Value::Double(value), 0);
        assert_eq!(result, (Value::Double(2f64.powi(expected)), Flags::OVERFLOW));
    }
}

#[test]
fn integers_are_fixed_point() {
    assert_eq!(samples::format("int8"), samples::format("q7.0"));
    assert_eq!(samples::format("UInt4:sr"), samples::format("uq4.0:sr"));
}

#[test]
fn groups_are_scaled_alone() {
    let values = [7.0, 2.5, 0.875, -14.0, 3.0, 0.0];
    assert_eq!(rounded("int4/tensor", &values, 3, None), [8.0, 2.0, 0.0, -14.0, 4.0, 0.0]);
    assert_eq!(rounded("int4/row", &values, 3, None), [7.0, 2.0, 1.0, -14.0, 4.0, 0.0]);
    assert_eq!(rounded("int4/2", &values, 3, None), [7.0, 2.0, 0.875, -14.0, 4.0, 0.0]);
    // The scale is rounded down, so the peak is clamped, and as far below zero as above.
    assert_eq!(rounded("int4/row/e8m0:rdn", &[-13.0, 13.0], 2, None), [-7.0, 7.0]);
    let spoiled = rounded("int4/2", &[f32::INFINITY, 1.0, 7.0, 1.0], 4, None);
    assert_eq!(bits(&spoiled), bits(&[f32::NAN, f32::NAN, 7.0, 1.0]));
    // The tensor's scale is 1, and the rows' scales are 448 and e4m3fn(100 / 6), which is 16.
    assert_eq!(rounded("nvfp4", &[2688.0, 500.0, 100.0, -20.0], 2, None), [2688.0, 448.0, 96.0, -16.0]);
}

#[test]
fn bits_count_the_scales() {
    for (name, expected) in
        [("int8/tensor", 992), ("int8/row", 1056), ("int4/32/fp16", 576), ("mxfp6", 768), ("nvfp4", 584)]
    {
        assert_eq!(scaled(name).bits(3, 40), expected, "{name}");
    }
}

#[test]
fn the_quantizer_agrees_with_the_definition() {
    let rng = &mut samples::rng(61);
    let mut compared = 0;
    for case in 0..3000 {
        let mode = *["rne", "sr", samples::MODES.choose(rng).unwrap()].choose(rng).unwrap();
        let group = *["tensor", "row", "1", "3", "16"].choose(rng).unwrap();
        let scale = *["fp32", "fp32", "fp16", "bf16:rup", "e8m0", "e8m0:rup", "e4m3fn", "uq4.12"].choose(rng).unwrap();
        let element = *["int8", "int4", "uint8", "int23", "e4m3fn", "e4m3fnuz", "fp16", "q0.7"].choose(rng).unwrap();
        let name = match case % 4 {
            0 => format!("{}:{mode}", Scaled::NAMES.choose(rng).unwrap().0),
            1 => format!("{}/{group}/{}", samples::format_name(rng), samples::format_name(rng)),
            _ => format!("{element}:{mode}/{group}/{scale}"),
        };
        if Scaled::parse(&name).is_err() {
            continue;
        }
        let columns = rng.random_range(1..40);
        let size = 2f64.powi(*[0, 0, rng.random_range(-155..125)].choose(rng).unwrap());
        let kind = rng.random_range(0..4);
        let values: Vec<f32> = (0..columns * rng.random_range(1..3))
            .map(|_| match kind {
                0 => samples::value(rng, &Format::FP32).approximate() as f32,
                1 => (f64::from(rng.random_range(-254..=254)) / 32.0 * size) as f32,
                _ => (rng.random_range(-8.0..8.0) * size) as f32,
            })
            .collect();
        rounded(&name, &values, columns, Some(Stream::new(case, 0, 0)));
        compared += 1;
    }
    assert!(compared > 2500, "{compared}");
}

#[test]
fn a_fixed_scale_rounds_before_its_zero_point_is_added_and_overflows_at_its_ends() {
    let name = "uint8/scale=0.5/zero=3";
    let values = [0.25, 0.75, -0.1, -1.6, -1.75, 126.25, 126.3, f32::INFINITY, f32::NAN];
    let expected = [0.0, 1.0, 0.0, -1.5, -1.5, 126.0, 126.0, 126.0, f32::NAN];
    assert_eq!(bits(&rounded(name, &values, 9, None)), bits(&expected));
    let overflows = values.map(|value| scaled(name).overflows(value, 0));
    assert_eq!(overflows, [false, false, false, false, true, false, true, true, false]);
    let codes = scaled(name).split(&values[..8], &expected[..8], 8).unwrap().elements;
    assert_eq!(codes, [3.0, 5.0, 3.0, 0.0, 0.0, 255.0, 255.0, 255.0].map(Value::Double));
    assert!(scaled(name).split(&values, &expected, 9).is_none());
}

#[test]
fn the_quantizer_agrees_with_the_definition_at_a_fixed_scale() {
    let rng = &mut samples::rng(62);
    for case in 0..3000 {
        let mode = *["rne", "sr", samples::MODES.choose(rng).unwrap()].choose(rng).unwrap();
        let element = *["int2", "uint4", "int8", "uint8", "int16", "uint20", "int21", "uint24"].choose(rng).unwrap();
        let [lowest, highest] = element.parse::<Format>().unwrap().ends().map(|end| end as i32);
        let zero = *[0, lowest, highest, rng.random_range(lowest..=highest)].choose(rng).unwrap();
        let scale = *[1.0, rng.random_range(1.0..2.0)].choose(rng).unwrap() * 2f32.powi(rng.random_range(-126..100));
        let halves = 2 * (lowest - zero - 2)..=2 * (highest - zero + 2);
        let values: Vec<f32> = (0..rng.random_range(1..20))
            .map(|_| match case % 4 {
                0 => samples::value(rng, &Format::FP32).approximate() as f32,
                1 => rng.random_range(-3.0..3.0) * scale,
                _ => rng.random_range(halves.clone()) as f32 / 2.0 * scale,
            })
            .collect();
        let name = format!("{element}:{mode}/scale={scale}/zero={zero}");
        rounded(&name, &values, values.len(), Some(Stream::new(case, 0, 0)));
    }
}

#[test]
fn senseless_scaled_formats_are_refused() {
    for (name, cause) in [
        ("int8/0", "a group of 0"),
        ("int8/column", "`tensor`, `row` or a count"),
        ("int8/row:sr", "a mode follows the element"),
        ("int8/row/fp16/fp16", "expected ELEMENT/GROUP"),
        ("/row", "expected ELEMENT/GROUP"),
        ("exact/row", "no largest value"),
        ("fp64/row", "outside the range of fp32"),
        ("int1/row", "no positive number"),
        ("e8m0/row", "no zero"),
        ("int8:wrap/row", "cannot wrap"),
        ("int8/row/fp16:sr", "cannot round stochastically"),
        ("mxfp8/32", "a scale of its own"),
        ("int8/zero=3", "expected INTEGER/scale=S"),
        ("int8/row/scale=1", "expected INTEGER/scale=S"),
        ("q3.4/scale=1", "needs integers"),
        ("int32/scale=1", "at most 24 bits"),
        ("int8/scale=0", "above 0"),
        ("int8/scale=1e38", "normal range"),
        ("uint8/scale=1/zero=-1", "from 0 to 255"),
        ("mxfp8:near", "unknown modifier"),
    ] {
        let message = Scaled::parse(name).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains(name), "{message}");
    }
    assert_eq!(Scaled::parse("int8:sr").unwrap(), None);
    assert_eq!(scaled("MXFP8:sr").for_constants(), scaled("mxfp8"));
    for name in ["int8/row", "mxfp8", "nvfp4:sr"] {
        let message = name.parse::<Format>().unwrap_err().to_string();
        assert!(message.contains("only for the weights, a store, an input or a named variable"), "{message}");
    }
}
