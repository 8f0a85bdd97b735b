//! Trains a next-symbol predictor on a task's members.
//!
//! All arithmetic is in a fixed order, with no function of the system's library, so a seed gives the same weights on
//! every machine. One word runs in `f64`, through `gradient`; a `batch` runs in `f32`.

mod adam;
mod batch;
mod corpus;
mod gradient;
mod lane;
mod lane_tape;
mod members;
mod shapes;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use adam::Adam;
use batch::Batch;
pub use corpus::Corpus;
use corpus::uniform;
use gradient::Network;
use itertools::Itertools;
use lane::WORDS;
use pxfm::{f_exp, f_log};
use shapes::Shapes;

use crate::base::alphabet::END;
use crate::base::builtin::CELLS;
use crate::base::error::{Place, Result, bail};
use crate::base::{document, text};
use crate::exec::Isa;
use crate::model::blueprint::{Blueprint, Entry};
use crate::model::{Model, parse_equations, tensors};
use crate::number::random::Stream;
use crate::number::{Precision, Role};

const MAX_WEIGHTS: usize = 1_000_000;
/// The most numbers kept for the backward pass of one word, or of the words that run side by side.
const MAX_RECORD: u64 = 1 << 26;
/// How many updates lie between two tests for convergence.
pub const ROUND: u64 = 100;
/// The largest size of the first updates, if sizes grow.
const FIRST_SIZES: u64 = 5;

pub struct Settings {
    pub hidden: usize,
    /// The largest size to train on.
    pub max: u64,
    pub seed: u64,
    pub updates: u64,
    /// How many words each update has.
    pub batch: usize,
    /// That of the first update, and of the last.
    pub rate: f64,
    pub final_rate: f64,
    /// The update from which all sizes are trained on.
    pub grow: u64,
    pub keeps_best: bool,
    /// Whether it makes all its updates, and so tests only the last weights.
    pub keeps_going: bool,
}

impl Settings {
    fn rate_at(&self, update: u64) -> f64 {
        self.rate * f_exp(f_log(self.final_rate / self.rate) * update as f64 / self.updates as f64)
    }

    fn largest_at(&self, update: u64) -> u64 {
        if update >= self.grow {
            return self.max;
        }
        let grown = u128::from(self.max) * u128::from(update) / u128::from(self.grow);
        (grown as u64).max(FIRST_SIZES).min(self.max)
    }
}

/// The equations to train: a built-in cell, or a file of them.
pub struct Equations {
    pub name: String,
    source: Place,
}

/// How training stands after a round of updates.
#[derive(Clone, Copy)]
pub struct Round {
    pub updates: u64,
    /// The mean cross-entropy of a symbol during the round.
    pub loss: f64,
    pub converged: bool,
    /// The updates that the weights of the model have had, if they are not the last.
    pub kept: Option<u64>,
}

pub struct Trainer<'a> {
    equations: &'a Equations,
    corpus: &'a Corpus,
    settings: &'a Settings,
    shapes: Shapes,
    weights: Vec<f64>,
    network: Network,
    batch: Batch,
    isa: Isa,
}

impl Equations {
    pub fn open(name: &str) -> Result<Self> {
        let source = match CELLS.find(name, Path::new(""))? {
            Some(source) => source,
            None if name.contains(['/', '.']) || Path::new(name).exists() => document::read("cell", name.as_ref())?,
            None => bail!("`{name}` is neither a built-in cell nor a file; {}", text::suggest(name, CELLS.names())),
        };
        Ok(Self { name: name.to_owned(), source })
    }
}

impl<'a> Trainer<'a> {
    pub fn new(equations: &'a Equations, corpus: &'a Corpus, settings: &'a Settings) -> Result<Self> {
        let symbols = corpus.alphabet.0.len();
        let mut shapes = shapes::infer(&parse_equations(&equations.source)?, symbols, settings.hidden)?;
        shapes.extend([("Wy".to_owned(), vec![symbols + 1, settings.hidden]), ("by".to_owned(), vec![symbols + 1])]);
        let count = shapes.iter().map(|shape| shape.1.iter().product::<usize>()).sum();
        if count > MAX_WEIGHTS {
            bail!("this network has {count} weights, and the limit for training is 10^6; lower `--hidden`");
        }
        // As PyTorch starts a recurrent layer.
        let scale = (settings.hidden as f64).sqrt().recip();
        let stream = Stream::new(settings.seed, 0, 0);
        let weights = (0..count).map(|index| (2.0 * uniform(stream, index, 0) - 1.0) * scale).collect_vec();
        let (network, batch) = (Network::default(), Batch::default());
        let mut trainer = Self { equations, corpus, settings, shapes, weights, network, batch, isa: Isa::best() };
        let model = Model::from_text(&trainer.file("", "", None))?;
        let unpinned = "fp64".parse::<Precision>()?.in_role(Role::Final);
        trainer.network =
            Network::new(Arc::unwrap_or_clone(model.0.tape(&model.0.params, &[&unpinned])?), &trainer.shapes);

        let side_by_side = if settings.batch > 1 { WORDS } else { 1 };
        if corpus.longest() * trainer.network.width() * side_by_side > MAX_RECORD {
            bail!("a word of size {} would keep more than the limit of 2^26 numbers; lower `--max`", settings.max);
        }
        Ok(trainer)
    }

    /// The paper's 0.005, or less if the first block has too many lengths for that.
    fn threshold(&self) -> f64 {
        0.5 / self.settings.max.max(100) as f64
    }

