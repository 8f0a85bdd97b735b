"""Each function gives what its command gives."""

import csv
import inspect
import io
import keyword
import math
import re
import shlex
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tarpit

LEAKY = "state s; s = 0.99 * s + x"


def assert_same_rows(frame, text):
    header, *rows = csv.reader(io.StringIO(text))
    assert list(frame.columns[: len(header)]) == header
    assert len(frame) == len(rows) > 0
    for index, row in enumerate(rows):
        for column, cell in zip(header, row, strict=True):
            value = frame[column][index]
            if cell == "":
                assert pd.isna(value), column
            elif isinstance(value, float):
                assert value == float(cell), column
            else:
                assert str(value) == cell, column


@pytest.mark.parametrize(
    ("line", "arguments", "keywords"),
    [
        ("lstm-counter stack -p bf16,e5m{2..4},fp64", [["lstm-counter", "stack"], ["bf16", "e5m{2..4}", "fp64"]], {}),
        (
            "lstm-counter -p bf16 --set gain=6,7.5 --max 300",
            ["lstm-counter", "bf16"],
            {"set": {"gain": [6, 7.5]}, "max": 300},
        ),
        ("gru-counter -p fp16 --each --max 8", ["gru-counter", "fp16"], {"each": True, "max": 8}),
        ("stack -p bf16,fp16,fp32 --shard 2/2", ["stack", "bf16,fp16,fp32"], {"shard": "2/2", "threads": 1}),
        (
            "lstm-counter -p e5m2 --task 'a^n b^n' --criterion accept --min 3 --max 20 --engine reference",
            ["lstm-counter", "e5m2"],
            {"task": "a^n b^n", "criterion": "accept", "min": np.int64(3), "max": 20.0, "engine": "reference"},
        ),
        (
            f"-e '{LEAKY}' -p bf16:sr --signal noise:50 --repeat --max 200 --seed 1..3 --tolerance 0.01 --watch s "
            "--reference fp32",
            [tarpit.Model.from_equations(LEAKY), "bf16:sr"],
            {
                "signal": "noise:50",
                "repeat": True,
                "max": 200,
                "seed": range(1, 4),
                "tolerance": 0.01,
                "watch": "s",
                "reference": "fp32",
            },
        ),
    ],
)
def test_sweep_gives_the_commands_rows(command, line, arguments, keywords):
    printed = command("sweep", *shlex.split(line)).stdout
    assert_same_rows(tarpit.sweep(*arguments, **keywords, output="rows.csv"), printed)
    assert Path("rows.csv").read_text() == printed


def test_minimize_gives_the_commands_rows(command):
    printed = command("minimize", "lstm-counter", "--holds-to", "20", "--family", "float").stdout
    assert_same_rows(tarpit.minimize("lstm-counter", holds_to=20, family="float"), printed)


def test_minimize_warns_if_nothing_holds():
    with pytest.warns(tarpit.TarpitWarning, match="no format of up to 4 bits"):
        rows = tarpit.minimize("lstm-counter", holds_to=1000, max_bits=4, family="float")
    assert rows.status.tolist() == ["fails"]


def test_explain_gives_the_commands_text_rows_and_plot(command):
    line = "explain lstm-counter -p e5m2 --max 30 -o parts.csv --plot run.svg"
    printed = command(*line.split()).stdout
    why = tarpit.explain("lstm-counter", "e5m2", max=30)
    assert str(why) == printed
    assert why.svg == Path("run.svg").read_text()
    assert_same_rows(why.rows, Path("parts.csv").read_text())
    assert all(part in why._repr_html_() for part in ("<pre>", "<table", "<svg"))


def test_a_name_stays_text_in_a_notebook():
    model = tarpit.Model.from_equations("state t; t = t + 0.1", name="<script>x</script>")
    shown = tarpit.explain(model, "e5m2", max=30)._repr_html_()
    assert "<script>" not in shown
    assert "&lt;script&gt;" in shown


