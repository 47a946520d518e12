"""A file's audio frames through FFmpeg, each at its true position, from any point to the end of the stream."""

import io
import os
import threading
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache, partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av

from arnlu.audio.containers import WavExtent, ends_within_ogg_page, stated_mp3_frames, wav_extent
from arnlu.errors import AudioError

# By FFmpeg's names. In these, PCM and FLAC have timestamps that count samples exactly.
_EXACT_FORMATS = "wav", "w64", "aiff", "au", "caf", "nistsphere", "flac"
# These are bare runs of frames: a recording may begin or end within one, and tags may lie between them.
_BARE_FORMATS = "mp3", "aac"
# In these, time may pass between two packets.
_TIMED_FORMATS = "mov", "matroska", "asf", "avi", "flv", "mpegts"
_OTHER_FORMATS = "ogg", "amr", "gsm", "wv", "voc", "ircam", "avr", "pvf"
# Playlists and scripts, which would make FFmpeg open what they name, are not listed. Nor may it open anything itself.
_OPTIONS = {
    "format_whitelist": ",".join(_EXACT_FORMATS + _BARE_FORMATS + _TIMED_FORMATS + _OTHER_FORMATS),
    "protocol_whitelist": "none",
}
# These can be read from any packet's first byte, which needs no index. (So can MP3, but it would keep its padding.)
_SEEKS_BY_BYTE = "wav", "aac", "amr"
_TAGS = b"ID3", b"TAG"

_CHECKPOINT_SECONDS = 2
_SLACK_SECONDS = 0.1  # a stated length may include the codec's delay and padding
_MP3_PADDING = 2304  # samples, at most
_MOST_IDLE_DECODERS = 4


class _FileState(NamedTuple):
    device: int
    inode: int
    size: int
    modified: int
    process: int  # a forked process must not share its parent's open files


class _Checkpoint(NamedTuple):
    """A packet whose position is known, since all that comes before it has been decoded once."""

    position: float
    address: int  # its first byte, or else its timestamp
    checksum: int


@lru_cache(maxsize=2048)
def _checkpoints_of(state: _FileState) -> list[_Checkpoint]:
    """About `_CHECKPOINT_SECONDS` apart, as far as the file has been read."""
    return []


_lock = threading.Lock()
_idle_decoders: dict[_FileState, "Decoder"] = {}


class _File(io.FileIO):
    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        """A damaged file sends FFmpeg to impossible offsets. It expects -1 then, and PyAV would print an exception."""
        try:
            return super().seek(offset, whence)
        except OSError:
            return -1


class _Buffer(io.BytesIO):
    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        """As for `_File`."""
        try:
            return super().seek(offset, whence)
        except (ValueError, OverflowError):
            return -1


class Decoded(NamedTuple):
    position: float
    frame: Any  # an av.AudioFrame
    size: int  # its samples, without any padding after the end of the recording


