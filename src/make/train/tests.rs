//! Gradients against finite differences, and the forward pass against the engine.

use super::{Corpus, Equations, Settings, Trainer};
use crate::base::error::Place;
use crate::exec::{self, Engine, Isa, Settings as RunSettings};
use crate::model::Model;
use crate::number::{Op, Precision, Role};

const SETTINGS: Settings = Settings {
    hidden: 6,
    max: 5,
    seed: 1,
    updates: 1,
    batch: 1,
    rate: 0.01,
    final_rate: 0.01,
    grow: 0,
    keeps_best: false,
    keeps_going: false,
};
const WORD: [usize; 5] = [0, 0, 1, 0, 1];

/// A batch of words of unlike lengths has the sum of their gradients, and the same bits on every instruction set.
fn check_batch(trainer: &mut Trainer<'_>) {
    let words: Vec<Vec<usize>> = (0..19).map(|index| WORD[..index % 6].to_vec()).collect();
    let mut differentiate = |words: &[Vec<usize>], isa| {
        let mut gradient = vec![0.0; trainer.weights.len()];
        trainer.isa = isa;
        let loss = trainer.differentiate(words, &mut gradient);
        gradient.push(loss);
        gradient
    };
    let together = differentiate(&words, Isa::best());
    assert!(Isa::available().all(|isa| differentiate(&words, isa) == together));
    let alone: Vec<_> = words.chunks(1).map(|word| differentiate(word, Isa::best())).collect();
    for (index, got) in together.into_iter().enumerate() {
        let want: f64 = alone.iter().map(|gradient| gradient[index]).sum();
        assert!((got - want).abs() < 1e-3 * (1.0 + want.abs()), "{}: {got}, not {want}", trainer.equations.name);
    }
}

fn check(equations: &Equations) {
    let corpus = Corpus::open("anbn", SETTINGS.max).unwrap();
    let mut trainer = Trainer::new(equations, &corpus, &SETTINGS).unwrap();
    check_batch(&mut trainer);
    let model = Model::from_text(&trainer.file("", "anbn", None)).unwrap();
    let mut weights = trainer.weights.clone();
    let mut loss = |weights: &[f64]| {
        let mut gradient = vec![0.0; weights.len()];
        trainer.network.load(weights);
        trainer.network.forward(&WORD);
        (trainer.network.backward(&WORD, &mut gradient), gradient)
    };
    let (cost, gradient) = loss(&weights);
    for (index, slope) in gradient.into_iter().enumerate() {
        let mut moved = |by: f64| {
            weights[index] += by;
            loss(&weights).0
        };
        let difference = (moved(1e-6) - moved(-2e-6)) / 2e-6;
        moved(1e-6);
        assert!(
            (difference - slope).abs() < 1e-6 * (1.0 + slope.abs()),
            "{}: {slope}, not {difference}",
            equations.name
        );
    }

    let (tape, mut want) =
        (model.0.tape(&model.0.params, &[&"fp64".parse::<Precision>().unwrap().in_role(Role::Final)]).unwrap(), 0.0);
    let word = WORD.into_iter().collect();
    exec::trace(
        &tape,
        RunSettings { engine: Engine::Reference, ..RunSettings::default() },
        exec::Input::Word(&word),
        &[tape.runs[0].variable("y").unwrap()],
        |sample| {
            let total: f64 = sample.values.iter().map(|logit| logit.approximate().exp()).sum();
            want += total.ln() - sample.values[WORD.get(sample.step as usize).map_or(2, |next| *next)].approximate();
            Ok(())
        },
    )
    .unwrap();
    assert!((cost - want).abs() < 1e-4, "{}: {cost}, not {want}", equations.name);
}

#[test]
fn every_operation() {
    let has_gradient = |op: Op| !matches!(op, Op::Round | Op::Trunc | Op::Ceil | Op::Sign);
    let functions = Op::calls().filter(|call| call.1.entry().operands == 1 && has_gradient(call.1));
    let functions = functions
        .map(|(name, op)| format!("{name}({})", if op.entry().has_poles { "0.5 + 0.25 * tanh(g)" } else { "g" }));
    let others = ["-g", "g - b", "g * h", "g * g", "b / (3 + g)", "min(g, b)", "max(g, b)", "U @ g", "g * fixed"];
    let scalars = ["sum(g)", "min(g)", "max(g)", "g[1]", "sum(g[1:]) * x[0]"].map(|scalar| format!("{scalar} * b"));
    let shaped = [
        "(g * g + 1) ** b",
        "(g + 5) % (b + 2)",
        "fma(g, b, h)",
        "atan2(g, b + 2)",
        "where(g > 0, g * b, h)",
        "outer(g, b) @ h",
        "sum(outer(g, h).T * b[:, None], axis=0)",
        "max(outer(g, b), axis=1)",
        "concat(g[1:], [b[0]])",
        "(outer(g, b) @ outer(b, g))[:, 1]",
    ];
    for term in functions.chain(others.map(str::to_owned)).chain(scalars).chain(shaped.map(str::to_owned)) {
        let text = format!("state h, fixed = 2; g = W @ x + U @ h + b; h = tanh(g + {term})");
        check(&Equations { name: term, source: Place::new("cell", text) });
    }
}

#[test]
fn every_built_in_cell() {
    let cells = crate::base::builtin::CELLS.names().into_iter().map(|name| Equations::open(name).unwrap());
    // The others take samples, and have no matrix by which to read symbols.
    let trainable: Vec<_> = cells.filter(|cell| cell.source.text().contains("@ x")).collect();
    assert!(!trainable.is_empty());
    trainable.iter().for_each(check);
}
