"""Mono samples at a chosen rate, from any file that libsndfile reads. A segment is reached by seeking."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from arnlu.audio.segments import Segment
from arnlu.errors import AudioError

Samples = NDArray[np.float32]

_BLOCK_SAMPLES = 1 << 20  # over all channels
_OVERRUN_SECONDS = 0.5  # times are rounded, so a segment may end just after its recording
_FORMATS = "arnlu reads WAV, FLAC, Ogg Vorbis, Opus and MP3. Convert other formats, such as M4A, with ffmpeg."


@contextmanager
def _opened(segment: Segment) -> Iterator[tuple[soundfile.SoundFile, int]]:
    """The file at the segment's start, and how many frames the segment has."""
    path, start, end, channel = segment
    try:
        # libsndfile calls every failure to open a "system error", so Python opens the file.
        with Path(path).open("rb") as raw, soundfile.SoundFile(raw.fileno(), closefd=False) as file:
            length = file.frames / file.samplerate
            if max(start, end or 0) > length + _OVERRUN_SECONDS:
                raise AudioError(
                    f"{path} is {length:.2f} s long, and the segment reaches {max(start, end or 0):g} s.\n"
                    "Times are in seconds."
                )
            if channel is not None and channel >= file.channels:
                raise AudioError(f"{path} has no channel {channel}: it has {file.channels}.\nChannels count from 0.")
            first, last = (
                min(round(at * file.samplerate), file.frames) for at in (start, length if end is None else end)
            )
            if first:
                file.seek(first)
            yield file, max(last - first, 0)
    except soundfile.LibsndfileError as error:
        raise AudioError(f"{path} cannot be decoded: {error.error_string.rstrip('.')}.\n{_FORMATS}") from None
    except (OSError, ValueError) as error:
        raise AudioError(
            f"Cannot read {path}: {getattr(error, 'strerror', error)}.\nAudio paths are relative to the rows' file."
        ) from None


def duration(segment: Segment) -> float:
    """In seconds, from the file's header."""
    with _opened(segment) as (file, frames):
        return float(frames / file.samplerate)


def read_blocks(segment: Segment, rate: int) -> Iterator[Samples]:
    with _opened(segment) as (file, left):
        resampler = soxr.ResampleStream(file.samplerate, rate, 1) if file.samplerate != rate else None
        while left:
            block = file.read(min(left, _BLOCK_SAMPLES // file.channels), "float32", always_2d=True)
            # An MP3's length is an estimate, which may be a little over.
            if not len(block) and left > _OVERRUN_SECONDS * file.samplerate:
                raise AudioError(f"{segment.path} ends before its header says that it should.\nCopy it again.")
            left = left - len(block) if len(block) else 0
            mono = block.mean(1) if segment.channel is None else np.ascontiguousarray(block[:, segment.channel])
            if not np.isfinite(mono).all():
                raise AudioError(f"{segment.path} holds samples that are not numbers.\nExport it again.")
            yield resampler.resample_chunk(mono, last=not left) if resampler else mono


def read_samples(segment: Segment, rate: int) -> Samples:
    return np.concatenate([np.empty(0, np.float32), *read_blocks(segment, rate)])
