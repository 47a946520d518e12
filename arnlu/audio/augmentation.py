"""The spoken-DST paper's three disturbances: a change of speed, lost bands and lost stretches."""

import math

import numpy as np
import soxr

from arnlu.audio.reading import Samples

_SPEEDS = 0.95, 1.0, 1.05
_MOST_BANDS, _BAND_SHARE = 3, 0.05  # of the spectrum
_MOST_GAPS, _GAP_SECONDS = 5, (0.06, 0.125)


def augmented(samples: Samples, rate: int, random: np.random.Generator) -> Samples:
    samples = soxr.resample(samples, rate * random.choice(_SPEEDS), rate)
    if len(samples) < rate // 4:
        return samples
    # Padded to a round length, since a transform of a prime one is slow.
    size = math.ceil(len(samples) / 4096) * 4096
    spectrum = np.fft.rfft(samples, size)
    band_count = random.integers(_MOST_BANDS + 1)
    for start in random.integers(len(spectrum), size=band_count):
        spectrum[start : start + int(_BAND_SHARE * len(spectrum))] = 0
    samples = np.fft.irfft(spectrum, size)[: len(samples)].astype(np.float32)
    # At most one gap a second, or a one-word turn could lose its word.
    gap_count = random.integers(min(_MOST_GAPS, len(samples) // rate) + 1)
    for start in random.integers(len(samples), size=gap_count):
        samples[start : start + int(rate * random.uniform(*_GAP_SECONDS))] = 0
    return samples
