//! Runs shell commands in a fresh folder, with `tarpit` on the path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const TARPIT: &str = env!("CARGO_BIN_EXE_tarpit");

pub type Row = BTreeMap<String, String>;

pub fn parse_csv(text: &str) -> Vec<Row> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// A file of the repository.
pub fn source(path: &str) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// The rows of a file of cases in `tests/cases`, of which there are some.
pub fn cases(path: &str) -> Vec<Row> {
    let cases = parse_csv(&source(&format!("tests/cases/{path}")));
    assert!(!cases.is_empty(), "`{path}` has no cases");
    cases
}

pub fn quote(text: &str) -> String {
    shlex::try_quote(text).unwrap().into_owned()
}

pub struct Shell(tempfile::TempDir);

#[derive(Debug)]
pub struct Done {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Shell {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `$ROOT` is the repository.
    pub fn command(&self, line: &str) -> Command {
        let path = format!("{}:{}", Path::new(TARPIT).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(&self.0).env("PATH", path).env("ROOT", ROOT);
        command
    }

    pub fn run(&self, line: &str) -> Done {
        let output = self.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Done { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let done = self.run(line);
        assert_eq!(done.status, Some(0), "{line}\n{}{}", done.stdout, done.stderr);
        done.stdout
    }

    #[track_caller]
    pub fn rows(&self, line: &str) -> Vec<Row> {
        parse_csv(&self.ok(line))
    }

    /// The given columns of each row, joined by spaces.
    #[track_caller]
    pub fn cells(&self, line: &str, columns: &[&str]) -> Vec<String> {
        let cells = |row: &Row| columns.iter().map(|&column| row[column].as_str()).collect::<Vec<_>>().join(" ");
        self.rows(line).iter().map(cells).collect()
    }

    /// Checks that a command is refused, with a message that holds each of `words`.
    #[track_caller]
    pub fn refused(&self, line: &str, words: &[&str]) {
        let done = self.run(line);
        assert_eq!(done.status, Some(2), "{line}\n{}{}", done.stdout, done.stderr);
        assert!(done.stderr.contains("error: ") && done.stdout.is_empty(), "{line}\n{}{}", done.stdout, done.stderr);
        for word in words {
            assert!(done.stderr.contains(word), "{line}\nno `{word}` in: {}", done.stderr);
        }
    }
}

/// An npy file of doubles, which are given in the order that the file keeps.
pub fn npy(shape: &[usize], is_fortran: bool, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    let axes: String = shape.iter().map(|len| format!("{len}, ")).collect();
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{:117}\n", format!("{{'descr': '<f8', 'fortran_order': {order}, 'shape': ({axes}), }}"));
    let start = b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.into_bytes());
    start.chain(values.into_iter().flat_map(f64::to_le_bytes)).collect()
}
