"""From sentence vectors and character n-grams to intents."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from arnlu.records import Record, Row
from arnlu.tasks.inputs import Input, input_of
from arnlu.tasks.intent.ngrams import ngram_buckets
from arnlu.tasks.runtime import Floats, NetworkPredictor, Runtime

READING = "intent_reading"
"""The key of a raw prediction that holds its `Reading`. Users never see it."""


class Reading(NamedTuple):
    """What confidence is worked out from."""

    probs: Floats  # one for each label
    vector: Floats  # the sentence's, of length 1; empty from an export of 0.3.0


class IntentPredictor(NetworkPredictor):
    predicts = ("intent",)

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self.answer_distinct(self._answer, list(map(input_of, rows)))

    def knows(self, label: str) -> bool:
        return label in map(str, self.schema["labels"])

    def kept_text(self) -> list[str]:
        if "spelling" not in self.runtime.tables():
            return []
        return [
            "The weights include a table of hashed character n-grams. It holds no text, but it can show whether a "
            "guessed word was in the rows."
        ]

    def classify(self, runtime: Runtime, inputs: Sequence[Input], vectors: Any) -> list[Record]:
        head, table, labels = runtime.heads()["intent"], runtime.tables().get("spelling"), self.schema["labels"]
        outputs = head(vectors) if table is None else head(vectors, _spelling_logits(table, inputs))
        probs, unit_vectors = outputs[:, : len(labels)], outputs[:, len(labels) :]
        readings = map(Reading, probs, unit_vectors)
        return [
            {"intent": labels[index], "confidence": round(prob, 4), READING: reading}
            for index, prob, reading in zip(probs.argmax(1).tolist(), probs.max(1).tolist(), readings, strict=True)
        ]

    def _answer(self, runtime: Runtime, inputs: Sequence[Input]) -> list[Record]:
        return self.classify(runtime, inputs, runtime.sentence_vectors(inputs))


def _spelling_logits(table: Floats, inputs: Sequence[Input]) -> Floats:
    buckets, starts, norms = ngram_buckets(inputs, len(table))
    sums = np.array([table.take(text_buckets, 0).sum(0) for text_buckets in np.split(buckets, starts[1:])])
    logits: Floats = sums / norms
    return logits
