"""A function for each command."""

import warnings
from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from . import _tarpit
from ._arrays import Doubles, Floats, floats
from ._keywords import (
    Against,
    InputRange,
    Names,
    OneModel,
    QuestionKeywords,
    RunKeywords,
    Settings,
    Signal,
    Size,
    flags,
    spelt_out,
)
from ._model import Model, Path
from ._reporter import Reporter, TarpitWarning
from ._results import Explanation, NotMet, frame, rows_unless
from ._text import several, texts


@spelt_out
def sweep(
    model: OneModel | Iterable[OneModel] | None = None,
    precision: Names | None = None,
    *,
    max: Size | None = None,
    seed: int | str | Iterable[int] | None = None,
    each: bool = False,
    require: Size | None = None,
    resume: Path | Iterable[Path] | None = None,
    shard: str | None = None,
    **shared: Unpack[QuestionKeywords],
) -> pd.DataFrame:
    """Finds the first size at which each model fails, at each precision.

    Args:
        model: A `Model`, a built-in name or a path, or a list of them.
        precision: Such as `"bf16"` or `["q7.8", "fp32+store=fp16", "e5m{2..10}"]`.
        equations: A bare recurrence, in place of a model.
        task: A built-in task, a task file, a pattern such as `"a^n b^n"`, or `"all:MACHINE"`.
        words: A CSV of labelled words, in place of a task.
        labels: A file with one label on each line. `words` then has one word on each line.
        signal: An array or tensor with a row for each step, a dict of them by input, a file, or `"noise:STEPS"`.
            For several recordings: a list of those, a folder, or an array of `[recordings, steps, inputs]`.
        repeat: Loop the signal, up to `max`.
        columns: The signal's columns to read: numbers from 1, or names in a file's header.
        heads: The axis along which the signal's arrays are split into a recording for each head, such as 1.
        each_recording: Give each recording or head its own rows, the worst first.
        frame: Cut a recording of one column into rows of this many samples, one row for each step.
        hop: The samples from one frame to the next.
        spectrum: `"magnitude"` or `"complex"`: make each frame a spectrum, as `torch.stft` does with `center=False`.
        window: `"hann"`, `"sqrt-hann"` or `"none"`. By default a spectrum has the first, and a plain frame none.
        criterion: When a size fails, such as `"drift"` or `"collapse"`.
        set: Values for params, such as `{"gain": [6, 7.5]}`.
        min: The first size to search.
        max: The last size to search.
        tolerance: For drift: a distance such as `0.01`, a share (`"1%recent"` by default), or a ratio such as `"40dB"`.
        watch: For drift: the variables to compare. `*` matches any characters.
        assert_: Expressions that must be neither 0 nor NaN after each step, such as `"abs(s) < 1"`.
        reference: A precision to take for the true result, in place of real arithmetic.
        against: In place of the reference run: another model, or the watched variable as a device recorded it.
        level: For agree: what an output of one element must be above to say yes.
        samples: How many words `random:MACHINE` draws: 64 by default.
        seed: Seeds for stochastic rounding and for noise. Each has its own rows.
        timeout: The seconds that a row may take: 60 by default, and 0 for no limit.
        memory: The bytes that a row's tables may take (`"1G"` by default).
        engine: How to compute. Every engine gives the same results.
        threads: By default, one for each core.
        each: Give the accuracy at every size, in place of thresholds.
        require: The size to which every row must hold, which is then the default of `max`.
        resume: CSV files whose finished rows are reused.
        shard: `"K/N"` runs only the Kth of every N rows.
        output: A file for the CSV.
        plot: A file for an SVG.
        title: The title of the plot.
        progress: Whether long work shows a bar. By default it does on a terminal and in a notebook.

    Returns:
        The CSV's columns, and one for each param. Sizes are Python integers.

    Raises:
        Error: For bad usage or input.
        NotMet: A row fell short of `require`.
    """
    given = flags(locals())
    with Reporter(shared.get("progress")) as reporter:
        table, is_met, raised = _tarpit.sweep(given, reporter)
        rows = rows_unless(raised, table, reporter.notes)
    if not is_met:
        shortfall = NotMet(reporter.notes[-1])
        shortfall.rows = rows
        raise shortfall
    return rows


