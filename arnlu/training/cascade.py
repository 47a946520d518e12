"""Transcribes a run's rows as the finished model's recogniser will: biased to the training phrases and lists.

A tracker that listens has no such recogniser, but one may draft the transcripts that it learns to hear from.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from arnlu.encoders.audio import whisper_source
from arnlu.errors import ModelError, first_line
from arnlu.models.model import cascade_recogniser
from arnlu.records import Row, with_fields
from arnlu.speech.cache import TranscriptCache, open_cache
from arnlu.speech.recogniser import Recogniser
from arnlu.speech.transcribe import Transcription
from arnlu.tasks.dst.drafts import drafted, turns_to_draft
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.postprocessing.phrasing import shared_phrases
from arnlu.training.settings import Recipe
from arnlu.training.team import Team
from arnlu.values.bias import Bias
from arnlu.values.given import GivenLists, catalogue_of, read_setting_lists

_DRAFTS_A_MINUTE = 200  # of a time budget, which is about a quarter of it for whisper-tiny on one core
_LEAST_FOUND_SHARE = 0.5  # of the values. With fewer, the recogniser has not understood the recordings

log = logging.getLogger(__name__)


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


class Drafting(Cascade):
    """Gives `text` to the training recordings of a tracker that listens, if they have no transcripts."""

    _has_drafted = False

    def transcribed(self, rows: Sequence[Row]) -> list[Row]:
        """Only the rows of the first call, which must be the training rows, are changed."""
        texts = {} if self._has_drafted else self._drafts(rows)
        self._has_drafted = True
        return [
            row._replace(fields=with_fields(row.fields, {"text": texts[index]})) if index in texts else row
            for index, row in enumerate(rows)
        ]

    def _drafts(self, rows: Sequence[Row]) -> dict[int, str]:
        loop = self._recipe.loop
        most = round(_DRAFTS_A_MINUTE * loop.minutes) if loop.minutes else None
        if not (values := turns_to_draft(rows, self._recipe.task, most)):
            return {}
        log.info(f"Drafting transcripts for {len(values):,} recordings with {self._recogniser.spec}.")
        written = [row for row in rows if row.fields.get("audio") is None]  # for the bias
        try:
            heard = super().transcribed([*(rows[index] for index in values), *written])
        except ModelError as error:  # as when the checkpoint holds an encoder alone
            log.info(f"No transcripts are drafted. {first_line(error)}")
            return {}
        drafts = {
            index: drafted(row.fields["asr"], values[index], loop.language or "en")
            for index, row in zip(values, heard, strict=False)
        }
        found, total = sum(draft.values_found for draft in drafts.values()), sum(map(len, values.values()))
        is_usable = found >= _LEAST_FOUND_SHARE * total
        finding = f"{found:,} of the {total:,} values that those turns set were found in the drafts"
        log.info(f"{finding}." if is_usable else f"Only {finding}, so the drafts are not used.")
        return {index: draft.text for index, draft in drafts.items() if is_usable}


@contextmanager
def open_cascade(recipe: Recipe, cache_path: Path, progress: bool) -> Iterator[Cascade | None]:
    """None if the run has no use for a recogniser."""
    loop = recipe.loop
    # A tracker's drafts come from the Whisper that its encoder is part of, so nothing more is downloaded.
    source = whisper_source(loop.encoder) if isinstance(recipe.task, DstSettings) else None
    if (spec := loop.asr or (source and f"whisper:{source}")) is None:
        yield None
        return
    recogniser = cascade_recogniser(spec, loop.language, loop.device)
    with open_cache(cache_path, recogniser.choices) as cache:
        yield (Cascade if loop.asr else Drafting)(recipe, recogniser, cache, progress)
