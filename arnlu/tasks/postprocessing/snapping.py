"""Moves a tracker's values to those in the user's lists."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from arnlu.alignment.mentions import word_spans
from arnlu.alignment.transfer import align
from arnlu.records import Record, Row
from arnlu.records.dialogues import DONT_CARE
from arnlu.tasks.dst.values import read_values
from arnlu.tasks.postprocessing.step import Evidence, Step


class Snapping(Step):
    """A value becomes the listed one that label transfer would find in it. With none near, it stays as it is."""

    name = "snap"
    parts = ("state",)
    adjustable = ("snap",)

    def __init__(self, schema: Record, saved: Record | None) -> None:
        self._slots = schema.get("slots", {})
        self._lists: dict[str, list[str]] = (
            schema.get("snap", {}) if saved is None else saved
        )  # 0.3.0's schema has them
        self._snapped = lru_cache(maxsize=100_000)(self._nearest)

    def fit(self, evidence: Evidence) -> None:
        self.adjust("snap", evidence.settings.get("snap"))

    def state(self) -> Record:
        return self._lists

    def adjust(self, key: str, value: Any) -> None:
        self._lists = read_values(str(value), self._slots) if value else {}
        self._snapped.cache_clear()

    def __call__(self, rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
        return [
            prediction | {"state": {slot: self._snapped(slot, value) for slot, value in prediction["state"].items()}}
            if self._lists
            else prediction
            for prediction in predictions
        ]

    def _nearest(self, slot: str, value: str) -> str:
        listed, words = self._lists.get(slot), word_spans(value)
        if not listed or value in listed or value == DONT_CARE or not words:
            return value
        pairs = (
            {"text": entry, "asr": value, "entities": [{"start": 0, "end": len(entry), "label": 0}]} for entry in listed
        )
        # All of the value must be accounted for, or "north york" would become "york".
        whole = [
            (found["score"], -index)
            for index, row in enumerate(align(pairs, threads=1))
            for found in row["asr_entities"]
            if found["start"] <= words[0][0] and found["end"] >= words[-1][1]
        ]
        return listed[-max(whole)[1]] if whole else value
