"""Several recordings, and `against`, from memory."""

import numpy as np
import pytest

import tarpit

LEAKY = "state s; s = 0.99 * s + x"


@pytest.mark.parametrize("shapes", [[(200,), (300,)], [(200, 1), (200, 1)], [(50, 2), (70, 2), (60, 2)]])
def test_a_list_of_arrays_is_several_recordings(shapes):
    source = np.random.default_rng(1)
    clips = [source.uniform(-1, 1, shape) for shape in shapes]
    alone = [tarpit.sweep(equations=LEAKY, precision="bf16", signal=clip).first_failure[0] for clip in clips]
    rows = tarpit.sweep(equations=LEAKY, precision="bf16", signal=clips)
    assert rows.witness[0] == f"step {min(alone)} of <array>[{np.argmin(alone)}]"
    assert tarpit.check(rows, signal=clips).empty


def test_a_list_of_rows_is_one_recording():
    rows = list(np.random.default_rng(2).uniform(-1, 1, (40, 2)))
    assert tarpit.sweep(equations=LEAKY, precision="fp32", signal=rows).holds_to[0] == 40


def test_against_an_array_or_a_model():
    x = np.random.default_rng(3).uniform(-1, 1, 100)
    device = tarpit.trace(equations=LEAKY, precision="fp16", signal=x)["s"]
    device[41] += 0.25
    rows = tarpit.sweep(equations=LEAKY, precision="fp16", signal=x, against=device, tolerance=0)
    assert rows.first_failure[0] == 42
    assert tarpit.check(rows, signal=x, against=device).empty
    with pytest.raises(tarpit.Error, match="array in memory"):
        tarpit.check(rows, signal=x)

    negated = tarpit.Model.from_equations("state s; s = 0.99 * s - x")
    rows = tarpit.sweep(equations=LEAKY, precision="fp32", signal=x, against=negated, criterion="agree", level=0)
    assert (rows.cause[0], rows.flips[0]) == ("model", 100)


def test_heads_split_arrays_and_their_params():
    source = np.random.default_rng(4)
    x, dt, shared = source.normal(size=(50, 3, 2)), source.normal(size=(50, 3)), source.normal(size=(50, 4))
    decays = np.array([-1, -0.001, -0.1])
    layer = {"x": x, "dt": dt, "B": shared, "C": shared, "A": decays, "dt_bias": -2, "D": 0.5}
    heads = [{**layer, "x": x[:, head], "dt": dt[:, head], "A": decays[head]} for head in range(3)]
    alone = [tarpit.sweep("mamba2", "e4m3", signal=head, tolerance="60dB").snr_db[0] for head in heads]

    assert tarpit.sweep("mamba2", "e4m3", signal=layer, heads=1, tolerance="60dB").snr_db[0] == min(alone)
    rows = tarpit.sweep("mamba2", "e4m3", signal=layer, heads=1, tolerance="60dB", each_recording=True)
    assert rows.snr_db.tolist() == sorted(alone)
    assert rows.recording.tolist() == [f"<array>[head={head}]" for head in np.argsort(alone)]
    assert rows.A.tolist() == decays[np.argsort(alone)].tolist()
    assert tarpit.check(rows, signal=layer).empty


def test_heads_split_one_array_and_what_it_is_judged_against():
    x = np.random.default_rng(5).uniform(-1, 1, (3, 20))
    device = 2 * x
    device[1, 6] += 1
    rows = tarpit.sweep(equations="state s; s = 2 * x", precision="fp64", signal=x, against=device, heads=0)
    assert rows.witness[0] == "step 7 of <array>[head=1]"


def test_integer_codes_are_refused():
    x = np.random.default_rng(6).uniform(-1, 1, 50)
    with pytest.raises(tarpit.Error, match=r"2\^-15, which fits"):
        tarpit.sweep(equations="state s; s = x", precision="q15", signal=x, against=(x * 2**15).astype(np.int32))
