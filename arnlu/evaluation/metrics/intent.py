"""Accuracy and macro F1."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from arnlu.evaluation.metrics.bootstrap import ScoreName, Values, share
from arnlu.records import Row
from arnlu.records.labels import LabelSpellings, intent_of


class IntentScorer:
    headline = "accuracy"
    detailed = False

    def __init__(self) -> None:
        self.spellings = LabelSpellings()

    def count(self, row: Row, prediction: Mapping[str, Any] | None) -> dict[Hashable, float]:
        label = self.spellings[str(intent_of(row))]
        guess = prediction.get("intent") if prediction else None
        if guess is None:
            return {("gold", label): 1}
        if not isinstance(guess, (str, int)):
            raise row.error('"prediction.intent" must be a string or a whole number.')
        guess = self.spellings[str(guess)]
        return {("gold", label): 1, ("predicted", guess): 1, ("right", label): guess == label}

    def is_right(self, counts: Mapping[Any, float]) -> bool:
        return any(count for (kind, _), count in counts.items() if kind == "right")

    def scores(self, totals: Mapping[tuple[str, str], Values]) -> dict[ScoreName, Values]:
        labels = sorted({label for _, label in totals})
        zero = np.zeros_like(next(iter(totals.values())))
        gold, predicted, right = (
            np.stack([totals.get((kind, label), zero) for label in labels]) for kind in ("gold", "predicted", "right")
        )
        seen = gold + predicted
        f1 = 2 * right / np.maximum(seen, 1)
        scores: dict[ScoreName, Values] = {}
        for index, label in enumerate(labels if self.detailed else ()):
            name = f"intent {label}"  # in a joint model, an entity type may have the same name
            scores |= {(name, "f1"): share(2 * right[index], seen[index]), (name, "mentions"): gold[index]}
        # The mean is over labels that occur, as a label or as a prediction. One that a resample lacks keeps its F1
        # from the whole data: leaving rare labels out would put the interval beside the value, not round it.
        f1 = np.where(seen > 0, f1, f1[:, :1])
        return {"accuracy": share(right.sum(0), gold.sum(0)), "macro_f1": f1.mean(0), **scores}
