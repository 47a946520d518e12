"""A log-linear model of which candidate is right. Candidates that overlap compete, with one another and with "none"."""

import math
from collections.abc import Mapping, Sequence
from operator import mul
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from arnlu.alignment.written import same_value
from arnlu.tasks.postprocessing.resolving.candidates import Candidate, Features
from arnlu.tasks.postprocessing.resolving.inventory import Kind
from arnlu.tasks.postprocessing.resolving.learning import Sighting
from arnlu.tasks.postprocessing.resolving.phrases import overlapping_pairs

KINDS: tuple[Kind, ...] = ("heard", "learnt", "listed")
Weights = dict[str, tuple[float, float, float]]
"""For each feature, its weight in each of `KINDS`."""

# benchmarks/resolving.py defaults fits these, on held-out training rows with whole lists, partial ones and none.
DEFAULT_WEIGHTS: Weights = {
    "bias": (-0.68, -0.06, -2.23),
    "support": (1.24, 0.95, 0.67),
    "doubt": (-0.71, -0.29, -0.24),
    "match": (0.0, -0.36, -0.28),
    "spotted": (0.0, 0.33, 0.01),
    "spotted_odds": (0.0, 0.11, 0.42),
    "unclaimed": (0.0, 0.0, 0.59),
    "likelihood": (0.0, -0.29, -0.25),
    "likelihood_a_letter": (0.0, 0.61, 0.11),
    "prior": (0.0, -0.29, 0.39),
    "length": (0.2, -0.92, -0.56),
    "exact": (0.0, -0.62, 0.51),
    "usual": (0.0, 0.45, 0.07),
    "kept": (0.0, 0.95, 1.08),
    "same_label": (0.0, -0.39, -0.12),
    "other_label": (0.0, -0.41, -0.07),
    "leftover": (0.0, -0.81, -0.39),
    "elsewhere": (0.0, -1.9, -1.79),
    "label_given_intent": (0.0, 0.47, 0.38),
    "intent_given_value": (0.0, 0.59, 0.41),
    "unlisted": (0.02, -0.44, -0.55),
    "list_size": (-0.53, 1.11, 0.78),
    "unknown_words": (-1.26, 0.45, 1.38),
    "garbled": (-1.42, 0.44, 1.34),
    "hesitation": (0.09, -0.21, -0.12),
    "garbled_exact": (0.0, 0.06, -1.09),
    "hesitation_exact": (0.0, -0.22, 0.02),
    "ordinary": (-0.36, -0.19, -0.27),
    "overrules": (0.0, 1.33, 0.84),
    "unlikeness": (0.0, 0.41, 0.79),
    "edits": (0.0, 0.67, -0.51),
    "match_odds": (0.0, 1.06, 0.77),
    "inflected": (0.0, -0.87, -1.36),
    "shrinks": (0.0, 0.0, -1.62),
}

_PRIOR_STRENGTH = 20.0  # the precision of a Gaussian round the defaults
_MOST_LOG_ODDS = 25.0
_ROUNDS = 30

Floats = NDArray[np.float64]


class Ranker:
    def __init__(self, weights: Mapping[str, Sequence[float]]) -> None:
        table = [weights.get(name) or DEFAULT_WEIGHTS.get(name, (0, 0, 0)) for name in Features.__struct_fields__]
        self._weights = dict(zip(KINDS, zip(*table, strict=True), strict=True))

    def odds(self, candidate: Candidate) -> float:
        log_odds = sum(map(mul, self._weights[candidate.kind], astuple(candidate.features)))
        return math.exp(min(log_odds, _MOST_LOG_ODDS))


def rivals(candidates: Sequence[Candidate], *, in_place: bool) -> list[tuple[int, int]]:
    """The pairs of candidates that cannot both be right."""
    pairs = overlapping_pairs(candidates)
    if in_place:
        return [(first, second) for first, second in pairs if candidates[first].entity == candidates[second].entity]
    return list(pairs)


