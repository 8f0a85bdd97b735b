//! The flags that say how to compute, which several commands share.

use clap::Args;

use super::warn;
use crate::base::error::{Error, Result};
use crate::exec::Engine;
use crate::number::{Precision, parse_precisions};

#[derive(Args)]
pub struct Arithmetic {
    #[command(flatten)]
    precisions: Precisions,

    /// How to compute. Every engine gives the same results
    #[arg(long, value_enum, default_value_t)]
    pub engine: Engine,
}

impl Arithmetic {
    pub fn precisions(&self) -> Result<Vec<Precision>> {
        self.precisions.admitted_by(self.engine)
    }
}

#[derive(Args)]
pub struct Precisions {
    /// Precisions, such as `bf16,q7.8,fp32+store=fp16,e5m{2..10}` (`tarpit formats` lists the formats)
    #[arg(short = 'p', long = "precision", value_name = "PRECISIONS", required = true)]
    precisions: Vec<String>,
}

impl Precisions {
    pub fn admitted_by(&self, engine: Engine) -> Result<Vec<Precision>> {
        let precisions = parse_precisions(&self.precisions)?;
        precisions.iter().try_for_each(|precision| engine.admit(precision))?;
        if let Some(precision) = precisions.iter().find(|precision| precision.fused && precision.accumulator.is_some())
        {
            warn(&format!("in `{precision}`, `+fused` makes every sum exact, so `+acc` has no effect"));
        }
        Ok(precisions)
    }
}

#[derive(Args)]
pub struct Threads {
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Threads {
    /// Starts the pool, and tells its size.
    pub fn start(&self) -> Result<usize> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from)).build_global();
        pool.map_err(|cause| Error::new(format!("cannot start the threads ({cause}); lower `--threads`")))?;
        Ok(rayon::current_num_threads())
    }
}
