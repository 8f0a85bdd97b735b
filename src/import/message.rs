//! What an import tells the user.

use itertools::Itertools;

use crate::base::error::Error;
use crate::base::text::shorten;

pub enum Note {
    Took(String),
    LeftOut(String),
    Remark(String),
}

impl Note {
    pub fn softmax_left_out(name: &str) -> Self {
        Self::LeftOut(format!("the softmax {}, since `logits` are what goes into one", quoted(name)))
    }
}

/// Every refusal of a network from Keras. `sign` is how the file shows that it is one.
pub fn keras_refusal(sign: &str) -> Error {
    Error::new(format!(
        "{sign}. Networks from Keras are not read from files; export the model to ONNX, or in Python, give it to \
         `tarpit.from_keras` and `save` what that returns"
    ))
}

/// A name from the file, for a message.
pub fn quoted(name: &str) -> String {
    format!("`{}`", shorten(name, 100))
}

/// The first names of many, for a message.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>, most: usize) -> String {
    let names = names.into_iter().unique().collect_vec();
    let more = if names.len() > most { format!(" and {} more", names.len() - most) } else { String::new() };
    names.into_iter().take(most).map(quoted).join(", ") + &more
}
