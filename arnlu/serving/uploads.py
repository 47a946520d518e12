"""Audio in a request. It comes as bytes, and no path or URL gets past this module."""

import base64
from collections.abc import Sequence

from arnlu.audio.segments import FIELDS, segment_of
from arnlu.errors import AudioError
from arnlu.records import Record, Row
from arnlu.serving import limits
from arnlu.serving.limits import too_large


def has_upload(row: Row, field: str) -> bool:
    given = row.fields.get(field)
    return isinstance(given, bytes) or (isinstance(given, dict) and given.get("bytes") is not None)


def uploads_of(row: Row) -> Record:
    """Each audio field as the model may be given it: the file's content, or None in the place of anything else."""
    return {field: _upload(row, field) if has_upload(row, field) else None for field in FIELDS if field in row.fields}


def _upload(row: Row, field: str) -> bytes | Record:
    given = row.fields[field]
    if isinstance(given, bytes):
        return given
    try:
        content = base64.b64decode("".join(given["bytes"].split()), validate=True)  # base64(1) wraps its lines
    except (AttributeError, ValueError):
        raise row.error(f'the "bytes" of "{field}" are not base64.', "Give a whole audio file, in base64.") from None
    return dict(given, bytes=content, path=None)


def audio_seconds(rows: Sequence[Row]) -> list[float]:
    """The length of each row's recordings. Decoding stops at the limit, since a small file can hold hours."""
    from arnlu.audio.decoding import open_decoder  # FFmpeg is slow to load, and a text model never needs it

    lengths = [0.0] * len(rows)
    total = 0.0
    for index, row in enumerate(rows):
        for segment in (segment_of(row, field) for field in FIELDS if field in row.fields):
            try:
                with open_decoder(segment.path, segment.content) as decoder:
                    for _, frame, size in decoder.frames(0):
                        lengths[index] += size / frame.sample_rate
                        _check_frame(frame.sample_rate * frame.layout.nb_channels, total + lengths[index])
            except AudioError as error:
                raise row.error(str(error)) from None
        total += lengths[index]
    return lengths


def _check_frame(samples_a_second: int, seconds_so_far: float) -> None:
    if samples_a_second > limits.SAMPLES_A_SECOND:
        raise too_large("The audio", f"{limits.SAMPLES_A_SECOND:,} samples a second", "Send it in mono at 16 kHz.")
    if round(seconds_so_far, 3) > limits.AUDIO_SECONDS:
        raise too_large("The request's audio", f"{limits.AUDIO_SECONDS} s", "Send one utterance at a time.")
