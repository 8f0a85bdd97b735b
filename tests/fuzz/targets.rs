//! What each target of `fuzz/` does with its bytes. A panic is a fault, and an error is not.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::base::alphabet::Alphabet;
use crate::base::error::{Place, Result};
use crate::base::text::is_control;
use crate::import::{self, Nonlinearity, Options};
use crate::model::Model;
use crate::number::{MAX_ROWS, Precision, parse_precisions};
use crate::task::automaton::{self, Interpreter};
use crate::task::{Pattern, Word, signal};

/// Whatever the input, its error must be safe to print.
fn accepted<T>(result: Result<T>) -> Option<T> {
    let check = |shown: String| {
        assert!(!shown.is_empty() && !shown.contains(|c| is_control(c) && c != '\n'), "unsafe to print: {shown:?}");
    };
    result.map_err(|error| check(error.to_string())).ok()
}

/// A list of precisions. Each is displayed as text that means the same.
pub fn precisions(bytes: &[u8]) {
    let Some(list) = accepted(parse_precisions(&[String::from_utf8_lossy(bytes)])) else { return };
    assert!((1..=MAX_ROWS).contains(&list.len()));
    for precision in list.iter().take(16) {
        let again: Precision = precision.to_string().parse().expect("a displayed precision parses");
        assert!(again.formats().eq(precision.formats()));
        precision.default_reference();
    }
}

/// Bare equations, as far as their tapes.
pub fn equations(bytes: &[u8]) {
    accepted(Model::from_equations(&String::from_utf8_lossy(bytes))).inspect(lower);
}

/// A model file, as far as its tapes.
pub fn models(bytes: &[u8]) {
    if let Some(model) = accepted(Model::from_text(&String::from_utf8_lossy(bytes))) {
        assert!(model.0.files.is_empty(), "text alone led to a file");
        lower(&model);
    }
}

fn lower(model: &Model) {
    // Every command refuses words to a model without an alphabet.
    let Some(model) = accepted(model.reading(model.0.alphabet.0.is_empty())) else { return };
    for precision in ["fp16", "q7.8:sr+fma+fused+acc=exact+store=e4m3fn"] {
        let precision = precision.parse().expect("a valid precision");
        accepted(model.0.tape(&model.0.params, &[&precision]));
    }
}

/// A pattern, or a word. A word that is spelt parses back to itself.
pub fn patterns(bytes: &[u8]) {
    let source = Place::new("pattern", String::from_utf8_lossy(bytes));
    for symbols in [["a", "b", "n", "(", "ab", "é"], ["a", "b", "{", "}", "1", "<empty>"]] {
        let alphabet = Alphabet(symbols.map(str::to_owned).into());
        let least = accepted(Pattern::parse(&source, &alphabet, "model")).map(|it| it.at(&it.least_size().into()));
        assert!(least.iter().flat_map(|word| &word.0).all(|block| block.1 >= 0));
        let Some(word) = accepted(Word::parse(&source, &alphabet)) else { continue };
        let again = Word::parse(&Place::new("word", word.spell(&alphabet)), &alphabet).expect("a spelt word parses");
        let [before, after] =
            [word, again].map(|word| word.0.into_iter().filter(|block| block.1 > 0).collect::<Vec<_>>());
        assert_eq!(before, after);
    }
}

/// A machine file. One that is accepted can read a word.
pub fn machines(bytes: &[u8]) {
    let file = Place::new("machine", String::from_utf8_lossy(bytes));
    let Some(mut machine) = accepted(automaton::file::read(&file)) else { return };
    machine.max_extra_steps = machine.max_extra_steps.min(100);
    let mut runner = Interpreter::new(&machine);
    let mut at = runner.start();
    for symbol in (0..machine.end()).cycle().take(8) {
        at = runner.read(&at, symbol).unwrap_or(at);
        runner.accepts(&at);
    }
}

/// A state dict in any container. A pickle is also tried inside a zip, whose checksums would stop a fuzzer.
pub fn pickle(bytes: &[u8]) {
    network(bytes);
    if bytes.starts_with(&[0x80]) {
        network(&zipped(bytes).expect("a zip can be written to memory"));
    }
}

fn zipped(pickle: &[u8]) -> zip::result::ZipResult<Vec<u8>> {
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("x/data.pkl", stored)?;
    zip.write_all(pickle)?;
    for key in 0..6 {
        zip.start_file(format!("x/data/{key}"), stored)?;
        zip.write_all(&0.5f32.to_le_bytes().repeat(128))?;
    }
    Ok(zip.finish()?.into_inner())
}

/// An ONNX model.
pub fn onnx(bytes: &[u8]) {
    if bytes.starts_with(&[0x08]) {
        network(bytes);
    }
}