class Decoder:
    """Positions count samples at `rate`, from the first one that is decoded."""

    def __init__(self, name: str, open_file: Callable[[], BinaryIO], checkpoints: list[_Checkpoint]) -> None:
        self._name, self._open_file, self._checkpoints = name, open_file, checkpoints
        self._resources = ExitStack()
        self.length = 0.0  # known once `frames` has come to the end
        self.holds_index = False  # if so, it is worth keeping open
        self._open()

    def _open(self) -> None:
        self.close()
        with ExitStack() as resources:
            file = resources.enter_context(self._open_file())
            self._wav = wav_extent(file)
            file.seek(0)
            options = _OPTIONS | (_wav_options(self._wav) if self._wav else {})
            self._container: Any = av.open(file, "r", container_options=options, metadata_errors="ignore")
            resources.callback(self._container.close)
            self._stream = self._only_track()
            self._resources = resources.pop_all()
        self._format = self._container.format.name.partition(",")[0]
        codec = self._stream.codec_context
        self.rate: int = codec.sample_rate
        self._is_exact = self._format in _EXACT_FORMATS and codec.name.startswith(("pcm_", "flac"))
        if codec.name == "flac":
            codec.options = {"err_detect": "crccheck+explode"}
        self._first_timestamp: int = self._stream.start_time or 0
        self._is_at_start = True

    def _only_track(self) -> Any:
        tracks = [track for track in self._container.streams.audio if track.codec_context and track.sample_rate]
        if not tracks:
            raise AudioError(f"{self._name} cannot be decoded: it has no audio that arnlu reads.\nConvert it to WAV.")
        if len(tracks) > 1:
            raise AudioError(f"{self._name} has {len(tracks)} audio tracks.\nSave the one that you want by itself.")
        return tracks[0]

    def close(self) -> None:
        self._resources.close()

    def frames(self, first: int) -> Iterator[Decoded]:
        """From a frame at or before the position `first`."""
        position, packets = self._seek(first) or self._rewind()
        self._is_at_start = False
        notes_checkpoints = first > 0 and not self._is_exact
        self.holds_index = notes_checkpoints and self._format not in _SEEKS_BY_BYTE
        last_packet, has_rejected = None, False
        for packet, following in pairwise(chain(packets, [av.Packet()])):
            if packet.size:  # an empty one ends the stream
                last_packet = packet
                if notes_checkpoints:
                    self._note_checkpoint(position, packet)
            try:
                frames: list[Any] = packet.decode()
            except av.InvalidDataError:
                has_rejected |= position > 0 and not any(tag in bytes(packet) for tag in _TAGS)
                continue
            for frame in frames:
                if has_rejected or (self._is_exact and self._skips_ahead(frame, position)):
                    raise AudioError(f"{self._name} is damaged at {position / self.rate:.2f} s.\nCopy it again.")
                size = frame.samples if following.size else self._unpadded_size(frame, position)
                yield Decoded(position, frame, size)
                position += size * self.rate / frame.sample_rate
        self.length = position
        self._check_is_whole(last_packet, has_rejected=has_rejected)

    def _unpadded_size(self, last_frame: Any, position: float) -> int:
        """AAC and Vorbis fill up their last frame, and only the container knows by how much."""
        size: int = last_frame.samples
        if self._format in ("mov", "ogg"):
            left = round(((self._stated_seconds() or 0) - position / self.rate) * last_frame.sample_rate)
            return left if 0 < left < size else size
        return size

    def _skips_ahead(self, frame: Any, position: float) -> bool:
        return frame.pts is not None and frame.pts - self._first_timestamp > position

    def _rewind(self) -> tuple[float, Iterator[Any]]:
        if not self._is_at_start:
            self._open()  # a seek to the start would not drop the codec's delay in the same way
        return 0, self._container.demux(self._stream)

    def _seek(self, first: int) -> tuple[float, Iterator[Any]] | None:
        """A position at or before `first`, and the packets from there on. None if only the start will do."""
        if first > self.rate:
            with suppress(av.FFmpegError):
                return self._seek_by_timestamp(first) if self._is_exact else self._seek_by_checkpoint(first)
        return None

    def _seek_by_timestamp(self, first: int) -> tuple[float, Iterator[Any]] | None:
        # A second early, since FFmpeg cannot seek into a FLAC file's last frame.
        packets = self._packets_from(self._first_timestamp + first - self.rate, by_byte=False)
        packet = next(packets, None)
        if packet is None or packet.pts is None or packet.pts - self._first_timestamp > first:
            return None
        return packet.pts - self._first_timestamp, chain([packet], packets)

    def _seek_by_checkpoint(self, first: int) -> tuple[float, Iterator[Any]] | None:
        """Other timestamps are rounded, estimated or shifted by the codec's delay, so they only find a known packet."""
        checkpoints = self._checkpoints
        count = bisect_right(checkpoints, float(first), key=lambda checkpoint: checkpoint.position)
        if count < 2:
            return None
        # A lossy frame depends on those before it, so decoding begins one checkpoint early.
        warm_up, target = checkpoints[count - 2 : count]
        packets = self._packets_from(warm_up.address, by_byte=self._format in _SEEKS_BY_BYTE)
        for packet in packets:
            if self._address(packet) == target.address and zlib.crc32(packet) == target.checksum:
                return target.position, chain([packet], packets)
            with suppress(av.InvalidDataError):
                packet.decode()
        return None

    def _packets_from(self, address: int, *, by_byte: bool) -> Iterator[Any]:
        self._is_at_start = False
        self._container.seek(address, stream=self._stream, unsupported_byte_offset=by_byte)
        packets: Iterator[Any] = self._container.demux(self._stream)
        return packets

    def _address(self, packet: Any) -> int | None:
        address: int | None = packet.pos if self._format in _SEEKS_BY_BYTE else packet.pts
        return address

    def _note_checkpoint(self, position: float, packet: Any) -> None:
        with _lock:
            checkpoints = self._checkpoints
            is_due = not checkpoints or position >= checkpoints[-1].position + _CHECKPOINT_SECONDS * self.rate
            if is_due and (address := self._address(packet)) is not None:
                checkpoints.append(_Checkpoint(position, address, zlib.crc32(packet)))

    def _check_is_whole(self, last_packet: Any, *, has_rejected: bool) -> None:
        reached = self.length / self.rate
        if self._format in _TIMED_FORMATS and last_packet is not None and last_packet.pts is not None:
            reached = max(reached, float((last_packet.pts + (last_packet.duration or 0)) * self._stream.time_base))
        stated = self._stated_seconds()
        if stated is not None and stated > reached + _SLACK_SECONDS:
            cause = f"it holds {reached:.2f} s, and its header states {stated:.2f} s"
        elif self._wav and self._wav.missing_bytes:
            cause = f"it holds {reached:.2f} s, and its header states {self._wav.missing_bytes:,} bytes more"
        elif not self._wav and self._breaks_off(last_packet, has_rejected=has_rejected):
            cause = f"it breaks off after {reached:.2f} s"
        else:
            return
        raise AudioError(
            f'{self._name} is cut short: {cause}.\nCopy it again. To use what there is, give the audio an "end".'
        )

    def _breaks_off(self, last_packet: Any, *, has_rejected: bool) -> bool:
        if self._format == "ogg":
            with self._open_file() as file:
                return has_rejected or ends_within_ogg_page(file)
        if self._format in ("wav", "w64", "mov") and last_packet is not None and last_packet.is_corrupt:
            return True
        return has_rejected and self._format not in _BARE_FORMATS

    def _stated_seconds(self) -> float | None:
        """The length by the header. None where there is none, or where FFmpeg may have estimated it."""
        stream, container = self._stream, self._container
        if self._format in ("mov", "ogg", "flac", "aiff", "au", "nistsphere") and stream.duration:
            return float(stream.duration * stream.time_base)
        if self._format == "caf" and self._is_exact:
            return float(stream.frames / self.rate)
        # Matroska states only the length of the whole, and a video may outlast its sound.
        if self._format == "matroska" and container.duration and not stream.duration and len(container.streams) == 1:
            return float(container.duration / av.time_base)
        if self._format == "mp3":
            with self._open_file() as file:
                count = stated_mp3_frames(file)
            frame_size = 1152 if self.rate >= 32000 else 576
            return (count * frame_size - _MP3_PADDING) / self.rate if count else None
        return None


