"""Finds where nobody speaks: to cut long recordings there, and to leave silence untranscribed."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from arnlu.audio.reading import Samples

_FRAMES_A_SECOND = 50
_PAUSE_FRAMES = 15  # longer than the closure of a stop consonant, which is silent too
_SILENT_POWER = 1e-8  # -80 dB: about three steps of a 16-bit sample
_STEADY_RATIO = 2.0  # 3 dB
_ABOVE_FLOOR, _BELOW_SPEECH = 8.0, 1000.0  # 9 dB and 30 dB


def _powers(samples: Samples, frame: int) -> NDArray[np.float32]:
    powers: NDArray[np.float32] = samples[: len(samples) // frame * frame].reshape(-1, frame).var(1)
    return powers


def is_silent(samples: Samples, rate: int) -> bool:
    """Whether a clip is too short or faint to hold a word, or as steady as hiss and hum are and speech never is."""
    if _powers(samples, rate // _FRAMES_A_SECOND).max(initial=0) < _SILENT_POWER or len(samples) < rate // 20:
        return True
    # Differences weigh down rumble, whose power wanders by itself.
    powers = _powers(np.diff(samples), rate // 10)
    if len(powers) < 8:
        return False
    syllables = np.lib.stride_tricks.sliding_window_view(powers, 4)
    return bool((syllables.max(1) < _STEADY_RATIO * syllables.min(1)).all())


def shorten_pauses(samples: Samples, rate: int) -> Samples:
    return samples[kept_samples(samples, rate)]


def kept_samples(samples: Samples, rate: int) -> NDArray[np.bool_]:
    """False in the middles of long pauses: stretches at the clip's noise floor, and far below its speech."""
    frame = rate // _FRAMES_A_SECOND
    powers = _powers(samples, frame)
    if len(powers) <= 2 * _PAUSE_FRAMES:
        return np.ones(len(samples), bool)
    limit = min(_ABOVE_FLOOR * np.quantile(powers, 0.1), powers.max() / _BELOW_SPEECH)
    is_kept = np.convolve(powers > limit, np.ones(2 * _PAUSE_FRAMES + 1), "same") > 0
    if not is_kept.any():
        return np.ones(len(samples), bool)
    return np.pad(is_kept.repeat(frame), (0, len(samples) % frame), "edge")


def quietest_point(samples: Samples, rate: int, first: int, last: int) -> int:
    """The middle of the quietest stretch between two samples."""
    frame = rate // _FRAMES_A_SECOND
    powers = _powers(samples[first:last], frame)
    if len(powers) <= _PAUSE_FRAMES:
        return (first + last) // 2
    stretches = np.convolve(powers, np.hanning(_PAUSE_FRAMES + 2)[1:-1], "valid")
    latest = len(stretches) - 1 - int(stretches[::-1].argmin())
    return first + (latest + _PAUSE_FRAMES // 2) * frame


def cut_at_pauses(blocks: Iterable[Samples], rate: int, seconds: float) -> Iterator[Samples]:
    """Windows of at most `seconds` that hold every sample once. There is always one, even if it is empty."""
    longest = int(seconds * rate)
    held = np.empty(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > longest:
            # At least a second is left over, since a scrap of a word is heard wrongly.
            earliest, latest = longest // 2, min(longest, len(held) - rate)
            cut = quietest_point(held, rate, earliest, max(latest, earliest + 2))
            yield held[:cut].copy()
            held = held[cut:]
    yield held
