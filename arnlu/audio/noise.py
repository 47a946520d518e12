"""Background noise that is made up, so that training needs no recordings of any."""

import math

import numpy as np
from numpy.typing import ArrayLike

from arnlu.audio.reading import Samples

_SPECTRUM_KNOTS, _RIPPLE = 12, 0.6  # the natural log of the gain at each is drawn with this spread
_SWELLS_A_SECOND = 3
_KNOCKS_A_SECOND, _KNOCK_SECONDS = 3, (0.01, 0.15)  # the time in which one dies away
_BABBLE_PROB, _BABBLE_VOICES = 0.25, 4


def background(speech: Samples, rate: int, random: np.random.Generator) -> Samples:
    """As long as `speech`, at any loudness: babble, or a hiss that swells and fades, with knocks and clatter."""
    length = len(speech)
    if random.random() < _BABBLE_PROB:  # the clip itself, backwards, has a voice and no words
        voices = [np.roll(speech[::-1], shift) for shift in random.integers(length, size=_BABBLE_VOICES)]
        babble: Samples = np.sum(voices, 0, np.float32)
        return babble
    swells = random.normal(0, random.uniform(0, 0.7), 2 + _SWELLS_A_SECOND * length // rate)
    hiss = coloured_noise(length, random) * np.exp(_stretched(swells, length))
    return hiss + coloured_noise(length, random) * _knocks(length, rate, random)


def coloured_noise(length: int, random: np.random.Generator) -> Samples:
    """From white to brown, with some bands louder than others. Its spread is 1."""
    size = math.ceil(length / 4096) * 4096
    spectrum = np.fft.rfft(random.standard_normal(size, np.float32))
    slope = (np.arange(len(spectrum)) + size / 200) ** -random.uniform(0, 1)
    ripple = np.exp(_stretched(random.normal(0, _RIPPLE, _SPECTRUM_KNOTS), len(spectrum)))
    noise = np.fft.irfft(spectrum * (slope * ripple).astype(np.float32))[:length]
    scaled: Samples = (noise / noise.std()).astype(np.float32)
    return scaled


def _knocks(length: int, rate: int, random: np.random.Generator) -> Samples:
    """The loudness of some sudden sounds."""
    envelope = np.zeros(length, np.float32)
    for start in random.integers(length, size=random.integers(1 + _KNOCKS_A_SECOND * length // rate)):
        decay = rate * random.uniform(*_KNOCK_SECONDS)
        ringing = envelope[start : start + int(4 * decay)]
        ringing += random.exponential(2) * np.exp(-np.arange(len(ringing)) / decay)
    return envelope


def _stretched(knots: ArrayLike, length: int) -> Samples:
    values = np.asarray(knots)
    curve: Samples = np.interp(np.linspace(0, len(values) - 1, length), range(len(values)), values).astype(np.float32)
    return curve
