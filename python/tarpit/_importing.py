"""Reads the file of a trained network, as `tarpit import` does."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict, Unpack

from . import _tarpit
from ._keywords import spelt_out
from ._model import Model, Path
from ._reporter import Reporter
from ._tarpit import Error
from ._text import text, texts

# Such as `{"input": (1, 576)}`, or the flag's text, or a list of such texts.
Assignments = Mapping[str, object] | str | Iterable[str]


class ImportKeywords(TypedDict, total=False):
    shape: Assignments | None
    state: Assignments | None
    constant: Assignments | None
    layers: Sequence[str] | None
    head: str | None
    activation: str | None
    zero_biases: bool
    unpadded: bool
    alphabet: Sequence[str] | None
    logits: Sequence[str] | None
    threshold: float | None
    classifier: bool
    form: str | None
    post_shift: int | None
    runtime: Path | None


@spelt_out
def from_file(path: Path, *, name: str | None = None, **shared: Unpack[ImportKeywords]) -> Model:
    """Makes a model of any file that `tarpit import` reads, and writes nothing.

    Each flag of `import` is a keyword, and `--as` is `runtime=`. Three take a dict by the names of a graph's inputs:
    `shape={"input": (1, 576)}`, `state={"h": "h_next", "gain": None}` and `constant={"sr": 16000}`.
    """
    return imported(path, name or os.fspath(path), shared, Reporter(stacklevel=4))


def imported(path: Path, name: str, keywords: ImportKeywords, reporter: Reporter) -> Model:
    flags = {"as" if key == "runtime" else key: _flag(key, each) for key, each in keywords.items() if each is not None}
    return Model._of(_tarpit.Model.imported(os.fspath(path), name, flags, reporter))


def _flag(keyword: str, given: object) -> object:
    if keyword in ("shape", "state", "constant"):
        return assignments(given, keyword)
    if keyword in ("layers", "alphabet", "logits"):
        return given.split(",") if isinstance(given, str) else texts(given, keyword)
    return bool(given) if ImportKeywords.__annotations__.get(keyword) is bool else text(given, keyword)


def imported_copy(path: Path, what: str, name: str, keywords: ImportKeywords, reporter: Reporter) -> Model:
    """Reads a temporary file, which an error calls `what`."""
    try:
        return imported(path, name, keywords, reporter)
    except Error as refusal:
        raise Error(str(refusal).replace(f"`{path}`", what)) from None


def assignments(given: object, keyword: str) -> list[str]:
    """Each as `NAME=VALUE`."""
    if not isinstance(given, Mapping):
        return texts(given or (), keyword)
    return [f"{name}={'none' if value is None else ','.join(texts(value, keyword))}" for name, value in given.items()]