/// The `config.json` or the `model.weights.h5` of a `.keras` file, with the rest from a sample; or a whole file.
pub fn keras(bytes: &[u8]) {
    if bytes.starts_with(b"PK") {
        return network(bytes);
    }
    let member = if bytes.starts_with(b"{") { "config.json" } else { "model.weights.h5" };
    network(&in_keras_file(member, bytes).expect("a zip can be written to memory"));
}

fn in_keras_file(member: &str, bytes: &[u8]) -> zip::result::ZipResult<Vec<u8>> {
    let mut sample = zip::ZipArchive::new(Cursor::new(include_bytes!("../imports/keras/block.keras")))?;
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["metadata.json", "config.json", "model.weights.h5"] {
        zip.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
        if name == member {
            zip.write_all(bytes)?;
        } else {
            std::io::copy(&mut sample.by_name(name)?, &mut zip)?;
        }
    }
    Ok(zip.finish()?.into_inner())
}

/// A TensorFlow Lite file.
pub fn tflite(bytes: &[u8]) {
    if bytes.get(4..8) == Some(b"TFL3") {
        network(bytes);
    }
}

/// What is imported is a valid model.
fn network(bytes: &[u8]) {
    let weights_name = "weights.safetensors".to_owned();
    let flags = crate::Import { activation: Some(Nonlinearity::Relu), ..Default::default() };
    let options = Options { flags, weights_name, ..Options::default() };
    let Some(imported) = accepted(import::read(bytes, None, &options)) else { return };
    let folder = tempfile::tempdir().expect("a temporary folder");
    std::fs::write(folder.path().join(&options.weights_name), imported.weights).expect("room for the weights");
    std::fs::write(folder.path().join("model.toml"), imported.text).expect("room for the model");
    Model::open_in("model.toml", folder.path()).expect("an imported model opens");

    let alphabet = ["a", "b", "c"].map(str::to_owned).into();
    let flags = crate::Import { head: Some("none".to_owned()), alphabet, ..options.flags.clone() };
    accepted(import::read(bytes, None, &Options { flags, ..options }));
}

/// A CSV, npy, WAV or FLAC file. One that is accepted gives a finite sample for each column at every step.
pub fn signals(bytes: &[u8]) {
    let Some(signal) = accepted(signal::of_bytes(bytes, &[])) else { return };
    let mut samples = signal.samples(signal.steps + 1, signal.columns.len(), 0);
    while let Some(row) = samples.step().expect("a signal that opened can be read") {
        assert!(row.len() == signal.columns.len() && row.iter().all(|sample| sample.is_finite()));
    }
    accepted(signal::of_bytes(bytes, &["2".to_owned(), "x".to_owned()]));
}

#[test]
fn seeds_and_past_faults_pass() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let seeds = std::fs::read_to_string(root.join("tests/fuzz/seeds.txt")).unwrap();
    for line in seeds.lines().filter(|line| !line.starts_with('#')) {
        let (name, folders) = line.split_once(' ').unwrap();
        let target = match name {
            "precisions" => precisions,
            "equations" => equations,
            "patterns" => patterns,
            "models" => models,
            "machines" => machines,
            "pickle" => pickle,
            "onnx" => onnx,
            "keras" => keras,
            "tflite" => tflite,
            "signals" => signals,
            _ => panic!("no target `{name}`"),
        };
        let entries = folders.split_whitespace().flat_map(|folder| root.join(folder).read_dir().unwrap());
        for path in entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
            println!("{name}: {}", path.display());
            target(&std::fs::read(path).unwrap());
        }
    }
}

#[test]
fn short_inputs_that_stand_for_huge_ones_are_refused() {
    let long = "1e999999,".repeat(20);
    let model = |rest: &str| Model::from_text(&format!("inputs = 1\nequations = 'state s'\n{rest}")).map(drop);
    let each = |line: fn(usize) -> String| (0..20).map(line).collect::<String>();
    let starts = Model::from_equations(&each(|k| format!("state s{k} = 7**999999\n")));
    let results = [
        parse_precisions(&[format!("fp16+{}{{1..99999}}=q1", "a".repeat(1000))]).map(drop),
        parse_precisions(&[format!("{}q{{1..99999}}", "{}".repeat(255))]).map(drop),
        Model::from_equations(&format!("state s; s = {}0", long.replace(',', "+"))).map(drop),
        starts.and_then(|model| model.0.constants(&model.0.params)).map(drop),
        model(&format!("weights.w = [{long}]")),
        model(&format!("weights.w = [{}]", "'1e999999',".repeat(20))),
        model(&format!("weights.s0 = [{}]", "'7**999999',".repeat(20))),
        model(&each(|k| format!("params.p{k} = 1e999999\n"))),
        Model::from_text("inputs = 4294967295\nequations = 'state s'").map(drop),
        signal::of_bytes(long.replace(',', "\n").as_bytes(), &[]).map(drop),
    ];
    for (case, result) in results.into_iter().enumerate() {
        assert!(result.is_err_and(|error| error.to_string().contains("the limit of")), "case {case}");
    }
}
