"""A batch through the model, in the server's own process or in a worker's."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from arnlu.models.turns import Memory, take_turns
from arnlu.records import Record, Row
from arnlu.tasks.postprocessing.pipeline import Pipeline
from arnlu.tasks.predictor import Predictor

Item = TypeVar("Item")


class Query(NamedTuple):
    """A row that may be given to the model. It has audio only if the model or its recogniser must hear that."""

    row: Row
    size: float  # about in characters
    memory: Memory | None  # if it is one turn of a live dialogue

    @property
    def has_audio(self) -> bool:
        return "audio" in self.row.fields


Part = Sequence[Query]
"""Rows of one request that are answered together."""


def answer_parts(task: Predictor, pipeline: Pipeline, parts: Sequence[Part]) -> list[list[Record]]:
    """Each row's `prediction`. A live dialogue's turn also gets its `tracker`."""
    if task.listens:
        parts = [[query._replace(row=query.row.reading("audio")) for query in part] for part in parts]
    queries = list(chain.from_iterable(parts))
    if task.sequential:
        answers = _tracked(task, pipeline, parts)
    else:
        answers = [{"prediction": found} for found in pipeline.predict([query.row for query in queries])]
    for query, answer in zip(queries, answers, strict=True):
        if query.row.asr_failed:
            answer["prediction"] = None
    return split_like(parts, answers)


def _tracked(task: Predictor, pipeline: Pipeline, parts: Sequence[Part]) -> list[Record]:
    """Live turns share a batch. Whole dialogues of two requests cannot, for they may have one name."""
    live = [(query.row, query.memory) for query in chain.from_iterable(parts) if query.memory is not None]
    turns = iter(take_turns(task, pipeline, live) if live else ())
    answers: list[Record] = []
    for part in parts:
        predictions = iter(pipeline.predict_all(query.row for query in part if query.memory is None))
        for query in part:
            if query.memory is None:
                answers.append({"prediction": next(predictions)})
            else:
                prediction, memory = next(turns)
                answers.append({"prediction": prediction, "tracker": memory})
    return answers


def split_like(parts: Sequence[Part], items: Iterable[Item]) -> list[list[Item]]:
    remaining = iter(items)
    return [list(islice(remaining, len(part))) for part in parts]
