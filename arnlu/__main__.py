"""The process behind the `arnlu` command."""

import atexit
import gc
import signal
import sys
from types import FrameType


def _exit_tidily(number: int, _frame: FrameType | None) -> None:
    """Unwind as Ctrl-C does, so that unfinished files are removed. A second signal ends the process at once."""
    signal.signal(number, signal.SIG_DFL)
    sys.exit(128 + number)


def run() -> None:
    # Searching modules for cycles, while they load and again at exit, is a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup has SIGHUP ignored
            signal.signal(number, _exit_tidily)
    from arnlu.cli import main

    main(prog_name="arnlu")


if __name__ == "__main__":
    run()
