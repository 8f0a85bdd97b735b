"""Models."""

import os
from collections.abc import Mapping, Sequence
from typing import Self

from . import _tarpit
from ._arrays import floats
from ._reporter import Reporter
from ._tarpit import Error
from ._text import text, texts

Path = str | os.PathLike[str]


def _entry(value: object, key: str) -> str:
    return str(value).lower() if isinstance(value, bool) else text(value, key)


class Model:
    """A cell with its weights. A name or a path serves wherever one of these does."""

    _native: _tarpit.Model

    def __init__(self, name: Path, *, runtime: Path | None = None) -> None:
        """Opens a built-in model, such as `"lstm-counter"`, or a model file.

        Args:
            name: The name or the path.
            runtime: Round where this runtime does, such as `"torch-cuda"`, or a runtime file. The model needs a `cell`.
        """
        self._native = _tarpit.Model.open(os.fspath(name))
        if runtime is not None:
            self._native = self._native.in_runtime(os.fspath(runtime), Reporter(stacklevel=3))

    @classmethod
    def _of(cls, native: _tarpit.Model) -> Self:
        model = cls.__new__(cls)
        model._native = native
        return model

    @classmethod
    def from_equations(
        cls,
        equations: str | None = None,
        *,
        weights: Mapping[str, object] | None = None,
        params: Mapping[str, float | str] | None = None,
        ranges: Mapping[str, tuple[float, float]] | None = None,
        name: str | None = None,
        **keys: str | float | Sequence[str] | Mapping[str, object] | None,
    ) -> Self:
        """Makes a model from the keys of a model file. Equations alone are a bare recurrence, as `-e` takes it.

        Args:
            equations: Such as `"state h; h = W @ h + x"`. The key `cell` may take their place.
            weights: An array, a tensor or a number for each name. They are copied, and not rounded.
            params: Named numbers, which `set=` can vary.
            ranges: The least and the greatest value of an input or a param, such as `{"g": (-math.inf, 0)}`.
            name: What rows call the model.
            keys: Any others, such as `inputs=2`, `inputs={"q": 8}`, `alphabet=["a", "b"]` or `readout="h"`.
        """
        given = {key: value for key, value in {"equations": equations, **keys}.items() if value is not None}
        if equations is not None and len(given) == 1 and not (weights or params or ranges or name):
            return cls._of(_tarpit.Model.recurrence(equations))
        if not isinstance(weights, Mapping | None):
            raise Error(
                "`weights` maps names to arrays; `tarpit.Model(path)` opens a model whose weights are in a file"
            )
        strings, lists, numbers, tables = [], [], [], []
        for key, value in given.items():
            if isinstance(value, str | os.PathLike):
                strings.append((key, text(value, key)))
            elif isinstance(value, Mapping):
                tables.append((key, [(inner, _entry(item, key)) for inner, item in value.items()]))
            elif isinstance(value, Sequence):
                lists.append((key, texts(value, key)))
            else:
                numbers.append((key, text(value, key)))
        values = [(key, text(value, key)) for key, value in (params or {}).items()]
        ends = [(key, [text(low, key), text(high, key)]) for key, (low, high) in (ranges or {}).items()]
        arrays = [(key, floats(value, f"the weight `{key}`")) for key, value in (weights or {}).items()]
        return cls._of(_tarpit.Model.build(name or "model", (strings, lists, numbers, tables), values, ends, arrays))

    @property
    def name(self) -> str:
        """What rows call it."""
        return self._native.name()

    @property
    def digest(self) -> str:
        """A digest of all that bears on its results: the first half of a row's `digest`."""
        return self._native.digest()

    def save(self, path: Path) -> None:
        """Writes a model file. Weights from arrays go beside it, as safetensors."""
        self._native.save(os.fspath(path))

    def __repr__(self) -> str:
        return f"<tarpit.Model {self.name!r} {self.digest}>"
