"""Disturbs training audio with noise, a telephone line, and the spoken-DST paper's speed, lost bands and gaps."""

import math

import numpy as np
import soxr

from arnlu.audio.noise import background
from arnlu.audio.reading import Samples

_SPEEDS = 0.95, 1.0, 1.05
_MOST_BANDS, _BAND_SHARE = 3, 0.05  # of the spectrum
_MOST_GAPS, _GAP_SECONDS = 5, (0.06, 0.125)
_NOISE_PROB, _NOISE_DECIBELS = 0.7, (3, 25)
_LOUDNESS_SECONDS = 0.125
_TELEPHONE_PROB, _TELEPHONE_HERTZ = 0.15, (300, 3400)


def augmented(samples: Samples, rate: int, random: np.random.Generator) -> Samples:
    """The clip as it might have been recorded on another day. The result depends on `random` alone."""
    samples = soxr.resample(samples, rate * random.choice(_SPEEDS), rate)
    if len(samples) < rate // 4:
        return samples
    if random.random() < _NOISE_PROB:
        samples = with_noise(samples, rate, random)
    # Padded to a round length, since a transform of a prime one is slow.
    size = math.ceil(len(samples) / 4096) * 4096
    spectrum = np.fft.rfft(samples, size)
    band_count = random.integers(_MOST_BANDS + 1)
    for start in random.integers(len(spectrum), size=band_count):
        spectrum[start : start + int(_BAND_SHARE * len(spectrum))] = 0
    if random.random() < _TELEPHONE_PROB:
        lowest, highest = (hertz * size // rate for hertz in _TELEPHONE_HERTZ)
        spectrum[:lowest] = spectrum[highest:] = 0
    samples = np.fft.irfft(spectrum, size)[: len(samples)].astype(np.float32)
    # At most one gap a second, or a one-word turn could lose its word.
    gap_count = random.integers(min(_MOST_GAPS, len(samples) // rate) + 1)
    for start in random.integers(len(samples), size=gap_count):
        samples[start : start + int(rate * random.uniform(*_GAP_SECONDS))] = 0
    return samples


def with_noise(samples: Samples, rate: int, random: np.random.Generator) -> Samples:
    return mixed(samples, background(samples, rate, random), rate, random.uniform(*_NOISE_DECIBELS))


def mixed(samples: Samples, noise: Samples, rate: int, decibels: float) -> Samples:
    """The speech is louder by `decibels`, where each is loudest. A clip's pauses then make no difference."""
    ratio = _peak_power(samples, rate) / (_peak_power(noise, rate) + 1e-20)
    gain = math.sqrt(ratio) / 10 ** (decibels / 20)
    noisy: Samples = (samples + gain * noise).astype(np.float32)
    return noisy


def _peak_power(samples: Samples, rate: int) -> float:
    starts = np.arange(0, len(samples), int(rate * _LOUDNESS_SECONDS))
    return float(np.add.reduceat(np.square(samples), starts).max())
