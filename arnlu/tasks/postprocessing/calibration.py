"""Turns any model's scores into the probability of being right, and measures how honest such probabilities are."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from arnlu.records import Row

Array = NDArray[np.float64]

ASR_DOUBT_PRIOR = -2.0
"""The weight of `asr_doubt` until dev rows that have a recogniser's scores give a better one."""

_LEAST_PROB = 1e-6
_NEWTON_STEPS = 50
_CHARACTERS_A_WORD = 5
_UNDERFLOW_WORDS = 50  # a recogniser's probability of a text this long may be 0 however well it heard


class Calibrator(NamedTuple):
    """A logistic regression on named features. `_asdict()` is its JSON, and `Calibrator(**saved)` reads that.

    Example:
        >>> unchanged = Calibrator({"score": 1.0})
        >>> fitted = unchanged.fitted({"score": log_odds([0.99] * 100)}, [True] * 80 + [False] * 20)
        >>> fitted({"score": log_odds([0.99])}).round(1)
        array([0.8])
    """

    weights: dict[str, float]
    bias: float = 0.0

    def __call__(self, features: Mapping[str, ArrayLike]) -> Array:
        return sigmoid(self._design(features) @ self._coefficients())

    def fitted(
        self,
        features: Mapping[str, ArrayLike],
        right: ArrayLike,
        *,
        row_weights: ArrayLike = 1.0,
        strength: float = 1.0,
    ) -> "Calibrator":
        """The most probable calibrator, under a normal prior that is centred on this one.

        With few rows, with no wrong ones, or for a feature that never varies, the result stays near this one.

        Args:
            features: A value for each row, under each name of `weights`.
            right: Whether each row's answer was right.
            row_weights: How many rows each one counts as.
            strength: The prior's precision: one over its variance.
        """
        design, targets, prior = self._design(features), np.asarray(right, float), self._coefficients()
        counts = np.broadcast_to(np.asarray(row_weights, float), targets.shape)

        def loss(coefficients: Array) -> float:
            logits = design @ coefficients
            penalty = strength / 2 * np.square(coefficients - prior).sum()
            return float(counts @ (np.logaddexp(0, logits) - targets * logits) + penalty)

        coefficients = prior
        for _ in range(_NEWTON_STEPS):
            probs = sigmoid(design @ coefficients)
            gradient = design.T @ (counts * (probs - targets)) + strength * (coefficients - prior)
            hessian = (design.T * (counts * probs * (1 - probs))) @ design + strength * np.eye(len(prior))
            step = np.linalg.solve(hessian, gradient)
            before = loss(coefficients)
            while loss(coefficients - step) > before:  # a whole step overshoots where the probabilities are extreme
                step = step / 2
            coefficients = coefficients - step
            if np.abs(step).max() < 1e-6:
                break
        *weights, bias = coefficients.round(6).tolist()
        return Calibrator(dict(zip(self.weights, weights, strict=True)), bias)

    def _coefficients(self) -> Array:
        return np.array([*self.weights.values(), self.bias])

    def _design(self, features: Mapping[str, ArrayLike]) -> Array:
        columns = [np.asarray(features[name], float) for name in self.weights]
        return np.column_stack([*columns, np.ones(len(columns[0]))])


def sigmoid(logits: Array) -> Array:
    probs: Array = np.exp(-np.logaddexp(0, -logits))
    return probs


def log_odds(probs: ArrayLike) -> Array:
    """The feature to make of a probability. It is finite for 0 and 1."""
    clipped = np.clip(np.asarray(probs, float), _LEAST_PROB, 1 - _LEAST_PROB)
    odds: Array = np.log(clipped) - np.log1p(-clipped)
    return odds


def asr_doubt(rows: Sequence[Row]) -> Array:
    """How unsure the recogniser was of a typical word of each row, from 0 to 1. It is 0 where it does not say."""
    return np.array([1 - _word_prob(row) for row in rows])


def _word_prob(row: Row) -> float:
    """The lower of two estimates, since a vendor's score may be a mean over words, whose root would be far too high."""
    if row.listens or not (row.fields.get("asr_scores") or row.fields.get("asr_words")):
        return 1.0
    best = row.hypotheses()[0]
    words = max(1.0, len(best.text) / _CHARACTERS_A_WORD)
    mean_confidence = fmean([word.confidence for word in best.words if word.confidence is not None] or [1.0])
    if best.prob is not None and (best.prob > 0 or words < _UNDERFLOW_WORDS):
        return min(float(best.prob ** (1 / words)), mean_confidence)
    return mean_confidence


def calibration_error(confidences: ArrayLike, right: ArrayLike, bins: int = 15) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, in bins of equal width."""
    probs = np.asarray(confidences, float)
    bin_of = np.minimum((probs * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(bin_of, probs - np.asarray(right, float))).sum() / len(probs))
