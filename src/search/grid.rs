//! The rows of a command, each made when it is needed, so that many take no more memory than few.

use super::Search;
use crate::base::error::Result;
use crate::model::Params;
use crate::number::Precision;

pub trait Rows: Send + Sync + 'static {
    fn count(&self) -> usize;

    fn get(&self, index: usize) -> Search;
}

impl Rows for [Search] {
    fn count(&self) -> usize {
        self.len()
    }

    fn get(&self, index: usize) -> Search {
        self[index].clone()
    }
}

/// Every `of`th row, from that at `first`.
#[derive(Clone, Copy)]
pub struct Shard {
    pub first: usize,
    pub of: usize,
}

/// By model, then params, precision and seed.
pub struct Grid {
    /// A checked search of each model, and the params to give it.
    models: Vec<(Search, Vec<Params>)>,
    precisions: Vec<Precision>,
    seeds: Vec<u64>,
    pub shard: Shard,
}

impl Grid {
    /// Refuses the whole if any row could not be run.
    pub fn new(models: Vec<(Search, Vec<Params>)>, precisions: &[Precision], seeds: &[u64]) -> Result<Self> {
        for ((base, _), precision) in itertools::iproduct!(&models, precisions) {
            let mut search = base.clone();
            search.precision = precision.clone();
            search.checked()?;
        }
        Ok(Self { models, precisions: precisions.to_vec(), seeds: seeds.to_vec(), shard: Shard { first: 0, of: 1 } })
    }

    /// One search for each model.
    pub fn models(&self) -> impl Iterator<Item = &Search> {
        self.models.iter().map(|model| &model.0)
    }
}

impl Rows for Grid {
    fn count(&self) -> usize {
        let all =
            self.models.iter().map(|model| model.1.len()).sum::<usize>() * self.precisions.len() * self.seeds.len();
        all.saturating_sub(self.shard.first).div_ceil(self.shard.of)
    }

    fn get(&self, index: usize) -> Search {
        let index = self.shard.first + index * self.shard.of;
        let (rest, seed) = (index / self.seeds.len(), self.seeds[index % self.seeds.len()]);
        let (mut rest, precision) = (rest / self.precisions.len(), &self.precisions[rest % self.precisions.len()]);
        for (base, params) in &self.models {
            if let Some(params) = params.get(rest) {
                let mut search = base.clone().seed(seed);
                (search.params, search.precision) = (params.clone(), precision.clone());
                return search;
            }
            rest -= params.len();
        }
        unreachable!("row {index} is past the last")
    }
}
