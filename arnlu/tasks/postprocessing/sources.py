"""Calibration by what a model read. The same score means less on ASR text than on gold text."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from arnlu.alignment.confusion import hypothesis_shares
from arnlu.records import Row
from arnlu.records.hypotheses import Hypotheses
from arnlu.tasks.postprocessing.calibration import ASR_DOUBT_PRIOR, Array, Calibrator, asr_doubt
from arnlu.tasks.postprocessing.step import has_real_asr, has_simulated_asr

Features = Mapping[str, Array]
Sources = NDArray[np.intp]

GOLD, HEARD, SCORED = range(3)  # a recording counts as heard

_UNIT = 0.25  # of doubt and dissent. It spreads them about as log odds are, so that one prior suits all the weights
_RECOGNISER_PRIORS = {"doubt": ASR_DOUBT_PRIOR * _UNIT, "dissent": -1.5 * _UNIT}
# Both are measured from what is usual, so that a recogniser which says nothing is not taken to be sure.
_USUAL_DOUBT = 0.1
_USUAL_DISSENT = 0.2
_FEWEST_REAL_ROWS = 100
_LONGEST_COMPARED = 2000  # characters; in a longer text, the same words may as well be found elsewhere


class BySource(msgspec.Struct, frozen=True):
    """One calibrator for gold text, one for ASR text or audio, and one for ASR text with the recogniser's scores."""

    gold: Calibrator
    heard: Calibrator
    scored: Calibrator

    @classmethod
    def of(cls, gold: Calibrator, heard: Calibrator) -> "BySource":
        return cls(gold, heard, Calibrator(heard.weights | _RECOGNISER_PRIORS, heard.bias))

    def __call__(self, features: Features, sources: Sources) -> Array:
        probs = np.empty(len(sources))
        for source, calibrator in enumerate((self.gold, self.heard, self.scored)):
            if (chosen := sources == source).any():
                probs[chosen] = calibrator(features)[chosen]
        return probs

    def fitted(self, features: Features, sources: Sources, right: ArrayLike, strength: float) -> "BySource":
        """Rows with the recogniser's scores also teach what to do without them."""
        gold = self.gold.fitted(features, right, row_weights=sources == GOLD, strength=strength)
        heard = self.heard.fitted(features, right, row_weights=sources != GOLD, strength=strength)
        scored = BySource.of(gold, heard).scored.fitted(
            features, right, row_weights=sources == SCORED, strength=strength
        )
        return BySource(gold, heard, scored)


def source_of(row: Row) -> int:
    fields = row.fields
    if row.listens or row.asr_failed:
        return HEARD
    if fields.get("asr") is None:
        return GOLD
    return SCORED if _has_scores(row) or fields.get("nbest") else HEARD


def worth_fitting_on(rows: Sequence[Row]) -> list[bool]:
    """Simulated errors are left out where there are enough real ones."""
    has_real = sum(map(has_real_asr, rows)) >= _FEWEST_REAL_ROWS
    return [not row.asr_failed and not (has_real and has_simulated_asr(row)) for row in rows]


class RecogniserView:
    """What the recogniser's scores and other hypotheses say of a row's words. It is 0 where they say nothing."""

    def __init__(self, row: Row) -> None:
        self._shares: list[tuple[str, float]] = []
        self._hypotheses = Hypotheses()
        self.doubt = 0.0
        if source_of(row) == SCORED:
            self._hypotheses = row.hypotheses()
            if len(self._hypotheses) > 1 and len(self._hypotheses.text) <= _LONGEST_COMPARED:
                self._shares = [(text.casefold(), share) for text, share in hypothesis_shares(self._hypotheses).items()]
            self.doubt = (float(asr_doubt([row])[0]) - _USUAL_DOUBT) / _UNIT if _has_scores(row) else 0.0

    def doubt_at(self, start: int, end: int) -> float:
        """Of the least sure word between two offsets, if words have confidences; else of the whole row.

        A list shows which words that doubt is about, so `dissent` then takes its place.
        """
        words = self._hypotheses[0].words if self._hypotheses else ()
        first = bisect_right(words, start, key=lambda word: word.end)
        last = bisect_left(words, end, key=lambda word: word.start)
        confidences = [word.confidence for word in words[first:last] if word.confidence is not None]
        if confidences:
            return (1 - min(confidences) - _USUAL_DOUBT) / _UNIT
        return 0.0 if self._shares else self.doubt

    def dissent(self, words: str, value: str | None = None) -> float:
        """The probability of the hypotheses that lack some words of the best one, and also the value given them."""
        words, value = words.casefold(), (value or words).casefold()
        if not self._shares or words not in self._hypotheses.text.casefold():
            return 0.0
        lacking = sum(share for text, share in self._shares if words not in text and value not in text)
        return (lacking - _USUAL_DISSENT) / _UNIT


def _has_scores(row: Row) -> bool:
    return bool(row.fields.get("asr_scores") or row.fields.get("asr_words"))
