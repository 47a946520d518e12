"""Holds the core's simulator to a word error rate, by measuring what it writes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arnlu import _core
from arnlu.alignment.words import align_words
from arnlu.simulation.profile import Profile, general_profile
from arnlu.simulation.vocabulary import read_vocabulary

Spans = list[list[tuple[int, int]]]

_TOLERANCE = 0.003
_MOST_TRIES = 14
_PIECE = 20_000  # characters
_FORM_WER = 0.01  # what changes of form add at most, unless their share is chosen


class Heard(NamedTuple):
    texts: list[str]
    spans: Spans  # an entity that was lost has (0, 0)


class Simulator:
    """Reads a sample of the text, for its language and its words."""

    def __init__(self, sample: Iterable[str], profile: Profile | None = None) -> None:
        own, frequencies, dictionary = read_vocabulary(sample)
        self.core = _core.Simulator(dictionary, frequencies, profile or general_profile(own, english=bool(dictionary)))


class Run:
    """One pass over some rows, in batches. Each batch makes up for what those before it missed the rate by."""

    def __init__(self, simulator: Simulator, wer: float, restyle: float | None, seed: Sequence[int]) -> None:
        self._core, self._wer, self._restyle = simulator.core, wer, restyle
        self._random = np.random.default_rng(seed)
        self._log_scale = 0.0
        self.errors = self.words = 0

    def hear(self, texts: Sequence[str], spans: Spans) -> Heard:
        # `arnlu wer` splits at spaces unless asked not to, which measures nothing in a script that has none.
        sample = " ".join(texts)[:20_000]
        normalise = len(_core.word_spans(sample, True)) > 2 * len(sample.split())
        return self._corrupted(self._restyled(texts, spans, normalise), normalise)

    def _restyled(self, texts: Sequence[str], spans: Spans, normalise: bool) -> Heard:
        result = Heard(list(texts), list(spans))
        lots = self._random.random(len(texts))
        budget = min(_FORM_WER, self._wer / 20)
        # A row that changes form has a tenth of its words changed, or more; so few rows need trying.
        drawn = np.flatnonzero(lots < (10 * budget if self._restyle is None else self._restyle))
        chosen: list[int] = drawn[lots[drawn].argsort()].tolist()
        if self._restyle is None:
            chosen = [index for index in chosen if len(texts[index]) <= _PIECE]
        originals = [texts[index] for index in chosen]
        other = self._core.restyle(originals, [spans[index] for index in chosen])
        if self._restyle is None:
            words = sum(text.count(" ") + 1 for text in texts)
            chosen = chosen[: (_measure(originals, other[0], normalise)[0].cumsum() <= budget * words).sum()]
        for index, text, own in zip(chosen, *other, strict=False):
            result.texts[index], result.spans[index] = text, own
        return result

    def _corrupted(self, clean: Heard, normalise: bool) -> Heard:
        """The draws are fixed, so errors grow with the scale, and a bracketing search finds the right one."""
        seed = int(self._random.integers(1 << 63))
        low, high, at = -12.0, 12.0, self._log_scale
        marks = {index: _marks(text) for index, text in enumerate(clean.texts) if len(text) > _PIECE}
        spans = [own + marks[index] if index in marks else own for index, own in enumerate(clean.spans)]
        best: tuple[float, float, int, Heard] | None = None
        for _ in range(_MOST_TRIES):
            heard = Heard(*self._core.corrupt(clean.texts, spans, seed, math.exp(at) if self._wer else 0.0))
            each, words = _measure(*_in_pieces(clean.texts, heard, marks), normalise)
            errors, wanted = int(each.sum()), self._wer * (self.words + words) - self.errors
            if best is None or abs(errors - wanted) < best[0]:
                best = abs(errors - wanted), at, errors, heard
            if best[0] <= max(0.5, _TOLERANCE * (self.words + words)):
                break
            low, high = (at, high) if errors < wanted else (low, at)
            guess = at + math.log(max(wanted, 0.5) / max(errors, 0.5))
            at = guess if low < guess < high else (low + high) / 2
        assert best is not None
        _, self._log_scale, errors, heard = best
        self.errors, self.words = self.errors + errors, self.words + words
        return heard


def _marks(text: str) -> list[tuple[int, int]]:
    """A character every so often, a space if one is near. They are carried through the errors as entities are."""
    places = (max(text.find(" ", at, at + 100), at) for at in range(_PIECE // 4, len(text), _PIECE // 4))
    return [(at, at + 1) for at in places]


def _in_pieces(
    said: Sequence[str], heard: Heard, marks: Mapping[int, list[tuple[int, int]]]
) -> tuple[list[str], list[str]]:
    """The two sides with long texts cut at their marks, which are taken out of `heard`. Aligning is quadratic."""
    sides = list(said), list(heard.texts)
    for index, own in marks.items():
        carried = heard.spans[index][-len(own) :]
        del heard.spans[index][-len(own) :]
        kept = [(old[0], new[0]) for old, new in zip(own, carried, strict=True) if new[1]]
        for side, texts in enumerate(sides):
            whole, texts[index] = texts[index], ""
            texts += [whole[start:end] for start, end in pairwise([0, *(cut[side] for cut in kept), len(whole)])]
    return sides


def _measure(said: Sequence[str], heard: Sequence[str], normalise: bool) -> tuple[NDArray[np.int64], int]:
    """Each row's errors, and the words of all."""
    counts = align_words(said, heard, normalise=normalise, threads=1).counts
    return counts[:, 1:].sum(1), int(counts[:, :3].sum())
