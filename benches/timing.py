"""How often a thing is timed."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

RUNS = 3
PATIENCE_SECONDS = 10


def turns(most: int = RUNS, patience: float = PATIENCE_SECONDS) -> Iterator[int]:
    """Counts the runs of one measurement: `most`, or fewer if they are long."""
    start = time.monotonic()
    for turn in range(most):
        yield turn
        if time.monotonic() - start > patience:
            return


def best_of(work: Callable[[], T]) -> tuple[float, T]:
    """The least CPU time that `work` takes in this process, and its result."""
    times = []
    # Only the last result is kept. Else every run would pay for memory that the system has never handed out.
    for _ in turns():
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result
