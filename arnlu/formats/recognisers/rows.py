"""The one builder of rows from what a recogniser wrote."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from arnlu.errors import InputError
from arnlu.formats.base import Format, Options
from arnlu.formats.gathering import without_cycle_collection
from arnlu.formats.recognisers.phrases import Phrase, in_spoken_order, shift, turns_of
from arnlu.formats.recognisers.segments import Segment, end_to_end, gap_between
from arnlu.records import Label, Record, Row
from arnlu.records.files import display_name, stem


def transcript_format(read_segments: Callable[[str, Options], Iterable[Segment]], patterns: tuple[str, ...]) -> Format:
    """A format whose files each hold a recogniser's transcript of one recording.

    A file becomes a row with `asr`, `asr_words`, `nbest` and `asr_scores`, or with `--turns` a row for each turn.

    Args:
        read_segments: Given a file's path and the options, it returns the file's segments in order.
        patterns: The names of such files, for when a folder is given.

    Example:
        def read(path, options):
            for phrase in read_json(path, options, list[dict], "Acme's JSON"):
                yield Segment(phrase["text"], start=phrase["from"], end=phrase["to"], speaker=phrase["who"])

        ACME = transcript_format(read, ("*.json",))
    """

    def read(path: str, options: Options) -> Iterator[Row]:
        return recording_rows(recording_in(path, options), read_segments(path, options), options)

    return Format(read, patterns, named_after_files=True)


def recording_in(path: str, options: Options) -> Row:
    """A row that has only the id of a file's recording."""
    return Row({"id": options.names.get(path) or stem(path)}, display_name(path), 1)


def recording_rows(recording: Row, segments: Iterable[Segment], options: Options) -> Iterator[Row]:
    """A row for the whole recording, or one for each turn. `recording` gives the id, the file and the line."""
    name = recording.fields["id"]
    with without_cycle_collection():
        phrases = in_spoken_order(_settled(segments, options))
        records = (
            list(_turn_records(name, phrases, options)) if options.turns else [{"id": name, **asr_fields(phrases)}]
        )
    return (recording._replace(fields=fields) for fields in records)


def _turn_records(name: str, phrases: Sequence[Phrase], options: Options) -> Iterator[Record]:
    for number, turn in enumerate(list(turns_of(phrases)) or [[]], 1):
        fields: Record = {"id": f"{name}-{number}", "group": name}
        if turn and turn[0].speaker is not None:
            fields["speaker"] = turn[0].speaker
        elif turn:
            options.notes["rows with no speaker, each of them one of the recogniser's own segments"] += 1
        yield fields | asr_fields(turn)


def failed_row(recording: Row, cause: str, options: Options, *, is_alone: bool) -> Row:
    """One failed job among others keeps its row, so that it counts against its recogniser."""
    cause = cause.strip().rstrip(".")[:300]
    if is_alone:
        raise InputError(f"{recording.file} has no transcript: {cause}.\nTranscribe the recording again.")
    options.notes['recordings with no transcript, kept as rows with the cause in "asr_error"'] += 1
    return recording._replace(fields={**recording.fields, "asr_error": cause})


def asr_fields(phrases: Sequence[Phrase]) -> Record:
    """The phrases end to end. Their words are moved, and not copied."""
    whole = end_to_end(
        [Segment(phrase.text, confidence=phrase.confidence, alternatives=phrase.alternatives) for phrase in phrases]
    )
    fields: Record = {"asr": whole.text}
    if whole.alternatives:
        fields["nbest"] = [other.text for other in whole.alternatives]
    if whole.confidence is not None:
        fields["asr_scores"] = [whole.confidence, *(other.confidence for other in whole.alternatives)]
    words: list[Record] = []
    length, before = 0, ""
    for phrase in phrases:
        length += len(gap_between(before, phrase.text))
        shift(phrase.words, length)
        words += phrase.words
        length += len(phrase.text)
        before = phrase.text or before
    if any(word.keys() - {"start", "end"} for word in words):
        fields["asr_words"] = words
    return fields


def _settled(segments: Iterable[Segment], options: Options) -> Iterator[Segment]:
    """Without a stream's interim results, unless it was cut off and they are all that there is of its last words."""
    pending: dict[Label | None, Segment] = {}
    for segment in segments:
        pending.pop(segment.channel, None)
        if segment.is_final:
            yield segment
        else:
            pending[segment.channel] = segment
    for segment in pending.values():
        if segment.text or segment.words:
            options.notes["interim results that no final one follows, kept"] += 1
            yield segment
