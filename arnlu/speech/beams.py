"""One clip's beam search: which continuations go on, when it is over, and whether it has run away."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

_LOOP_TOKENS = 24  # "no, no, no" and "0 0 0 0" are speech; a dozen rounds of either are not
_LOOP_ROUNDS = 4
_EXTRA_STEPS = 8  # spent on further hypotheses once the best has ended


class Hypothesis(NamedTuple):
    log_chance: float
    tokens: tuple[int, ...]

    @property
    def score(self) -> float:
        """For each token, the closing one included."""
        return self.log_chance / (len(self.tokens) + 1)


def without_loop(tokens: Sequence[int]) -> Sequence[int]:
    """If the tokens end in a runaway repetition, those up to the end of its first round."""
    for period in range(1, len(tokens) // _LOOP_ROUNDS + 1):
        start = len(tokens) - period
        while start and tokens[start - 1] == tokens[start - 1 + period]:
            start -= 1
        if len(tokens) - start >= max(_LOOP_TOKENS, _LOOP_ROUNDS * period):
            return tokens[: start + period]
    return tokens


class Beams:
    def __init__(self, width: int, wanted: int, end_token: int, room: int) -> None:
        self._width, self._wanted, self._end_token, self._room = width, wanted, end_token, room
        self.live = [Hypothesis(0.0, ())]
        self._ended: list[Hypothesis] = []
        self._best: Hypothesis | None = None
        self._extra_steps = 0
        self.is_stuck = False  # in a loop, or out of room

    def advance(self, candidates: Iterable[tuple[float, int, int]]) -> list[int]:
        """Take the likeliest (log chance, beam, token), in order. Return each new beam's parent; none if it is over."""
        parents: list[int] = []
        live: list[Hypothesis] = []
        for rank, (log_chance, beam, token) in enumerate(candidates):
            if len(live) == self._width:
                break
            if token != self._end_token:
                parents.append(beam)
                live.append(Hypothesis(log_chance, (*self.live[beam].tokens, token)))
                continue
            self._ended.append(Hypothesis(log_chance, self.live[beam].tokens))
            if rank == 0 and self._best is None:  # settled now, so that it does not depend on how many are wanted
                self._best = max(self._ended, key=lambda each: each.score)
        self.live = live
        leader = live[0].tokens
        if self._best:
            self._extra_steps += 1
            is_over = len(self._ended) >= self._wanted or self._extra_steps > _EXTRA_STEPS or len(leader) >= self._room
            return [] if is_over else parents
        if len(kept := without_loop(leader)) < len(leader) or len(leader) >= self._room:
            self.is_stuck, self._best = True, live[0]._replace(tokens=tuple(kept))
            return []
        return parents

    def results(self) -> list[Hypothesis]:
        assert self._best
        return [self._best, *sorted((each for each in self._ended if each is not self._best), key=lambda e: -e.score)]
