"""From frames' states to transcripts, by greedy CTC decoding."""

from collections.abc import Sequence
from itertools import groupby, islice

from arnlu.audio.clips import Clip, clip_of
from arnlu.records import Record, Row
from arnlu.tasks.runtime import NetworkPredictor, Runtime


class CtcPredictor(NetworkPredictor):
    predicts = ("transcript",)

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self.answer_distinct(self._answer, [clip_of(row, "audio") for row in rows])

    def kept_text(self) -> list[str]:
        return ["`arnlu.json` has the letters that occur in the training transcripts."]

    def _answer(self, runtime: Runtime, clips: Sequence[Clip]) -> list[Record]:
        states = runtime.encoder.clip_states(clips)
        letters = ["", *self.schema["letters"]]  # the blank is first
        units = iter(runtime.heads()["units"](*states).tolist())
        paths = (groupby(islice(units, len(clip_states))) for clip_states in states)
        return [{"transcript": " ".join("".join(letters[unit] for unit, _ in path).split())} for path in paths]
