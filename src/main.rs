//! The `tarpit` command.

fn main() -> std::process::ExitCode {
    let program = std::env::current_exe().unwrap_or_else(|_| "tarpit".into());
    tarpit::cli::run(std::env::args_os().collect(), &[program.into()]).into()
}
