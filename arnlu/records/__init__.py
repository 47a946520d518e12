"""Records: JSON objects, one a line. Each command declares the fields that it needs as a `msgspec.Struct`."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, repeat
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec

from arnlu.errors import InputError
from arnlu.records.files import Block, FilePath, display_name, read_blocks
from arnlu.records.hypotheses import Hypotheses, Hypothesis, Prob, Word

Record = dict[str, Any]
Source = FilePath | Iterable[Mapping[str, Any]]
"""Records given as the path of a JSON Lines file, or as dictionaries."""
Label = str | int
Stream = Literal["gold", "asr", "audio"]
"""What a model reads of a row: `text`; `asr` where there is one, and else `text`; or `audio`."""

T = TypeVar("T")

MADE_FROM_ASR = "nbest", "asr_scores", "asr_words", "asr_error", "corrections", "asr_entities", "dropped", "prediction"
"""The fields that describe a row's `asr`, and are untrue of any other."""
_HIDDEN_FROM_GOLD = frozenset({"asr", *MADE_FROM_ASR})

MAX_DEPTH = 200  # as in the core's reader

_FORMAT = "Input is JSON Lines: one JSON object a line, in UTF-8."
_decode_unparsed = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Transcripts(msgspec.Struct):
    text: str | None = None
    asr: str | None = None


class _AsrDetails(msgspec.Struct):
    nbest: list[str] | None = None
    asr_scores: list[Prob] | None = None
    asr_words: tuple[Word, ...] | None = None


class _Grouping(msgspec.Struct):
    group: str | int | float | None = None
    dialogue: str | int | None = None


class Row(NamedTuple):
    """A record and where it came from. Tasks and scorers are given these.

    Example:
        >>> row = Row({"text": "call Oleg", "asr": "call oh leg"}, "calls.jsonl", 12)
        >>> row.model_input(), row.reading("gold").model_input()
        ('call oh leg', 'call Oleg')
    """

    fields: Mapping[str, Any]
    file: str | None  # None for records passed from Python
    number: int  # line in the file, or position among the records, from 1
    line: bytes = b""
    stream: Stream = "asr"  # what its model reads

    def place(self) -> str:
        """Where the row is, for a message: `calls.jsonl, line 812 (id "a-17")`."""
        location = f"{self.file}, line {self.number}" if self.file else f"row {self.number}"
        name = self.fields.get("id")
        if not isinstance(name, str | int):
            return location
        quoted = ascii(name) if _has_lone_surrogate(name) else msgspec.json.encode(name).decode()
        return f"{location} (id {quoted[:80]})"

    def error(self, cause: str, remedy: str = "") -> InputError:
        """An error that names this row, for the caller to raise."""
        return InputError(f"{self.place()}: {cause}\n{remedy}".rstrip())

    def parse(self, shape: type[T]) -> T:
        """The fields that `shape` declares, checked against their types."""
        try:
            return msgspec.convert(self.fields, shape)
        except msgspec.ValidationError as error:
            complaint, _, path = str(error).replace("`", '"').partition(' - at "$.')
            if missing := re.fullmatch(r'Object missing required field (".*")', complaint):
                if path:
                    raise self.error(f'"{path} has no {missing[1]} field.') from None
                raise self.missing(missing[1]) from None
            raise self.error(f'"{path} has the wrong type or value. {complaint}.') from None

    def missing(self, wanted: str) -> InputError:
        present = ", ".join(str(name) for name in islice(self.fields, 12)) or "none"
        return self.error(f"the row has no {wanted} field.", f"Add it or rename a field. The row's fields: {present}.")

    def reading(self, stream: Stream) -> "Row":
        """The same row, of which a model reads `stream`. On the gold stream, it has no field that ASR made."""
        fields = self.fields
        if stream == "gold":  # a plugin may look in `fields` for itself
            fields = {name: value for name, value in fields.items() if name not in _HIDDEN_FROM_GOLD}
        return Row(fields, self.file, self.number, self.line, stream)

    @property
    def listens(self) -> bool:
        return self.stream == "audio"

    @property
    def asr_failed(self) -> bool:
        """Whether there is nothing to read, since the recogniser could not transcribe the row."""
        return self.fields.get("asr_error") is not None and self.fields.get("asr") is None and self.stream == "asr"

    def transcripts(self) -> Transcripts:
        """Gold and ASR text, of which there is at least one. The gold stream has no ASR text."""
        both = self.parse(Transcripts)
        if self.stream == "gold":
            both.asr = None
        if both.text is None and both.asr is None:
            raise self.missing('"text"' if self.stream == "gold" else '"text" or "asr"')
        if _has_lone_surrogate(both.text) or _has_lone_surrogate(both.asr):
            raise self.error("the text holds a lone surrogate, which is not a character.")
        return both

    def hypotheses(self) -> Hypotheses:
        """What a text model reads: `asr` and `nbest` where the row has `asr`, even empty, and else `text`."""
        if self.asr_failed:  # never its gold text, which a model in use does not have
            return Hypotheses([Hypothesis("")])
        both = self.transcripts()
        if both.asr is None:
            return Hypotheses([Hypothesis(both.text or "")])
        details = self.parse(_AsrDetails)
        texts = [both.asr, *(details.nbest or ())]
        if any(map(_has_lone_surrogate, texts[1:])):
            raise self.error('"nbest" holds a lone surrogate, which is not a character.')
        probs: Sequence[float | None] = details.asr_scores or [None] * len(texts)
        if len(probs) != len(texts):
            cause = f'"asr_scores" has {len(probs)} entries, and the row has {len(texts)} hypotheses.'
            raise self.error(cause, 'Give one probability for "asr", then one for each of "nbest".')
        words = details.asr_words or ()
        if not all(0 <= word.start < word.end <= len(both.asr) for word in words):
            raise self.error('an entry of "asr_words" lies outside "asr".', '"start" and "end" count characters.')
        return Hypotheses([Hypothesis(both.asr, probs[0], words), *map(Hypothesis, texts[1:], probs[1:])])

    def model_input(self) -> str:
        """The text of the best of `hypotheses`."""
        return self.hypotheses().text

    def is_paired(self) -> bool:
        """Whether its model can read both a gold and an ASR transcript."""
        return self.stream == "asr" and None not in (self.fields.get("text"), self.fields.get("asr"))

    def group(self) -> str | int:
        """Equal for rows that are not independent. A row with no `group` or `dialogue` stands alone."""
        if "group" not in self.fields and "dialogue" not in self.fields:
            return self.number
        keys = self.parse(_Grouping)
        key = keys.dialogue if keys.group is None else keys.group
        return self.number if key is None else str(key)


