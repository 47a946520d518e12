"""From a CTC model's frames to hypotheses: the likeliest path, or a beam search where more is wanted."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import ctc_loss

from arnlu.records.hypotheses import Hypothesis, Word
from arnlu.speech.weighing import Ended, weighed
from arnlu.values import _native
from arnlu.values.bias import Bias

Frames = NDArray[np.float32]
"""Log-probabilities: (frames, units)."""
FrameTimes = Callable[[int, int], tuple[float, float]]
"""From a word's first and last frames to its start and end in the clip, in seconds."""

_BEAMS = 16
_REACH = 14.0  # in nats: a less likely unit is not tried, and a beam that is further behind is given up
# A CTC model knows little of the language, and is much too sure of its letters. So a bias may do more than for Whisper.
_STRENGTH, _LEEWAY = 2.2, 3.5


class CtcRequest(NamedTuple):
    nbest: int = 1
    bias: Bias | None = None
    words: bool = False


class CtcSearch:
    def __init__(self, pieces: Sequence[str], blank: int, text_of: Callable[[list[int]], str]) -> None:
        """`pieces` holds each unit's text, and `text_of` writes a sequence of units that has no blanks."""
        self._pieces, self._blank, self._text_of = pieces, blank, text_of
        self._native_pieces = _native.Pieces(pieces)

    def hypotheses(self, frames: Frames, request: CtcRequest, frame_times: FrameTimes) -> list[Hypothesis]:
        """With no bias, the first is the likeliest path's text, however many others are asked for."""
        greedy = [unit for unit, _ in groupby(frames.argmax(1).tolist()) if unit != self._blank]
        ranked = [(greedy, self._log_prob(frames, greedy))]
        if request.bias or request.nbest > 1:
            start = (request.bias or Bias()).start(_STRENGTH)
            found = _native.search_ctc(frames, self._native_pieces, self._blank, start, _BEAMS, _REACH)
            others = [Ended(units, prefix, log_prob) for units, log_prob, prefix in found if units != greedy]
            if request.bias:
                unbiased = Ended(greedy, start.after("".join([self._pieces[unit] for unit in greedy])), ranked[0][1])
                ranked = weighed([unbiased, *others], unbiased, _LEEWAY)
            else:
                ranked += [(ended.content, ended.log_prob) for ended in others]
        by_text: dict[str, Hypothesis] = {}
        for units, log_prob in ranked:
            if len(by_text) < request.nbest and (text := " ".join(self._text_of(units).split())) not in by_text:
                words = self._words(frames, units, text, frame_times) if request.words and not by_text else ()
                by_text[text] = Hypothesis(text, min(1.0, math.exp(log_prob)), words)
        return list(by_text.values())

    def _log_prob(self, frames: Frames, units: list[int]) -> float:
        """Summed over all the paths that spell the units."""
        lengths = torch.tensor(len(frames)), torch.tensor(len(units))
        targets = torch.tensor(units, dtype=torch.long)
        return -ctc_loss(torch.from_numpy(frames), targets, *lengths, self._blank, reduction="sum").item()

    def _words(self, frames: Frames, units: list[int], text: str, frame_times: FrameTimes) -> tuple[Word, ...]:
        """A word lasts from its first letter to its last, and is as sure as the least sure of them."""
        spans = _aligned(frames, units, self._blank)
        runs = groupby(zip(units, spans, strict=True), lambda pair: self._pieces[pair[0]].isspace())
        spoken = [list(run) for is_space, run in runs if not is_space]
        written = [word.span() for word in re.finditer(r"\S+", text)]
        if len(written) != len(spoken):  # each unit is written as a word, as phonemes are
            spoken = [[letter] for word in spoken for letter in word]
        words = []
        for (start, end), letters in zip(written, spoken, strict=False):
            (_, (first, _)), (_, (_, after_last)) = letters[0], letters[-1]
            time = frame_times(first, after_last - 1)
            confidence = math.exp(min(frames[slice(*span), unit].max() for unit, span in letters))
            words.append(Word(start, end, (round(time[0], 3), round(time[1], 3)), round(confidence, 4)))
        return tuple(words)


def _aligned(frames: Frames, units: list[int], blank: int) -> list[tuple[int, int]]:
    """Each unit's range of frames, on the likeliest path that spells the units."""
    states = np.full(2 * len(units) + 1, blank)
    states[1::2] = units
    cannot_skip = np.where(states[2:] == states[:-2], -np.inf, 0)  # past a blank, which a doubled letter needs
    arrivals = np.full((3, len(states)), -np.inf)  # from the same state, the one before, and the one before that
    arrivals[0, :2] = 0
    steps = []
    for frame in frames:
        steps.append(arrivals.argmax(0).astype(np.int8))
        best = arrivals.max(0) + frame[states]
        arrivals[0], arrivals[1, 1:], arrivals[2, 2:] = best, best[:-1], best[:-2] + cannot_skip
    state = len(states) - 1 - int(best[::-1][:2].argmax())
    path = []
    for step in reversed(steps):
        path.append(state)
        state -= int(step[state])
    edges = np.searchsorted(path[::-1], np.arange(1, len(states))).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