def probabilities(candidates: Sequence[Candidate], pairs: Sequence[tuple[int, int]]) -> list[float]:
    totals = [1 + candidate.odds for candidate in candidates]
    for first, second in pairs:
        totals[first] += candidates[second].odds
        totals[second] += candidates[first].odds
    return [candidate.odds / total for candidate, total in zip(candidates, totals, strict=True)]


class Judged(NamedTuple):
    """The candidates of one dev transcript."""

    candidates: list[Candidate]
    rivals: list[tuple[int, int]]
    are_right: list[bool]


def is_right(candidate: Candidate, meant: Sighting) -> bool:
    if candidate.label != meant.label:
        return False
    if meant.span and not (meant.span[0] <= candidate.end and candidate.start <= meant.span[1]):
        return False
    return same_value(candidate.value, meant.value or meant.said) or same_value(candidate.form, meant.said)


def fit_weights(
    transcripts: Sequence[Judged], prior: Weights = DEFAULT_WEIGHTS, strength: float = _PRIOR_STRENGTH
) -> Weights:
    """The likeliest weights, given the prior. With few transcripts they stay close to it."""
    centre = np.array([prior.get(name, (0, 0, 0)) for name in Features.__struct_fields__], float).T.ravel()
    objective = _Objective(transcripts, centre, strength)
    weights = centre
    loss, step = objective(weights)
    for _ in range(_ROUNDS):
        for rate in (1, 0.5, 0.25, 0.1, 0.02):
            new_loss, new_step = objective(weights - rate * step)
            if new_loss < loss:
                break
        if loss - new_loss < 1e-4 * loss + 1e-9:
            break
        weights, loss, step = weights - rate * step, new_loss, new_step
    table = weights.reshape(len(KINDS), -1).T.round(3).tolist()
    return dict(zip(Features.__struct_fields__, map(tuple, table), strict=True))


class _Objective:
    """The cross-entropy of `probabilities`, plus the prior."""

    def __init__(self, transcripts: Sequence[Judged], centre: Floats, strength: float) -> None:
        candidates = [candidate for judged in transcripts for candidate in judged.candidates]
        self._kinds = np.array([KINDS.index(candidate.kind) for candidate in candidates], int)
        self._features = np.array([astuple(candidate.features) for candidate in candidates], float)
        self._features = self._features.reshape(-1, len(Features.__struct_fields__))
        self._right = np.array([is_right for judged in transcripts for is_right in judged.are_right], bool)
        pairs, offset = [np.empty((0, 2), int)], 0
        for judged in transcripts:
            pairs.append(np.array(judged.rivals, int).reshape(-1, 2) + offset)
            offset += len(judged.candidates)
        self._first, self._second = np.concatenate(pairs).T
        self._centre, self._strength = centre, strength

    def _over_rivals(self, values: Floats) -> Floats:
        size = len(values)
        sums = np.bincount(self._first, values[self._second], size)
        return np.asarray(sums + np.bincount(self._second, values[self._first], size), float)

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        """The loss, and a Newton step that takes the curvature to be that of a plain logistic regression."""
        by_kind = weights.reshape(len(KINDS), -1)
        log_odds = (self._features * by_kind[self._kinds]).sum(1).clip(-2 * _MOST_LOG_ODDS, _MOST_LOG_ODDS)
        odds = np.exp(log_odds)
        against = 1 + self._over_rivals(odds)
        probs = odds / (odds + against)
        shift = weights - self._centre
        loss = (np.log(odds + against) - np.where(self._right, log_odds, np.log(against))).sum()
        residuals = probs - self._right
        slopes = residuals - odds * self._over_rivals(residuals / against)
        steps = []
        for kind, kind_shift in enumerate(shift.reshape(by_kind.shape)):
            chosen = self._kinds == kind
            features = self._features[chosen]
            curvature = features.T * (2 * probs * (1 - probs))[chosen] @ features
            gradient = slopes[chosen] @ features + self._strength * kind_shift
            steps.append(np.linalg.solve(curvature + self._strength * np.eye(len(gradient)), gradient))
        return float(loss + self._strength * shift @ shift / 2), np.concatenate(steps)
