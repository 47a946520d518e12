"""The request and the answer of Rasa's POST /model/parse."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from arnlu.records import Record

FALLBACK_INTENT = "nlu_fallback"

# What a bot's button sends: /intent, then perhaps @confidence, then perhaps entities as a JSON object.
_PAYLOAD = re.compile(r"/(?P<intent>[^\s@{]+)\s*(?:@(?P<confidence>\d+(?:\.\d+)?))?\s*(?P<entities>\{.*\})?", re.DOTALL)


class Message(msgspec.Struct):
    """A message to parse. Rasa's client also puts its token here."""

    text: str
    message_id: str | None = None
    token: str | None = None
    vocabulary: list[Any] | dict[str, Any] | None = None


class Intent(msgspec.Struct):
    name: str
    confidence: float


class Entity(msgspec.Struct, omit_defaults=True):
    entity: str
    start: int
    end: int
    value: Any  # a string, unless a button's payload gave it
    extractor: str
    confidence: float  # the name in Rasa's specification
    confidence_entity: float  # the name that its extractors write
    role: str | None = None


class Parsed(msgspec.Struct):
    text: str
    intent: Intent
    entities: list[Entity]
    intent_ranking: list[Intent]


def parsed(text: str, prediction: Record) -> Parsed:
    """As in Rasa, a fallback goes ahead of the ranking, whose next entry is then the best guess."""
    guesses = prediction.get("ranking") or ([prediction] if "intent" in prediction else [])
    ranking = [Intent(str(guess["intent"]), guess.get("confidence", 1.0)) for guess in guesses]
    if not prediction.get("understood", True):
        ranking.insert(0, Intent(FALLBACK_INTENT, round(1 - prediction.get("confidence", 0.0), 4)))
    entities = [_entity(found, text) for found in prediction.get("entities", ())]
    return Parsed(text, ranking[0] if ranking else Intent("", 0.0), entities, ranking)


def _entity(found: Record, text: str) -> Entity:
    start, end = found["start"], found["end"]
    confidence = found.get("score", 1.0)
    value = found.get("value", text[start:end])
    return Entity(str(found["label"]), start, end, value, "arnlu", confidence, confidence, found.get("role"))


def parsed_payload(text: str) -> Parsed | None:
    """A bot that has an NLU server leaves these to it. The intent need not be the model's: /restart is not."""
    if not (payload := _PAYLOAD.fullmatch(text.strip())):
        return None
    entities = []
    if payload["entities"]:
        start = text.index("{")
        end = start + len(payload["entities"])
        with suppress(msgspec.DecodeError, RecursionError):  # Rasa too keeps the intent, and no entities
            for label, given in msgspec.json.decode(payload["entities"], type=dict[str, Any]).items():
                values = given if isinstance(given, list) else [given]
                entities += [Entity(label, start, end, value, "arnlu", 1.0, 1.0) for value in values]
    intent = Intent(payload["intent"], min(float(payload["confidence"] or 1), 1.0))
    return Parsed(text, intent, entities, [intent])
