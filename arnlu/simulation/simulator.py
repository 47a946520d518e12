"""Holds the core's simulator to a word error rate, by measuring what it writes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arnlu import _core
from arnlu.alignment.words import align_words
from arnlu.simulation.non_speech import is_non_speech
from arnlu.simulation.profile import Profile, general_profile
from arnlu.simulation.vocabulary import first_texts, read_vocabulary

Spans = list[list[tuple[int, int]]]

_TOLERANCE = 0.003
_MOST_TRIES = 14
_PIECE = 20_000  # characters
_LONGEST_NON_SPEECH = 16  # characters; an error seldom makes a longer phrase of that kind
_FREE_WER = 0.4
_GENERAL_WER = 0.25  # about what the general profile gives at a scale of 1
_FORM_WER = 0.01  # what changes of form add at most, unless their share is chosen


class Heard(NamedTuple):
    texts: list[str]
    spans: Spans  # an entity that was lost has (0, 0)


class _Attempt(NamedTuple):
    miss: float  # errors too many or too few
    log_scale: float
    errors: int
    heard: Heard


class Simulator:
    """Reads a sample of the text, for its language, its words and the contexts in which they occur."""

    def __init__(self, sample: Iterable[str], profile: Profile | None = None, language: str | None = None) -> None:
        sample = first_texts(sample)
        domain_words, frequencies, dictionary, self.language = read_vocabulary(sample, language)
        profile = profile or general_profile(domain_words, english=bool(dictionary))
        self.core = _core.Simulator(dictionary, frequencies, sample, profile, self.language)
        self._free_scale = _FREE_WER / (profile.wer or _GENERAL_WER)

    def restyle(self, texts: Sequence[str], spans: Spans) -> Heard:
        """The texts with their case, punctuation and numbers in the other form."""
        restyled = Heard(*self.core.restyle(texts, spans))
        if self.language == "en":
            return restyled
        from arnlu.simulation.number_forms import restyle_numbers  # English starts sooner without it

        rows = [restyle_numbers(text, carried, self.language) for text, carried in zip(*restyled, strict=True)]
        return Heard([text for text, _ in rows], [carried for _, carried in rows])

    def mishear(self, texts: Sequence[str], seed: int) -> list[str]:
        """The texts with errors in about a third of their words. The rate is not measured, as that of a `Run` is."""
        return self.core.corrupt(texts, [[]] * len(texts), seed, self._free_scale)[0]


class Run:
    """One pass over some rows, in batches. Each batch makes up for what those before it missed the rate by."""

    def __init__(self, simulator: Simulator, wer: float, restyle: float | None, seed: Sequence[int]) -> None:
        self.simulator, self._core = simulator, simulator.core
        self._wer = wer
        self._restyle = restyle
        self._random = np.random.default_rng(seed)
        self._log_scale = 0.0
        self.errors = self.words = 0

    def hear(self, texts: Sequence[str], spans: Spans) -> Heard:
        # `arnlu wer` splits at spaces unless asked not to, which measures nothing in a script that has none.
        sample = " ".join(texts)[:20_000]
        normalise = len(_core.word_spans(sample, _core.BARE)) > 2 * len(sample.split())
        return self._corrupted(self._restyled(texts, spans, normalise), normalise)

    def _restyled(self, texts: Sequence[str], spans: Spans, normalise: bool) -> Heard:
        result = Heard(list(texts), list(spans))
        draws = self._random.random(len(texts))
        budget = min(_FORM_WER, self._wer / 20)
        # A row that changes form has a tenth of its words changed, or more; so few rows need trying.
        candidates = np.flatnonzero(draws < (10 * budget if self._restyle is None else self._restyle))
        chosen: list[int] = candidates[draws[candidates].argsort()].tolist()
        if self._restyle is None:
            chosen = [index for index in chosen if len(texts[index]) <= _PIECE]
        originals = [texts[index] for index in chosen]
        restyled = self.simulator.restyle(originals, [spans[index] for index in chosen])
        if self._restyle is None:
            words = sum(text.count(" ") + 1 for text in texts)
            row_errors, _ = _measure(originals, restyled.texts, normalise)
            chosen = chosen[: (row_errors.cumsum() <= budget * words).sum()]
        for index, text, carried in zip(chosen, restyled.texts, restyled.spans, strict=False):
            result.texts[index] = text
            result.spans[index] = carried
        return result

    def _corrupted(self, clean: Heard, normalise: bool) -> Heard:
        """The draws are fixed, so errors grow with the scale, and a bracketing search finds the right one."""
        seed = int(self._random.integers(1 << 63))
        low, high = -12.0, 12.0
        log_scale = self._log_scale
        cuts = {index: _cut_points(text) for index, text in enumerate(clean.texts) if len(text) > _PIECE}
        spans = [entities + cuts[index] if index in cuts else entities for index, entities in enumerate(clean.spans)]
        best: _Attempt | None = None
        for _ in range(_MOST_TRIES):
            heard = Heard(*self._core.corrupt(clean.texts, spans, seed, math.exp(log_scale) if self._wer else 0.0))
            for index, text in enumerate(heard.texts):  # silence or a filler must not take the label of what was said
                if len(text) <= _LONGEST_NON_SPEECH and is_non_speech(text):
                    heard.texts[index], heard.spans[index] = clean.texts[index], list(spans[index])
            row_errors, words = _measure(*_in_pieces(clean.texts, heard, cuts), normalise)
            errors = int(row_errors.sum())
            wanted = self._wer * (self.words + words) - self.errors
            if best is None or abs(errors - wanted) < best.miss:
                best = _Attempt(abs(errors - wanted), log_scale, errors, heard)
            if best.miss <= max(0.5, _TOLERANCE * (self.words + words)):
                break
            if errors < wanted:
                low = log_scale
            else:
                high = log_scale
            guess = log_scale + math.log(max(wanted, 0.5) / max(errors, 0.5))
            log_scale = guess if low < guess < high else (low + high) / 2
        assert best is not None
        self._log_scale = best.log_scale
        self.errors += best.errors
        self.words += words
        return best.heard


def _cut_points(text: str) -> list[tuple[int, int]]:
    """A character every so often, a space if one is near. They are carried through the errors as entities are."""
    steps = range(_PIECE // 4, len(text), _PIECE // 4)
    offsets = (max(text.find(" ", step, step + 100), step) for step in steps)
    return [(offset, offset + 1) for offset in offsets]


def _in_pieces(
    said: Sequence[str], heard: Heard, cuts: Mapping[int, list[tuple[int, int]]]
) -> tuple[list[str], list[str]]:
    """The two sides with long texts cut at their cut points, which are taken out of `heard`. Aligning is quadratic."""
    sides = list(said), list(heard.texts)
    for index, points in cuts.items():
        carried = heard.spans[index][-len(points) :]
        del heard.spans[index][-len(points) :]
        kept = [(old_start, start) for (old_start, _), (start, end) in zip(points, carried, strict=True) if end]
        for side, texts in enumerate(sides):
            whole = texts[index]
            texts[index] = ""
            texts += [whole[start:end] for start, end in pairwise([0, *(cut[side] for cut in kept), len(whole)])]
    return sides


def _measure(said: Sequence[str], heard: Sequence[str], normalise: bool) -> tuple[NDArray[np.int64], int]:
    """Each row's errors, and the words of all."""
    counts = align_words(said, heard, normalise=normalise, threads=1).counts
    return counts[:, 1:].sum(1), int(counts[:, :3].sum())
