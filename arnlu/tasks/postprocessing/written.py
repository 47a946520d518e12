"""Gives every predicted entity its `value`."""

from collections.abc import Sequence
from typing import Any

from arnlu.records import Record, Row
from arnlu.tasks.postprocessing.step import Evidence, Step


class WrittenForms(Step):
    name = "written"
    parts = ("entities",)

    def __init__(self, schema: Record, saved: Record | None) -> None:
        self._saved = saved or {}

    def fit(self, evidence: Evidence) -> None:
        self._saved = {}

    def state(self) -> Record:
        return self._saved

    def adjust(self, key: str, value: Any) -> None:
        raise NotImplementedError("nothing here is adjustable")

    def __call__(self, rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
        return [
            prediction | {"entities": [entity | {"value": entity["text"]} for entity in prediction["entities"]]}
            for prediction in predictions
        ]
