//! Tasks made of patterns: some members and near misses for each size.

use std::path::{Path, PathBuf};

use super::{ALL, Pattern};
use crate::base::alphabet::Alphabet;
use crate::base::builtin::{MACHINES, TASKS};
use crate::base::document::{self, Document};
use crate::base::error::{Place, Result, bail};
use crate::base::text::nearest;

#[derive(Clone, Debug, Default)]
pub struct Language {
    pub description: String,
    /// What the patterns' symbols are numbered by.
    pub alphabet: Alphabet,
    /// The members, then the near misses.
    pub patterns: Vec<Pattern>,
    pub members: usize,
    /// The block, from 0, whose first symbol settles the rest of a member.
    pub determined_from: Option<usize>,
    pub file: Option<PathBuf>,
}

const KEYS: [&str; 4] = ["alphabet", "members", "near_misses", "determined_from"];

impl Language {
    /// Opens a built-in task, a file or a pattern. Without a model's alphabet, it has its own.
    pub fn open(name: &str, model: Option<&Alphabet>, folder: &Path) -> Result<Self> {
        if let Some(file) = TASKS.find(name, folder)? {
            return Self::read(&file, model);
        }
        let path = folder.join(name);
        if name.ends_with(".toml") || (!name.contains('^') && path.is_file()) {
            let language = Self::read(&document::read("task", &path)?, model)?;
            return Ok(Self { file: Some(path), ..language });
        }
        if !name.contains(['^', ' ']) && model.is_none_or(|model| model.position(name).is_none()) {
            let machine = MACHINES.get(name).filter(|_| model.is_some()).map(|_| format!("{ALL}{name}"));
            let near = machine.or_else(|| nearest(name, TASKS.names()).map(str::to_owned));
            let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            bail!(
                "`{name}` is no built-in task, file or pattern such as `a^n b^n`{hint} (`tarpit tasks` lists the built-in ones)"
            );
        }
        let source = Place::new("task", name);
        let mut language = Self { alphabet: model.cloned().unwrap_or_default(), members: 1, ..Self::default() };
        language.add(&source, model.map(|_| "model"))?;
        language.growing(&source)
    }

    /// Adds a pattern. Unless the alphabet has an owner, it takes in new symbols.
    fn add(&mut self, source: &Place, owner: Option<&str>) -> Result<()> {
        let pattern = match owner {
            Some(owner) => Pattern::parse(source, &self.alphabet, owner),
            None => Pattern::parse_with(source, false, |symbol| Ok(self.alphabet.admit(symbol.text()))),
        };
        self.patterns.push(pattern?);
        Ok(())
    }

    fn read(file: &Place, model: Option<&Alphabet>) -> Result<Self> {
        let document = Document::parse(file, &KEYS)?;
        let root = document.root();
        let own = root.get("alphabet").map(|field| Alphabet::read(&field)).transpose()?;
        let listed = root.require("members", "[\"a^n b^n\"]")?;
        let members = listed.items()?;
        if members.is_empty() {
            bail!(at listed.place(), "a task needs a member, such as \"a^n b^n\"");
        }
        let near_misses = root.get("near_misses").map(|field| field.items()).transpose()?.unwrap_or_default();
        let mut language = Self {
            description: document.description()?,
            alphabet: model.or(own.as_ref()).cloned().unwrap_or_default(),
            members: members.len(),
            ..Self::default()
        };
        for item in members.iter().chain(&near_misses) {
            let source = item.source()?;
            own.as_ref().map(|own| Pattern::parse(&source, own, "task")).transpose()?;
            language.add(&source, model.or(own.as_ref()).map(|_| "model"))?;
        }
        if let Some(field) = root.get("determined_from") {
            let block = field.count()?;
            if language.patterns[..members.len()].iter().any(|member| member.blocks.len() < block) {
                bail!(at field.place(), "`determined_from` is {block}, but a member has fewer blocks than that");
            }
            language.determined_from = Some(block - 1);
        }
        language.growing(&listed.place())
    }

    fn growing(self, place: &Place) -> Result<Self> {
        if !self.patterns[..self.members].iter().any(|member| member.first_growing().is_some()) {
            bail!(at place, "no member depends on n, so there are no sizes to search; write a count such as `a^n`");
        }
        Ok(self)
    }
}
