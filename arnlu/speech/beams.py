"""One clip's beam search: which continuations go on, when it is over, and whether it has run away."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MARGIN = 8.0
"""A beam that falls this many nats behind the best is given up."""

_LOOP_TOKENS = 24  # "no, no, no" and "0 0 0 0" are speech; a dozen rounds of either are not
_LOOP_ROUNDS = 4
_EXTRA_STEPS = 8  # spent on further hypotheses once the best has ended


class Beam(NamedTuple):
    log_prob: float
    tokens: tuple[int, ...]

    @property
    def mean_log_prob(self) -> float:
        """Over its tokens, the closing one included."""
        return self.log_prob / (len(self.tokens) + 1)


def without_loop(tokens: Sequence[int]) -> Sequence[int]:
    """If the tokens end in a runaway repetition, those up to the end of its first round."""
    for period in range(1, len(tokens) // _LOOP_ROUNDS + 1):
        start = len(tokens) - period
        while start and tokens[start - 1] == tokens[start - 1 + period]:
            start -= 1
        if len(tokens) - start >= max(_LOOP_TOKENS, _LOOP_ROUNDS * period):
            return tokens[: start + period]
    return tokens


class BeamSearch:
    def __init__(self, width: int, nbest: int, end_token: int, max_tokens: int) -> None:
        self._width, self._nbest, self._end_token, self._max_tokens = width, nbest, end_token, max_tokens
        self.live = [Beam(0.0, ())]
        self._ended: list[Beam] = []
        self._best: Beam | None = None
        self._extra_steps = 0
        self.is_stuck = False  # in a loop, or out of room

    def advance(self, tokens: NDArray[np.int64], log_probs: NDArray[np.float32]) -> list[int]:
        """From each beam's next tokens, (beams, tokens), to each new beam's parent; none if the search is over."""
        totals = (log_probs[: len(self.live)] + [[beam.log_prob] for beam in self.live]).ravel()
        order = (-totals).argsort(kind="stable")[: 2 * self._width].tolist()
        least = max(totals.item(order[0]), self._best.log_prob if self._best else -np.inf) - MARGIN
        parents: list[int] = []
        live: list[Beam] = []
        for rank, index in enumerate(order):
            log_prob, parent, token = totals.item(index), index // tokens.shape[1], tokens.item(index)
            if len(live) == self._width or log_prob < least:
                break
            if token != self._end_token:
                parents.append(parent)
                live.append(Beam(log_prob, (*self.live[parent].tokens, token)))
                continue
            self._ended.append(Beam(log_prob, self.live[parent].tokens))
            if rank == 0 and self._best is None:  # settled now, so that it does not depend on `nbest`
                self._best = max(self._ended, key=lambda beam: beam.mean_log_prob)
        self.live = live
        if not live:
            return []
        leader = live[0]
        is_full = len(leader.tokens) >= self._max_tokens
        if self._best:
            self._extra_steps += 1
            is_over = len(self._ended) >= self._nbest or self._extra_steps > _EXTRA_STEPS or is_full
            return [] if is_over else parents
        kept = without_loop(leader.tokens)
        if len(kept) < len(leader.tokens) or is_full:
            self.is_stuck = True
            self._best = leader._replace(tokens=tuple(kept))
            return []
        return parents

    def unbiased(self) -> Beam:
        assert self._best
        return self._best

    def results(self) -> list[Beam]:
        others = (beam for beam in self._ended if beam is not self._best)
        return [self.unbiased(), *sorted(others, key=lambda beam: -beam.mean_log_prob)]
