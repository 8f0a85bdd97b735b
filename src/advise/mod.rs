//! What to do about a threshold: `explain` says why a row fails and what would mend it, and `minimize` finds the cheapest
//! precision that holds. Both hand a `survey` of the model's parts to the search of `mix`, which runs its `trials`.

mod caveat;
pub mod explain;
pub mod filter;
pub mod footprint;
pub mod headroom;
pub mod lasting;
mod layer;
pub mod minimize;
mod mix;
mod part;
mod survey;
mod trend;
pub mod trials;
