"""Gives the values of a known language one form, so that they are compared as that language means them."""

from typing import Any

from arnlu.records import Row
from arnlu.values.written import with_english_marks


def with_comparable_values(row: Row, language: str) -> Row:
    """The row, with each entity that is a number, a time or an amount in digits: German "1.200" is then 1200.

    A field that is not as it should be is left for the scorer to refuse.
    """
    fields = dict(row.fields)
    if "entities" in fields:
        fields["entities"] = _valued(fields["entities"], fields.get("text"), language)
    if isinstance(prediction := fields.get("prediction"), dict) and "entities" in prediction:
        heard = fields.get("text") if fields.get("asr") is None else fields["asr"]
        fields["prediction"] = prediction | {"entities": _valued(prediction["entities"], heard, language)}
    return row._replace(fields=fields, line=b"")


def _valued(entities: Any, text: Any, language: str) -> Any:
    if not isinstance(entities, list):
        return entities
    valued = []
    for entity in entities:
        words = _words_of(entity, text)
        written = words and with_english_marks(words, language)
        valued.append(entity if written == words else entity | {"value": written})
    return valued


def _words_of(entity: Any, text: Any) -> str | None:
    match entity, text:
        case {"value": str(words)}, _:
            return words
        case {"value": value}, _ if value is not None:
            return None
        case {"text": str(words)}, _:
            return words
        case {"start": int(start), "end": int(end)}, str():
            return str(text[start:end])
    return None
