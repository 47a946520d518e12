"""Runs a model on gold text and on ASR text, and scores the two side by side."""

import os
from collections.abc import Iterable

import msgspec

from arnlu.files import FilePath
from arnlu.metrics.bootstrap import RESAMPLES, PairedTally, Tally
from arnlu.metrics.score import Scoreboard, Scores, side_by_side
from arnlu.model import Model, load
from arnlu.records import Row, Source, in_chunks, no_rows, read_rows
from arnlu.tables import printable
from arnlu.tasks.base import Task


class Evaluation(msgspec.Struct, frozen=True):
    """Each column covers the rows that have its transcript, and is None if there are none."""

    gold: Scores | None
    asr: Scores | None
    cost: Scores | None  # gold minus ASR, on the rows that have both
    unseen_labels: list[str]  # entity labels that the model was not trained on

    def __str__(self) -> str:
        columns = {"gold text": self.gold, "ASR text": self.asr, "cost of ASR": self.cost}
        table = side_by_side({name: scores for name, scores in columns.items() if scores})
        unseen = printable(", ".join(self.unseen_labels))
        return table + (
            f"\nThe model was not trained on these labels, which count as misses: {unseen}." if unseen else ""
        )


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
        readings = [
            row.without_asr() if name == "text" else row
            for row, names in zip(chunk, fields, strict=True)
            for name in names
        ]
        counted = map(board.count, readings, task.predict(readings))
        for row, names in zip(chunk, fields, strict=True):
            group = row.group()
            counts = [next(counted) for _ in names]
            for name, count in zip(names, counts, strict=True):
                tallies[name].add(group, count)
            if intervals and len(counts) == 2:
                paired.add(group, *counts)

    resamples = RESAMPLES if intervals else 0
    gold, asr = (board.summarise(tally, resamples) if tally.rows else None for tally in tallies.values())
    cost = None
    if paired.tally.rows:
        overall = {name: each for name, each in paired.estimate(board.scores).items() if isinstance(name, str)}
        cost = Scores.of(paired.tally, overall)  # type: ignore[arg-type]
    labels = {label for scores in (gold, asr) if scores for label in scores.by_label}
    return Evaluation(gold, asr, cost, sorted(label for label in labels if not task.knows(label)))
