"""How honest confidences are, and what asking again gains: calibration, acceptance and out-of-scope detection."""

import math
from array import array
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from arnlu.evaluation.metrics.bootstrap import RESAMPLES, Estimate, Values, share
from arnlu.records.scope import means_out_of_scope

BINS = 15
_ACCEPTED_SHARES = 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 1.0
_MOST_UNITS = 1000  # more groups than this are resampled in bundles, so that the cost stays the same
_MOST_RANKS = 1000

Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


class Verdict(NamedTuple):
    """One answer: an intent, a whole state or an entity."""

    confidence: float  # NaN if none was given
    is_right: bool
    is_accepted: bool | None = None  # None if the prediction does not say
    is_out_of_scope: bool = False


class Bin(msgspec.Struct, frozen=True):
    answers: int
    confidence: float  # their mean
    accuracy: Estimate


class Cutoff(msgspec.Struct, frozen=True):
    """What would come of accepting the answers that have at least this confidence."""

    confidence: float
    accepted: Estimate
    accuracy: Estimate
    out_of_scope_recall: Estimate | None


class Curves(msgspec.Struct, frozen=True):
    reliability: list[Bin]
    acceptance: list[Cutoff]


def as_confidence(given: object) -> float:
    return float(given) if type(given) is float or (type(given) is int and abs(given) < 1 << 53) else math.nan


def verdict_on(prediction: Mapping[str, Any], *, is_right: bool, is_out_of_scope: bool) -> Verdict:
    """Of an intent or a state."""
    if means_out_of_scope(prediction.get("intent")):  # a refusal, whose confidence is not that of an answer
        return Verdict(0.0, False, False, is_out_of_scope)
    understood = prediction.get("understood")
    is_accepted = understood if type(understood) is bool else None
    return Verdict(as_confidence(prediction.get("confidence")), is_right, is_accepted, is_out_of_scope)


class Verdicts:
    """The verdicts on one kind of answer, in flat arrays, since there may be millions."""

    def __init__(self) -> None:
        self._units, self._confidences, self._flags = array("H"), array("d"), array("B")
        self._unit_of: dict[Hashable, int] = {}
        self._says_accepted = False

    def add(self, group: Hashable, verdict: Verdict) -> None:
        confidence, is_right, is_accepted, is_out_of_scope = verdict
        self._units.append(self._unit_of.setdefault(group, len(self._unit_of) % _MOST_UNITS))
        self._confidences.append(confidence)
        self._flags.extend((is_right, is_accepted is not False, is_out_of_scope))
        self._says_accepted |= is_accepted is not None

    def summarise(self) -> tuple[dict[str, Estimate], Curves | None]:
        """The scores that these verdicts allow. The curves need confidences."""
        confidences = np.array(self._confidences)
        is_stated = ~np.isnan(confidences)
        if not (is_stated.any() or self._says_accepted):
            return {}, None
        right, accepted, out_of_scope = np.array(self._flags, bool).reshape(-1, 3).T
        resampler = _Resampler(np.array(self._units, np.intp))
        stated = _Stated(resampler.among(is_stated), confidences[is_stated], right[is_stated], out_of_scope[is_stated])
        scores: dict[str, Estimate] = {}
        bins: list[Bin] = []
        if is_stated.any() and ((stated.confidences >= 0) & (stated.confidences <= 1)).all():
            scores["calibration_error"], bins = stated.calibration()
        if self._says_accepted:
            scores["accepted"] = resampler.share(accepted, ~out_of_scope)
            scores["accuracy_if_accepted"] = resampler.share(right, accepted)
            if out_of_scope.any():
                scores["out_of_scope_recall"] = resampler.share(~accepted, out_of_scope)
        if stated.out_of_scope.any() and not stated.out_of_scope.all():
            scores["out_of_scope_auroc"] = stated.auroc()
        return scores, Curves(bins, stated.acceptance()) if bins else None


class _Resampler:
    """Sums over answers: on the data as it is, and then on each resample of the units that the answers are in."""

    def __init__(self, units: Indices, draws: Values | None = None) -> None:
        if draws is None:
            count = int(units.max()) + 1
            drawn = np.random.default_rng(0).integers(count, size=(RESAMPLES if count > 1 else 0, count))
            draws = np.array([np.ones(count), *(np.bincount(resample, minlength=count) for resample in drawn)])
        self._units, self._draws = units, draws

    def among(self, chosen: Flags) -> "_Resampler":
        return _Resampler(self._units[chosen], self._draws)

    def sums(self, values: Values | Flags, columns: Indices | int = 0, width: int = 1) -> Values:
        """Of the values in each column, with the shape (1 + resamples, width)."""
        count = self._draws.shape[1]
        cells = self._units if width == 1 else self._units * width + columns
        by_unit = np.bincount(cells, values, count * width).reshape(count, width)
        totals: Values = self._draws @ by_unit
        return totals

    def share(self, part: Flags, whole: Flags) -> Estimate:
        return Estimate.of(share(self.sums(part & whole), self.sums(whole))[:, 0])


class _Stated(NamedTuple):
    """The answers that have a confidence."""

    resampler: _Resampler
    confidences: Values
    right: Flags
    out_of_scope: Flags

    def calibration(self) -> tuple[Estimate, list[Bin]]:
        bin_of = np.minimum((self.confidences * BINS).astype(np.intp), BINS - 1)
        counts, expected, hits = (
            self.resampler.sums(values, bin_of, BINS) for values in (np.ones(len(bin_of)), self.confidences, self.right)
        )
        errors = share(np.abs(expected - hits).sum(1), counts.sum(1))
        if len(errors) > 1:  # resampling adds gaps of its own, which would put the interval above the value
            errors[1:] = (errors[1:] - np.nanmedian(errors[1:]) + errors[0]).clip(0, 1)
        means, accuracies = share(expected[0], counts[0]), share(hits, counts)
        filled = np.flatnonzero(counts[0])
        bins = [Bin(int(counts[0, index]), float(means[index]), Estimate.of(accuracies[:, index])) for index in filled]
        return Estimate.of(errors), bins

    def auroc(self) -> Estimate:
        """That a request in scope gets more confidence than one out of scope. A tie counts as half."""
        distinct, ranks = np.unique(self.confidences, return_inverse=True)
        width = min(len(distinct), _MOST_RANKS)
        ranks = ranks * width // len(distinct)
        inside, outside = (
            self.resampler.sums(flags, ranks, width) for flags in (~self.out_of_scope, self.out_of_scope)
        )
        wins = (inside * (outside.cumsum(1) - outside / 2)).sum(1)
        return Estimate.of(share(wins, inside.sum(1) * outside.sum(1)))

    def acceptance(self) -> list[Cutoff]:
        in_scope = ~self.out_of_scope
        if not in_scope.any():
            return []
        surest_first = np.sort(self.confidences[in_scope])[::-1]
        last_accepted = (math.ceil(round(part * len(surest_first), 6)) - 1 for part in _ACCEPTED_SHARES)
        cutoffs = []
        for least in dict.fromkeys(float(surest_first[index]) for index in last_accepted):
            accepted = self.confidences >= least
            recall = None if in_scope.all() else self.resampler.share(~accepted, self.out_of_scope)
            accuracy = self.resampler.share(self.right, accepted)
            cutoffs.append(Cutoff(least, self.resampler.share(accepted, in_scope), accuracy, recall))
        return cutoffs
