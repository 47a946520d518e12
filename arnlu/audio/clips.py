"""What a model that listens is given of a row."""

from typing import NamedTuple

import numpy as np

from arnlu.audio.reading import Samples, duration, read_samples
from arnlu.audio.segments import Segment, segment_of
from arnlu.errors import AudioError
from arnlu.records import Row


class Clip(NamedTuple):
    """Some segments, to be heard one after another."""

    segments: tuple[Segment, ...]
    seconds: float

    def samples(self, rate: int) -> Samples:
        return np.concatenate([read_samples(segment, rate) for segment in self.segments])


def clip_of(row: Row, *fields: str) -> Clip:
    """This decodes the audio, so that a file that cannot be read is named with its row before any other work."""
    segments = tuple(segment_of(row, field) for field in fields)
    try:
        return Clip(segments, sum(map(duration, segments)))
    except AudioError as error:
        raise row.error(str(error)) from None
