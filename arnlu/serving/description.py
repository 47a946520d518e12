"""The OpenAPI description. The model checks rows for itself, so these shapes are only for readers and their tools."""

from http import HTTPStatus
from typing import Annotated, Any

import msgspec

from arnlu.models.turns import Memory
from arnlu.records import Record
from arnlu.records.hypotheses import Prob, Word
from arnlu.serving import limits, rasa
from arnlu.serving.failures import Failure
from arnlu.values.catalogue import Entry

Lists = list[str | Entry] | dict[str, list[str | Entry]]


class Audio(msgspec.Struct):
    """A whole audio file, and optionally the part of it to hear, in seconds."""

    bytes: bytes
    start: float | None = None
    end: float | None = None
    channel: int | None = None


class Row(msgspec.Struct):
    """It needs "asr", "text" or "audio". Any other field comes back as it was sent."""

    asr: str | None = None
    text: str | None = None
    nbest: list[str] | None = None
    asr_scores: list[Prob] | None = None
    asr_words: list[Word] | None = None
    vocabulary: Lists | None = None
    audio: Audio | None = None
    agent: str | None = None
    agent_audio: Audio | None = None
    tracker: Memory | None = None


class Rows(msgspec.Struct, forbid_unknown_fields=True):
    rows: Annotated[list[Row | str], msgspec.Meta(max_length=limits.ROWS, examples=[[{"asr": "play some jazz"}]])]


class Prediction(msgspec.Struct):
    """It has the fields of the model's task."""

    intent: str | int | None = None
    confidence: Prob | None = None
    understood: bool | None = None
    ranking: list[Record] | None = None
    entities: list[Record] | None = None
    state: dict[str, str] | None = None
    changes: list[Record] | None = None


class AnsweredRow(msgspec.Struct):
    """The row that was sent, less its audio. It gains "asr" if that was transcribed, and "tracker" if it is a turn."""

    prediction: Prediction | None = None


class AnsweredRows(msgspec.Struct):
    rows: list[AnsweredRow]


class Health(msgspec.Struct):
    status: str = "ok"


_SHAPES = Rows, AnsweredRows, Lists, Health, rasa.Message, rasa.Parsed, Failure
_references, _SCHEMAS = msgspec.json.schema_components(_SHAPES, ref_template="#/components/schemas/{name}")
_SCHEMA_OF = dict(zip(_SHAPES, _references, strict=True))
_FILE = {"schema": {"type": "string", "format": "binary"}}


def _json(shape: Any) -> Record:
    return {"application/json": {"schema": _SCHEMA_OF[shape]}}


def _operation(request: Record | None, answer: Record | None) -> Record:
    """The arguments of a route's decorator."""
    status = HTTPStatus.OK if answer else HTTPStatus.NO_CONTENT
    failures = (400, 401, 403, 413, 503) if request else (401, 403)
    responses = {str(code): {"description": HTTPStatus(code).phrase, "content": _json(Failure)} for code in failures}
    responses[str(status.value)] = {"description": status.phrase} | ({"content": answer} if answer else {})
    extra: Record = {"responses": responses}
    if request:
        extra["requestBody"] = {"required": True, "content": request}
    return {"status_code": status.value, "openapi_extra": extra}


PREDICT = _operation(_json(Rows) | {"audio/*": _FILE, "application/octet-stream": _FILE}, _json(AnsweredRows))
PARSE = _operation(_json(rasa.Message), _json(rasa.Parsed))
LISTS = _operation(_json(Lists), None)
METRICS = _operation(None, {"text/plain": {"schema": {"type": "string"}}})
HEALTH: Record = {"openapi_extra": {"responses": {"200": {"content": _json(Health)}}, "security": []}}


def completed(document: Record, *, needs_token: bool) -> Record:
    """FastAPI's document of the routes, with the schemas that they refer to."""
    components = {"schemas": _SCHEMAS, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    return document | {"components": components, "security": [{"token": []}] if needs_token else []}
