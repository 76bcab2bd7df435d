"""The `samebits` command."""

import signal
import sys

from . import _core


def main() -> None:
    # Python's handler would hold back Ctrl-C until the command had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_core.main(["samebits", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
