"""What a file's container says of its length, which is how a recording that was cut short is told from a whole one.

FFmpeg reads what there is without complaint, and gives its own estimates as if the header had stated them.
"""

import os
import re
import struct
from typing import BinaryIO, NamedTuple

# A program that streams a WAV file cannot know its size, and writes 0 or a size near the limit of 2 or 4 GB.
_SMALLEST_PLACEHOLDER = 0x7FFF0000
_MISCOUNTED_BYTES = 100  # some writers count the header in
_MOST_CHUNKS = 100
_XING_REACH = 64  # bytes into its frame
_XING_WITH_COUNT = re.compile(rb"(?:Xing|Info)\0\0\0[\x01\x03\x07\x0f](.{4})", re.DOTALL)
_OGG_PAGE_BYTES = 65_307  # at most
_OGG_HEADER_BYTES = 27


class WavExtent(NamedTuple):
    bytes_a_second: int
    missing_bytes: int  # that the header states, and the file lacks
    runs_on: bool  # whether samples follow where the header says that they end


def _size(file: BinaryIO) -> int:
    """This moves to the end of the file."""
    return file.seek(0, os.SEEK_END)


def wav_extent(file: BinaryIO) -> WavExtent | None:
    """None for a file that is not a plain WAV."""
    file.seek(0)
    start = file.read(12)
    if start[:4] != b"RIFF" or start[8:] != b"WAVE":
        return None
    bytes_a_second = 0
    for _ in range(_MOST_CHUNKS):
        if len(header := file.read(8)) < 8:
            break
        name, size = struct.unpack("<4sI", header)
        end = file.tell() + size
        if name == b"fmt ":
            bytes_a_second = int.from_bytes(file.read(12)[8:], "little")
        elif name == b"data":
            missing = end - _size(file)
            is_cut = missing > _MISCOUNTED_BYTES and size < _SMALLEST_PLACEHOLDER
            return WavExtent(bytes_a_second, missing if is_cut else 0, runs_on=not _samples_end_at(file, end))
        file.seek(end + size % 2)
    return None


def _samples_end_at(file: BinaryIO, offset: int) -> bool:
    """Whether the file ends there, or goes on with metadata. Not every writer pads an odd size by a byte."""
    file_size = _size(file)
    for start in (offset, offset + offset % 2):
        file.seek(start)
        header = file.read(8)
        if len(header) < 8 or header[:3] in (b"ID3", b"TAG") or header == b"APETAGEX":
            return True
        name, size = struct.unpack("<4sI", header)
        is_chunk_name = name.replace(b"_", b"").strip().isalnum() and name != b"RIFF"  # RIFF begins a joined file
        if is_chunk_name and size <= file_size:
            return True
    return False


def stated_mp3_frames(file: BinaryIO) -> int | None:
    """From the Xing header, which is in the first frame after any ID3 tag. Many files have none."""
    file.seek(0)
    tag = file.read(10)
    tag_size = sum(byte << shift for byte, shift in zip(tag[6:], (21, 14, 7, 0), strict=False))
    file.seek(len(tag) + tag_size if tag.startswith(b"ID3") else 0)
    header = _XING_WITH_COUNT.search(file.read(_XING_REACH))
    return int.from_bytes(header[1], "big") if header else None


def ends_within_ogg_page(file: BinaryIO) -> bool:
    """An Ogg file states no length, but each of its pages does."""
    file.seek(max(0, _size(file) - _OGG_PAGE_BYTES))
    tail = file.read()
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    if len(page) < _OGG_HEADER_BYTES:
        return True
    table_end = _OGG_HEADER_BYTES + page[_OGG_HEADER_BYTES - 1]
    return len(page) < table_end + sum(page[_OGG_HEADER_BYTES:table_end])
