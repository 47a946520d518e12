"""From sentence vectors and character n-grams to intents."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from arnlu.alignment.confusion import hypothesis_shares
from arnlu.records import Record, Row
from arnlu.records.hypotheses import Hypotheses
from arnlu.tasks.inputs import Input, input_with_list, network_of
from arnlu.tasks.intent.lists import folded_vectors
from arnlu.tasks.intent.ngrams import ngram_buckets, ngram_texts
from arnlu.tasks.runtime import Floats, NetworkPredictor, Runtime

_MOST_VOTERS = 10

READING = "intent_reading"
"""The key of a raw prediction that holds its `Reading`. Users never see it."""


class Reading(NamedTuple):
    """What confidence is worked out from."""

    probs: Floats  # one for each label
    vector: Floats  # the sentence's, of length 1; empty from an export of 0.3.0


class IntentPredictor(NetworkPredictor):
    predicts = ("intent",)

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self.answer_distinct(self._answer, list(map(input_with_list, rows)))

    def knows(self, label: str) -> bool:
        return label in map(str, self.schema["labels"])

    def kept_text(self) -> list[str]:
        if "spelling" not in self.runtime.tables():
            return []
        return [
            "The weights include a table of hashed character n-grams. It holds no text, but it can show whether a "
            "guessed word was in the rows."
        ]

    def classify(self, runtime: Runtime, inputs: Sequence[Input | Hypotheses], vectors: Any) -> list[Record]:
        head, table, labels = runtime.heads()["intent"], runtime.tables().get("spelling"), self.schema["labels"]
        outputs = head(vectors) if table is None else head(vectors, self._spelling_logits(table, inputs))
        probs, unit_vectors = outputs[:, : len(labels)], outputs[:, len(labels) :]
        readings = map(Reading, probs, unit_vectors)
        return [
            {"intent": labels[index], "confidence": round(prob, 4), READING: reading}
            for index, prob, reading in zip(probs.argmax(1).tolist(), probs.max(1).tolist(), readings, strict=True)
        ]

    def _answer(self, runtime: Runtime, inputs: Sequence[Input | Hypotheses]) -> list[Record]:
        given = [network_of(heard) if isinstance(heard, Hypotheses) else heard for heard in inputs]
        return self.classify(runtime, inputs, folded_vectors(runtime.encoder, given, runtime.sentence_vectors))

    def _spelling_logits(self, table: Floats, inputs: Sequence[Input | Hypotheses]) -> Floats:
        """Those of a list are the mean of its likeliest hypotheses'."""
        shares = [_voters(given) for given in inputs]
        as_written = self.settings.get("as_written", True)  # only a joint model has the setting
        texts = ngram_texts([text for voters in shares for text in voters], as_written=as_written)
        buckets, starts, norms = ngram_buckets(texts, len(table))
        sums = np.array([table.take(text_buckets, 0).sum(0) for text_buckets in np.split(buckets, starts[1:])])
        logits: Floats = sums / norms
        if len(texts) == len(inputs):
            return logits
        weights = np.array([share for voters in shares for share in voters.values()], np.float32)
        return np.add.reduceat(logits * weights[:, None], np.cumsum([0, *map(len, shares[:-1])]))


def _voters(given: Input | Hypotheses) -> dict[str, float]:
    if isinstance(given, Hypotheses):
        return hypothesis_shares(given[:_MOST_VOTERS])
    return {given if isinstance(given, str) else "": 1.0}
