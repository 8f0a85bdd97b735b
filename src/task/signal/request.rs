//! Which arrays of an archive are the signal.

/// What a model asks of an archive.
#[derive(Clone, PartialEq, Eq)]
pub enum Request {
    /// The one array, or else that named `x`.
    Plain,
    Named(Vec<Requested>),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Requested {
    pub name: String,
    /// If so, the shape `[1, N]` is N steps in a batch of one.
    pub is_scalar: bool,
}
