"""One clip's beam search: which continuations go on, when it is over, and whether it has run away."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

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


class Candidate(NamedTuple):
    """A beam with one more token."""

    log_prob: float
    parent: int
    token: int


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

    def advance(self, candidates: Iterable[Candidate]) -> list[int]:
        """Take the likeliest candidates, given in order. Return each new beam's parent; none if the search is over."""
        parents: list[int] = []
        live: list[Beam] = []
        for rank, (log_prob, parent, token) in enumerate(candidates):
            if len(live) == self._width:
                break
            if token != self._end_token:
                parents.append(parent)
                live.append(Beam(log_prob, (*self.live[parent].tokens, token)))
                continue
            self._ended.append(Beam(log_prob, self.live[parent].tokens))
            if rank == 0 and self._best is None:  # settled now, so that it does not depend on `nbest`
                self._best = max(self._ended, key=lambda beam: beam.mean_log_prob)
        self.live = live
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

    def results(self) -> list[Beam]:
        assert self._best
        others = (beam for beam in self._ended if beam is not self._best)
        return [self._best, *sorted(others, key=lambda beam: -beam.mean_log_prob)]
