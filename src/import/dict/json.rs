//! A state dict as JSON: nested arrays under their names.
//!
//! It is read as JSON5, which takes the `NaN` that Python writes.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::names::{is_parameter, join};
use super::state::{Lazy, MAX_DEPTH, MAX_NAME_BYTES, StateDict};
use crate::base::error::{Error, Result, bail};
use crate::graph::MAX_WEIGHTS;
use crate::import::tensor::Tensor;

/// Where NeuralSeed, and the trainers of guitar amplifiers that it comes from, count the inputs added to the output.
const SKIP: &str = "model_data.skip";

pub fn is_likely(bytes: &[u8]) -> bool {
    let start = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(1024)]).0;
    start.trim_ascii_start().starts_with('{')
}

pub fn read(bytes: &[u8]) -> Result<StateDict<'static>> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let reader = json5::from_str::<Reader>(&text).map_err(|cause| match (cause.code(), cause.position()) {
        // One of the limits here.
        (None, _) => Error::new(cause.to_string()),
        (_, Some(_)) => Error::new(format!("bad JSON: {cause}; save or copy it again")),
        (_, None) => Error::new(format!(
            "bad JSON: the file is cut short at line {}; save or copy it again",
            text.lines().count()
        )),
    })?;
    Ok(reader.dict)
}

#[derive(Default)]
struct Reader {
    /// The elements of the arrays being read.
    numbers: Vec<f64>,
    total: usize,
    dict: StateDict<'static>,
}

impl<'de> de::Deserialize<'de> for Reader {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut reader = Self::default();
        Value { reader: &mut reader, name: "", index: None, depth: 0 }.deserialize(deserializer)?;
        Ok(reader)
    }
}

/// What a value turned out to be.
#[derive(Clone, PartialEq)]
enum Found {
    /// A number or a regular array of them, with its shape.
    Numbers(Vec<usize>),
    OtherArray,
    Object,
    Boolean(bool),
    Text,
    Null,
}

impl Reader {
    /// Keeps a member of an object if it is, or should be, a tensor. Tells whether it is a setting instead.
    fn keep(&mut self, name: &str, found: Found, values: Vec<f64>) -> Result<bool> {
        match found {
            Found::Boolean(skip) if name == SKIP => self.dict.skip = skip.into(),
            Found::Numbers(dims) if name == SKIP && dims.is_empty() => match values[0] {
                skip if skip >= 0.0 && skip.fract() == 0.0 => self.dict.skip = skip as usize,
                skip => bail!("`skip` is {skip}; it must count the inputs that are added to the output"),
            },
            Found::Numbers(dims) if !dims.is_empty() => self.dict.insert(name, Lazy::of(Tensor::new(dims, values)))?,
            Found::OtherArray if is_parameter(name) => {
                self.dict.insert(name, Lazy::unread("it must hold only numbers, in rows of equal length"))?;
            }
            Found::Null | Found::Boolean(false) => {}
            _ => return Ok(true),
        }
        Ok(false)
    }
}

/// The value called `name`, or its item `index`.
struct Value<'a> {
    reader: &'a mut Reader,
    name: &'a str,
    index: Option<usize>,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Value<'_> {
    type Value = Found;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Found, D::Error> {
        if self.depth > MAX_DEPTH || self.name.len() > MAX_NAME_BYTES {
            let limits = format!("{MAX_DEPTH} levels, and names of {MAX_NAME_BYTES} bytes");
            return Err(de::Error::custom(format!("the JSON is past the limit of {limits}")));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Value<'_> {
    type Value = Found;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Found, A::Error> {
        let Self { reader, name, index, depth } = self;
        let parent = index.map_or_else(|| name.to_owned(), |index| join(name, &index.to_string()));
        let mut settings = Vec::new();
        let mut has_weights = false;
        while let Some(key) = members.next_key::<String>()? {
            let name = join(&parent, &key);
            let (start, entries) = (reader.numbers.len(), reader.dict.found);
            let found = members.next_value_seed(Value { reader, name: &name, index: None, depth: depth + 1 })?;
            has_weights |= matches!(&found, Found::Numbers(dims) if !dims.is_empty()) && is_parameter(&name);
            let values = reader.numbers.split_off(start);
            if reader.keep(&name, found, values).map_err(de::Error::custom)? && reader.dict.found == entries {
                settings.push(key);
            }
        }
        // Among weights, anything may be a weight in disguise.
        for key in settings.iter().filter(|_| has_weights) {
            reader.dict.insert(&join(&parent, key), Lazy::no_tensor()).map_err(de::Error::custom)?;
        }
        Ok(Found::Object)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Found, A::Error> {
        let Self { reader, name, depth, .. } = self;
        let mut shared = Found::Numbers(Vec::new());
        let mut len = 0;
        while let Some(item) = items.next_element_seed(Value { reader, name, index: Some(len), depth: depth + 1 })? {
            shared = if len == 0 || item == shared { item } else { Found::OtherArray };
            len += 1;
        }
        Ok(match shared {
            Found::Numbers(dims) => Found::Numbers([vec![len], dims].concat()),
            _ => Found::OtherArray,
        })
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Found, E> {
        self.reader.total += 1;
        if self.reader.total > MAX_WEIGHTS {
            return Err(E::custom("it holds more than the limit of 10^8 weights"));
        }
        self.reader.numbers.push(number);
        Ok(Found::Numbers(Vec::new()))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Found, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Found, E> {
        self.visit_f64(number as f64)
    }

    fn visit_i128<E: de::Error>(self, number: i128) -> Result<Found, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u128<E: de::Error>(self, number: u128) -> Result<Found, E> {
        self.visit_f64(number as f64)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Found, E> {
        Ok(Found::Boolean(flag))
    }

    fn visit_str<E: de::Error>(self, _: &str) -> Result<Found, E> {
        Ok(Found::Text)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Found, E> {
        Ok(Found::Null)
    }
}
