"""The probability that an intent is right, allowing for requests that are out of scope, and how that is fitted."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from arnlu.records import Label
from arnlu.records.scope import is_out_of_scope
from arnlu.tasks.intent.trials import Trials, in_scope_labels
from arnlu.tasks.postprocessing.calibration import ASR_DOUBT_PRIOR, Array, Calibrator, asr_doubt, log_odds
from arnlu.tasks.postprocessing.step import has_real_asr, has_simulated_asr

Mask = NDArray[np.bool_]

FEWEST_TRIALS = 100
"""With this many, dev rows are preferred to cross-validation, and real ASR text to any other."""

_OUT_OF_SCOPE_SHARE = 0.03  # of the traffic. Nothing in the training rows can tell
# Our negatives are easier than real ones, so they weigh more where answers are only put in order.
_ORDERING_SHARE = 0.2
_NEAR_QUANTILE = 0.1  # a negative that is nearer than this share of the requests may well be one of them
_BEND = 1.0  # the log odds at which the last curve may change its slope
_LEAST_SLOPE = 0.2  # so that it keeps the order

_RIGHT_PRIOR = Calibrator({"top": 1.0})
_SCOPE_PRIOR = Calibrator({"closeness": 0.0, "labelled_out": 0.0})
_CURVE_PRIOR = Calibrator({"low": 1.0, "high": 1.0, "doubt": ASR_DOUBT_PRIOR})


class Calibration(msgspec.Struct, frozen=True):
    """confidence = curve(P(in scope) * P(right, given that it is in scope), the recogniser's doubt)"""

    right: Calibrator = _RIGHT_PRIOR
    scope: Calibrator | None = None  # None with nothing to fit it on
    curve: Calibrator = _CURVE_PRIOR

    def confidences(self, trials: Trials, in_scope: Mask) -> Array:
        return self.curve(self.curve_features(trials, in_scope))

    def curve_features(self, trials: Trials, in_scope: Mask) -> dict[str, Array]:
        features = _features(trials, in_scope)
        scope = self.scope(features) if self.scope else trials.probs[:, in_scope].sum(1)
        odds = log_odds(scope * self.right(features))
        return {"low": odds.clip(max=_BEND), "high": odds.clip(min=_BEND) - _BEND, "doubt": asr_doubt(trials.rows)}


def fit_calibration(trials: Trials, labels: Sequence[Label]) -> Calibration:
    in_scope, requests = in_scope_labels(labels), _preferred_requests(trials)
    if not requests.any():
        return Calibration()
    features, negatives = _features(trials, in_scope), _negative_weights(trials)
    guesses = [str(labels[index]) for index in (trials.probs * in_scope).argmax(1)]
    is_right = requests & np.equal(guesses, [str(row.fields.get("intent")) for row in trials.rows])

    def weights(out_of_scope_share: float) -> Array:
        mixed: Array = (1 - out_of_scope_share) * requests + out_of_scope_share * requests.sum() * negatives
        return mixed

    right, scope = _RIGHT_PRIOR.fitted(features, is_right, row_weights=requests), None
    if negatives.any():  # its prior is no belief, and only guards against a perfect fit
        strength = 1e-4 * requests.sum()
        scope = _SCOPE_PRIOR.fitted(features, requests, row_weights=weights(_ORDERING_SHARE), strength=strength)
    curve_features = Calibration(right, scope).curve_features(trials, in_scope)
    curve = _CURVE_PRIOR.fitted(curve_features, is_right, row_weights=weights(_OUT_OF_SCOPE_SHARE), strength=3)
    slopes = {name: max(curve.weights[name], _LEAST_SLOPE) for name in ("low", "high")}
    return Calibration(right, scope, Calibrator(curve.weights | slopes, curve.bias))


def are_requests(trials: Trials) -> Mask:
    return np.array(["intent" in row.fields and not is_out_of_scope(row) for row in trials.rows], bool)


def real_requests(trials: Trials) -> Mask:
    """The trials that stand for what users will say: no negatives, and no simulated errors."""
    return np.logical_and(_preferred_requests(trials), [not has_simulated_asr(row) for row in trials.rows])


def _preferred_requests(trials: Trials) -> Mask:
    requests = are_requests(trials)
    heard = requests & np.array([has_real_asr(row) for row in trials.rows], bool)
    return heard if heard.sum() >= FEWEST_TRIALS else requests


def _negative_weights(trials: Trials) -> Array:
    """They add up to 1, unless there are no negatives. One of the user's counts as much as two of ours."""
    users = np.array([is_out_of_scope(row) for row in trials.rows])
    ours = np.array(["intent" not in row.fields for row in trials.rows])
    ours &= trials.similarity < np.quantile(trials.similarity[real_requests(trials)], _NEAR_QUANTILE)
    counts = 2.0 * users + ours
    weights: Array = counts / max(counts.sum(), 1)
    return weights


def _features(trials: Trials, in_scope: Mask) -> dict[str, Array]:
    probs = trials.probs[:, in_scope].astype(float).clip(1e-12)
    labelled_out = trials.probs[:, ~in_scope].sum(1).astype(float)
    return {
        "top": log_odds(probs.max(1) / probs.sum(1)),
        # Tuning crowds the cosines of requests towards 1, where this spreads them out again.
        "closeness": -np.log1p(-trials.similarity.astype(float).clip(max=0.999)),
        "labelled_out": labelled_out if in_scope.all() else log_odds(labelled_out),
    }
