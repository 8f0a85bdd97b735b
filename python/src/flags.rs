//! A function's keywords, each as the text that its flag would have.

use std::fmt::Display;
use std::str::FromStr;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tarpit::{Against, ModelSource, Outputs, Question, SignalSource};

use crate::arrays::Floats;
use crate::error::Error;
use crate::model::Model;

/// Each keyword is removed as it is read, so that none can be ignored unseen.
pub struct Flags<'py>(pub Bound<'py, PyDict>);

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
        let Some(value) = self.0.get_item(name)? else { return Ok(None) };
        self.0.del_item(name)?;
        value.extract().map(Some).map_err(Into::into)
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> PyResult<Option<T>> {
        let Some(text) = self.take::<String>(name)? else { return Ok(None) };
        let refuse = |cause| Error::new_err(format!("invalid value '{text}' for `{name}`: {cause}"));
        text.parse().map(Some).map_err(refuse)
    }

    pub fn is_set(&self, name: &str) -> PyResult<bool> {
        Ok(self.take(name)?.unwrap_or(false))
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

    /// `max` is the keyword for the last size.
    pub fn question(&self, max: &str) -> PyResult<Question> {
        let mut question = Question::default();
        question.models = self.models()?;
        question.task = self.take("task")?;
        question.samples = self.parse("samples")?;
        question.words = self.take("words")?;
        question.labels = self.take("labels")?;
        question.signal = self.signal()?;
        question.repeat = self.is_set("repeat")?;
        question.columns = self.list("columns")?;
        question.criterion = self.parse("criterion")?;
        question.set = self.list("set")?;
        question.min = self.parse("min")?;
        question.max = self.parse(max)?;
        question.tolerance = self.parse("tolerance")?;
        question.watch = self.list("watch")?;
        question.assert = self.list("assert_")?;
        question.reference = self.parse("reference")?;
        question.against = self.against()?;
        question.level = self.parse("level")?;
        question.seed = self.parse("seed")?.unwrap_or_default();
        question.timeout = self.parse("timeout")?.unwrap_or_default();
        question.memory = self.parse("memory")?.unwrap_or_default();
        question.engine = self.parse("engine")?.unwrap_or_default();
        question.threads = self.parse("threads")?;
        Ok(question)
    }

    pub fn outputs(&self) -> PyResult<Outputs> {
        let mut outputs = Outputs::default();
        outputs.output = self.take("output")?;
        outputs.plot = self.take("plot")?;
        outputs.title = self.take("title")?;
        Ok(outputs)
    }

    pub fn finish(self) -> PyResult<()> {
        match self.0.keys().iter().next() {
            Some(name) => Err(Error::new_err(format!("the keyword `{name}` was not read; this is a bug in tarpit"))),
            None => Ok(()),
        }
    }
}
