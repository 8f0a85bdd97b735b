"""Keywords, as the extension takes them."""

import os
from collections.abc import Iterable, Mapping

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
Signal = Path | Arrays
# A whole number, or text such as "2^24".
Size = int | str
Settings = Mapping[str, float | str | Iterable[float | str]] | str | Iterable[str]

SWITCHES = {"repeat", "each", "mixed"}
SIZES = {"min", "max", "holds_to", "require"}
LISTS = {"precision", "columns", "watch", "resume", "files"}


def flags(keywords: Mapping[str, object]) -> dict[str, object]:
    """Takes a function's `locals()`. A keyword that is `None` has the command's default."""
    given = {name: value for name, value in keywords.items() if value is not None and name != "progress"}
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
    if name in ("signal", "arrays") and isinstance(value, Mapping):
        return [(text(key, "signal"), floats(array, f"`{key}` of the signal")) for key, array in value.items()]
    if name == "signal" and not isinstance(value, str | os.PathLike):
        return floats(value, "the signal")
    if name == "set" and isinstance(value, Mapping):
        return [f"{param}={','.join(texts(values, name))}" for param, values in value.items()]
    if name == "set":
        return texts(value, name)
    if name in SIZES and isinstance(value, float) and value > 2**53:
        raise Error(f"`{name}` is a float too large to name one size; write an integer, such as `2**60` or `10**18`")
    if name == "seed":
        return ",".join(texts(value, name))
    return text(value, name)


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
