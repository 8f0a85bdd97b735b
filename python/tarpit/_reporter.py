"""Warnings, progress and SIGTERM, while a command runs."""

import signal
import sys
import threading
import time
import warnings
from contextlib import ExitStack
from types import FrameType
from typing import Any, Self

# Shorter work shows no bar.
DELAY_SECONDS = 0.4


class TarpitWarning(UserWarning):
    """Something that may make the results mislead: what the command prints after `warning:`."""


class Reporter:
    def __init__(self, shows_progress: bool | None = False, stacklevel: int = 3) -> None:
        """`stacklevel` leads from `warning` to the user's own line."""
        self._stacklevel = stacklevel
        self.notes: list[str] = []
        self._shows_progress = _is_watched() if shows_progress is None else shows_progress
        self._start = time.monotonic()
        self._bar: Any = None
        self._open = ExitStack()
        self._is_terminated = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._end_later)
            self._open.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()
        if self._is_terminated:
            signal.raise_signal(signal.SIGTERM)

    def _end_later(self, number: int, _: FrameType | None) -> None:
        """SIGTERM still ends the process, but only once the command has put its files in order."""
        self._is_terminated = True
        raise SystemExit(128 + number)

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
        self._bar.unit = unit
        count = "{bar:20} {n}/{total} {unit}" if total else "{n} {unit}"
        self._bar.bar_format = "{elapsed} " + (count if unit else "") + "  {desc}"
        self._bar.set_description_str(message)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _bar() -> Any:
    with warnings.catch_warnings():
        # In a notebook without widgets tqdm warns, and then draws its bar as text.
        warnings.simplefilter("ignore")
        from tqdm.auto import tqdm

    return tqdm(leave=False, bar_format="{elapsed}")
