"""Transcribes a run's rows as the finished model's recogniser will: biased to the training phrases and lists."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from arnlu.models.model import cascade_recogniser
from arnlu.records import Row
from arnlu.speech.cache import TranscriptCache, open_cache
from arnlu.speech.recogniser import Recogniser
from arnlu.speech.transcribe import Transcription
from arnlu.tasks.postprocessing.phrasing import shared_phrases
from arnlu.training.settings import Recipe
from arnlu.training.team import Team
from arnlu.values.bias import Bias
from arnlu.values.given import GivenLists, catalogue_of, read_setting_lists


class Cascade:
    def __init__(self, recipe: Recipe, recogniser: Recogniser, cache: TranscriptCache, progress: bool) -> None:
        self._recipe, self._recogniser, self._cache, self._progress = recipe, recogniser, cache, progress
        self._transcription: Transcription | None = None

    def transcribed(self, rows: Sequence[Row]) -> list[Row]:
        """The bias is learnt from the rows of the first call, which must be the training rows."""
        if self._transcription is None:
            self._transcription = Transcription(
                self._recogniser, self._cache, bias=self._bias(rows), progress=self._progress
            )
        transcription = self._transcription

        def transcribe(share: list[Row]) -> list[Row]:
            return [row for row, _ in transcription.of_recorded(share, replace=True)]

        return Team().share_out(transcribe, rows, [[index] for index in range(len(rows))])

    def _bias(self, rows: Sequence[Row]) -> Bias | None:
        loop = self._recipe.loop
        if not loop.bias or not self._recogniser.takes_bias:
            return None
        written = [row for row in rows if row.fields.get("text") is not None]  # any `asr` is about to be replaced
        phrases = shared_phrases(written, self._recipe.task_class.predicts, loop.language)
        return Bias.of(phrases, GivenLists(read_setting_lists(loop.snap), catalogue_of(rows)).merged())


@contextmanager
def open_cascade(recipe: Recipe, cache_path: Path, progress: bool) -> Iterator[Cascade | None]:
    """None if the run has no recogniser."""
    loop = recipe.loop
    if loop.asr is None:
        yield None
        return
    recogniser = cascade_recogniser(loop.asr, loop.language, loop.device)
    with open_cache(cache_path, recogniser.choices) as cache:
        yield Cascade(recipe, recogniser, cache, progress)