@spelt_out
def trace(
    model: OneModel | None = None,
    precision: Names | None = None,
    *,
    output: Path | None = None,
    plot: Path | None = None,
    title: str | None = None,
    rate: int | None = None,
    **shared: Unpack[RunKeywords],
) -> dict[Any, Doubles]:
    """Gives the values after each step of one word, such as `"a^9 b^9"`, or of one signal.

    `watch` names the variables, by default the states and `y`. An `output` that ends in `.wav` gets one
    variable as sound, at `rate` if the input has none. The other keywords are those of `sweep`.

    Returns:
        For each variable, a float64 array with a row for each step and a column for each element, or for a matrix
        two further axes. The start state has no row.
        With several precisions the keys are pairs, such as `("bf16", "h")`.
    """
    given = flags(locals())
    with Reporter(shared.get("progress")) as reporter:
        series = _tarpit.trace(given, reporter)
    if len({label for label, _, _ in series}) > 1:
        return {(label, variable): values for label, variable, values in series}
    return {variable: values for _, variable, values in series}


@spelt_out
def export(
    model: OneModel | None = None,
    precision: str | None = None,
    *,
    output: Path | Iterable[Path],
    **shared: Unpack[RunKeywords],
) -> pd.DataFrame:
    """Writes the rounded weights, and the inputs and expected states of a run, as integer codes or bit patterns.

    `output` is a file or a list of them, each ending in `.npz`, `.h` or `.hex`.
    The other keywords are those of `trace`.
    With no `word` and no `signal`, only the weights and start states are written.

    Returns:
        A row for each array: its name, role, format, shape, bits and fraction bits.
    """
    given = flags({**locals(), "output": None})
    given["output"] = texts(output, "output")
    with Reporter(shared.get("progress")) as reporter:
        table = _tarpit.export(given, reporter)
    return frame(table, reporter.notes)


@spelt_out
def explain(
    model: OneModel | None = None,
    precision: str | None = None,
    *,
    max: Size | None = None,
    seed: int | None = None,
    **shared: Unpack[QuestionKeywords],
) -> Explanation:
    """Says in plain words where and why a model fails at one precision, and what to widen.

    The keywords are those of `sweep`.
    """
    given = flags(locals())
    with Reporter(shared.get("progress")) as reporter:
        table, text, svg = _tarpit.explain(given, reporter)
    return Explanation(text, frame(table, reporter.notes), svg)


@spelt_out
def minimize(
    model: OneModel | None = None,
    *,
    holds_to: Size | None = None,
    family: str | None = None,
    mixed: bool = False,
    max_bits: int | None = None,
    among: Names | None = None,
    widths: int | str | Iterable[int] | None = None,
    headroom: int | None = None,
    input_range: InputRange | None = None,
    seed: int | None = None,
    **shared: Unpack[QuestionKeywords],
) -> pd.DataFrame:
    """Finds the formats of fewest bits that hold up to a size. The keywords not listed here are those of `sweep`.

    Args:
        holds_to: The size to hold up to; by default, the end of the signal or of the words.
        family: `"float"` or `"fixed"`; by default, both.
        mixed: Go on to narrow each variable and the weights.
        max_bits: The widest format to try: 64 by default.
        among: The precisions to try in place of every format, as `precision` takes them.
        widths: The only widths to try, such as `[8, 16, 32]`, in `mixed` too.
        headroom: Refuse a precision unless no result overflows with this many bits of range to spare.
        input_range: In place of a signal, as for `bound`: give its rows for the formats that are proved to hold.
        plot: A file for an SVG of quality against bits.

    Returns:
        Rows as from `sweep`, with `weight_bits` and `state_bits`, the cheapest first. If no format holds it warns, and
        gives the one that gets furthest. It warns too if a cheaper format got no verdict.

    Raises:
        KeyboardInterrupt: On Ctrl-C. Its `rows` has the best so far.
    """
    given = flags(locals())
    with Reporter(shared.get("progress")) as reporter:
        table, is_met, raised = _tarpit.minimize(given, reporter)
        rows = rows_unless(raised, table, reporter.notes)
    if not is_met:
        warnings.warn(reporter.notes[-1], TarpitWarning, stacklevel=2)
    return rows


