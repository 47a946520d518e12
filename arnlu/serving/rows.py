"""From a request's rows to what the model is given, within the limits; and from its answers to a body."""

from collections.abc import Sequence

import msgspec

from arnlu.audio.segments import FIELDS
from arnlu.errors import InputError, first_line
from arnlu.models.model import Model
from arnlu.models.turns import Memory, as_memory
from arnlu.records import Record, Row, line_with, parse_line, with_fields
from arnlu.serving import limits
from arnlu.serving.answering import Query
from arnlu.serving.bodies import decode
from arnlu.serving.limits import too_large
from arnlu.serving.lists import ListChecker
from arnlu.serving.uploads import has_upload, uploads_of

_ROW_COST = 20  # what any row counts as in a batch, besides its characters


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    rows: list[msgspec.Raw]


_BODY = msgspec.json.Decoder(_Body)
_EXAMPLE = 'Send JSON such as {"rows": [{"asr": "play some jazz"}]}, or a recording with a Content-Type of audio/*.'


def rows_in(body: bytes) -> list[Row]:
    lines = decode(body, _BODY, _EXAMPLE).rows
    if len(lines) > limits.ROWS:
        raise too_large(f"A request of {len(lines):,} rows", f"{limits.ROWS:,}", "Send them in several requests.")
    return [_row(bytes(line), number) for number, line in enumerate(lines, 1)]


def _row(line: bytes, number: int) -> Row:
    if line.startswith(b'"'):  # a string stands for a row's text, as in `Model.predict`
        line = b'{"text":%b}' % line
    try:
        return Row(parse_line(line, "", number).fields, None, number, line)
    except InputError as error:
        raise InputError(f"{first_line(error)}\n{_EXAMPLE}") from None


def body_of(rows: Sequence[Row], changes: Sequence[Record]) -> bytes:
    """The rows as they came, with their new fields. Uploaded audio is not sent back."""
    lines = []
    for row, new in zip(rows, changes, strict=True):
        uploads = {field: None for field in FIELDS if has_upload(row, field)}
        lines.append(line_with(row.line, new | uploads).rstrip())
    return b'{"rows":[%b]}' % b",".join(lines)


class RowChecker:
    def __init__(self, model: Model, lists: ListChecker) -> None:
        self._lists = lists
        self._listens = model.task.listens
        self._transcribes = model.recogniser is not None
        self._replaces_asr = model.options.asr is not None
        self._tracks = "state" in model.task.predicts

    def __call__(self, row: Row) -> Query:
        size = _ROW_COST + _characters(row) + self._lists.count(row, "vocabulary", limits.ROW_ENTRIES)
        if not row.fields.keys().isdisjoint(FIELDS):
            row = row._replace(fields=with_fields(row.fields, self._audio(row)))
        memory = _memory(row) if self._tracks else None
        return Query(row, size, memory)

    def _audio(self, row: Row) -> Record:
        """The audio fields for the model. A path that nothing would read is no mistake, but is hidden all the same."""
        fields = row.fields
        is_due = self._transcribes and (self._replaces_asr or fields.get("asr") is None)
        if fields.get("audio") is not None and (self._listens or is_due):
            for field in FIELDS:
                if fields.get(field) is not None and not has_upload(row, field):
                    raise row.error(
                        f'"{field}" holds no audio, and the server opens no path or URL.',
                        f'Send the file itself, as "{field}": {{"bytes": "BASE64"}}.',
                    )
            return uploads_of(row)
        if fields.get("audio") is not None and fields.get("asr") is None and fields.get("text") is None:
            raise row.error(
                "the row has only audio, and the server has no recogniser.",
                'Send a transcript as "asr", or start the server with --asr and send the audio as bytes.',
            )
        return dict.fromkeys(FIELDS)


def _characters(row: Row) -> int:
    """A field of the wrong type is left for the model to explain."""
    nbest = row.fields.get("nbest")
    others = nbest if isinstance(nbest, list) else []
    if len(others) >= limits.HYPOTHESES:
        raise too_large(f'{row.place()}: "nbest"', f"{limits.HYPOTHESES} hypotheses", "Send the likeliest few.")
    texts = [row.fields.get("text") if row.fields.get("asr") is None else row.fields["asr"], row.fields.get("agent")]
    count = sum(len(text) for text in [*texts, *others] if isinstance(text, str))
    if count > limits.ROW_CHARACTERS:
        raise too_large(f"{row.place()}: the text", f"{limits.ROW_CHARACTERS:,} characters", "Split it into rows.")
    return count


def _memory(row: Row) -> Memory | None:
    """None for a row of a whole dialogue, as in a file."""
    saved = row.fields.get("tracker")
    if saved is None:
        if row.fields.get("dialogue") is not None:
            return None
        if row.fields.get("state"):
            raise row.error(
                '"state" is a label, which a tracker never reads.',
                'Send the previous state as "tracker": {"state": {...}}.',
            )
        return Memory()
    try:
        memory = as_memory(saved)
    except InputError as error:
        raise row.error(f'"tracker" cannot be used. {error}') from None
    if len(msgspec.json.encode([memory.state, memory.history]).decode()) > limits.MEMORY_CHARACTERS:
        limit = f"{limits.MEMORY_CHARACTERS:,} characters of state and history"
        raise too_large(f'{row.place()}: "tracker"', limit, 'Remove its "history", or shorten its values.')
    return memory
