"""Corpora of single utterances, as published: SLURP, MASSIVE and SLUE-VoxPopuli."""

import ast
from collections.abc import Iterator
from itertools import accumulate, islice

import msgspec

from arnlu.formats.base import Format, Options, in_audio_folder, read_json_lines, record
from arnlu.formats.cells import Headers, header_key, read_cells
from arnlu.formats.markup import from_brackets, from_tokens, spaces
from arnlu.records import Label, Record, Row
from arnlu.records.files import display_name

_SEVEN_TAGS = {"DATE": "WHEN", "TIME": "WHEN", "GPE": "PLACE", "LOC": "PLACE"}
_SEVEN_TAGS |= dict.fromkeys(["CARDINAL", "ORDINAL", "QUANTITY", "MONEY", "PERCENT"], "QUANT")
_SEVEN_TAGS |= {tag: tag for tag in ("NORP", "ORG", "LAW", "PERSON")}


class _Token(msgspec.Struct):
    surface: str


class _Slot(msgspec.Struct):
    type: str
    span: list[int] = []
    filler: str = ""


class _Recording(msgspec.Struct):
    file: str


class _Sentence(msgspec.Struct):
    slurp_id: Label
    scenario: str
    action: str
    tokens: list[_Token]
    entities: list[_Slot]
    recordings: list[_Recording] = []


class _Hypothesis(_Recording):
    text: str
    scenario: str | None = None
    action: str | None = None
    entities: list[_Slot] = []


def _is_hypothesis(row: Row) -> bool:
    return "file" in row.fields and "tokens" not in row.fields


def read_slurp(path: str, options: Options) -> Iterator[Row]:
    """The text is the tokens, which the spans and the official scorer use. `intent` is wrong in 1% of rows."""
    for row in read_json_lines(path, options):
        if _is_hypothesis(row):
            hypothesis = row.parse(_Hypothesis)
            guesses = [{"label": slot.type, "text": slot.filler} for slot in hypothesis.entities]
            prediction = (
                {"intent": f"{hypothesis.scenario}_{hypothesis.action}", "entities": guesses}
                if hypothesis.action
                else None
            )
            yield record(row, id=hypothesis.file, asr=hypothesis.text, prediction=prediction)
            continue
        sentence = row.parse(_Sentence)
        tokens = [token.surface.lower() for token in sentence.tokens]
        if not all(slot.span and min(slot.span) >= 0 and max(slot.span) < len(tokens) for slot in sentence.entities):
            raise row.error("an entity's span lies outside the tokens.")
        spans = ((min(slot.span), max(slot.span), slot.type) for slot in sentence.entities)
        text, entities = from_tokens(tokens, spans, spaces(len(tokens)))
        labels = {"text": text, "intent": f"{sentence.scenario}_{sentence.action}", "entities": entities}
        yield record(
            row, id=str(sentence.slurp_id), **labels, recordings=[recording.file for recording in sentence.recordings]
        )


class _Massive(msgspec.Struct):
    id: Label
    intent: Label
    annot_utt: str
    utt: str | None = None
    locale: str | None = None
    partition: str | None = None


def _moved_onto(text: str, annotated: str, entities: list[Record]) -> list[Record] | None:
    """The entities of `annotated` at their offsets in `text`, which is spaced differently. None if one is not there."""
    offsets = [offset for offset, char in enumerate(text) if not char.isspace()]
    unspaced = "".join(text.split())
    has_same_letters = unspaced == "".join(annotated.split())
    letters_before = list(accumulate((not char.isspace() for char in annotated), initial=0))
    moved = []
    end = 0
    for entity in entities:
        phrase = "".join(annotated[entity["start"] : entity["end"]].split())
        start = letters_before[entity["start"]] if has_same_letters else unspaced.find(phrase, end)
        if start < 0 or not phrase:
            return None
        end = start + len(phrase)
        moved.append({**entity, "start": offsets[start], "end": offsets[end - 1] + 1})
    return moved


def read_massive(path: str, options: Options) -> Iterator[Row]:
    """The text is `utt`. In Chinese and Japanese, `annot_utt` has spaces at the entities' edges and nowhere else."""
    for row in read_json_lines(path, options):
        entry = row.parse(_Massive)
        text, entities = from_brackets(entry.annot_utt)
        if entry.utt is not None and entry.utt != text:
            if (moved := _moved_onto(entry.utt, text, entities)) is not None:
                text, entities = entry.utt, moved
            else:
                options.notes['rows whose "utt" lacks an entity\'s words, read from "annot_utt"'] += 1
        yield record(
            row,
            id=entry.id,
            text=text,
            intent=entry.intent,
            entities=entities,
            locale=entry.locale,
            split=entry.partition,
        )


_SLUE_HEADERS = Headers(
    known={"id", "normalized_text", "normalized_ner"},
    essential={"normalized_text"},
    description="normalized_text",
    remedy="Give SLUE-VoxPopuli's own file. For another table, use --from tsv.",
    has_bare_quotes=True,
)


def read_slue(path: str, options: Options) -> Iterator[Row]:
    table = read_cells(path, options, _SLUE_HEADERS)
    keys = list(map(header_key, table.header))
    for line, values in table.rows():
        # Offsets count from the start of the text as it is.
        cells = {
            key: cell if key == "normalized_text" else cell.strip() for key, cell in zip(keys, values, strict=True)
        }
        row = Row(cells, display_name(path), line)
        entities = None
        if "normalized_ner" in cells:  # the blind test set has none
            try:
                tagged = msgspec.convert(ast.literal_eval(cells["normalized_ner"]) or [], list[tuple[str, int, int]])
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, msgspec.ValidationError):
                raise row.error('"normalized_ner" is not None or a list of [tag, start, length].') from None
            labels = [_SEVEN_TAGS.get(tag) if options.tags == "seven" else tag for tag, _, _ in tagged]
            options.notes["entities outside the seven scored tags, left out"] += labels.count(None)
            entities = [
                {"start": start, "end": start + length, "label": label}
                for label, (_, start, length) in zip(labels, tagged, strict=True)
                if label
            ]
        audio = in_audio_folder(f"{cells.get('id')}.ogg", options)
        yield record(
            row,
            id=cells.get("id"),
            text=cells["normalized_text"],
            entities=entities,
            split=cells.get("split"),
            audio=audio,
        )


def _holds_hypotheses(path: str, options: Options) -> bool:
    return any(map(_is_hypothesis, islice(read_json_lines(path, options), 1)))


SLURP = Format(read_slurp, ("*.jsonl",), _holds_hypotheses)
MASSIVE = Format(read_massive, ("*.jsonl",))
SLUE = Format(read_slue, ("*.tsv",))
