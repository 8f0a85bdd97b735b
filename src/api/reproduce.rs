//! `reproduce`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};

use super::monitor::{Monitor, Progress, REFRESH};
use super::workers::with_pool;
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use crate::base::{builtin, text_file};
use crate::exec::Deadline;
use crate::number::expand_braces;
use crate::report::study;

/// Tests each claim of Weiss, Goldberg and Yahav (2018), and writes the results, figures and a page.
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct Reproduce {
    /// The folder to write to
    #[arg(short, long, value_name = "FOLDER", default_value_os_t = Reproduce::default().output)]
    pub output: PathBuf,
    /// Train the networks again, into FOLDER/learned, and use those
    #[arg(long)]
    pub retrain: bool,
    /// Run this edited copy of `data/reproduce.md.jinja` in place of the built-in one
    #[arg(long, value_name = "FILE")]
    pub study: Option<PathBuf>,
    /// The program that runs the study's commands, and any arguments that go before theirs. The default is `tarpit`.
    #[arg(skip)]
    pub program: Vec<OsString>,
}

impl Default for Reproduce {
    fn default() -> Self {
        Self { output: "reports".into(), retrain: false, study: None, program: vec!["tarpit".into()] }
    }
}

/// The folders within the output that the study's commands write to.
const FOLDERS: [&str; 4] = ["models", "trained", "learned", SCRATCH];
/// The one among them that is not kept.
const SCRATCH: &str = "scratch";

impl Reproduce {
    /// Once it is cancelled, it starts no more commands, and waits for those that are running.
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<()> {
        let built_in = || Ok(builtin::file("reproduce.md.jinja").expect("the study is built in").to_owned());
        let template = self.study.as_deref().map_or_else(built_in, text_file::read)?;
        let unwritable = |cause| Error::io("write", &self.output, &cause);
        std::fs::create_dir_all(&self.output).map_err(unwritable)?;
        let deadline = Deadline::new(None, monitor.cancel_flag());
        // Nothing replaces an old result until all are done.
        let staging = tempfile::Builder::new().prefix(".tarpit").tempdir_in(&self.output).map_err(unwritable)?;
        FOLDERS.iter().try_for_each(|name| std::fs::create_dir(staging.path().join(name))).map_err(unwritable)?;

        let page = self.render(&template, staging.path(), &deadline, monitor)?;
        std::fs::write(staging.path().join("README.md"), page).map_err(unwritable)?;
        std::fs::remove_dir_all(staging.path().join(SCRATCH)).map_err(unwritable)?;
        move_files(staging.path(), &self.output).map_err(unwritable)?;
        monitor.note(&format!("wrote {}", self.output.join("README.md").display()));
        Ok(())
    }

    /// Renders the study on a pool, while this thread tells the monitor of each command that starts.
    fn render(&self, template: &str, folder: &Path, deadline: &Deadline, monitor: &mut dyn Monitor) -> Result<String> {
        let (starting, started) = mpsc::channel();
        let run = {
            let (program, folder, deadline) = (self.program.clone(), folder.to_owned(), deadline.clone());
            move |line: &str| {
                deadline.check().map_err(|_| Error::interrupted())?;
                _ = starting.send(format!("tarpit {line}"));
                run_line(&program, line, &folder)
            }
        };
        let mut progress = Progress::new(None, "commands");
        let mut page = Err(Error::interrupted());
        with_pool(None, |pool| {
            pool.in_place_scope(|scope| {
                scope.spawn(|_| page = study::render(template, self.retrain, folder, run));
                loop {
                    monitor.progress(&progress);
                    match started.recv_timeout(REFRESH) {
                        Ok(message) => progress = Progress { done: progress.done + 1, message, ..progress },
                        Err(RecvTimeoutError::Timeout) => {}
                        Err(RecvTimeoutError::Disconnected) => return Ok(()),
                    }
                }
            })
        })?;
        deadline.check().map_err(|_| Error::interrupted())?;
        page
    }
}

/// Runs `program` in `folder` as a shell would run `line`, and gives what it prints.
fn run_line(program: &[OsString], line: &str, folder: &Path) -> Result<String> {
    let Some((program, first_arguments)) = program.split_first() else { bail!("no program is given to run the study") };
    let words = shlex::split(line).unwrap_or_default();
    let (names, flags) = words.split_at(words.iter().position(|word| word.starts_with('-')).unwrap_or(words.len()));
    let names = names.iter().map(|name| expand_braces(name)).collect::<Result<Vec<_>>>()?.concat();
    let done = Command::new(program).args(first_arguments).args(names).args(flags).current_dir(folder).output();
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
