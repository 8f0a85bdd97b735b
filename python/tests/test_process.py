"""The command, the GIL, Ctrl-C and progress."""

import doctest
import signal
import time
from pathlib import Path

import pytest

import tarpit

ENDLESS = 'equations="state s; s = s + 1", criterion="collapse", engine="exhaustive", timeout=0'


def test_the_package_is_the_command(command, python):
    for line, status in [("sweep stack -p bf16", 0), ("sweep stack -p bf16 --require 99", 1), ("swep", 2), ("-h", 0)]:
        expected = command(*line.split(), status=status)
        child = python("-m", "tarpit", *line.split())
        assert child.communicate() == (expected.stdout, expected.stderr)
        assert child.returncode == status


def test_the_command_does_not_wait_for_numpy(python):
    child = python("-c", "import sys, tarpit.__main__; print('numpy' in sys.modules)")
    assert child.communicate()[0] == "False\n"


def test_the_package_has_its_names_and_its_example_runs():
    assert all(getattr(tarpit, name).__doc__ for name in tarpit.__all__)
    assert doctest.testmod(tarpit) == (0, 2)


@pytest.mark.parametrize(
    "call",
    [
        f'sweep(precision="fp64", {ENDLESS})',
        f'explain(precision="fp64", max=10**15, {ENDLESS})',
        f"minimize(holds_to=10**15, {ENDLESS})",
        'trace("lstm-counter", "mpfr4000", word="a^10000000", watch="c")',
    ],
)
def test_a_long_call_shows_progress_lets_threads_run_and_stops_on_ctrl_c(python, call):
    # The thread can answer only if the call has released the GIL.
    Path("long.py").write_text(f"""
import os, signal, threading, tarpit
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGUSR1, lambda *_: None)
reader, writer = os.pipe()
os.set_blocking(writer, False)
signal.set_wakeup_fd(writer)
threading.Thread(target=lambda: os.read(reader, 1) and print("thread", flush=True), daemon=True).start()
try:
    tarpit.{call.removesuffix(")")}, progress=True)
except KeyboardInterrupt:
    print("interrupted", tarpit.sweep("lstm-counter", "bf16").first_failure[0])
""")
    child = python("long.py")
    try:
        assert child.stderr.read(1) == "\n", "a bar starts with a carriage return"
        child.send_signal(signal.SIGUSR1)
        assert child.stdout.readline() == "thread\n"
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=120)[0] == "interrupted 257\n"
    finally:
        child.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "call",
    [
        f'sweep(precision="fp64", {ENDLESS}',
        f'explain(precision="fp64", max=10**15, {ENDLESS}',
        f"minimize(holds_to=10**15, {ENDLESS}",
        'trace("lstm-counter", "mpfr4000", word="a^10000000", watch="c"',
    ],
)
def test_a_signal_ends_the_process_and_leaves_no_hidden_file(python, call, number):
    start = "import signal, tarpit; signal.signal(signal.SIGINT, signal.default_int_handler)"
    child = python("-c", f"{start}; tarpit.{call}, output='a.csv')")
    try:
        while not any(Path().glob(".tarpit*")):
            assert child.poll() is None
            time.sleep(0.01)
        child.send_signal(number)
        child.communicate(timeout=120)
    finally:
        child.kill()
    assert child.returncode == -number
    assert not any(Path().glob(".tarpit*"))


def test_ctrl_c_keeps_the_best_so_far(monkeypatch):
    def interrupt(_reporter, _done, _total, _unit, message):
        if message.startswith("best "):
            raise KeyboardInterrupt

    monkeypatch.setattr("tarpit._reporter.Reporter.progress", interrupt)
    with pytest.raises(KeyboardInterrupt) as raised:
        tarpit.minimize("lstm-counter", holds_to=1000, among=["e5m2", "fp32"])
    assert raised.value.rows[["precision", "holds_to"]].to_numpy().tolist() == [["e5m2", 8]]
    assert "e5m2" in raised.value.__notes__[0]
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_no_bar_is_drawn_into_a_file(capfd):
    rows = tarpit.sweep(
        equations="state s; s = s + 1",
        precision="fp64",
        criterion="collapse",
        engine="exhaustive",
        timeout=0.7,
    )
    assert rows.status.tolist() == ["stopped"]
    assert capfd.readouterr() == ("", "")


def test_round_stops_on_ctrl_c(monkeypatch):
    monkeypatch.setattr("tarpit._reporter.Reporter.progress", lambda *_: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            tarpit.round([0.1], "bf16")
    finally:
        signal.signal(signal.SIGINT, previous)
