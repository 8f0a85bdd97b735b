//! The contents of `data/keras/layers.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::base::builtin;

#[derive(serde::Deserialize)]
pub struct Table {
    pub passive: Vec<String>,
    harmless: Vec<String>,
    harmless_endings: Vec<String>,
    pub activations: BTreeMap<String, String>,
    pub formulas: BTreeMap<String, Formula>,
}

#[derive(serde::Deserialize)]
pub struct Formula {
    formula: String,
    pub setting: String,
}

pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    builtin::file("keras/layers.toml").and_then(|text| toml::from_str(text).ok()).expect("it is built in")
});

impl Table {
    pub fn is_harmless(&self, setting: &str) -> bool {
        self.harmless.iter().any(|name| name == setting)
            || self.harmless_endings.iter().any(|ending| setting.ends_with(ending))
    }
}

impl Formula {
    /// With `number` in the place of its setting, in the digits that the user wrote.
    pub fn with(&self, number: f64) -> String {
        self.formula.replace(&self.setting, &format!("{number:?}"))
    }
}
