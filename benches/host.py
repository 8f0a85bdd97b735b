"""The machine: what it is, and compiling and running programs on it."""

import os
import platform
import re
import shlex
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
FRAMEWORKS = ROOT / "target/venv-frameworks/bin/python"
NO_FRAMEWORKS = "skipped: needs the environment that `make bench` installs"
CC = shlex.split(os.environ.get("CC", "cc"))


class BenchError(Exception):
    """A program failed, or gave a wrong result."""


def scratch(name: str) -> Path:
    """Where a generated file goes."""
    folder = ROOT / "target/bench"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def run(command: Sequence[str | Path], stdin: bytes = b"") -> str:
    """Gives the output of a command, which must succeed."""
    line = shlex.join(map(str, command))
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, check=False)
    except OSError as error:
        raise BenchError(f"cannot run `{line}`: {error.strerror}") from error
    if done.returncode != 0:
        raise BenchError(f"`{line}` exited with {done.returncode}\n{done.stderr.decode(errors='replace')}".strip())
    return done.stdout.decode()


@cache
def compile_c(name: str, *flags: str) -> Path:
    program = scratch(name)
    run([*CC, *flags, "-o", program, HERE / f"{name}.c", "-lm"])
    return program


def reported_rate(*command: str | Path) -> float:
    """The steps a second with which a program's output starts."""
    return float(run(command).split()[0])


def hold_to_avx2() -> None:
    """Keeps tarpit and PyTorch from AVX-512."""
    os.environ.update(TARPIT_ISA="avx2", ATEN_CPU_CAPABILITY="avx2", MKL_ENABLE_INSTRUCTIONS="AVX2")


def is_held_to_avx2() -> bool:
    return os.environ.get("TARPIT_ISA") == "avx2"


@cache
def has_avx2_f16c() -> bool:
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    macros = run([*CC, "-march=native", "-dM", "-E", "-x", "c", "-"]).split()
    return "__AVX2__" in macros and "__F16C__" in macros


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def describe() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"^model name\s*: (.+)", info.read_text() if info.exists() else "", re.MULTILINE)
    return (
        f"{name[1] if name else platform.processor() or 'Unknown processor'}, {cores()} cores, "
        f"{platform.system()} {platform.machine()}, {'with' if has_avx2_f16c() else 'without'} AVX2 and F16C"
        f"{', held to them' if is_held_to_avx2() else ''}; "
        f"{run([*CC, '--version']).splitlines()[0]}; Python {platform.python_version()}."
    )
