"""The `sparsight` command."""

import signal
import sys

from sparsight import _native


def main() -> int:
    # Ctrl-C ends the program at once, as it does the Rust binary. The cache keeps what was finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
