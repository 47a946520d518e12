"""Tells the speech that a listening tracker was trained for from any other, with no examples of the other.

A clip is cut into sounds of a tenth of a second, each the mean of the encoder's states. Its familiarity is how near
its best stretch of sounds comes to those that were spoken in training. The training clips played backwards have the
same voices and rooms and none of the words, so they show how familiar other speech will seem.
"""

import random
from collections.abc import Iterable, Sequence
from typing import Protocol, runtime_checkable

import msgspec
import numpy as np

from arnlu.audio.clips import Clip
from arnlu.audio.reading import Samples
from arnlu.tasks.postprocessing.calibration import Array
from arnlu.tasks.runtime import Floats

_FEWEST_CLIPS = 20
_MOST_CLIPS = 300
_LONGEST_SECONDS = 30  # of a clip, in fitting
_HELD_OUT_EVERY = 5
_CENTRES = 512
_FEWEST_A_CENTRE = 4  # sounds, on average
_ROUNDS = 5
_SPOKEN_POWER = 0.01  # of a clip's loudest sound. Silence is left out, since every clip has it
_NOISE_DECIBELS = -3, 12  # by which a whole clip, pauses and all, is louder than the noise that is added
_LONGEST_STRETCH = 20  # sounds
_LEAST_GAP = 0.1  # in cosine; an encoder that parts speech from its reverse by less cannot tell
_LEEWAY = 0.6  # of the gap: what noise and a new voice may cost a real turn
_WIDTHS_IN_GAP = 20


@runtime_checkable
class Listener(Protocol):
    @property
    def sample_rate(self) -> int: ...

    def sounds_in(self, clips: Sequence[Samples]) -> list[Floats]:
        """Each clip's (sounds, dim) vectors."""


class _Saved(msgspec.Struct, frozen=True):
    mean: list[float]
    spread: list[float]
    centres: bytes  # in float16. They are means, in no order, so no recording is kept
    stretch: int
    threshold: float = 0.0
    width: float = 1.0


class Familiarity:
    def __init__(self, saved: object) -> None:
        """`saved` is what `state` gave."""
        self._saved = msgspec.convert(saved, _Saved)
        self._mean, self._spread = (np.array(values, np.float32) for values in (self._saved.mean, self._saved.spread))
        self._centres = np.frombuffer(self._saved.centres, "<f2").astype(np.float32).reshape(-1, len(self._mean))

    @classmethod
    def fitted(cls, listener: Listener, clips: Sequence[Clip]) -> "Familiarity | None":
        """None if the clips are too few, or if the encoder hears them backwards much as it does forwards."""
        clips = list(dict.fromkeys(clips))
        if len(clips) < _FEWEST_CLIPS:
            return None
        spoken, held_out, reversed_clips = [], [], []
        for index, clip in enumerate(random.Random(0).sample(clips, min(len(clips), _MOST_CLIPS))):
            samples = clip.samples(listener.sample_rate)[: _LONGEST_SECONDS * listener.sample_rate]
            if index % _HELD_OUT_EVERY:
                heard = _with_noise(samples, np.random.default_rng(index)) if index % 2 else samples
                spoken.append(_spoken(samples, *listener.sounds_in([heard])))
            else:
                forwards, backwards = listener.sounds_in([samples, samples[::-1].copy()])
                held_out.append(forwards)
                reversed_clips.append(backwards)
        unplaced = _learn_centres(spoken)
        ours, others = (cls(unplaced).of(sounds) for sounds in (held_out, reversed_clips))
        gap = float(np.median(ours) - np.median(others))
        if gap < _LEAST_GAP:
            return None
        width = gap / _WIDTHS_IN_GAP
        # Where real turns vary widely, the threshold makes way for them.
        threshold = min(float(np.median(ours)) - _LEEWAY * gap, float(np.quantile(ours, 0.01)) - 2 * width)
        return cls(msgspec.structs.replace(unplaced, threshold=threshold, width=width))

    def state(self) -> object:
        return msgspec.to_builtins(self._saved)

    def of(self, clips: Iterable[Floats]) -> Array:
        """The mean cosine to the nearest centre, over each clip's best stretch."""
        best = []
        for sounds in clips:
            cosines = (_unit((sounds - self._mean) / self._spread) @ self._centres.T).max(1)
            stretch = min(self._saved.stretch, len(cosines))
            best.append(np.convolve(cosines, np.ones(stretch), "valid").max() / stretch)
        return np.array(best, float)

    def scope_odds(self, clips: Iterable[Floats]) -> Array:
        """The log odds that each clip is of the kind that was trained on."""
        return (self.of(clips) - self._saved.threshold) / self._saved.width


def _with_noise(samples: Samples, draw: np.random.Generator) -> Samples:
    """So that a known word is still familiar in a noisy room. The noise is from white to brown."""
    size = 1 << len(samples).bit_length()
    spectrum = np.fft.rfft(draw.normal(size=size))
    noise = np.fft.irfft(spectrum / (np.arange(len(spectrum)) + size / 200) ** draw.uniform(0, 1))[: len(samples)]
    gain = samples.std() / (noise.std() + 1e-12) / 10 ** (draw.uniform(*_NOISE_DECIBELS) / 20)
    noisy: Samples = (samples + gain * noise).astype(np.float32)
    return noisy


def _spoken(samples: Samples, sounds: Floats) -> Floats:
    powers = np.array([np.square(part).sum() for part in np.array_split(samples, len(sounds))])
    loud: Floats = sounds[powers >= _SPOKEN_POWER * powers.max()]
    return loud


def _learn_centres(spoken: Sequence[Floats]) -> _Saved:
    """By spherical k-means. The stretch is one that even a short turn fills."""
    sounds = np.concatenate(spoken)
    mean, spread = sounds.mean(0), sounds.std(0) + 1e-4
    sounds = _unit((sounds - mean) / spread)
    count = min(_CENTRES, len(sounds) // _FEWEST_A_CENTRE)
    centres = sounds[np.random.default_rng(0).choice(len(sounds), count, replace=False)]
    for _ in range(_ROUNDS):
        nearest, sums = (sounds @ centres.T).argmax(1), np.zeros_like(centres)
        np.add.at(sums, nearest, sounds)
        centres = _unit(sums[np.unique(nearest)])
    stretch = min(int(np.quantile(list(map(len, spoken)), 0.05)), _LONGEST_STRETCH)
    return _Saved(mean.tolist(), spread.tolist(), centres.astype("<f2").tobytes(), stretch)


def _unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
    return units
