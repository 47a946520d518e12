"""A vendor's JSON file: one reply, or the messages of a stream, as a list or one after another."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar, cast

import msgspec

from arnlu.formats.base import Format, Options, not_in_encoding, read_whole
from arnlu.formats.recognisers.rows import failed_row, recording_in, recording_rows
from arnlu.formats.recognisers.segments import Segment
from arnlu.formats.recognisers.signatures import VENDORS, likely_formats, not_written_by
from arnlu.records import Row
from arnlu.records.files import display_name

_OTHER_CASE_KEY = re.compile(r'"(?:[A-Z]\w*+|[a-z]++_\w++)"(?=\s*:)')


class Message(msgspec.Struct):
    """One JSON object. A subclass declares the fields of every kind that its vendor sends, each with a default."""

    def is_known(self) -> bool:
        """Whether it has anything that this vendor writes."""
        raise NotImplementedError

    def is_whole(self) -> bool:
        """Whether it is the reply for a whole recording, and no part of a stream."""
        return False

    def failure(self) -> str | None:
        """The error that it reports."""
        return None

    def choice(self) -> str | None:
        """What the user should be told of how it is read."""
        return None

    def segments(self) -> Iterable[Segment]:
        return ()


T = TypeVar("T")
M = TypeVar("M", bound=Message)


def all_segments(messages: Sequence[Message]) -> Iterator[Segment]:
    return (segment for message in messages for segment in message.segments())


def by_recording(messages: Sequence[M], name: str) -> dict[str, Sequence[M]]:
    """Several whole replies in one file are of as many recordings."""
    if sum(message.is_whole() for message in messages) < 2:
        return {name: messages}
    return {f"{name}#{number}": [message] for number, message in enumerate(messages, 1)}


def decode_objects(text: str, shape: type[T]) -> list[T]:
    """The JSON objects in the text, whether or not they are in a list. A number may be written as a string."""
    try:
        values = _decoder(cast(Hashable, shape)).decode_lines(text)
    except msgspec.ValidationError as error:  # its path counts the values, though most files have only one
        raise msgspec.ValidationError(str(error).replace("`$[0]", "`$")) from None
    return [found for value in values for found in (value if isinstance(value, list) else [value])]


def decode_as_camel_case(text: str, shape: type[T]) -> list[T]:
    """For a vendor whose APIs and SDKs write one key as `startTime`, `StartTime` and `start_time`."""
    return decode_objects(_OTHER_CASE_KEY.sub(lambda key: _camel_case(key[0]), text), shape)


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape | list[shape], strict=False)


def _camel_case(quoted_key: str) -> str:
    first, *others = quoted_key.split("_")
    return first[:2].lower() + first[2:] + "".join(map(str.capitalize, others))


class JsonReader(NamedTuple, Generic[M]):
    """Reads one vendor's files."""

    name: str  # as --from takes it
    shape: type[M]
    segments: Callable[[Sequence[M]], Iterable[Segment]] = all_segments
    recordings: Callable[[Sequence[M], str], dict[str, Sequence[M]]] = by_recording
    decode: Callable[[str, type[M]], list[M]] = decode_objects
    errors: str = "strict"  # as for `bytes.decode`

    def format(self) -> Format:
        return Format(self.read, ("*.json", "*.jsonl"), named_after_files=True)

    def read(self, path: str, options: Options) -> Iterator[Row]:
        kind = f"{VENDORS[self.name]}'s JSON"
        messages = read_whole(path, options, kind, self.errors, lambda text: self._messages(text, display_name(path)))
        if choice := next(filter(None, (message.choice() for message in messages)), None):
            options.report_choice(choice)
        in_file = recording_in(path, options)
        recordings = self.recordings(messages, in_file.fields["id"])
        if len(recordings) > 1:
            options.notes["recordings that share a file, each read on its own"] += len(recordings)
        for name, found in recordings.items():
            recording = in_file._replace(fields={"id": name})
            try:
                segments = list(self.segments(found))
            except UnicodeError:  # bytes that `errors` let through, and that make no character
                raise not_in_encoding(in_file, options) from None
            failure = next(filter(None, (message.failure() for message in found)), None)
            if failure and not any(segment.text or segment.words for segment in segments):
                yield failed_row(recording, failure, options, is_alone=len(options.names) <= len(recordings) == 1)
                continue
            if failure:
                options.report_choice(f"Read {recording.file} as far as it goes. It also says: {failure[:300]}")
            yield from recording_rows(recording, segments, options)

    def _messages(self, text: str, file: str) -> list[M]:
        likely = likely_formats(text)
        if likely and self.name not in likely:
            raise not_written_by(self.name, file, likely)
        messages = self.decode(text, self.shape)
        if messages and not any(message.is_known() for message in messages):
            raise not_written_by(self.name, file, [])
        return messages
