//! `tarpit completions` and `tarpit man`

use std::path::{Path, PathBuf};

use clap::{Args, Command};
use tarpit::Error;

use super::console::print;

/// Print a shell's completions
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit completions bash > tarpit.bash
  tarpit completions zsh > _tarpit")]
pub struct CompletionsFlags {
    /// The shell
    #[arg(value_enum)]
    shell: clap_complete::Shell,
}

impl CompletionsFlags {
    pub fn run(self, mut command: Command) -> Result<(), Error> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "tarpit", &mut script);
        print(&String::from_utf8_lossy(&script))
    }
}

/// Print the man page, or write one for each command
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit man > tarpit.1
  tarpit man -o man1")]
pub struct ManFlags {
    /// Write every page to this folder
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
}

impl ManFlags {
    pub fn run(self, command: Command) -> Result<(), Error> {
        let written = match &self.output {
            Some(folder) => std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder)),
            None => clap_mangen::Man::new(command).render(&mut std::io::stdout()),
        };
        written.map_err(|cause| Error::io("write", self.output.as_deref().unwrap_or(Path::new("stdout")), &cause))
    }
}
