"""Sets what a bias prefers against what the recogniser heard by itself, and gives each hypothesis its probability."""

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from rapidfuzz.distance import Levenshtein

from arnlu.values._native import Prefix

T = TypeVar("T")

_MOST_COST = 22.0  # in nats, of a short text beside the recogniser's own, whatever its bonus
_MOST_COST_A_SOUND = 0.1  # for a long text, which may hold many mishearings
NATS_A_SOUND = 1.0
_LEAST_GAIN = 0.5  # in nats of bonus, for a text to come before the recogniser's own
_MOST_EDITED_SHARE, _FEW_EDITS = 0.4, 4  # of the sounds. A text that differs in more is no mishearing


class Ended(NamedTuple, Generic[T]):
    """A whole text that a search has found."""

    content: T
    prefix: Prefix
    log_prob: float  # the recogniser's own

    def score_beside(self, unbiased: "Ended[T]", leeway: float = 1.0) -> float:
        """Its bonus, less what it costs to prefer it to the recogniser's own text.

        A recogniser gives any fluent sentence some probability, whatever was said. So a text pays for being less
        likely, and out of its bonus for each sound in which it differs from what the recogniser heard. Both have
        limits, which `leeway` multiplies.
        """
        heard, bonus = unbiased.prefix.sounds, self.prefix.final_bonus
        edits, loss = Levenshtein.distance(self.prefix.sounds, heard), unbiased.log_prob - self.log_prob
        most_edits = max(_FEW_EDITS, _MOST_EDITED_SHARE * len(heard))
        if edits > leeway * most_edits or loss + NATS_A_SOUND * edits > leeway * most_cost(len(heard)):
            return -np.inf
        if loss < 0:  # likelier only for being shorter, or the recogniser would have chosen it
            return bonus - loss - NATS_A_SOUND * edits
        return bonus - loss - min(NATS_A_SOUND * edits, max(bonus - unbiased.prefix.final_bonus, 0))


def most_cost(sounds: int) -> float:
    return _MOST_COST + _MOST_COST_A_SOUND * sounds


def weighed(found: Iterable[Ended[T]], unbiased: Ended[T], leeway: float = 1.0) -> list[tuple[T, float]]:
    """Each distinct hypothesis with its log-probability, best first. `unbiased` is one of those found.

    Together they keep the probability that the recogniser gave them, and the bias only divides it anew. So they
    are no surer for being in the domain than the sound allows.
    """
    spellings: dict[int, T] = {}
    bonuses: dict[int, float] = {}
    scores: dict[int, float] = {}
    total = -np.inf
    for ended in sorted(found, key=lambda ended: -ended.log_prob):
        if (score := ended.score_beside(unbiased, leeway)) > -np.inf:
            key = ended.prefix.key
            spellings.setdefault(key, ended.content)
            bonuses.setdefault(key, ended.prefix.final_bonus)
            scores[key] = np.logaddexp(scores[key], score) if key in scores else score
            total = np.logaddexp(total, ended.log_prob)
    shift = min(total, 0) - np.logaddexp.reduce(list(scores.values()))
    order = sorted(scores, key=lambda key: -scores[key])
    # Only a reason from the bias may overturn the recogniser's choice: being shorter or spelt in more ways is none.
    least_bonus = unbiased.prefix.final_bonus + _LEAST_GAIN
    first = next(key for key in order if key == unbiased.prefix.key or bonuses[key] >= least_bonus)
    return [(spellings[key], float(scores[key] + shift)) for key in sorted(order, key=lambda key: key != first)]
