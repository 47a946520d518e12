"""From frames' states to transcripts, by greedy CTC decoding."""

from collections.abc import Sequence
from itertools import groupby, islice
from typing import Any

from arnlu.audio.clips import Clip, clip_of
from arnlu.audio.reading import Samples
from arnlu.records import Record, Row
from arnlu.tasks.runtime import NetworkPredictor, Runtime

_BATCH_SECONDS = 120


class CtcPredictor(NetworkPredictor):
    predicts = ("transcript",)

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self.answer_distinct(self._answer, [clip_of(row, "audio") for row in rows])

    def kept_text(self) -> list[str]:
        return ["`arnlu.json` has the letters that occur in the training transcripts."]

    def transcribe(self, clips: Sequence[Samples], sample_rate: int) -> list[str]:
        """For samples that are already in memory."""

        def work(runtime: Runtime, batch: Sequence[Samples]) -> list[str]:
            return self._transcripts(runtime, runtime.encoder.sample_states(batch))

        return self.runtime.map_batched(work, clips, len, _BATCH_SECONDS * sample_rate)

    def _transcripts(self, runtime: Runtime, states: Sequence[Any]) -> list[str]:
        """From each clip's (frames, dim) states."""
        letters = ["", *self.schema["letters"]]  # the blank is first
        units = iter(runtime.heads()["units"](*states).tolist())
        paths = (groupby(islice(units, len(clip_states))) for clip_states in states)
        return [" ".join("".join(letters[unit] for unit, _ in path).split()) for path in paths]

    def _answer(self, runtime: Runtime, clips: Sequence[Clip]) -> list[Record]:
        return [{"transcript": text} for text in self._transcripts(runtime, runtime.encoder.clip_states(clips))]
