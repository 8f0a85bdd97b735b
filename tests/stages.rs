//! Each folder of `src/` imports only from those above it in the table of `ARCHITECTURE.md`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn stages() -> Vec<String> {
    let page = fs::read_to_string(root().join("ARCHITECTURE.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| `")).take_while(|line| line.starts_with('|'));
    table.map(|row| row.split('`').nth(1).unwrap().to_owned()).collect()
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => path.extension().filter(|suffix| *suffix == "rs").map(|_| path.to_owned()).into_iter().collect(),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The first name of each path that follows `prefix`. Of `{a::b, c}` those are `a` and `c`.
fn names_after<'a>(prefix: &str, code: &'a str) -> Vec<&'a str> {
    let first_names = |rest: &'a str| {
        let (mut depth, mut starts) = (0, vec![0]);
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            if depth == 0 {
                break;
            }
            starts.extend((depth == 1 && c == ',').then_some(at));
        }
        starts.into_iter().filter_map(move |at| words(rest[at..].split('}').next()?).next())
    };
    code.split(prefix).skip(1).flat_map(first_names).collect()
}

#[test]
fn paths_are_read_through_braces() {
    let code = "use crate::{a::{b, c}, d,}; use std::e; fn f(g: crate::h::I, j: K) {}";
    assert_eq!(names_after("crate::", code), ["a", "d", "h"]);
}

#[test]
fn no_import_points_to_a_later_stage() {
    let (stages, src) = (stages(), root().join("src"));
    let library = fs::read_to_string(src.join("lib.rs")).unwrap();
    // The files at the top of `src/` have no rank, which is below every stage's.
    let rank = |name: &str| {
        let mut exports = library.lines().filter_map(|line| line.strip_prefix("pub use "));
        let home = exports.find(|path| words(path).contains(&name)).and_then(|path| words(path).next());
        stages.iter().position(|stage| stage == home.unwrap_or(name))
    };
    let mut backwards = Vec::new();
    for file in sources(&src) {
        let parts = file.strip_prefix(&src).unwrap().iter().map(|part| part.to_str().unwrap()).collect_vec();
        let own = rank(parts[0]);
        assert!(parts.len() == 1 || own.is_some(), "ARCHITECTURE.md has no stage `{}`", parts[0]);
        let code = fs::read_to_string(&file).unwrap();
        // Tests are free to use any stage.
        if parts.iter().any(|part| part.starts_with("tests")) {
            continue;
        }
        let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let to_root = "super::".repeat(parts.len() - usize::from(file.ends_with("mod.rs")));
        for name in [names_after("crate::", code), names_after(&to_root, code)].concat() {
            backwards.extend((rank(name) > own).then(|| format!("{} uses `{name}`", parts.join("/"))));
        }
    }
    assert!(backwards.is_empty(), "{backwards:#?}");
}

#[test]
fn the_command_line_uses_only_what_the_library_exports() {
    let (stages, files) = (stages(), sources(&root().join("src/cli")));
    assert!(!files.is_empty());
    for file in files {
        let code = fs::read_to_string(&file).unwrap();
        let named = [names_after("crate::", &code), names_after("tarpit::", &code)].concat();
        let private = named.iter().filter(|name| stages.iter().any(|stage| stage == *name)).collect_vec();
        assert!(private.is_empty(), "{} uses {private:?}", file.display());
    }
}

/// The module path of a source file: `a/b.rs` and `a/b/mod.rs` are both `[a, b]`.
fn module_of(file: &Path) -> Vec<String> {
    let path = file.strip_prefix(root().join("src")).unwrap().with_extension("");
    path.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod" && part != "lib").collect()
}

/// Every path of a `use` tree, such as `a::b` and `a::c::d` of `a::{b, c::d}`.
fn paths(tree: &str) -> Vec<Vec<String>> {
    let Some((head, rest)) = tree.split_once('{') else {
        let path = tree.split(" as ").next().unwrap();
        return vec![words(path).map(str::to_owned).collect()];
    };
    let mut depth = 0;
    let branches = rest[..rest.rfind('}').unwrap()].split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    let tails = branches.filter(|branch| !branch.trim().is_empty()).flat_map(paths);
    tails.map(|tail| words(head).map(str::to_owned).chain(tail).collect()).collect()
}

/// The paths that each module imports, as it writes them.
struct Imports(BTreeMap<Vec<String>, Vec<Vec<String>>>);

impl Imports {
    fn read() -> Self {
        let mut modules = BTreeMap::new();
        for file in sources(&root().join("src")) {
            let code = fs::read_to_string(&file).unwrap();
            let statements = code.split("#[cfg(test)]\nmod tests {").next().unwrap().split(';');
            let trees = statements.filter_map(|statement| {
                let starts = ["\nuse ", "\npub use ", "\npub(crate) use ", "\npub(super) use "];
                starts.iter().find_map(|start| statement.split_once(start)).map(|found| found.1)
            });
            modules.insert(module_of(&file), trees.flat_map(paths).collect());
        }
        modules.retain(|module, _| !module.iter().any(|part| part.starts_with("tests")));
        Self(modules)
    }

    /// The module that defines what `path` names in `module`, through any re-exports.
    fn home(&self, module: &[String], path: &[String]) -> Option<Vec<String>> {
        let mut at = module.to_vec();
        for (position, name) in path.iter().enumerate() {
            let child = [at.as_slice(), std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ if self.0.contains_key(&child) => at = child,
                // Another crate.
                _ if position == 0 => return None,
                _ => {
                    let import = self.0[&at].iter().find(|import| import.len() > 1 && import.last() == Some(name));
                    return import.map_or(Some(at.clone()), |import| self.home(&at, import));
                }
            }
        }
        Some(at)
    }
}

#[test]
fn no_files_import_each_other() {
    let imports = Imports::read();
    let homes = |module: &Vec<String>| {
        let homes = imports.0[module].iter().filter_map(|path| imports.home(module, path));
        homes.filter(|home| home != module).unique().collect_vec()
    };
    let mut graph: BTreeMap<_, _> = imports.0.keys().map(|module| (module.clone(), homes(module))).collect();
    assert!(graph.values().map(Vec::len).sum::<usize>() > 500, "the imports were not understood");
    // What is left, once all that imports nothing left or that nothing left imports has gone, lies on a cycle.
    loop {
        let before = graph.clone();
        graph.retain(|module, homes| {
            homes.retain(|home| before.contains_key(home));
            !homes.is_empty() && before.values().any(|others| others.contains(module))
        });
        if graph.len() == before.len() {
            break;
        }
    }
    let name = |module: &Vec<String>| module.join("::");
    let cycles =
        graph.iter().map(|(module, homes)| format!("{} uses {}", name(module), homes.iter().map(name).join(", ")));
    assert!(graph.is_empty(), "{}", cycles.format("\n"));
}

#[test]
fn no_import_points_to_a_later_folder_of_exec() {
    let page = fs::read_to_string(root().join("ARCHITECTURE.md")).unwrap();
    let folders = page.lines().filter_map(|row| words(row.strip_prefix("| `exec/")?).next()).collect_vec();
    assert!(!folders.is_empty());
    let rank = |module: &[String]| match module {
        [stage, folder, ..] if stage == "exec" => folders.iter().position(|known| known == folder),
        _ => None,
    };
    let imports = Imports::read();
    for (module, paths) in imports.0.iter().filter(|(module, _)| rank(module).is_some()) {
        for home in paths.iter().filter_map(|path| imports.home(module, path)) {
            assert!(rank(&home) <= rank(module), "{} uses {}", module.join("::"), home.join("::"));
        }
    }
}