def test_trace_gives_the_commands_values(command):
    printed = command("trace", "lstm-counter", "-p", "e5m2,fp16", "--word", "a^9 b^9").stdout
    rows = [row for row in csv.DictReader(io.StringIO(printed)) if row["step"] != "0"]
    values = tarpit.trace("lstm-counter", ["e5m2", "fp16"], word="a^9 b^9")
    assert sum(array.size for array in values.values()) == len(rows)
    for row in rows:
        array = values[row["precision"], row["variable"]]
        assert array[int(row["step"]) - 1, int(row["index"])] == float.fromhex(row["exact"])
    assert np.array_equal(tarpit.trace("lstm-counter", "fp16", word="a^9 b^9")["c"], values["fp16", "c"])


def test_a_trace_that_cannot_fit_is_refused():
    with pytest.raises(tarpit.Error, match="out of memory"):
        tarpit.trace("lstm-counter", "fp16", word=f"a^{10**17}")


def test_an_array_is_the_signal_that_its_file_is(command):
    signal = np.random.default_rng(0).standard_normal((200, 3))
    np.save("x.npy", signal)
    printed = command("sweep", "-e", LEAKY, "-p", "bf16,fp32", "--signal", "x.npy", "--columns", "1,3").stdout
    rows = tarpit.sweep(equations=LEAKY, precision="bf16,fp32", signal=np.asfortranarray(signal), columns=[1, 3])
    assert_same_rows(rows, printed.replace("signal:x.npy", "signal:<array>"))


def test_sizes_are_integers_of_any_length():
    rows = tarpit.sweep("lstm-counter", ["fp64", "bf16"])
    assert rows.first_failure.tolist() == [2**53 + 1, 257]
    assert {type(size) for size in rows.first_failure} == {int}
    mixed = tarpit.sweep("lstm-counter", ["bf16", "fp16"], max=1000)
    assert mixed.first_failure.tolist() == [257, None]
    assert type(mixed.first_failure[0]) is int
    assert mixed[mixed.holds_to >= 1000].precision.tolist() == ["fp16"]
    wide = tarpit.sweep("lstm-counter", "bf16", max=10**5000)
    assert wide.options[0] == f"max={Decimal(10**5000)}"


def test_holding_for_all_sizes_is_infinity():
    assert tarpit.sweep(equations="state s; s = 0 * s", precision="bf16").holds_to.tolist() == [math.inf]


def test_each_param_is_a_column():
    model = tarpit.Model.from_equations("state s; s = s + k * bits", params={"k": 0.1, "bits": 1})
    rows = tarpit.sweep(model, "bf16", set={"k": [0.5, 0.25]}, max=10)
    assert rows.k.tolist() == [0.5, 0.25]
    assert rows.bits.tolist() == [16, 16]
    assert rows.param_bits.tolist() == [1, 1]


def test_a_requirement_that_is_not_met_raises():
    assert len(tarpit.sweep("lstm-counter", "fp16", require=300)) == 1
    with pytest.raises(tarpit.NotMet, match="fell short of 300") as raised:
        tarpit.sweep("lstm-counter", "bf16,fp16", require=300)
    assert raised.value.rows.status.tolist() == ["fails", "holds"]


def test_check_takes_rows_and_files(command):
    rows = tarpit.sweep("lstm-counter", "bf16,fp64", output="rows.csv")
    assert tarpit.check(rows).empty
    assert tarpit.check(Path("rows.csv")).empty
    rows.loc[0, ["first_failure", "holds_to"]] = [300, 299]
    rows.to_csv("moved.csv", index=False)
    assert_same_rows(tarpit.check(["moved.csv"]), command("check", "moved.csv", status=1).stdout)
    assert tarpit.check(rows).precision.tolist() == ["bf16"]