def _wav_options(extent: WavExtent) -> dict[str, str]:
    return {
        "ignore_length": str(int(extent.runs_on)),
        "max_size": str(min(max(1 << 10, extent.bytes_a_second // 8), 1 << 20)),  # of a packet
        "probesize": "32",  # or the search for compressed audio in disguise takes ten times as long as reading a clip
    }


@contextmanager
def open_decoder(path: str, content: bytes | None = None) -> Iterator[Decoder]:
    """Given a file's `content`, it opens nothing, and `path` is only what messages call the recording."""
    try:
        with (
            _file_decoder(path) if content is None else closing(Decoder(path, partial(_Buffer, content), [])) as decoder
        ):
            yield decoder
    except av.FFmpegError:
        raise AudioError(
            f"{path} cannot be decoded: it is cut short, damaged or not a recording.\n"
            "arnlu reads WAV, FLAC, MP3, M4A, Ogg, Opus and WebM, among others. It follows no playlists."
        ) from None
    except OSError as error:
        raise _unreadable(path, error) from None


@contextmanager
def _file_decoder(path: str) -> Iterator[Decoder]:
    """The last few that hold an index are kept open, or each segment of a long recording would build it anew."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from None
    state = _FileState(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, os.getpid())
    with _lock:
        decoder = _idle_decoders.pop(state, None)
    decoder = decoder or Decoder(path, partial(_File, path), _checkpoints_of(state))
    with ExitStack() as cleanup:
        cleanup.callback(decoder.close)
        yield decoder
        if decoder.holds_index:
            cleanup.pop_all()
            _keep_open(state, decoder)


def _keep_open(state: _FileState, decoder: Decoder) -> None:
    with _lock:
        if _idle_decoders.setdefault(state, decoder) is not decoder:
            decoder.close()
        if len(_idle_decoders) > _MOST_IDLE_DECODERS:
            _idle_decoders.pop(next(iter(_idle_decoders))).close()


def _unreadable(path: str, error: Exception) -> AudioError:
    cause = getattr(error, "strerror", None) or error
    return AudioError(f"Cannot read {path}: {cause}.\nAudio paths are relative to the rows' file.")
