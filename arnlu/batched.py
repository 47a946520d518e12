"""`align`, `transcribe` and `predict` as callables on batches of columns, for `datasets.map` and Ray's `map_batches`.

They are light to pickle, and load a model once in each process that calls them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from arnlu import __version__
from arnlu.alignment.transfer import Rule, align
from arnlu.audio.segments import FIELDS
from arnlu.errors import InputError
from arnlu.models.biasing import BiasSource
from arnlu.models.model import Model, Options, Reference, loaded
from arnlu.models.transcribing import bias_for
from arnlu.records import MADE_FROM_ASR, Record, Row, read_rows, with_fields
from arnlu.records.files import FilePath
from arnlu.speech.recogniser import shared_recogniser
from arnlu.speech.transcribe import DEFAULT_BACKEND, Transcription

__all__ = ["Align", "Predict", "Transcribe"]

_TEXT = pa.string()
_NUMBER = pa.int64()
_SCORE = pa.float64()
_TIME = {"time": pa.list_(_SCORE)}
_WORDS = {"asr_words": pa.list_(pa.struct({"start": _NUMBER, "end": _NUMBER, **_TIME, "confidence": _SCORE}))}
_RECORD_FIELDS = {"id", "text", "asr", "entities", "dialogue", "turn", "agent", "vocabulary", *MADE_FROM_ASR, *FIELDS}
_RECORD_FIELDS.remove("prediction")

ColumnTypes = dict[str, pa.DataType | None]


class _Column(list[Any]):
    """Values that know their Arrow type, which a first batch of empty lists would not show."""

    def __init__(self, values: Iterable[Any], arrow_type: pa.DataType | None) -> None:
        super().__init__(values)
        self._type = arrow_type

    def __arrow_array__(self, type: pa.DataType | None = None) -> pa.Array:
        return pa.array(list(self), type or self._type)


class _Mapper(ABC):
    def __init__(self) -> None:
        self._version = __version__  # `datasets` keys its cache on this object's contents

    def __call__(self, batch: Any) -> Any:
        """The batch with more columns. It is a mapping of columns, a pyarrow table or a pandas frame."""
        is_table = isinstance(batch, pa.Table)
        names = batch.column_names if is_table else list(batch.keys())
        # A `datasets` batch decodes a column when it is read, which for audio is slow and loses the path.
        source = getattr(batch, "pa_table", batch) if isinstance(batch, Mapping) else batch
        columns = {name: _values(source[name]) for name in self._reads(names) or names[:1]}
        rows = [
            {name: value for name, value in zip(columns, values, strict=True) if value is not None}
            for values in zip(*columns.values(), strict=True)
        ]
        results, types = self._apply(rows, source, names)
        batch = batch if is_table else batch.copy()
        if isinstance(batch, dict):  # Ray would pickle its own arrays of arrays, were they handed back to it
            batch |= {name: values for name, values in columns.items() if getattr(batch[name], "dtype", None) == "O"}
        for name, arrow_type in types.items():
            column = _Column((result.get(name) for result in results), arrow_type)
            if not is_table:
                batch[name] = column
            elif name in names:
                batch = batch.set_column(names.index(name), name, pa.array(column))
            else:
                batch = batch.append_column(name, pa.array(column))
        return batch

    def _reads(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name in _RECORD_FIELDS]

    @abstractmethod
    def _apply(self, rows: list[Record], columns: Any, names: Sequence[str]) -> tuple[list[Record], ColumnTypes]:
        """The rows as they become, and the types of the columns to write."""


class Align(_Mapper):
    """Adds `asr_entities` and `dropped`, as `arnlu.align` does, and takes its arguments.

    Example:
        >>> dataset = dataset.map(Align(), batched=True)
    """

    def __init__(self, *, rule: Rule = "spoken", language: str | None = None, min_score: float | None = None) -> None:
        super().__init__()
        self._align = partial(align, rule=rule, language=language, min_score=min_score, threads=1)
        self._align([])  # a wrong option is explained here, and not by each worker

    def _apply(self, rows: list[Record], columns: Any, names: Sequence[str]) -> tuple[list[Record], ColumnTypes]:
        carried = _carried_types(columns["entities"]) if "entities" in names else {"label": _TEXT}
        span = {"start": _NUMBER, "end": _NUMBER, **carried, "source": _NUMBER, "score": _SCORE}
        spans = pa.struct(span | (_TIME if "asr_words" in names else {}))
        dropped = pa.struct({"source": _NUMBER, "reason": _TEXT})
        return self._align(rows), {"asr_entities": pa.list_(spans), "dropped": pa.list_(dropped)}


class Transcribe(_Mapper):
    """Writes `asr`, as `arnlu.transcribe` does, and takes its arguments. Relative paths start from `audio_folder`.

    Example:
        >>> dataset = dataset.map(Transcribe("whisper", audio_folder="calls"), batched=True, batch_size=64)
    """

    def __init__(
        self,
        asr: str = DEFAULT_BACKEND,
        *,
        language: str | None = None,
        nbest: int = 1,
        bias: BiasSource | None = None,
        words: bool = False,
        device: str | None = None,
        keep_going: bool = False,
        audio_folder: FilePath = ".",
    ) -> None:
        super().__init__()
        self._choices = asr, language, nbest, device, words
        self._has_nbest, self._has_words, self._keep_going = nbest > 1, words, keep_going
        self._audio_folder = Path(audio_folder).resolve()
        self._bias = bias_for(shared_recogniser(*self._choices), bias)

    def _apply(self, rows: list[Record], columns: Any, names: Sequence[str]) -> tuple[list[Record], ColumnTypes]:
        job = Transcription(shared_recogniser(*self._choices), bias=self._bias, keep_going=self._keep_going)
        results = [with_fields(row.fields, new) for row, new in job.fields(_located(rows, self._audio_folder))]
        types = _transcript_types(columns, names) | ({"nbest": pa.list_(_TEXT)} if self._has_nbest else {})
        types |= _WORDS if self._has_words else {}
        return results, types | ({"asr_error": _TEXT} if self._keep_going else {})


class Predict(_Mapper):
    """Adds `prediction`, as `Model.predict` does. A tracker needs whole dialogues in each batch.

    It takes the arguments of `arnlu.load`. Relative audio paths start from `audio_folder`.

    Example:
        >>> dataset = dataset.map(Predict("model"), batched=True)
    """

    def __init__(
        self,
        model: FilePath,
        *,
        asr: str | None = None,
        words: bool = False,
        language: str | None = None,
        device: str | None = None,
        settings: Mapping[str, Any] | None = None,
        audio_folder: FilePath = ".",
    ) -> None:
        super().__init__()
        self._model = Reference.to(model, Options(asr, language, device, tuple((settings or {}).items()), words))
        self._audio_folder = Path(audio_folder).resolve()

    def _reads(self, names: Sequence[str]) -> list[str]:
        return super()._reads(names) if _prediction_type(loaded(self._model)) else list(names)

    def _apply(self, rows: list[Record], columns: Any, names: Sequence[str]) -> tuple[list[Record], ColumnTypes]:
        model = loaded(self._model)
        results = [with_fields(row.fields, new) for row, new in model.new_fields(_located(rows, self._audio_folder))]
        if model.manifest.task == "dst":  # every state gets one struct type
            for prediction in filter(None, (result.get("prediction") for result in results)):
                prediction["state"] = dict.fromkeys(model.manifest.schema["slots"]) | prediction["state"]
        types: ColumnTypes = {}
        if model.recogniser and "audio" in names:
            types = _transcript_types(columns, names) | {"nbest": pa.list_(_TEXT)}
            types |= _WORDS if model.options.words else {}
        return results, types | {"prediction": _prediction_type(model, is_timed="asr_words" in (*names, *types))}


def _values(column: Any) -> list[Any]:
    if isinstance(column, str | int | dict) or column is None:
        raise InputError("Expected a batch of columns, and got one row.\nGive `map` batched=True.")
    values: list[Any] = column if isinstance(column, list) else _arrow(column).to_pylist()
    return values


def _arrow(column: Any) -> pa.Array:
    return column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.array(column, from_pandas=True)


def _located(rows: list[Record], folder: Path) -> Iterator[Row]:
    for fields in rows:
        for name in FIELDS:
            if isinstance(given := fields.get(name), str):
                fields[name] = str(folder / given)
            elif isinstance(given, dict) and isinstance(given.get("path"), str):
                fields[name] = given | {"path": str(folder / given["path"])}
    return read_rows(rows)


def _carried_types(entities: Any) -> dict[str, pa.DataType]:
    """The types of the fields that a transferred entity takes from its gold one."""
    entity = getattr(_arrow(entities).type, "value_type", None)
    given = {field.name: field.type for field in getattr(entity, "fields", ())}
    types = {"label": _NUMBER if pa.types.is_integer(given.get("label", _TEXT)) else _TEXT}
    for name in ("value", "role"):
        if name in given:
            types[name] = _TEXT if pa.types.is_null(given[name]) else given[name]
    return types


def _transcript_types(columns: Any, names: Sequence[str]) -> ColumnTypes:
    """With the columns that described an earlier `asr`, which are emptied where it is replaced."""
    types = {name: _arrow(columns[name]).type for name in MADE_FROM_ASR if name in names}
    types |= {"asr": _TEXT, "asr_scores": pa.list_(_SCORE)}
    return types | ({"agent": _TEXT} if "agent_audio" in names else {})


def _prediction_type(model: Model, *, is_timed: bool = False) -> pa.DataType | None:
    """None for a plugin's task, whose type is left for Arrow to infer."""
    schema = model.manifest.schema
    if model.manifest.task not in ("intent", "ner", "joint", "dst", "ctc"):
        return None
    entity = {"start": _NUMBER, "end": _NUMBER, "label": _TEXT, "text": _TEXT, "score": _SCORE, "value": _TEXT}
    if schema.get("roles"):
        entity["role"] = _TEXT
    if is_timed:
        entity |= _TIME
    is_numbered = all(isinstance(label, int) for label in schema.get("labels", ()))
    guess = {"intent": _NUMBER if is_numbered else _TEXT, "confidence": _SCORE}
    change = pa.struct({"slot": _TEXT, "value": _TEXT, "confidence": _SCORE})
    turn = {"confidence": _SCORE, "understood": pa.bool_(), "changes": pa.list_(change)}
    parts = {
        "intent": guess | {"understood": pa.bool_(), "ranking": pa.list_(pa.struct(guess))},
        "entities": {"entities": pa.list_(pa.struct(entity))},
        "state": {"state": pa.struct(dict.fromkeys(schema.get("slots", ()), _TEXT))} | turn,
        "transcript": {"transcript": _TEXT},
    }
    return pa.struct({name: arrow_type for part in model.task.predicts for name, arrow_type in parts[part].items()})
