"""What each process of a team runs: FOLDER holds runs.json, a list of `arnlu.train` calls."""

import json
import sys
from pathlib import Path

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


if __name__ == "__main__":
    for run in json.loads((Path(sys.argv[1]) / "runs.json").read_text()):
        Loop.step = stopping_at(run.pop("stop", None))
        try:
            model = arnlu.train(**run)
        except Stop:
            continue
        assert model.predict(run["dev"][:1]) == arnlu.load(run["out"]).predict(run["dev"][:1])
