"""One clip's beam search under a bias, beside which the recogniser's own best text is followed to its end."""

from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arnlu.speech.beams import MARGIN, Beam, without_loop
from arnlu.speech.weighing import NATS_A_SOUND, Ended, most_cost, weighed
from arnlu.values._native import Pieces, Prefix, extend

_REACH = 16.0  # a token that is less likely than this, in nats, cannot be saved by its bonus
_LATE_MARGIN = 4.0  # behind a text that has ended, since a beam has by then earned most of its bonus
_DOUBTS_OF_SPEECH = 0.15, 0.5  # up to the first, a bias has all its leeway; from the second, it has none
_EXTRA_TOKENS = 8  # that a text may have beyond those of the recogniser's own

Tokens = tuple[int, ...]


class _Live(NamedTuple):
    prefix: Prefix
    log_prob: float  # the recogniser's own
    tokens: Tokens
    score: float = 0.0  # with the bonus, and less the cost of its sounds
    parent: int = 0


class BiasedSearch:
    """Spellings that differ only in case or punctuation share a beam, which has the likeliest of them."""

    def __init__(self, width: int, start: Prefix, pieces: Pieces, end_token: int, max_tokens: int) -> None:
        self._width, self._pieces, self._end_token, self._max_tokens = width, pieces, end_token, max_tokens
        self.live = [_Live(start, 0.0, ())]
        self._ended: list[Ended[Tokens]] = []
        self._unbiased: Ended[Tokens] | None = None
        self.is_stuck = False  # in a loop, or out of room

    def advance(self, tokens: NDArray[np.int64], log_probs: NDArray[np.float32]) -> list[int]:
        """From each beam's next tokens, (beams, tokens), to each new beam's parent; none if the search is over."""
        unbiased = self._unbiased and (self._unbiased.prefix, self._unbiased.log_prob)
        limits = 2 * self._width, _REACH, NATS_A_SOUND, most_cost(len(self.live[0].prefix.sounds))
        extensions = extend([beam[:2] for beam in self.live], tokens, log_probs, self._pieces, unbiased, *limits)
        going_on = []
        for score, log_prob, parent, token, prefix in extensions:
            if token == self._end_token:
                self._ended.append(Ended(self.live[parent].tokens, prefix, log_prob))
            else:
                going_on.append(_Live(prefix, log_prob, (*self.live[parent].tokens, token), score, parent))
        likeliest = max(going_on, key=itemgetter(1), default=None)
        if self._unbiased is None and (not likeliest or likeliest.log_prob < max(map(itemgetter(1), extensions))):
            self._unbiased = max(self._ended, key=lambda ended: Beam(ended.log_prob, ended.content).mean_log_prob)
        if self._unbiased:
            self.live = self._able_to_win(going_on, self._unbiased)
        elif likeliest:
            self.live = self._with_likeliest(going_on, likeliest)
        return [beam.parent for beam in self.live]

    def _with_likeliest(self, beams: list[_Live], likeliest: _Live) -> list[_Live]:
        """The best beams while the recogniser's own text goes on. There are none if that has run away."""
        kept = without_loop(likeliest.tokens)
        if len(kept) < len(likeliest.tokens) or len(kept) >= self._max_tokens:
            self.is_stuck = True
            self._unbiased = Ended(tuple(kept), likeliest.prefix, likeliest.log_prob)
            self._ended = [self._unbiased]
            return []
        best = [beam for beam in beams[: self._width] if beam.score >= beams[0].score - MARGIN]
        return best if any(beam is likeliest for beam in best) else [*best[: self._width - 1], likeliest]

    def _able_to_win(self, beams: list[_Live], unbiased: Ended[Tokens]) -> list[_Live]:
        """The best beams once the recogniser's own text has ended."""
        if not beams or len(beams[0].tokens) >= min(len(unbiased.content) + _EXTRA_TOKENS, self._max_tokens):
            return []
        best_ended = unbiased.log_prob + max(ended.score_beside(unbiased) for ended in self._ended)
        least = max(best_ended - _LATE_MARGIN, beams[0].score - MARGIN)
        return [beam for beam in beams[: self._width] if beam.score >= least]

    def unbiased(self) -> Beam:
        """What the recogniser would have written by itself."""
        assert self._unbiased
        return Beam(self._unbiased.log_prob, self._unbiased.content)

    def results(self, no_speech_prob: float = 0.0) -> list[Beam]:
        """The more the recogniser doubts that there was speech at all, the less the bias may change."""
        assert self._unbiased
        leeway = float(np.interp(no_speech_prob, _DOUBTS_OF_SPEECH, (1, 0)))
        return [Beam(log_prob, tokens) for tokens, log_prob in weighed(self._ended, self._unbiased, leeway)]
