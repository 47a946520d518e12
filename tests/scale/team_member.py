"""What each process of a team runs: FOLDER holds runs.json, a list of `arnlu.train` calls.

With --join, the program joins the process group and leaves it by itself.
"""

import atexit
import json
import os
import sys
from pathlib import Path

from torch import distributed

import arnlu
from arnlu.training.loop import Loop


class Stop(Exception):
    pass


def stopping_at(steps, step=Loop.step):
    def step_or_stop(loop, *given):
        if loop.position.steps == steps:
            raise Stop
        return step(loop, *given)

    return step_or_stop


def note_gloo_workers(path):
    names = [thread.read_text().strip() for thread in Path("/proc/self/task").glob("*/comm")]
    with path.open("a") as counts:
        print(names.count("pt_gloo_runloop"), file=counts)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    workers = folder / f"workers-{os.environ['RANK']}"
    atexit.register(note_gloo_workers, workers)  # the first to be registered is the last to run
    if "--join" in sys.argv:
        distributed.init_process_group("gloo")
    for run in json.loads((folder / "runs.json").read_text()):
        Loop.step = stopping_at(run.pop("stop", None))
        try:
            model = arnlu.train(**run)
        except Stop:
            continue
        assert model.predict(run["dev"][:1]) == arnlu.load(run["out"]).predict(run["dev"][:1])
    note_gloo_workers(workers)
    if "--join" in sys.argv:
        distributed.destroy_process_group()