    /// Makes updates on random members, until convergence or the end of the budget.
    pub fn run(&mut self, mut report: impl FnMut(&Self, Round) -> Result<()>) -> Result<Round> {
        let settings = self.settings;
        let (mut adam, mut gradient) = (Adam::new(self.weights.len()), vec![0.0; self.weights.len()]);
        let mut round = Round { updates: 0, loss: f64::NAN, converged: false, kept: None };
        let mut best: Option<(usize, u64, Vec<f64>)> = None;
        while round.updates < settings.updates && !round.converged {
            let (mut loss, mut symbols) = (0.0, 0);
            let until = settings.updates.min(round.updates + ROUND);
            for update in round.updates + 1..=until {
                let (stream, largest) = (Stream::new(settings.seed, update, 0), settings.largest_at(update));
                let draw = |index| self.corpus.draw(stream, index, settings.batch, largest);
                let words = (0..settings.batch).map(draw).collect_vec();
                let cost = self.differentiate(&words, &mut gradient);
                // Words on which the state blows up teach nothing.
                if cost.is_finite() && adam.update(&mut self.weights, &gradient, settings.rate_at(update)) {
                    loss += cost;
                    symbols += words.iter().map(|word| word.len() + 1).sum::<usize>();
                }
            }
            let fewest = best.as_ref().filter(|_| settings.keeps_best).map(|best| best.0);
            let mistakes = if settings.keeps_going && until < settings.updates { None } else { self.mistakes(fewest) };
            if let Some(mistakes) = mistakes.filter(|_| settings.keeps_best) {
                best = Some((mistakes, until, self.weights.clone()));
            }
            round = Round { updates: until, loss: loss / symbols as f64, converged: mistakes == Some(0), kept: None };
            report(self, round)?;
        }
        if let Some((_, updates, weights)) = best.filter(|best| best.1 < round.updates) {
            self.weights = weights;
            round.kept = Some(updates);
        }
        Ok(round)
    }

    /// The summed cross-entropy of `words`. Its gradient goes to `gradient`.
    fn differentiate(&mut self, words: &[Vec<usize>], gradient: &mut [f64]) -> f64 {
        self.network.load(&self.weights);
        if let [word] = words {
            self.network.forward(word);
            return self.network.backward(word, gradient);
        }
        self.batch.load(&self.network);
        gradient.fill(0.0);
        let mut loss = 0.0;
        for words in words.chunks(WORDS) {
            self.batch.forward(&self.network, &words.iter().map(Vec::as_slice).collect_vec(), self.isa);
            loss += self.batch.backward(&self.network, gradient, self.isa);
        }
        loss
    }

    /// How many of the corpus' trials fail, unless that is too many to matter: more than the `fewest` so far, or any at
    /// all if the best weights are not kept.
    fn mistakes(&mut self, fewest: Option<usize>) -> Option<usize> {
        let most = fewest.unwrap_or(if self.settings.keeps_best { usize::MAX } else { 0 });
        let threshold = self.threshold();
        // As the model file will have them.
        self.network.load(&self.weights.iter().map(|&weight| f64::from(weight as f32)).collect_vec());
        let mut mistakes = 0;
        if self.settings.batch > 1 {
            self.batch.load(&self.network);
            for trials in &self.corpus.trials()?.chunks(WORDS) {
                let trials = trials.collect_vec();
                self.batch.forward(&self.network, &trials.iter().map(|trial| &trial.word[..]).collect_vec(), self.isa);
                let passes = |lane: &usize| trials[*lane].passes(threshold, |step| self.batch.chances(*lane, step));
                mistakes += trials.len() - (0..trials.len()).filter(passes).count();
                if mistakes > most {
                    return None;
                }
            }
            // Only doubles, with a true exponential, may say that there are none.
            if mistakes > 0 {
                return Some(mistakes);
            }
        }
        for trial in self.corpus.trials()? {
            self.network.forward(&trial.word);
            mistakes += usize::from(!trial.passes(threshold, |step| self.network.chances(step)));
            if mistakes > most {
                return None;
            }
        }
        Some(mistakes)
    }

    /// The weights, rounded to fp32, as a safetensors file.
    pub fn safetensors(&self) -> Result<Vec<u8>> {
        let singles = self.weights.iter().map(|&weight| f64::from(weight as f32)).collect_vec();
        let mut rest = singles.as_slice();
        tensors::write(self.shapes.iter().map(|(name, dims)| {
            let values = rest.split_off(..dims.iter().product::<usize>()).expect("each weight has its numbers");
            (name.as_str(), dims.as_slice(), values)
        }))
    }

    /// The model file, with the weights rounded to fp32, or with the name of the file that has them.
    pub fn file(&self, description: &str, task: &str, weights_file: Option<&str>) -> String {
        let (Equations { name, source }, mut file) = (self.equations, Blueprint::new(description));
        match CELLS.get(name) {
            Some(_) => file.set("cell", name.as_str()),
            None => file.set("equations", source.text()),
        };
        let state = parse_equations(source).map(|cell| shapes::output(&cell).to_owned()).unwrap_or_default();
        let symbols = || self.corpus.alphabet.0.iter().map(String::as_str);
        file.set("alphabet", symbols().collect::<Entry>()).set("task", task);
        file.set("readout", &*format!("Wy @ {state} + by")).set("logits", symbols().chain([END]).collect::<Entry>());
        file.set("threshold", Entry::number(self.threshold()));
        if let Some(name) = weights_file {
            file.set("weights", name);
            return file.into_text();
        }
        file.table("weights");
        let mut numbers = self.weights.iter().map(|&weight| Entry::number(format!("{:?}", weight as f32)));
        for (name, dims) in &self.shapes {
            let mut row = |len: usize| numbers.by_ref().take(len).collect::<Entry>();
            file.set(
                name,
                if let [rows, columns] = dims[..] { (0..rows).map(|_| row(columns)).collect() } else { row(dims[0]) },
            );
        }
        file.into_text()
    }
}
