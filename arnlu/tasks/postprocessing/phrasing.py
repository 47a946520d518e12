"""The step that keeps how an application's users put things, so that a recogniser can be biased to it."""

from collections.abc import Sequence
from typing import Any

import msgspec

from arnlu.records import Record, Row
from arnlu.tasks.postprocessing.resolving.learning import MIN_GROUPS
from arnlu.tasks.postprocessing.step import Evidence, Step
from arnlu.tasks.settings import checked_setting
from arnlu.values.phrases import Phrases, utterances_in
from arnlu.values.sharpness import fit_phrases


class _State(msgspec.Struct):
    phrases: Phrases = Phrases()
    is_used: bool = True


class Phrasing(Step):
    """It changes no prediction. Its phrases are for the recogniser that comes before the model."""

    name = "phrasing"
    parts = ("intent", "entities", "state")
    adjustable = ("bias",)

    def __init__(self, schema: Record, saved: Record | None) -> None:
        state = msgspec.convert(saved or {}, _State)
        self.phrases, self.is_used = state.phrases, state.is_used

    def fit(self, evidence: Evidence) -> None:
        if not evidence.predictor.listens:
            self.phrases = shared_phrases(
                evidence.train_rows, evidence.predictor.predicts, evidence.settings.get("language")
            )
        self.is_used = evidence.settings.get("bias", True)

    def state(self) -> Record:
        state: Record = msgspec.to_builtins(_State(self.phrases, self.is_used))
        return state

    def kept_text(self) -> list[str]:
        if not (
            count := sum(len(ngrams.splitlines()) for ngrams in (self.phrases.ngrams, *self.phrases.values.values()))
        ):
            return []
        return [
            f"`postprocessing.json` has the runs of up to four words that {MIN_GROUPS} or more groups of rows share "
            f"({count:,} in all), for biasing a recogniser. A whole sentence can be pieced together from them, but "
            "only if that many groups have each part of it."
        ]

    def adjust(self, key: str, value: Any) -> None:
        self.is_used = checked_setting(key, value, bool)

    def __call__(self, rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
        return predictions


def shared_phrases(rows: Sequence[Row], parts: Sequence[str], language: str | None) -> Phrases:
    """What a model that predicts `parts` may keep of its training rows."""
    return fit_phrases(utterances_in(rows, parts), MIN_GROUPS, language)