def test_check_follows_the_model_and_updates_a_file():
    model = "inputs = 1\nequations = 'state s; s = keep * s + x'\n[params]\nkeep = 0.5\n"
    Path("m.toml").write_text(model)
    rows = tarpit.sweep("m.toml", "bf16", signal="noise:300", output="rows.csv")
    Path("m.toml").write_text(model.replace("0.5", "0.999"))
    with pytest.warns(tarpit.TarpitWarning):
        assert tarpit.check("rows.csv", update=True).keep.tolist() == [0.999]
    assert tarpit.check("rows.csv").empty
    with pytest.raises(tarpit.Error, match="in memory"):
        tarpit.check(rows, update=True)


def test_check_takes_a_model_and_a_signal_from_memory():
    def leaky(keep):
        return tarpit.Model.from_equations("state s\ns = k * s + x", weights={"k": keep}, inputs=1)

    signal = np.linspace(0, 1, 300)
    rows = tarpit.sweep(leaky(0.99), "bf16", signal=signal)
    assert tarpit.check(rows, model=leaky(0.99), signal=signal).empty
    with pytest.warns(tarpit.TarpitWarning, match="changed"):
        assert len(tarpit.check(rows, model=leaky(0.5), signal=signal)) == 1
    with pytest.raises(tarpit.Error):
        tarpit.check(rows, model=leaky(0.99))


def test_check_reads_equations_of_several_lines():
    assert tarpit.check(tarpit.sweep(equations="state t\nt = t + 0.1", precision="bf16", max=100)).empty


def test_resume_reuses_rows():
    tarpit.sweep("stack", "bf16", output="first.csv")
    Path("first.csv").write_text(Path("first.csv").read_text().replace(",exhaustive,", ",proved,"))
    assert tarpit.sweep("stack", "bf16", resume="first.csv").method.tolist() == ["proved"]


def test_exported_codes_are_the_values_of_a_trace():
    signal = np.linspace(-1, 1, 9)
    rows = tarpit.export(equations=LEAKY, precision="q3.12", signal=signal, output=["leaky.npz", Path("leaky.h")])
    traced = tarpit.trace(equations=LEAKY, precision="q3.12", signal=signal, output="trace.npz")["s"]
    assert rows["name"].tolist() == ["s.start", "x", "s"]
    with np.load("leaky.npz") as codes, np.load("trace.npz") as doubles:
        assert codes["s"].dtype == np.int16
        assert np.array_equal(codes["s"] / 2.0 ** codes["s.fraction_bits"], traced[:, 0])
        assert np.array_equal(doubles["s"], traced)
    assert "int16_t leaky_s[9]" in Path("leaky.h").read_text()


@pytest.mark.parametrize("input_range", [(0, 0.5), "0..0.5", {"x": [0, 0.5]}, np.array([0, 0.5])])
def test_bound_takes_a_range_as_a_pair_or_as_text(input_range):
    rows = tarpit.bound(equations="state s; s = s + x", precision="q3.4", input_range=input_range, max=15)
    assert rows[["bound", "reached", "overflow"]].to_numpy().tolist() == [[7.5, 7.5, "never"]]


def test_minimize_gives_bounds_that_check_takes():
    model = tarpit.Model.from_equations("state s; s = 0.75 * s + x")
    rows = tarpit.minimize(model, input_range=(-1, 1), tolerance=0.005, among="q{1..4}.{6..12}")
    assert rows["precision"].tolist() == ["q2.10"]
    assert tarpit.check(rows, model=model).empty


