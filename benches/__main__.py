"""The command line."""

import argparse
import os
import sys
from pathlib import Path

from .groups import GROUPS, Bench
from .host import ROOT, BenchError, describe, hold_to_avx2
from .table import HEADER
from .tarpit import Tarpit


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benches",
        description="Prints tarpit's rates beside their targets, as Markdown.",
        epilog="Exits with 1 if a result is wrong or a program fails, but never because of a time.",
    )
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)} (default: all)")
    parser.add_argument("--tarpit", type=Path, default=ROOT / "target/release/tarpit", help="the binary to measure")
    parser.add_argument("--avx2", action="store_true", help="keep tarpit, delta.c and PyTorch from AVX-512")
    parser.add_argument(
        "--network",
        type=Path,
        action="append",
        default=[],
        help="one more ONNX step graph, with FILE.input.npy beside it",
    )
    args = parser.parse_args()
    if args.avx2:
        hold_to_avx2()
    for name in args.groups:
        if name not in GROUPS:
            parser.error(f"unknown group `{name}`; choose from {', '.join(GROUPS)}")
    if not (args.tarpit.is_file() and os.access(args.tarpit, os.X_OK)):
        parser.error(f"{args.tarpit} is not a program; run `make build`, or name one with --tarpit")

    differs = False
    try:
        bench = Bench(Tarpit(args.tarpit.resolve()), args.network)
        print(f"{describe()}\n\n{HEADER}", flush=True)
        for name in args.groups or GROUPS:
            for row in GROUPS[name](bench):
                print(row, flush=True)
                differs |= row.states is not None and not row.states.is_equal
        if differs:
            raise BenchError("a peer's final states differ from tarpit's")
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
