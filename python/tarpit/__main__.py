"""The `tarpit` command."""

import signal
import sys

from . import _tarpit


def main() -> int:
    # Python's own handler would hold Ctrl-C back until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _tarpit.command(["tarpit", *sys.argv[1:]], [sys.executable, "-P", "-m", "tarpit"])


if __name__ == "__main__":
    sys.exit(main())
