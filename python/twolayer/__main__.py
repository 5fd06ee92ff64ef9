"""The `twolayer` command."""

import signal
import sys

from twolayer import _native


def main() -> None:
    """Run the command with this process's arguments."""
    # The command deals with signals itself.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.command(["twolayer", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
