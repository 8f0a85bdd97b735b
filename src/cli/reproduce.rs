//! `tarpit reproduce`

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use clap::Args;

use super::progress::Progress;
use super::say;
use crate::base::builtin;
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use crate::base::text_file;
use crate::number::expand_braces;
use crate::report::study;

/// Test each claim of Weiss, Goldberg and Yahav (2018), and write the results, figures and a page
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit reproduce -o results")]
pub struct Reproduce {
    /// The folder to write to
    #[arg(short, long, value_name = "FOLDER", default_value = "reports")]
    output: PathBuf,

    /// Train the networks again, into FOLDER/trained, and use those
    #[arg(long)]
    retrain: bool,

    /// Run this edited copy of `data/reproduce.md.jinja` in place of the built-in one
    #[arg(long, value_name = "FILE")]
    study: Option<PathBuf>,
}

/// The folders within the output that the study's commands write to.
const FOLDERS: [&str; 2] = ["models", "trained"];

impl Reproduce {
    pub fn run(self) -> Result<()> {
        let built_in = || Ok(builtin::file("reproduce.md.jinja").expect("the study is built in").to_owned());
        let template = self.study.as_deref().map_or_else(built_in, text_file::read)?;
        let unwritable = |cause| Error::io("write", &self.output, &cause);
        std::fs::create_dir_all(&self.output).map_err(unwritable)?;
        // Nothing replaces an old result until all are done.
        let staging = tempfile::Builder::new().prefix(".tarpit").tempdir_in(&self.output).map_err(unwritable)?;
        FOLDERS.iter().try_for_each(|name| std::fs::create_dir(staging.path().join(name))).map_err(unwritable)?;

        let (folder, progress) = (staging.path().to_owned(), Mutex::new((Progress::endless("commands"), 0)));
        let page = study::render(&template, self.retrain, staging.path(), move |line| {
            {
                let (progress, started) = &mut *progress.lock().unwrap_or_else(PoisonError::into_inner);
                *started += 1;
                progress.show(*started, &format!("tarpit {line}"));
            }
            run_line(line, &folder)
        })?;
        std::fs::write(staging.path().join("README.md"), page).map_err(unwritable)?;
        move_files(staging.path(), &self.output).map_err(unwritable)?;
        say(&format!("wrote {}", self.output.join("README.md").display()));
        Ok(())
    }
}

/// Runs this program in `folder` as a shell would run `line`, and gives what it prints.
fn run_line(line: &str, folder: &Path) -> Result<String> {
    let words = shlex::split(line).unwrap_or_default();
    let (names, flags) = words.split_at(words.iter().position(|word| word.starts_with('-')).unwrap_or(words.len()));
    let names = names.iter().map(|name| expand_braces(name)).collect::<Result<Vec<_>>>()?.concat();
    let done = std::env::current_exe()
        .and_then(|program| Command::new(program).args(names).args(flags).current_dir(folder).output());
    let done = done.map_err(|cause| Error::io("run", Path::new("tarpit"), &cause))?;
    if !done.status.success() {
        bail!("`tarpit {}` failed: {}", shorten(line, 80), String::from_utf8_lossy(&done.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&done.stdout).into_owned())
}

fn move_files(from: &Path, to: &Path) -> std::io::Result<()> {
    for entry in std::fs::read_dir(from)? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        std::fs::create_dir_all(to)?;
        if path.is_dir() { move_files(&path, &to.join(name)) } else { std::fs::rename(path, to.join(name)) }?;
    }
    Ok(())
}