def bound(
    model: OneModel | Iterable[OneModel] | None = None,
    precision: Names | None = None,
    *,
    input_range: InputRange,
    equations: str | None = None,
    watch: Names | None = None,
    max: Size | None = None,
    set: Settings | None = None,
    witnesses: Path | None = None,
    timeout: float | None = None,
    threads: int | None = None,
    output: Path | None = None,
    plot: Path | None = None,
    title: str | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Bounds what can happen on any signal within a range, and seeks the signals that come nearest.

    The keywords not listed here are those of `sweep`.

    Args:
        input_range: What each sample may be: a pair such as `(-1, 1)`, a dict of pairs by input, or `"-1..1"`.
        watch: The variables to bound.
        max: The most steps of a signal. By default there is no limit.
        witnesses: A folder for the signals that were found, as npy files.

    Returns:
        A row for each model, precision and variable. `bound` and `error_bound` are proved, and are infinite where
        nothing could be. `reached` and `error_reached` are what the witnesses do.
    """
    given = flags(locals())
    with Reporter(progress) as reporter:
        table, _, raised = _tarpit.bound(given, reporter)
        return rows_unless(raised, table, reporter.notes)


def check(
    rows: pd.DataFrame | Path | Iterable[Path],
    *,
    model: Model | Iterable[Model] = (),
    signal: Signal | None = None,
    against: Against | None = None,
    update: bool = False,
    engine: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Runs the rows of `sweep` or `bound` again, on the models as they are now.

    Args:
        rows: What one of them gave, or its CSV files.
        model: The models that the rows name and that have no file.
        signal: The array, or the arrays by name, that the rows were run on, if they were.
        against: What they were judged against, if that has no file.
        update: Write the new rows over the old ones, in their CSV files.

    Returns:
        What each row that has moved was, and is now. So it is empty if none has.
    """
    source = {"csv": rows.to_csv(index=False)} if isinstance(rows, pd.DataFrame) else {"files": rows}
    models = [each if isinstance(each, Model) else Model(each) for each in several(model)]
    in_memory = {"model": models, "signal": signal, "against": against}
    given = flags({**source, **in_memory, "update": update, "engine": engine, "threads": threads})
    with Reporter(progress) as reporter:
        table, _, raised = _tarpit.check(given, reporter)
        return rows_unless(raised, table, reporter.notes)


def round(values: ArrayLike, format: str, *, seed: int = 0, progress: bool | None = None) -> Floats:
    """Rounds each element once, to a format such as `"e4m3fn"`, `"q7.8:sat"` or `"bf16:sr"`. `seed` is for `sr`.

    A scaled format, such as `"int8/row"` or `"mxfp8"`, takes the last axis for its rows.

    Returns:
        A new array of the same shape: float32 for floats of up to 32 bits, and else float64.

    Raises:
        Error: That type cannot hold a result.
    """
    array = floats(values)
    # No numbers are needed to tell whether the format is scaled.
    if _tarpit.round_scaled(np.empty(0, np.float32), 1, format, seed):
        with np.errstate(over="ignore"):
            singles = np.array(array, np.float32, order="C")
        _tarpit.round_scaled(singles, array.shape[-1] if array.ndim else 1, format, seed)
        scaled: Floats = singles if array.dtype == np.float32 else singles.astype(np.float64)
        return scaled
    rounded = np.empty_like(array, order="C")
    with Reporter(progress) as reporter:
        _tarpit.round(array, rounded, format, seed, reporter)
    return rounded
