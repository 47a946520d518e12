"""What an unfinished `transcribe` has done so far, so that repeating the command redoes nothing."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from arnlu.audio.segments import Segment
from arnlu.errors import ArnluError
from arnlu.records.hypotheses import Hypothesis
from arnlu.values.bias import Bias


class TranscriptCache:
    """Entries are keyed by the settings, the bias and the audio file's state, so none can be taken for another's."""

    def __init__(self, file: BinaryIO, settings: object) -> None:
        self._file, self._settings = file, settings
        self._earlier: dict[str, list[Hypothesis]] = {}
        file.seek(0)
        line = b"\n"
        for line in file:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):  # a killed run's last line is cut short
                key, hypotheses = msgspec.json.decode(line, type=tuple[str, list[Hypothesis]])
                self._earlier[key] = hypotheses
        if not line.endswith(b"\n"):
            file.write(b"\n")

    def get(self, segment: Segment, bias: Bias | None) -> list[Hypothesis] | None:
        return self._earlier.get(self._key(segment, bias)) if self._earlier else None

    def put(self, segment: Segment, bias: Bias | None, hypotheses: list[Hypothesis]) -> None:
        self._file.write(msgspec.json.encode((self._key(segment, bias), hypotheses)) + b"\n")
        self._file.flush()

    def _key(self, segment: Segment, bias: Bias | None) -> str:
        try:
            path = Path(segment.path).resolve()
            state = path.stat()
        except (OSError, ValueError):  # reading it will say why
            return ""
        identity = self._settings, bias and bias.fingerprint, str(path), state.st_size, state.st_mtime_ns, segment[1:]
        return hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]


@contextmanager
def open_cache(path: Path, settings: object) -> Iterator[TranscriptCache]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b")
    except OSError as error:
        raise ArnluError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with file:
            yield TranscriptCache(file, settings)
    finally:
        if path.exists() and not path.stat().st_size:
            path.unlink()