# From all five of its parts. `Row(...)` is a call into Python, which takes as long as parsing a short line.
_new_row = partial(tuple.__new__, Row)


def _has_lone_surrogate(value: object) -> bool:
    """Python strings, unlike parsed JSON, can hold half of a surrogate pair."""
    return isinstance(value, str) and not value.isascii() and re.search("[\ud800-\udfff]", value) is not None


def _is_too_deep(value: object) -> bool:
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        children: list[Any] = []
        for container in level:
            children += container.values() if isinstance(container, dict) else container
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return False
    return True


def parse_line(line: bytes, file: str, number: int) -> Row:
    remedy = _FORMAT
    try:
        fields = msgspec.json.decode(line.decode())
    except UnicodeDecodeError as error:
        cause = f"byte {error.start + 1} (0x{line[error.start]:02x}) is not UTF-8."
        remedy = "Save the file as UTF-8. A compressed file's name must end in .gz."
    except msgspec.DecodeError as error:
        reason = str(error).removeprefix("JSON is malformed: ")
        cause = f"not valid JSON: {reason}. It begins {line.decode().strip()[:40]!r}."
    except RecursionError:
        cause = "the JSON is nested too deeply."
    else:
        if len(line) > 2 * MAX_DEPTH and line.count(b"[") + line.count(b"{") > MAX_DEPTH and _is_too_deep(fields):
            cause = f"the JSON is nested more than {MAX_DEPTH} deep."
        elif isinstance(fields, dict):
            return _new_row((fields, file, number, line, "asr"))
        else:
            cause = f"expected a JSON object, found {line.decode().strip()[:40]!r}."
    raise Row({}, file, number).error(cause, remedy)


def rows_of(records: Iterable[Record], file: str, numbers: Iterable[int]) -> Iterator[Row]:
    return map(_new_row, zip(records, repeat(file), numbers, repeat(b""), repeat("asr")))


def rows_in_blocks(blocks: Iterable[Block], file: str) -> Iterator[Row]:
    return (parse_line(line, file, number) for block in blocks for number, line in block.numbered_lines())


def read_rows(source: Source) -> Iterator[Row]:
    if isinstance(source, str | os.PathLike):
        yield from rows_in_blocks(read_blocks(source), display_name(source))
        return
    if isinstance(source, Mapping):
        raise InputError("Expected a path or a list of records, and got one record.\nPut it in a list.")
    for number, fields in enumerate(source, 1):
        if not isinstance(fields, Mapping):
            raise Row({}, None, number).error(f"expected a dictionary, found {type(fields).__name__}.")
        yield Row(fields, None, number)


def source_name(source: Source) -> str:
    return display_name(source) if isinstance(source, str | os.PathLike) else "The input"


def no_rows(source: Source) -> InputError:
    return InputError(f"{source_name(source)} has no rows.")


def with_fields(fields: Mapping[str, Any], changes: Mapping[str, Any]) -> Record:
    """A copy with some fields set. None removes a field."""
    changed = {**fields, **changes}
    for name, value in changes.items():
        if value is None:
            del changed[name]
    return changed


def replacing_asr(changes: Mapping[str, Any]) -> Record:
    """`changes` that give a row another `asr`, and that also remove every field made from the old one."""
    return {"asr": None, **dict.fromkeys(MADE_FROM_ASR), **changes}


def line_with(line: bytes, changes: Mapping[str, Any]) -> bytes:
    """`with_fields` on a line. The other fields are never parsed, so their numbers keep every digit."""
    return msgspec.json.encode(with_fields(_decode_unparsed(line), changes)) + b"\n"


def in_chunks(rows: Iterable[Row], count: int = 4096, size: int = 4 << 20) -> Iterator[list[Row]]:
    """Consecutive rows, about `count` of them or `size` bytes at a time."""
    chunk: list[Row] = []
    chunk_bytes = 0
    for row in rows:
        chunk.append(row)
        chunk_bytes += len(row.line)
        if len(chunk) == count or chunk_bytes >= size:
            yield chunk
            chunk, chunk_bytes = [], 0
    if chunk:
        yield chunk
