//! The commands in the manual and in `--help` run, and print what the manual says.
//!
//! In a `console` block, `$ ` starts a command, and the lines up to the next are what it prints. A table, as
//! a terminal would show it, is compared with the CSV column by column. A block whose first line is
//! `# NAME.toml`, `.cell` or `.csv` is saved under that name.

use itertools::Itertools;
use rayon::prelude::*;

use crate::shell::{ROOT, Shell, parse_csv, source};

fn cells(line: &str) -> Vec<&str> {
    line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect()
}

fn run_command(shell: &Shell, page: &str, command: &str, want: &[&str]) {
    let done = shell.run(command);
    let context = format!("{page}: {command}\n{}{}", done.stdout, done.stderr);
    if want.first().is_some_and(|line| line.starts_with("error: ")) {
        return assert_eq!(done.stderr.lines().collect_vec(), want, "{context}");
    }
    assert_eq!(done.status, Some(0), "{context}");
    if want.is_empty() || done.stdout.lines().eq(want.iter().copied()) {
        return;
    }
    assert!(done.stdout.lines().next().is_some_and(|header| !header.contains(' ')), "{context}");
    let (columns, rows) = (cells(want[0]), parse_csv(&done.stdout));
    let shown = rows.iter().map(|row| {
        let cell = |column: &&str| row.get(*column).unwrap_or_else(|| panic!("no column `{column}` in {context}"));
        columns.iter().map(cell).map(String::as_str).filter(|cell| !cell.is_empty()).collect_vec()
    });
    assert_eq!(shown.collect_vec(), want[1..].iter().map(|line| cells(line)).collect_vec(), "{context}");
}

/// Runs a page's blocks in order, and tells how many commands they had.
fn run_page(page: &str) -> usize {
    let (shell, text, mut commands) = (Shell::new(), source(page), 0);
    for block in text.split("```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        let name = body.lines().next().and_then(|line| line.strip_prefix("# "));
        if let Some(name) = name.filter(|name| [".toml", ".cell", ".csv"].iter().any(|suffix| name.ends_with(suffix))) {
            shell.write(name, body);
        } else if language == "console" {
            for step in format!("\n{}", body.replace("\\\n", "")).split("\n$ ").skip(1) {
                let lines = step.lines().collect_vec();
                run_command(&shell, page, lines[0], &lines[1..]);
                commands += 1;
            }
        }
    }
    commands
}

fn pages() -> Vec<String> {
    let within = |folder: &'static str| {
        let names = std::fs::read_dir(format!("{ROOT}/{folder}")).unwrap().map(|entry| entry.unwrap().file_name());
        names.map(move |name| format!("{folder}/{}", name.display())).filter(|page| page.ends_with(".md"))
    };
    [".", "docs", "docs/guides", "docs/reference", "benches", "reports"].into_iter().flat_map(within).sorted().collect()
}

#[test]
fn the_manual_is_true() {
    assert!(pages().par_iter().map(|page| run_page(page)).sum::<usize>() > 10);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -".contains(*c)).collect::<String>();
        kept.trim().to_lowercase().replace(' ', "-")
    };
    for page in pages() {
        let path = std::path::Path::new(ROOT).join(&page);
        for target in source(&page).split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, heading) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let headings = std::fs::read_to_string(&file).unwrap_or_default();
            let mut headings = headings.lines().filter(|line| line.starts_with('#')).map(anchor);
            let is_there = file.exists() && (heading.is_empty() || headings.contains(heading));
            assert!(target.contains("://") || is_there, "{page} links to {target}");
        }
    }
}

#[test]
fn every_command_has_examples_that_run() {
    let shell = Shell::new();
    shell.ok("cp $ROOT/tests/imports/pytorch/* .");
    let section = |help: &str, title: &str| {
        let lines = help.lines().skip_while(|line| *line != title).skip(1);
        lines.take_while(|line| !line.is_empty()).map(str::to_owned).collect_vec()
    };
    let listed = section(&shell.ok("tarpit --help"), "Commands:");
    let names = listed.iter().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    for command in names.filter(|name| *name != "help").unique().chain([""]) {
        let examples = section(&shell.ok(&format!("tarpit {command} --help")), "Examples:");
        assert!(!examples.is_empty(), "`{command}` has no examples");
        // `reproduce` has a test of its own.
        examples.iter().filter(|_| command != "reproduce").for_each(|example| _ = shell.ok(example));
    }
}
