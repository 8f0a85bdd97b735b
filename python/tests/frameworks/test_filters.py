"""Fresh filters give the bits of CMSIS-DSP, and the plain forms give what SciPy does."""

import cmsisdsp as dsp
import numpy as np
import pytest
from scipy import signal

import tarpit

STEPS = 300


def design(seed):
    """Some sections, and a signal that is loud enough to overflow in every other."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(["lowpass", "highpass", "bandpass", "bandstop"])
    low = rng.uniform(0.02, 0.5)
    edges = [low, low + rng.uniform(0.1, 0.4)] if kind.startswith("band") else low
    sos = signal.ellip(int(rng.integers(1, 5)), 1, 40, edges, kind, output="sos")
    return sos, np.sign(rng.normal(size=STEPS)) * rng.uniform(0.5, 0.99, STEPS) * (1 if seed % 2 else 0.1)


def run(folder, sos, x, precision, **keywords):
    np.save(folder / "sos.npy", sos)
    model = tarpit.from_file(folder / "sos.npy", **keywords)
    return tarpit.trace(model, precision, signal=x, watch="y")["y"].ravel()


def turned(sos):
    return np.column_stack([sos[:, :3], -sos[:, 4:]])


@pytest.mark.parametrize("bits", [15, 31])
@pytest.mark.parametrize("seed", range(12))
def test_fixed_point(tmp_path, bits, seed):
    sos, x = design(seed)
    kind, one = (np.int16 if bits == 15 else np.int32), 2.0**bits
    codes = [np.rint(turned(sos) * one / 2**shift) for shift in range(bits)]
    least = next(shift for shift, each in enumerate(codes) if each.min() >= -one and each.max() < one)
    given = least + 1 if seed % 3 == 0 else None
    shift = given or least
    coefficients = np.insert(codes[shift], 1, 0, axis=1) if bits == 15 else codes[shift]
    instance = getattr(dsp, f"arm_biquad_casd_df1_inst_q{bits}")()
    start = getattr(dsp, f"arm_biquad_cascade_df1_init_q{bits}")
    start(instance, len(sos), coefficients.ravel().astype(kind), np.zeros(4 * len(sos), kind), shift)
    want = getattr(dsp, f"arm_biquad_cascade_df1_q{bits}")(instance, np.rint(x * one).astype(kind)) / one
    np.testing.assert_array_equal(run(tmp_path, sos, x, "fp32", runtime=f"cmsis-q{bits}", post_shift=given), want)


@pytest.mark.parametrize("form", ["df1", "df2t"])
@pytest.mark.parametrize("seed", range(6))
def test_floats(tmp_path, form, seed):
    sos, x = design(seed)
    name = {"df1": "df1", "df2t": "df2T"}[form]
    instance = dsp.arm_biquad_casd_df1_inst_f32() if form == "df1" else dsp.arm_biquad_cascade_df2T_instance_f32()
    state = np.zeros((4 if form == "df1" else 2) * len(sos), np.float32)
    getattr(dsp, f"arm_biquad_cascade_{name}_init_f32")(instance, len(sos), turned(sos).ravel().astype("f4"), state)
    want = getattr(dsp, f"arm_biquad_cascade_{name}_f32")(instance, x.astype(np.float32))
    got = run(tmp_path, sos, x, "fp32", runtime="cmsis-f32", form=form)
    # The package is built with -ffast-math, so its order of adding changes from one sample to the next.
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want).max())


@pytest.mark.parametrize("seed", range(4))
def test_plain_forms(tmp_path, seed):
    sos, x = design(seed)
    want = signal.sosfilt(sos, x)
    np.testing.assert_array_equal(run(tmp_path, sos, x, "fp64", form="df2t"), want)
    for form in ["df1", "df2"]:
        np.testing.assert_allclose(run(tmp_path, sos, x, "fp64", form=form), want, atol=1e-10)
