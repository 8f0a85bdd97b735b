import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    import tarpit

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(tarpit.__file__).resolve().parents[1]))


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def command():
    """Runs the binary that cargo has built, which shares no Python with the package."""

    def run(*arguments, status=0):
        done = subprocess.run([ROOT / "target/debug/tarpit", *arguments], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def python():
    """Starts another interpreter."""

    def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([sys.executable, *arguments], text=True, **pipes)

    return start
