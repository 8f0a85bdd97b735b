//! How a cell's gates are used: a file of `data/targets`.

use serde::Deserialize;

use crate::base::builtin::TARGETS;
use crate::base::error::{Error, Result, bail};
use crate::base::text::suggest;
use crate::task::automaton::Automaton;

/// Gate `g` has the weights `Wg`, `Ug` and `bg`, on the input, on `h`, and as a bias.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    #[serde(skip)]
    pub cell: String,
    pub(super) units: Units,
    /// The gates that compute a unit's threshold, and those held at their upper and lower limits.
    pub(super) test: Vec<String>,
    #[serde(default)]
    pub(super) open: Vec<String>,
    #[serde(default)]
    pub(super) shut: Vec<String>,
    pub(super) counter: Option<CounterGates>,
}

/// The gates of a unit that counts. Any others are held open.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CounterGates {
    pub keep: String,
    pub add: String,
    pub step: String,
}

/// What a unit's `h` is when it is off, and when it is on.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Units {
    /// 0 and tanh(1). The number inside the tanh is unbounded.
    Gated,
    /// -1 and 1.
    Tanh,
    /// 0 and 1, and unbounded above.
    Relu,
    /// 0 and 1, and linear between.
    Satlin,
}

impl Target {
    pub fn open(cell: &str) -> Result<Self> {
        let Some(file) = TARGETS.get(cell) else {
            bail!("cannot compile into `{cell}`; {}", suggest(cell, TARGETS.names()));
        };
        let target: Self = toml::from_str(file.text()).map_err(|cause| Error::new(cause.message()).at(&file))?;
        Ok(Self { cell: cell.to_owned(), ..target })
    }

    /// Refuses a machine that the cell cannot hold.
    pub(super) fn admit(&self, automaton: &Automaton) -> Result<()> {
        let those = |kinds: &[Units]| {
            let fits = |name: &&str| Self::open(name).is_ok_and(|target| kinds.contains(&target.units));
            TARGETS.names().into_iter().filter(fits).collect::<Vec<_>>().join("` or `")
        };
        let (cell, counting) = (&self.cell, [Units::Gated, Units::Relu]);
        if !automaton.counters.is_empty() && !counting.contains(&self.units) {
            bail!(
                "`{cell}` cannot hold a counter: its state is bounded, so it could count only by using up precision; compile into `{}`",
                those(&counting)
            );
        }
        if !automaton.stacks.is_empty() && self.units != Units::Satlin {
            bail!(
                "`{cell}` cannot hold a stack, which needs a unit that is linear from 0 to 1 and flat outside; compile into `{}`",
                those(&[Units::Satlin])
            );
        }
        Ok(())
    }
}
