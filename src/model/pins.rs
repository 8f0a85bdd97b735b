//! The tables `[formats]` and `[choices]` of a model file.

use crate::base::document::Field;
use crate::base::error::Result;
use crate::graph::Graph;
use crate::number::{Pins, Setting};

/// Each key is what would follow a `+` in a precision. They are added to the `earlier` pins, and win over them.
pub fn read(table: &Field<'_>, graph: &Graph, earlier: Pins) -> Result<Pins> {
    let mut pins = earlier;
    let mut add = |key: &str, field: &Field<'_>| {
        let setting = Setting::new(key, field.string()?)
            .and_then(|setting| graph.admit_setting(&setting, true).map(|()| setting));
        pins.settings.push(setting.map_err(|error| error.within("`[formats]`").at(&field.place()))?);
        Ok(())
    };
    for field in table.entries()? {
        match (field.key, field.entries()) {
            ("fma", _) if !field.is_string() => pins.fma = field.flag()?,
            ("fused", _) if !field.is_string() => pins.fused = field.flag()?,
            ("bias", _) if !field.is_string() => pins.bias = field.flag()?,
            ("printed", _) if !field.is_string() => pins.printed = field.flag()?,
            // TOML reads `store.S = "bf16"` as a table within this one.
            (part, Ok(mut named)) => named.try_for_each(|inner| add(&format!("{part}.{}", inner.key), &inner))?,
            (key, Err(_)) => add(key, &field)?,
        }
    }
    Ok(pins)
}

/// Each key is a variable, and its value a list of formats.
pub fn read_choices(table: &Field<'_>, graph: &Graph) -> Result<Vec<(String, Vec<String>)>> {
    let read = |field: Field<'_>| {
        let formats = field.strings()?;
        let admit = |format: &String| graph.admit_setting(&Setting::new(field.key, format)?, true);
        formats.iter().try_for_each(admit).map_err(|error| error.within("`[choices]`").at(&field.place()))?;
        Ok((field.key.to_owned(), formats))
    };
    table.entries()?.map(read).collect()
}
