"""Leaves out the entities that a row's list of hypotheses speaks against."""

from collections.abc import Sequence
from typing import Any

from arnlu.records import Record, Row
from arnlu.tasks.postprocessing.sources import RecogniserView
from arnlu.tasks.postprocessing.step import Evidence, Step
from arnlu.tasks.predictor import FixedSettingError

_LEAST_SCORE = 0.25
_MOST_DISSENT = 0.5


class DisputedEntities(Step):
    """An entity goes if it is most likely wrong, and most of the list has other words. It follows calibration."""

    name = "disputed_entities"
    parts = ("entities",)

    def __init__(self, schema: Record, saved: Record | None) -> None:
        self._least_score: float = (saved or {}).get("least_score", _LEAST_SCORE)

    def fit(self, evidence: Evidence) -> None:
        self.notice("threshold", evidence.settings.get("threshold", _LEAST_SCORE))

    def state(self) -> Record:
        return {"least_score": self._least_score}

    def adjust(self, key: str, value: Any) -> None:
        raise FixedSettingError(key, [])

    def notice(self, key: str, value: Any) -> None:
        if key == "threshold":  # whoever asks for unlikely entities means these too
            self._least_score = min(_LEAST_SCORE, float(value))

    def __call__(self, rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
        return [
            self._without_disputed(row, prediction) if row.fields.get("nbest") else prediction
            for row, prediction in zip(rows, predictions, strict=True)
        ]

    def _without_disputed(self, row: Row, prediction: Record) -> Record:
        entities = prediction.get("entities") or ()
        if all(entity.get("score", 1) >= self._least_score for entity in entities):
            return prediction
        recogniser = RecogniserView(row)
        kept = [
            entity
            for entity in entities
            if entity.get("score", 1) >= self._least_score
            or recogniser.share_without(entity["text"], entity["value"]) <= _MOST_DISSENT
        ]
        return prediction | {"entities": kept}
