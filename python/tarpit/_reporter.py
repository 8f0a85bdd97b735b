"""Warnings and progress, while a command runs."""

import time
import warnings
from contextlib import ExitStack
from typing import Any, Self

# Shorter work shows no bar.
DELAY_SECONDS = 0.4


class TarpitWarning(UserWarning):
    """Something that may make the results mislead: what the command prints after `warning:`."""


class Reporter:
    def __init__(self, shows_progress: bool = False, stacklevel: int = 3) -> None:
        """`stacklevel` leads from `warning` to the user's own line."""
        self._stacklevel = stacklevel
        self.notes: list[str] = []
        self._shows_progress = shows_progress
        self._start = time.monotonic()
        self._bar: Any = None
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def warning(self, message: str) -> None:
        warnings.warn(message, TarpitWarning, stacklevel=self._stacklevel)

    def note(self, message: str) -> None:
        self.notes.append(message)

    def progress(self, done: int, total: int | None, unit: str, message: str) -> None:
        if not self._shows_progress or time.monotonic() - self._start < DELAY_SECONDS:
            return
        if self._bar is None:
            self._bar = self._open.enter_context(_bar())
        self._bar.n = done
        self._bar.total = total
        self._bar.unit = f" {unit}"
        self._bar.bar_format = None if unit else "{elapsed}{postfix}"
        self._bar.set_postfix_str(message)


def _bar() -> Any:
    with warnings.catch_warnings():
        # In a notebook without widgets tqdm warns, and then draws its bar as text.
        warnings.simplefilter("ignore")
        from tqdm.auto import tqdm

    return tqdm(leave=False)
