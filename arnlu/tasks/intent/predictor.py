"""From sentence vectors and character n-grams to intents."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arnlu.records import Record, Row
from arnlu.tasks.inputs import Input, input_of
from arnlu.tasks.intent.ngrams import ngram_buckets
from arnlu.tasks.runtime import Floats, NetworkPredictor, Runtime


class IntentPredictor(NetworkPredictor):
    predicts = ("intent",)

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self.answer_distinct(self._answer, list(map(input_of, rows)))

    def knows(self, label: str) -> bool:
        return label in map(str, self.schema["labels"])

    def classify(self, runtime: Runtime, inputs: Sequence[Input], vectors: Any) -> list[Record]:
        head, table = runtime.heads()["intent"], runtime.tables().get("spelling")
        probs = head(vectors) if table is None else head(vectors, _spelling_logits(table, inputs))
        best = zip(probs.argmax(1).tolist(), probs.max(1).tolist(), strict=True)
        return [{"intent": self.schema["labels"][index], "confidence": round(prob, 4)} for index, prob in best]

    def _answer(self, runtime: Runtime, inputs: Sequence[Input]) -> list[Record]:
        return self.classify(runtime, inputs, runtime.sentence_vectors(inputs))


def _spelling_logits(table: Floats, inputs: Sequence[Input]) -> Floats:
    buckets, starts, norms = ngram_buckets(inputs, len(table))
    sums = np.array([table.take(text_buckets, 0).sum(0) for text_buckets in np.split(buckets, starts[1:])])
    logits: Floats = sums / norms
    return logits
