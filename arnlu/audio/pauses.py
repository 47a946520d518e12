"""Finds where there is nothing to hear: to cut long recordings there, and to leave silence untranscribed.

This serves every backend, whatever sounds it listens for, so it does not ask whether a sound is speech.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from arnlu.audio.reading import Samples

_FRAMES_A_SECOND = 50
_PAUSE_FRAMES = 15  # longer than the closure of a stop consonant, which is silent too
_SILENT_POWER = 1e-8  # -80 dB: about three steps of a 16-bit sample
_STEADY_RATIO = 2.0  # 3 dB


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
