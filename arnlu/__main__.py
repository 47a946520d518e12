"""The process behind the `arnlu` command."""

import atexit
import gc


def run() -> None:
    # Searching modules for cycles, while they load and again at exit, is a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from arnlu.cli import main

    main(prog_name="arnlu")


if __name__ == "__main__":
    run()
