"""A predicted transcript's word error rate, without case and punctuation."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from arnlu.alignment.words import align_words
from arnlu.evaluation.metrics.bootstrap import Values, share
from arnlu.records import Row
from arnlu.records.labels import transcript_of


class TranscriptScorer:
    headline = "word_accuracy"

    def count(self, row: Row, prediction: Mapping[str, Any] | None) -> dict[Hashable, float]:
        guess = (prediction or {}).get("transcript") or ""
        if not isinstance(guess, str):
            raise row.error('"prediction.transcript" must be a string.')
        alignments = align_words([transcript_of(row)], [guess], normalise=True, threads=1)
        right, substitutions, deletions, insertions = alignments.counts[0].tolist()
        return {"words": right + substitutions + deletions, "errors": substitutions + deletions + insertions}

    def scores(self, totals: Mapping[str, Values]) -> dict[str, Values]:
        wer = share(totals["errors"], totals["words"])
        return {"word_accuracy": np.maximum(1 - wer, 0), "wer": wer}
