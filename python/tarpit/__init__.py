"""Says exactly where a recurrent computation breaks in finite precision, and why.

>>> import tarpit
>>> tarpit.sweep("lstm-counter", ["bf16", "fp16"]).first_failure.tolist()
[257, 2049]

Each flag of a command is a keyword of its function, and `tarpit COMMAND --help` says more about each.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._tarpit import VERSION, Error

__version__ = VERSION
__all__ = [
    "Error",
    "Explanation",
    "Model",
    "NotMet",
    "TarpitWarning",
    "bound",
    "check",
    "explain",
    "export",
    "from_file",
    "from_keras",
    "from_torch",
    "minimize",
    "round",
    "sweep",
    "trace",
]

if TYPE_CHECKING:
    from ._commands import bound, check, explain, export, minimize, round, sweep, trace
    from ._frameworks import from_keras, from_torch
    from ._importing import from_file
    from ._model import Model
    from ._reporter import TarpitWarning
    from ._results import Explanation, NotMet
else:
    # The `tarpit` command imports this package too, and must not wait for NumPy and pandas.
    def __getattr__(name: str) -> object:
        if name in __all__:
            for home in ("._model", "._reporter", "._results", "._commands", "._importing", "._frameworks"):
                if hasattr(module := import_module(home, __name__), name):
                    globals()[name] = getattr(module, name)
                    return globals()[name]
        raise AttributeError(f"module 'tarpit' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
