//! The `digest` of a row, and what it tells of the files that the row was run on.

use crate::base::digest::Digest;
use crate::base::text::shorten;
use crate::model::Model;
use crate::search::Search;

/// The model's digest and the task's. The colon keeps a spreadsheet from taking the cell for a number.
pub fn digest(search: &Search) -> String {
    format!("{}:{}", search.model.0.digest, task_digest(search))
}

/// What a row is judged against counts as part of its task, and so does the class that each state has by its name.
fn task_digest(search: &Search) -> Digest {
    let own = search.the_task().digest;
    let own = search.class_of_each_state().map_or(own, |classes| Digest::of(&(own, classes)));
    search.against.as_ref().map_or(own, |against| Digest::of(&(own, against.digest())))
}

/// The model's half of a row's digest.
pub fn model_part(recorded: &str) -> &str {
    recorded.split(':').next().unwrap_or_default()
}

/// Whether a row with the digest `recorded` was run on `model` as it is now.
pub fn is_of_model(recorded: &str, model: &Model) -> bool {
    model_part(recorded) == model.digest()
}

/// What has changed since a row was given the digest `recorded`, as a clause. An empty one tells nothing.
pub fn changed(recorded: &str, search: &Search) -> Option<String> {
    if recorded.is_empty() {
        return None;
    }
    let (model, task) = (&search.model.0, search.the_task());
    let (_, recorded_task) = recorded.split_once(':').unwrap_or_default();
    let model_changed = !is_of_model(recorded, &search.model);
    let task_changed = recorded_task != task_digest(search).to_string();
    let or_against = if search.against.is_some() { ", or what it is judged against," } else { "" };
    let (model, task) = (shorten(&model.name, 60), shorten(&task.name, 60));
    match (model_changed, task_changed) {
        (false, false) => None,
        (true, false) => Some(format!("the model `{model}` has changed")),
        (false, true) => Some(format!("the task `{task}`{or_against} has changed")),
        (true, true) => Some(format!("the model `{model}` and the task `{task}` have changed")),
    }
}
