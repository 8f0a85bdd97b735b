//! A JSON object that describes a network. Each member must be taken, so that none is passed over in silence.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};

use super::dict;
use super::message::{listed, quoted};
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use crate::graph::MAX_ELEMENTS;

const WAY_OUT: &str = "export the network as ONNX, and import that";

#[derive(Clone, serde::Deserialize)]
#[serde(transparent)]
pub struct Settings(Map<String, Json>);

/// A size that is neither 0 nor so large that a product of two could overflow.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(try_from = "usize")]
pub struct Size(pub usize);

impl TryFrom<usize> for Size {
    type Error = String;

    fn try_from(size: usize) -> Result<Self, String> {
        if (1..=MAX_ELEMENTS).contains(&size) { Ok(Self(size)) } else { Err(format!("{size} is not from 1 to 2^24")) }
    }
}

/// The refusal of a part of a format.
pub fn unread(what: &str) -> Error {
    Error::new(format!("{what} is not read; {WAY_OUT}"))
}

impl Settings {
    /// `None` unless the bytes are an object with one of `keys`. Their depth must have been checked, as `dict` does.
    pub fn with_any(bytes: &[u8], keys: &[&str]) -> Option<Self> {
        let text = dict::json_text(bytes)?;
        // A state dict can be large, and is spared a second reading.
        keys.iter().any(|key| text.contains(key)).then(|| json5::from_str(&text).ok())?
    }

    pub fn peek(&self, key: &str) -> &Json {
        self.0.get(key).unwrap_or(&Json::Null)
    }

    /// A member that may be absent or `null`.
    pub fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        serde_json::from_value(self.0.remove(key).unwrap_or_default()).map_err(|cause| {
            Error::new(format!("`{key}` is damaged: {}; save it again", shorten(&cause.to_string(), 200)))
        })
    }

    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<T> {
        self.optional(key)?.ok_or_else(|| Error::new(format!("it lacks `{key}`; save it again")))
    }

    pub fn size(&mut self, key: &str) -> Result<usize> {
        Ok(self.take::<Size>(key)?.0)
    }

    /// A member that is given once for all of `layers`, or as a list with an item for each.
    pub fn each<T: DeserializeOwned>(&mut self, key: &str, layers: usize) -> Result<Vec<T>> {
        let list = match self.0.remove(key).unwrap_or_default() {
            Json::Array(list) => list,
            one => vec![one; layers],
        };
        if list.len() != layers {
            bail!("`{key}` has {} items for {layers} layers; save it again", list.len());
        }
        Self(Map::from_iter([(key.to_owned(), list.into())])).take(key)
    }

    /// Refuses a member unless it is absent, `null`, or one of the `usual` values, with which it does nothing.
    pub fn only(&mut self, key: &str, usual: &[Json]) -> Result<()> {
        match self.optional::<Json>(key)? {
            Some(value) if !usual.contains(&value) => {
                Err(unread(&format!("`{key}` of {}", quoted(&value.to_string()))))
            }
            _ => Ok(()),
        }
    }

    pub fn set(&mut self, key: &str, value: Json) {
        self.0.insert(key.to_owned(), value);
    }

    /// Moves a member to an object of its own.
    pub fn split_off(&mut self, key: &str) -> Self {
        Self(self.0.remove_entry(key).into_iter().collect())
    }

    /// Drops the members that have no bearing on the result.
    pub fn ignore(&mut self, is_harmless: impl Fn(&str) -> bool) {
        self.0.retain(|key, _| !is_harmless(key));
    }

    /// Refuses what has not been taken, but for the members that have no bearing on the result.
    pub fn finish(mut self, harmless: &[&str]) -> Result<()> {
        self.ignore(|key| harmless.contains(&key));
        if self.0.is_empty() {
            return Ok(());
        }
        bail!(
            "it has {}, unknown here, which may change the result; {WAY_OUT}",
            listed(self.0.keys().map(|key| &**key), 5)
        )
    }
}
