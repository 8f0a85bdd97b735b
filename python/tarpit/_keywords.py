"""Keywords, as the extension takes them."""

import inspect
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar, get_args

from numpy.typing import ArrayLike

from ._arrays import floats
from ._model import Model, Path
from ._tarpit import Error
from ._text import several, text, texts

OneModel = Model | Path
# One item, text with commas, or a list.
Names = str | Iterable[str]
Columns = int | str | Iterable[int | str]
Arrays = ArrayLike | Mapping[str, ArrayLike]
Recording = Path | Arrays
Signal = Recording | Sequence[Recording]
Against = Model | Signal
# A whole number, or text such as "2^24".
Size = int | str
Settings = Mapping[str, float | str | Iterable[float | str]] | str | Iterable[str]
# The two ends, or text such as "-1..1".
Ends = str | Sequence[float | str]
InputRange = Ends | Mapping[str, Ends]

SWITCHES = {"repeat", "each", "each_recording", "mixed", "update"}
SIZES = {"min", "max", "holds_to", "require"}
LISTS = {"precision", "columns", "watch", "assert_", "resume", "files", "among", "widths"}


class SharedKeywords(TypedDict, total=False):
    equations: str | None
    signal: Signal | None
    repeat: bool
    columns: Columns | None
    heads: int | None
    frame: int | None
    hop: int | None
    spectrum: str | None
    window: str | None
    set: Settings | None
    watch: Names | None
    engine: str | None
    progress: bool | None


class RunKeywords(SharedKeywords, total=False):
    word: str | None
    max: Size | None
    seed: int | None


class QuestionKeywords(SharedKeywords, total=False):
    task: str | None
    words: Path | None
    labels: Path | None
    each_recording: bool
    criterion: str | None
    min: Size | None
    tolerance: float | str | None
    assert_: Names | None
    reference: str | None
    against: Against | None
    level: float | str | None
    samples: int | None
    timeout: float | None
    memory: int | str | None
    threads: int | None
    output: Path | None
    plot: Path | None
    title: str | None


Function = TypeVar("Function", bound=Callable[..., object])


def spelt_out(function: Function) -> Function:
    """Has `help` and a notebook list each keyword of a function's `**shared`, as a type checker does."""
    signature = inspect.signature(function)
    *parameters, shared = signature.parameters.values()
    for name, kind in get_args(shared.annotation)[0].__annotations__.items():
        default = False if kind is bool else None
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind))
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    return function


def flags(keywords: Mapping[str, Any]) -> dict[str, object]:
    """Takes a function's `locals()`. A keyword that is `None` has the command's default."""
    every = {**keywords, **keywords.get("shared", {})}
    given = {name: value for name, value in every.items() if value is not None and name not in ("shared", "progress")}
    if "model" in given and "equations" in given:
        raise Error("`equations` takes the place of a model; leave one out")
    return {name: _flag(name, value) for name, value in given.items()}


def _flag(name: str, value: object) -> object:
    if name in SWITCHES:
        return bool(value)
    if name in LISTS:
        return texts(value, name)
    if name == "model":
        return _models(several(value))
    if name == "against" and isinstance(value, Model):
        return value._native
    if name in ("signal", "against"):
        return [_recording(each, name) for each in _recordings(value)]
    if name == "input_range" and isinstance(value, Mapping):
        return [f"{text(key, name)}={_ends(ends, name)}" for key, ends in value.items()]
    if name == "input_range":
        return [_ends(value, name)]
    if name == "set" and isinstance(value, Mapping):
        return [f"{param}={','.join(texts(values, name))}" for param, values in value.items()]
    if name == "set":
        return texts(value, name)
    if name in SIZES and isinstance(value, float) and value > 2**53:
        raise Error(f"`{name}` is a float too large to name one size; write an integer, such as `2**60` or `10**18`")
    if name == "seed":
        return ",".join(texts(value, name))
    return text(value, name)


def _ends(value: object, name: str) -> str:
    ends = texts(value, name)
    return ",".join(ends) if any(".." in end for end in ends) else "..".join(ends)


def _recordings(value: object) -> Sequence[object]:
    """A list is one recording if its items can be the rows of one, and otherwise several."""
    if not isinstance(value, list | tuple):
        return [value]
    if not value or any(isinstance(item, str | os.PathLike | Mapping) for item in value):
        return value
    shapes = {tuple(item.shape) for item in value if hasattr(item, "shape")}
    has_steps = any(len(shape) > 1 and math.prod(shape[:-1]) > 1 for shape in shapes)
    return value if has_steps or len(shapes) > 1 else [value]


def _recording(value: object, name: str) -> object:
    what = "the signal" if name == "signal" else f"`{name}`"
    if isinstance(value, str | os.PathLike):
        return text(value, name)
    if isinstance(value, Mapping):
        return [(text(key, name), floats(array, f"`{key}` of {what}")) for key, array in value.items()]
    return floats(value, what)


def _models(models: list[object]) -> list[object]:
    digests: dict[str, str] = {}
    for model in models:
        if not isinstance(model, Model | str | os.PathLike):
            raise TypeError(
                f"a model is a `tarpit.Model`, a name or a path, not `{type(model).__name__}`; "
                "`from_torch` and `from_keras` make one of a network"
            )
        if isinstance(model, Model) and digests.setdefault(model.name, model.digest) != model.digest:
            raise Error(f"two models are called `{model.name}`; give each its own `name=` as it is made")
    return [model._native if isinstance(model, Model) else text(model, "model") for model in models]