@pytest.mark.parametrize("name", ["sweep", "trace", "export", "explain", "minimize", "bound", "check"])
def test_each_flag_is_a_keyword(command, name):
    flags = re.findall(r"^ {2}(?:-\w, | {4})--([a-z-]+)", command(name, "-h").stdout, re.MULTILINE)
    keywords = set(inspect.signature(getattr(tarpit, name)).parameters) - {"model", "rows", "progress"}
    expected = {flag.replace("-", "_") + "_" * keyword.iskeyword(flag) for flag in flags} - {"help"}
    assert keywords == expected | ({"signal", "against"} if name == "check" else set())


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("sweep lstm-countr -p bf16", lambda: tarpit.sweep("lstm-countr", "bf16")),
        ("sweep lstm-countr -p bf16", lambda: tarpit.Model("lstm-countr")),
        ("sweep stack -p bf17", lambda: tarpit.sweep("stack", "bf17")),
        ("sweep -e 'state s; s = s +' -p bf16", lambda: tarpit.Model.from_equations("state s; s = s +")),
        ("trace stack -p bf16 --word z", lambda: tarpit.trace("stack", "bf16", word="z")),
        ("explain stack -p bf16,fp16", lambda: tarpit.explain("stack", "bf16,fp16")),
        ("minimize stack", lambda: tarpit.minimize("stack")),
        ("check none.csv", lambda: tarpit.check("none.csv")),
    ],
)
def test_an_error_has_the_commands_message(command, line, call):
    with pytest.raises(tarpit.Error) as raised:
        call()
    assert f"error: {raised.value}\n" == command(*shlex.split(line), status=2).stderr


@pytest.mark.parametrize(
    "keywords",
    [
        {"max": -1},
        {"max": 1.5},
        {"seed": -1},
        {"threads": 0},
        {"timeout": math.nan},
        {"engine": "fast"},
        {"seed": []},
        {"equations": LEAKY},
    ],
)
def test_a_bad_value_is_refused(keywords):
    with pytest.raises(tarpit.Error):
        tarpit.sweep("stack", "bf16", **keywords)


def test_a_warning_points_at_its_caller():
    with pytest.warns(tarpit.TarpitWarning, match="weights overflow") as caught:
        tarpit.sweep("lstm-counter", "q1.6", max=3)
    assert caught[0].filename == __file__


def test_an_option_with_nothing_to_act_on_is_refused():
    with pytest.raises(tarpit.Error, match=r"`\+acc` has nothing to act on.*fused"):
        tarpit.sweep("stack", "bf16+acc=fp32", max=3)


def test_a_model_opens_as_a_runtime(command):
    name = "trained/anbn-lstm-0"
    command("import", name, "--as", "hls4ml", "-o", "chip.toml")
    model = tarpit.Model(name, runtime="hls4ml")
    assert model.name == f"{name} as hls4ml"
    assert model.digest == tarpit.Model("chip.toml").digest != tarpit.Model(name).digest
    Path("mine.toml").write_text(command("runtimes", "hls4ml").stdout)
    assert tarpit.Model(name, runtime=Path("mine.toml")).digest == model.digest
    Path("squashed.toml").write_text(command("models", name).stdout.replace("Wy @ h + by", "tanh(Wy @ h + by)"))
    with pytest.raises(tarpit.Error, match="does not compute `tanh` as one rounded operation"):
        tarpit.Model("squashed.toml", runtime="hls4ml")
    with pytest.raises(tarpit.Error, match="did you mean `hls4ml`"):
        tarpit.Model(name, runtime="hls4m")


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="tolerence"):
        tarpit.sweep("stack", "bf16", tolerence="1%")
    with pytest.raises(TypeError, match="max"):
        tarpit.minimize("stack", max=3)


def test_an_array_is_cut_into_spectra():
    samples = np.random.default_rng(0).normal(size=40)
    keywords = {"signal": samples, "frame": 8, "hop": 4, "spectrum": "magnitude", "window": "none"}
    frames = np.lib.stride_tricks.sliding_window_view(samples, 8)[::4]
    spectra = tarpit.trace(equations="state s; s = x", precision="fp64", **keywords)["s"]
    np.testing.assert_allclose(spectra, abs(np.fft.rfft(frames)), atol=1e-14)
    rows = tarpit.sweep(equations="state s; s = 0.5 * s + x", precision="bf16", **keywords)
    assert tarpit.check(rows, signal=samples).empty
