"""Runs a model on gold text and on ASR text, and scores the two side by side."""

import os
from collections.abc import Iterable

import msgspec

from arnlu.files import FilePath
from arnlu.metrics.bootstrap import RESAMPLES, PairedTally, Tally
from arnlu.metrics.score import Scoreboard, Scores, side_by_side
from arnlu.model import Model, load
from arnlu.records import Row, Source, in_chunks, no_rows, read_rows
from arnlu.tasks.base import Task


class Evaluation(msgspec.Struct, frozen=True):
    """Each column covers the rows that have its transcript, and is None if there are none."""

    gold: Scores | None
    asr: Scores | None
    cost: Scores | None  # gold minus ASR, on the rows that have both

    def __str__(self) -> str:
        columns = {"gold text": self.gold, "ASR text": self.asr, "cost of ASR": self.cost}
        return side_by_side({name: scores for name, scores in columns.items() if scores})


def evaluate(model: Model | FilePath, source: Source) -> Evaluation:
    """Score `model`, or the model in that folder, on labelled rows."""
    if isinstance(model, str | os.PathLike):
        model = load(model)
    evaluation = evaluate_rows(model.task, read_rows(source))
    if not (evaluation.gold or evaluation.asr):
        raise no_rows(source)
    return evaluation


def evaluate_rows(task: Task, rows: Iterable[Row], *, intervals: bool = True) -> Evaluation:
    board = Scoreboard(task.predicts)
    tallies = {"text": Tally(), "asr": Tally()}
    paired = PairedTally()
    for chunk in in_chunks(rows):
        fields = [[name for name in tallies if getattr(row.transcripts(), name) is not None] for row in chunk]
        readings = [row.reading(name) for row, names in zip(chunk, fields, strict=True) for name in names]
        predictions = iter(task.predict(readings))
        for row, names in zip(chunk, fields, strict=True):
            group = row.group()
            counts = [board.count(row, next(predictions)) for _ in names]
            for name, count in zip(names, counts, strict=True):
                tallies[name].add(group, count)
            if intervals and len(counts) == 2:
                paired.add(group, *counts)

    resamples = RESAMPLES if intervals else 0
    gold, asr = (board.summarise(tally, resamples) if tally.rows else None for tally in tallies.values())
    both = paired.tally
    return Evaluation(gold, asr, Scores(both.rows, both.groups, paired.estimate(board.scores)) if both.rows else None)
