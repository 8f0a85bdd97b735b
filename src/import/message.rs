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

/// The refusal of Keras's other files. `sign` is how the file shows that it is one.
pub fn keras_refusal(sign: &str) -> Error {
    Error::new(format!(
        "{sign}. Of Keras's files, only the `.keras` of Keras 3 is read; load the model there and `save` it as one, or \
         export it to ONNX"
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
