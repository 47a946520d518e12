"""Mono samples at a chosen rate, from a recording or a segment of one."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from arnlu.audio.segments import Segment
from arnlu.errors import AudioError

Samples = NDArray[np.float32]

_BLOCK_SAMPLES = 1 << 20  # over all channels
_OVERRUN_SECONDS = 0.5  # times are rounded, so a segment may end just after its recording
_OPPOSITE_CORRELATION = -0.1  # two people's voices are uncorrelated


class _Piece(NamedTuple):
    """The samples of a decoded frame that lie within a segment."""

    frame: Any
    start: int
    stop: int


def duration(segment: Segment) -> float:
    """In seconds. The audio is decoded, since a header's length may be a guess."""
    by_rate = groupby(_pieces(segment), lambda piece: piece.frame.sample_rate)
    return math.fsum(sum(piece.stop - piece.start for piece in pieces) / rate for rate, pieces in by_rate)


def read_samples(segment: Segment, rate: int) -> Samples:
    return np.concatenate([np.empty(0, np.float32), *read_blocks(segment, rate)])


def read_blocks(segment: Segment, rate: int) -> Iterator[Samples]:
    # Files that were joined end to end may change their rate or their channels midway.
    for (file_rate, channels), pieces in groupby(_pieces(segment), _rate_and_channels):
        if segment.channel is not None and segment.channel >= channels:
            raise AudioError(
                f"{segment.path} has no channel {segment.channel}: it has {channels}.\nChannels count from 0."
            )
        blocks = (_mono(block, segment) for block in _blocks(pieces, channels))
        if file_rate == rate:
            yield from blocks
        else:
            resampler = soxr.ResampleStream(file_rate, rate, 1)
            yield from map(resampler.resample_chunk, blocks)
            yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def _rate_and_channels(piece: _Piece) -> tuple[int, int]:
    return piece.frame.sample_rate, piece.frame.layout.nb_channels


def _pieces(segment: Segment) -> Iterator[_Piece]:
    from arnlu.audio.decoding import open_decoder  # FFmpeg is slow to load, and text models import this module

    with open_decoder(segment.path, segment.content) as decoder:
        first = round(segment.start * decoder.rate)
        last = math.inf if segment.end is None else round(segment.end * decoder.rate)
        for position, frame, size in decoder.frames(first):
            scale = frame.sample_rate / decoder.rate
            start = max(0, round((first - position) * scale))
            stop = round(min(size, (last - position) * scale))
            if start < stop:
                yield _Piece(frame, start, stop)
            if position + size / scale >= last:
                return
        length, reach = decoder.length / decoder.rate, max(segment.start, segment.end or 0)
        if reach > length + _OVERRUN_SECONDS:
            raise AudioError(
                f"{segment.path} is {length:.2f} s long, and the segment reaches {reach:g} s.\nTimes are in seconds."
            )


def _blocks(pieces: Iterable[_Piece], channels: int) -> Iterator[Samples]:
    """Of shape (channels, samples), from -1 to 1."""
    held: list[NDArray[Any]] = []
    count = 0
    for frame, start, stop in pieces:
        values = frame.to_ndarray()
        if not frame.format.is_planar:
            values = values.reshape(-1, channels).T
        held.append(_as_floats(values[:, start:stop]))
        count += channels * (stop - start)
        if count >= _BLOCK_SAMPLES:
            yield np.concatenate(held, axis=1)
            held, count = [], 0
    if held:
        yield np.concatenate(held, axis=1)


def _as_floats(values: NDArray[Any]) -> Samples:
    floats = values.astype(np.float32, order="C")
    if values.dtype.kind == "f":
        return floats
    floats *= 2.0 ** (1 - 8 * values.itemsize)
    return floats - 1 if values.dtype.kind == "u" else floats


def _mono(block: Samples, segment: Segment) -> Samples:
    if segment.channel is not None:
        block = block[segment.channel, None]
    if not np.isfinite(block).all():
        raise AudioError(f"{segment.path} holds samples that are not numbers.\nExport it again.")
    mixed: Samples = block[0]
    for channel in block[1:]:
        # A miswired microphone gives one channel upside down, and the plain mean of the two is silence.
        mixed = mixed - channel if _are_opposite(mixed, channel) else mixed + channel
    return mixed / np.float32(len(block))


def _are_opposite(left: Samples, right: Samples) -> bool:
    left, right = left - left.mean(), right - right.mean()
    scale = math.sqrt(float(np.square(left).sum()) * float(np.square(right).sum()))
    return float((left * right).sum()) < _OPPOSITE_CORRELATION * scale
