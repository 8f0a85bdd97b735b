//! The words of every size as one tree, in which a shared prefix is one path.

use itertools::Itertools;
use rug::Integer;

use crate::judge::Criterion;
use crate::search::finding::Failure;
use crate::search::walk::Unit;
use crate::task::{Block, Language, Pattern};

/// The words that a search judges.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    /// The members, then any near misses.
    pub patterns: &'a [Pattern],
    pub members: usize,
    /// The first block whose symbols determine the rest of a word.
    pub determined_from: Option<usize>,
}

impl<'a> Words<'a> {
    pub fn new(language: &'a Language, criterion: Criterion) -> Self {
        let judged = if criterion == Criterion::Decide { language.patterns.len() } else { language.members };
        let determined_from = language.determined_from.filter(|_| criterion == Criterion::Predict);
        Self { patterns: &language.patterns[..judged], members: language.members, determined_from }
    }

    pub fn failure(&self, size: Integer, pattern: usize, is_invalid: bool) -> Failure {
        let word = self.patterns[pattern].at(&size);
        Failure { size, word, is_member: pattern < self.members, pattern: Some(pattern), is_invalid, departed: None }
    }

    pub fn unit(&self, position: usize, block: &'a Block) -> Unit<'a> {
        Unit { symbols: &block.symbols, determines: self.determined_from.is_some_and(|from| position >= from) }
    }

    /// The blocks of one word, with their counts.
    pub fn spell(self, pattern: usize, n: u64) -> impl Iterator<Item = (Unit<'a>, u64)> {
        self.patterns[pattern]
            .blocks
            .iter()
            .enumerate()
            .map(move |(position, block)| (self.unit(position, block), block.count(n)))
    }
}

/// A stretch of input that follows that of its parent.
pub struct Node<'a> {
    pub parent: usize,
    pub unit: Unit<'a>,
    /// The count is that of this block.
    pub block: Block,
    /// Whether the input before it is the same for every size. If so, each size carries on from the last.
    pub is_trunk: bool,
    /// The patterns that end here.
    pub ends: Vec<usize>,
}

/// Nodes, each after its parent. The first is the empty word.
pub struct Plan<'a> {
    pub nodes: Vec<Node<'a>>,
    /// The last size for which the same patterns have words.
    pub until: u64,
}

impl<'a> Plan<'a> {
    /// The plan for sizes from `n`.
    pub fn new(words: Words<'a>, n: u64) -> Self {
        let (present, later): (Vec<usize>, Vec<usize>) =
            (0..words.patterns.len()).partition(|&word| words.patterns[word].least_size() <= n);
        let until = later.iter().map(|&word| words.patterns[word].least_size() - 1).min().unwrap_or(u64::MAX);
        let counted = |slope, offset| Block { symbols: Vec::new(), slope, offset };
        let root = Node {
            parent: 0,
            unit: Unit { symbols: &[], determines: false },
            block: counted(0, 0),
            is_trunk: true,
            ends: Vec::new(),
        };
        let mut nodes = vec![root];

        // Each entry: a node, how many blocks lead to it, and the words that pass through it.
        let mut pending = vec![(0, 0, present)];
        while let Some((from, position, through)) = pending.pop() {
            let block = |word: &usize| words.patterns[*word].blocks.get(position);
            let (mut longer, ends): (Vec<usize>, _) = through.into_iter().partition(|word| block(word).is_some());
            nodes[from].ends = ends;
            longer.sort_by_key(|word| block(word).map(|block| (&block.symbols, block.slope, block.offset)));
            let mut previous: Option<(&Block, usize)> = None;
            for (this, group) in &longer.iter().chunk_by(|word| block(word)) {
                let Some(this) = this else { continue };
                // `b^(n+1)` is `b^n` and then one more.
                let (parent, block) = match previous {
                    Some((last, node)) if (&last.symbols, last.slope) == (&this.symbols, this.slope) => {
                        (node, counted(0, this.offset - last.offset))
                    }
                    _ => (from, counted(this.slope, this.offset)),
                };
                let is_trunk = nodes[parent].is_trunk && nodes[parent].block.slope == 0;
                nodes.push(Node { parent, unit: words.unit(position, this), block, is_trunk, ends: Vec::new() });
                previous = Some((this, nodes.len() - 1));
                pending.push((nodes.len() - 1, position + 1, group.copied().collect()));
            }
        }
        Self { nodes, until }
    }

    /// Whether what follows the trunks is the same for every size.
    pub fn has_constant_tails(&self) -> bool {
        self.nodes.iter().all(|node| node.is_trunk || node.block.slope == 0)
    }
}
