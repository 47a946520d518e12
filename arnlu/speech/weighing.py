"""Sets what a bias prefers against what the recogniser heard by itself, and gives each hypothesis its probability."""

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from arnlu.values._native import Prefix

T = TypeVar("T")

LOSS = 20.0
LOSS_A_LETTER = 0.1
FREE_LETTERS = 3
NATS_A_LETTER = 0.7


class Ended(NamedTuple, Generic[T]):
    """A whole text that a search has found."""

    content: T
    prefix: Prefix
    log_prob: float  # the recogniser's own


def most_loss(unbiased: Prefix) -> float:
    """By how many nats a text may be less likely than the recogniser's own choice, whatever its bonus."""
    return LOSS + LOSS_A_LETTER * unbiased.letters


def score_beside(ended: Ended[T], unbiased: Ended[T]) -> float:
    """With its bonus. A recogniser is surer of how much was said than of what, so a text pays for another length."""
    if ended.log_prob < unbiased.log_prob - most_loss(unbiased.prefix):
        return -np.inf
    letters = max(abs(ended.prefix.letters - unbiased.prefix.letters) - FREE_LETTERS, 0)
    return ended.log_prob + ended.prefix.final_bonus - NATS_A_LETTER * letters


def weighed(found: Iterable[Ended[T]], unbiased: Ended[T]) -> list[tuple[T, float]]:
    """Each distinct hypothesis with its log-probability, best first. `unbiased` is one of those found.

    Together they keep the probability that the recogniser gave them, and the bias only divides it anew. So they
    are no surer for being in the domain than the sound allows.
    """
    spellings: dict[int, T] = {}
    scores: dict[int, float] = {}
    total = -np.inf
    for ended in sorted(found, key=lambda ended: -ended.log_prob):
        if (score := score_beside(ended, unbiased)) > -np.inf:
            key = ended.prefix.key
            spellings.setdefault(key, ended.content)
            scores[key] = np.logaddexp(scores[key], score) if key in scores else score
            total = np.logaddexp(total, ended.log_prob)
    shift = min(total, 0) - np.logaddexp.reduce(list(scores.values()))
    return [(spellings[key], float(scores[key] + shift)) for key in sorted(scores, key=lambda key: -scores[key])]
