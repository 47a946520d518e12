"""A recogniser for Ray's workers to find. It notes each load, and kills the first worker that gives it two batches."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from speech.sounds import ToneRecogniser

import arnlu


class Witness(ToneRecogniser):
    def __init__(self, source):
        super().__init__(None)
        self.folder, self.batches = Path(source), 0
        with (self.folder / "loads").open("a") as file:
            print(os.getpid(), file=file)

    def use_bias(self, bias):
        self.suffix = " Moorpark" if bias and bias.bonus("Moorpark") > 5 else ""

    def transcribe(self, clips):
        self.batches += 1
        if self.batches == 2:
            with suppress(FileExistsError):
                (self.folder / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
        return super().transcribe(clips)


@arnlu.hookimpl
def arnlu_asr_backends():
    return {"witness": "scale.witness:Witness"}
