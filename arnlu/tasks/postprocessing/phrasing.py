"""The step that keeps how an application's users put things, so that a recogniser can be biased to it."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec

from arnlu.records import Record, Row
from arnlu.tasks.postprocessing.asking import ASK_AGAIN, CONFIDENCE_DIGITS
from arnlu.tasks.postprocessing.resolving.learning import MIN_GROUPS, intent_in
from arnlu.tasks.postprocessing.step import Evidence, Step
from arnlu.tasks.settings import checked_setting
from arnlu.values.bias import Bias
from arnlu.values.phrases import Phrases, utterances_in
from arnlu.values.sharpness import fit_phrases, sharpness_on

_FEWEST_ROWS = 20  # to show that an intent never comes without entities
_SURE_ENTITY = 0.8
_LEAST_SHARPNESS_SHARE = 0.25  # of that of held-out phrases
_UNLIKE_PLAUSIBILITY = 0.1


class _State(msgspec.Struct):
    phrases: Phrases = Phrases()
    is_used: bool = True
    intents_with_entities: list[str] = []  # of a narrow application: those whose every row has some
    asks_again: bool = True


class Phrasing(Step):
    """Its phrases are mainly for the recogniser that comes before the model.

    They also help a narrow application to refuse other speech, since "could I get the address" is near "could I get a
    latte" to an encoder. A request is refused if it is unlike the phrases and lacks the entities that it should have.
    """

    name = "phrasing"
    parts = ("intent", "entities", "state")
    adjustable = ("bias",)

    def __init__(self, schema: Record, saved: Record | None) -> None:
        self._state = msgspec.convert(saved or {}, _State)

    @property
    def phrases(self) -> Phrases:
        return self._state.phrases

    @property
    def is_used(self) -> bool:
        """Whether a cascade's recogniser is biased."""
        return self._state.is_used

    @cached_property
    def _bias(self) -> Bias:
        return Bias.of(self.phrases, {})

    def fit(self, evidence: Evidence) -> None:
        parts, settings = evidence.predictor.predicts, evidence.settings
        self._state = _State(is_used=settings.get("bias", True), asks_again=settings.get(ASK_AGAIN) != 0)
        if evidence.predictor.listens:
            return
        self._state.phrases = shared_phrases(evidence.train_rows, parts, settings.get("language"))
        if {"intent", "entities"} <= {*parts} and self._bias.is_narrow:
            self._state.intents_with_entities = _intents_with_entities(evidence.train_rows)

    def state(self) -> Record:
        state: Record = msgspec.to_builtins(self._state)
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
        self._state.is_used = checked_setting(key, value, bool)

    def notice(self, key: str, value: Any) -> None:
        if key == ASK_AGAIN:
            self._state.asks_again = float(value) > 0

    def __call__(self, rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
        if not self._state.intents_with_entities:
            return predictions
        pairs = zip(rows, predictions, strict=True)
        return [self._doubted(found) if self._is_other_speech(row, found) else found for row, found in pairs]

    def _is_other_speech(self, row: Row, prediction: Record) -> bool:
        if "ranking" not in prediction or str(prediction["intent"]) not in self._state.intents_with_entities:
            return False
        if any(entity["score"] >= _SURE_ENTITY for entity in prediction["entities"]):
            return False
        return (
            sharpness_on([row.model_input()], self._bias, self.phrases)
            < _LEAST_SHARPNESS_SHARE * self.phrases.sharpness
        )

    def _doubted(self, prediction: Record) -> Record:
        ranking = [
            guess | {"confidence": round(_UNLIKE_PLAUSIBILITY * guess["confidence"], CONFIDENCE_DIGITS)}
            for guess in prediction["ranking"]
        ]
        understood = prediction["understood"] and not self._state.asks_again
        return {**prediction, **ranking[0], "understood": understood, "ranking": ranking}


def _intents_with_entities(rows: Sequence[Row]) -> list[str]:
    counts = Counter(map(intent_in, rows))
    without = {intent_in(row) for row in rows if not (row.fields.get("entities") or row.fields.get("asr_entities"))}
    return sorted(
        intent for intent, count in counts.items() if intent and count >= _FEWEST_ROWS and intent not in without
    )


def shared_phrases(rows: Sequence[Row], parts: Sequence[str], language: str | None) -> Phrases:
    """What a model that predicts `parts` may keep of its training rows."""
    return fit_phrases(utterances_in(rows, parts), MIN_GROUPS, language)
