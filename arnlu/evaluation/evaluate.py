"""Runs a model on gold text and on ASR text, and scores the two side by side."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import msgspec

from arnlu.files import FilePath
from arnlu.metrics.bootstrap import RESAMPLES, PairedTally, Tally
from arnlu.metrics.score import Scoreboard, Scores, side_by_side
from arnlu.model import Model, load
from arnlu.records import Record, Row, Source, no_rows, read_rows
from arnlu.tables import printable
from arnlu.tasks.base import Task


class Evaluation(msgspec.Struct, frozen=True):
    """Each column covers the rows that have its transcript, and is None if there are none."""

    gold: Scores | None
    asr: Scores | None
    cost: Scores | None  # gold minus ASR, on the rows that have both
    unseen_labels: list[str]  # entity labels and slots that the model was not trained on
    audio: Scores | None = None  # the only column of a model that listens

    def __str__(self) -> str:
        columns = {"gold text": self.gold, "ASR text": self.asr, "cost of ASR": self.cost, "audio": self.audio}
        table = side_by_side({name: scores for name, scores in columns.items() if scores})
        unseen = printable(", ".join(self.unseen_labels))
        return table + (
            f"\nThe model was not trained on these labels, which count as misses: {unseen}." if unseen else ""
        )


def evaluate(model: Model | FilePath, source: Source, *, normalise: bool = False) -> Evaluation:
    """Score `model`, or the model in that folder, on labelled rows. `normalise` is as for `score`."""
    if isinstance(model, str | os.PathLike):
        model = load(model)
    evaluation = evaluate_rows(model.task, (row for row, _ in model.heard(read_rows(source))), normalise=normalise)
    if not (evaluation.gold or evaluation.asr or evaluation.audio):
        raise no_rows(source)
    return evaluation


def evaluate_rows(task: Task, rows: Iterable[Row], *, intervals: bool = True, normalise: bool = False) -> Evaluation:
    """Without `intervals`, only what choosing an epoch needs is worked out."""
    board = Scoreboard(task.predicts, normalise=normalise)
    tallies = {"text": Tally(), "asr": Tally(), "audio": Tally()}
    paired = PairedTally()
    for chunk in task.chunks(rows):
        counts: list[list[Any]] = [[] for _ in chunk]
        for name, place, row, prediction in _trials(task, chunk, task.predict_labelled if intervals else task.predict):
            counts[place].append(board.count(row, prediction))
            tallies[name].add(row.group(), counts[place][-1])
        for row, own in zip(chunk, counts, strict=True):
            if intervals and len(own) == 2:
                paired.add(row.group(), *own)

    resamples = RESAMPLES if intervals else 0
    gold, asr, audio = (board.summarise(tally, resamples) if tally.rows else None for tally in tallies.values())
    cost = None
    if paired.tally.rows:
        overall = {name: each for name, each in paired.estimate(board.scores).items() if isinstance(name, str)}
        cost = Scores.of(paired.tally, overall)  # type: ignore[arg-type]
    labels = {label for scores in (gold, asr, audio) if scores for label in scores.by_label}
    return Evaluation(gold, asr, cost, sorted(label for label in labels if not task.knows(label)), audio)


def _trials(
    task: Task, rows: Sequence[Row], predict: Callable[[Sequence[Row]], list[Record]]
) -> Iterator[tuple[str, int, Row, Record]]:
    """For each transcript of each row: its field, the row's place, the row as it was read, and the prediction."""
    columns: dict[str, dict[int, Row]] = {"text": {}, "asr": {}, "audio": {}}
    for place, row in enumerate(rows):
        if row.listens:
            columns["audio"][place] = row
            continue
        both = row.transcripts()
        if both.text is not None:
            columns["text"][place] = row.without_asr()
        if both.asr is not None:
            columns["asr"][place] = row
    if not task.sequential:  # in one call, so that a row whose transcripts agree is read once
        predictions = iter(predict([row for own in columns.values() for row in own.values()]))
    for name, own in columns.items():
        if task.sequential and own:  # a turn that lacks this transcript is not scored, but later turns build on it
            whole = predict([own.get(place, row) for place, row in enumerate(rows)])
            predictions = map(whole.__getitem__, own)
        yield from ((name, place, row, next(predictions)) for place, row in own.items())
