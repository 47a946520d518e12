"""Recordings as the windows that a backend takes, read a pool at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from arnlu.audio.pauses import cut_at_pauses, is_silent
from arnlu.audio.reading import Samples, read_blocks
from arnlu.audio.segments import Segment
from arnlu.errors import AudioError
from arnlu.records.hypotheses import Hypothesis


@dataclass(eq=False)
class Recording:
    """One that is being transcribed."""

    segment: Segment
    hypotheses: dict[float, list[Hypothesis]] = field(default_factory=dict)  # by the start of their window
    language: str | None = None
    pending: int = 1  # windows not yet transcribed, and one for the rest of the file


class Window(NamedTuple):
    recording: Recording
    start: float  # seconds into the file
    samples: Samples


@dataclass
class Pool:
    """Windows in the order of reading, and the recordings that have no more after these."""

    windows: list[Window] = field(default_factory=list)
    ended: list[Recording] = field(default_factory=list)
    failed: list[tuple[Segment, AudioError]] = field(default_factory=list)
    seconds: float = 0.0  # each window counts one more, which bounds the number of very short ones


def read_pools(segments: Iterable[Segment], rate: int, window_seconds: float, pool_seconds: float) -> Iterator[Pool]:
    """Silent windows are left out."""
    pool = Pool()
    for segment in segments:
        recording, offset = Recording(segment), 0
        try:
            for samples in cut_at_pauses(read_blocks(segment, rate), rate, window_seconds):
                if pool.seconds >= pool_seconds:
                    yield pool
                    pool = Pool()
                if not is_silent(samples, rate):
                    pool.windows.append(Window(recording, segment.start + offset / rate, samples))
                    pool.seconds += len(samples) / rate + 1
                offset += len(samples)
        except AudioError as error:
            pool.failed.append((segment, error))
        else:
            pool.ended.append(recording)
    yield pool
