//! A function's keywords, each as the text that its flag would have.

use std::ffi::OsString;
use std::ops::DerefMut;

use clap::{Args, Command};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tarpit::{Against, ModelSource, Question, RunFlags, SignalSource};

use crate::arrays::Floats;
use crate::error::Error;
use crate::model::Model;

pub struct Flags<'py>(pub Bound<'py, PyDict>);

#[derive(FromPyObject)]
enum GivenFlag {
    Switch(bool),
    One(OsString),
    Several(Vec<OsString>),
}

#[derive(FromPyObject)]
enum GivenModel<'py> {
    Name(String),
    Open(PyRef<'py, Model>),
}

#[derive(FromPyObject)]
enum GivenSignal<'py> {
    Name(String),
    Array(Floats<'py>),
    Arrays(Vec<(String, Floats<'py>)>),
}

impl<'py> Flags<'py> {
    pub fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        self.0.get_item(name)?.map(|value| value.extract().map_err(Into::into)).transpose()
    }

    /// Reads the keywords as the command line reads its flags. Those named in `others` are left, to be taken one by one.
    pub fn parse<C: Args>(&self, others: &[&str]) -> PyResult<C> {
        // The library says what is missing.
        let command = C::augment_args(Command::new("tarpit")).mut_args(|flag| flag.required(false));
        let mut arguments = Vec::new();
        for (keyword, given) in &self.0 {
            let keyword: String = keyword.extract()?;
            if others.contains(&keyword.as_str()) {
                continue;
            }
            let long = keyword.trim_end_matches('_').replace('_', "-");
            if !command.get_arguments().any(|flag| flag.get_long() == Some(&long)) {
                return Err(PyTypeError::new_err(format!("unexpected keyword argument '{keyword}'")));
            }
            let with_value = |value: OsString| OsString::from_iter([format!("--{long}=").into(), value]);
            match given.extract()? {
                GivenFlag::Switch(false) => {}
                GivenFlag::Switch(true) => arguments.push(format!("--{long}").into()),
                GivenFlag::One(value) => arguments.push(with_value(value)),
                GivenFlag::Several(values) => arguments.extend(values.into_iter().map(with_value)),
            }
        }
        let parsed = command.no_binary_name(true).try_get_matches_from(arguments);
        parsed.and_then(|matches| C::from_arg_matches(&matches)).map_err(|error| {
            // The paragraphs after the first are about the command line.
            let message = error.to_string();
            Error::new_err(message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned())
        })
    }

    pub fn list<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Vec<T>> {
        Ok(self.take(name)?.unwrap_or_default())
    }

    pub fn models(&self) -> PyResult<Vec<ModelSource>> {
        let source = |given| match given {
            GivenModel::Name(name) => ModelSource::Name(name),
            GivenModel::Open(model) => ModelSource::Model(model.0.clone()),
        };
        let bare = self.take("equations")?.map(ModelSource::Equations);
        Ok(self.list("model")?.into_iter().map(source).chain(bare).collect())
    }

    /// The recordings of a keyword, which is a list of them.
    fn recordings(&self, name: &str) -> PyResult<Option<SignalSource>> {
        let source = |given| -> PyResult<SignalSource> {
            Ok(match given {
                GivenSignal::Name(name) => SignalSource::Name(name),
                GivenSignal::Array(floats) => floats.to_array()?.into(),
                GivenSignal::Arrays(arrays) => crate::arrays::named(arrays)?.into(),
            })
        };
        let Some(given) = self.take::<Vec<GivenSignal<'py>>>(name)? else { return Ok(None) };
        Ok(Some(SignalSource::Several(given.into_iter().map(source).collect::<PyResult<_>>()?)))
    }

    pub fn signal(&self) -> PyResult<Option<SignalSource>> {
        self.recordings("signal")
    }

    pub fn against(&self) -> PyResult<Option<Against>> {
        let Some(given) = self.0.get_item("against")? else { return Ok(None) };
        if given.is_instance_of::<Model>() {
            return Ok(self.take::<PyRef<'py, Model>>("against")?.map(|model| Against::Model(model.0.clone())));
        }
        if given.extract::<Vec<String>>().is_ok() {
            return Ok(self.take("against")?.map(Against::Names));
        }
        Ok(self.recordings("against")?.map(Against::Recording))
    }

    /// A command that has a [`Question`].
    pub fn asking<C: Args>(&self, question_of: fn(&mut C) -> &mut Question) -> PyResult<C> {
        let mut command = self.parse(&["model", "equations", "signal", "against"])?;
        let question = question_of(&mut command);
        question.models = self.models()?;
        question.signal = self.signal()?;
        question.against = self.against()?;
        Ok(command)
    }

    /// A command that runs one model.
    pub fn running<C: Args + DerefMut<Target = RunFlags>>(&self, name: &str) -> PyResult<C> {
        let mut command: C = self.parse(&["model", "equations", "signal"])?;
        let mut models = self.models()?;
        if models.len() > 1 {
            return Err(Error::new_err(format!("`{name}` takes one model, not {}", models.len())));
        }
        command.model = models.pop();
        command.signal = self.signal()?;
        Ok(command)
    }
}
