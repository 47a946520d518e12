"""Corpora of single utterances, as published: SLURP, MASSIVE and SLUE-VoxPopuli."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import msgspec

from arnlu.formats.base import Format, Options, in_audio_folder, read_json_lines, record
from arnlu.formats.markup import from_brackets, from_tokens, spaces
from arnlu.formats.table import read_cells
from arnlu.records import Label, Row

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
            heard = row.parse(_Hypothesis)
            guesses = [{"label": slot.type, "text": slot.filler} for slot in heard.entities]
            prediction = {"intent": f"{heard.scenario}_{heard.action}", "entities": guesses} if heard.action else None
            yield record(row, id=heard.file, asr=heard.text, prediction=prediction)
            continue
        said = row.parse(_Sentence)
        tokens = [token.surface.lower() for token in said.tokens]
        if not all(slot.span and min(slot.span) >= 0 and max(slot.span) < len(tokens) for slot in said.entities):
            raise row.error("an entity's span lies outside the tokens.")
        spans = ((min(slot.span), max(slot.span), slot.type) for slot in said.entities)
        text, entities = from_tokens(tokens, spans, spaces(len(tokens)))
        labels = {"text": text, "intent": f"{said.scenario}_{said.action}", "entities": entities}
        yield record(row, id=str(said.slurp_id), **labels, recordings=[each.file for each in said.recordings])


class _Massive(msgspec.Struct):
    id: Label
    intent: Label
    annot_utt: str
    locale: str | None = None
    partition: str | None = None


def read_massive(path: str, options: Options) -> Iterator[Row]:
    for row in read_json_lines(path, options):
        entry = row.parse(_Massive)
        text, entities = from_brackets(entry.annot_utt)
        yield record(
            row,
            id=entry.id,
            text=text,
            intent=entry.intent,
            entities=entities,
            locale=entry.locale,
            split=entry.partition,
        )


def read_slue(path: str, options: Options) -> Iterator[Row]:
    for row in read_cells(
        path, replace(options, quotes=False), {"id", "normalized_text", "normalized_ner"}, {"normalized_text"}
    ):
        cells, entities = {name.lower(): cell for name, cell in row.fields.items()}, None
        if "normalized_ner" in cells:  # the blind test set has none
            try:
                tagged = msgspec.convert(
                    ast.literal_eval(cells["normalized_ner"].strip()) or [], list[tuple[str, int, int]]
                )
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


SLURP = Format(
    read_slurp, ("*.jsonl",), lambda path, options: any(map(_is_hypothesis, islice(read_json_lines(path, options), 1)))
)
MASSIVE = Format(read_massive, ("*.jsonl",))
SLUE = Format(read_slue, ("*.tsv",))
