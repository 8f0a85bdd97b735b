//! Writes a model file.

use std::fmt;

use toml_writer::{TomlWrite, WriteTomlValue};

/// The text of a model file, built up key by key. Tables must come after all plain keys.
pub struct Blueprint(String);

/// A value in a model file.
#[derive(Clone)]
pub enum Entry {
    /// A number, as it is to be written.
    Number(String),
    Text(String),
    List(Vec<Entry>),
    Flag(bool),
    /// On one line, in this order.
    Table(Vec<(String, Entry)>),
}

impl Entry {
    pub fn number(number: impl ToString) -> Self {
        Self::Number(number.to_string())
    }
}

impl From<&str> for Entry {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl<T: Into<Entry>> FromIterator<T> for Entry {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl WriteTomlValue for Entry {
    fn write_toml_value<W: TomlWrite + ?Sized>(&self, writer: &mut W) -> fmt::Result {
        match self {
            Self::Number(number) => writer.write_str(number),
            Self::Text(text) => writer.value(text.as_str()),
            // A matrix has a line for each row.
            Self::List(rows) if matches!(rows.as_slice(), [Self::List(_), _, ..]) => {
                writer.open_array()?;
                writer.newline()?;
                for row in rows {
                    writer.write_str("  ")?;
                    writer.value(row)?;
                    writer.val_sep()?;
                    writer.newline()?;
                }
                writer.close_array()
            }
            Self::List(items) => writer.value(items.as_slice()),
            Self::Flag(flag) => writer.value(flag),
            Self::Table(entries) => {
                writer.open_inline_table()?;
                for (position, (key, entry)) in entries.iter().enumerate() {
                    writer.write_str(if position == 0 { " " } else { ", " })?;
                    writer.key(key.as_str())?;
                    writer.write_str(" = ")?;
                    writer.value(entry)?;
                }
                writer.space()?;
                writer.close_inline_table()
            }
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.value(self)
    }
}

impl Blueprint {
    pub fn new(description: &str) -> Self {
        let mut blueprint = Self(String::new());
        blueprint.set("version", Entry::number(1)).set("description", description);
        blueprint
    }

    pub fn set(&mut self, key: &str, value: impl Into<Entry>) -> &mut Self {
        self.line(|text| {
            text.key(key)?;
            text.space()?;
            text.keyval_sep()?;
            text.space()?;
            text.value(value.into())
        })
    }

    pub fn table(&mut self, name: &str) -> &mut Self {
        self.line(|text| {
            text.newline()?;
            text.open_table_header()?;
            text.key(name)?;
            text.close_table_header()
        })
    }

    pub fn comment(&mut self, comment: &str) -> &mut Self {
        self.line(|text| {
            text.open_comment()?;
            text.space()?;
            text.push_str(&crate::base::text::printable(comment));
            Ok(())
        })
    }

    fn line(&mut self, write: impl FnOnce(&mut String) -> fmt::Result) -> &mut Self {
        write(&mut self.0).and_then(|()| self.0.newline()).expect("writing to a string cannot fail");
        self
    }

    pub fn into_text(self) -> String {
        self.0
    }
}
