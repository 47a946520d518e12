"""Runs a model on gold text and on ASR text, and scores the two side by side."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import msgspec

from arnlu.evaluation.metrics.bootstrap import RESAMPLES, PairedTally, Tally
from arnlu.evaluation.metrics.score import Scoreboard, Scores, side_by_side
from arnlu.models.model import Model, load
from arnlu.records import Record, Row, Source, no_rows, read_rows
from arnlu.records.files import FilePath
from arnlu.tasks.predictor import Predictor
from arnlu.terminal import printable


class Evaluation(msgspec.Struct, frozen=True):
    """Each column covers the rows that have its transcript, and is None if there are none."""

    gold: Scores | None
    asr: Scores | None
    cost: Scores | None  # gold minus ASR, on the rows that have both
    unseen_labels: list[str]  # entity labels and slots that the model was not trained on
    audio: Scores | None = None  # the only column of a model that listens

    def columns(self) -> dict[str, Scores]:
        named = {"gold text": self.gold, "ASR text": self.asr, "audio": self.audio}
        return {name: scores for name, scores in named.items() if scores}

    def __str__(self) -> str:
        table = side_by_side(self.columns() | ({"cost of ASR": self.cost} if self.cost else {}))
        unseen = printable(", ".join(self.unseen_labels))
        return table + (
            f"\nThe model was not trained on these labels, which count as misses: {unseen}." if unseen else ""
        )


class Trial(NamedTuple):
    row: Row  # as the model read it
    prediction: Record
    counts: dict[Hashable, float]


def evaluate(model: Model | FilePath, source: Source, *, normalise: bool = False) -> Evaluation:
    """Score `model`, or the model in that folder, on labelled rows. `normalise` is as for `score`."""
    if isinstance(model, str | os.PathLike):
        model = load(model)
    board, rows = (
        Scoreboard(model.task.predicts, normalise=normalise),
        (row for row, _ in model.heard(read_rows(source))),
    )
    evaluation = summarise_trials(model.task, run_trials(model.task, rows, board, labelled=True), board)
    if not evaluation.columns():
        raise no_rows(source)
    return evaluation


def run_trials(
    task: Predictor, rows: Iterable[Row], board: Scoreboard, *, labelled: bool
) -> Iterator[dict[str, Trial]]:
    """For each row, a trial on each thing that the model can read of it: "gold" and "asr", or "audio"."""
    predict = task.predict_labelled if labelled else task.predict
    for chunk in task.chunks(rows):
        columns: dict[str, dict[int, Row]] = {"gold": {}, "asr": {}, "audio": {}}
        for place, row in enumerate(chunk):
            for name, reading in _readings(row):
                columns[name][place] = reading
        if not task.sequential:  # in one call, so that a row whose transcripts agree is read once
            predictions = iter(predict([row for own in columns.values() for row in own.values()]))
        trials: list[dict[str, Trial]] = [{} for _ in chunk]
        for name, own in columns.items():
            if task.sequential and own:  # a turn that lacks this transcript is not scored, but later turns build on it
                predictions = map(predict([own.get(place, row) for place, row in enumerate(chunk)]).__getitem__, own)
            for (place, row), prediction in zip(own.items(), predictions if own else (), strict=False):
                trials[place][name] = Trial(row, prediction, board.count(row, prediction))
        yield from trials


def _readings(row: Row) -> Iterator[tuple[str, Row]]:
    if row.listens:
        yield "audio", row
        return
    both = row.transcripts()
    if both.text is not None:
        yield "gold", row.reading("gold")
    if both.asr is not None:
        yield "asr", row


def summarise_trials(
    task: Predictor, trials: Iterable[dict[str, Trial]], board: Scoreboard, *, intervals: bool = True
) -> Evaluation:
    """Without `intervals`, only what choosing an epoch needs is worked out."""
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    paired = PairedTally()
    for own in trials:
        group = next(iter(own.values())).row.group()
        for name, trial in own.items():
            tallies[name].add(group, trial.counts)
        if intervals and len(own) == 2:
            paired.add(group, own["gold"].counts, own["asr"].counts)
    scores = {name: board.summarise(tally, RESAMPLES if intervals else 0) for name, tally in tallies.items()}
    cost = None
    if paired.tally.rows:
        overall = {name: each for name, each in paired.estimate(board.scores).items() if isinstance(name, str)}
        cost = Scores.of(paired.tally, overall)  # type: ignore[arg-type]
    unseen = sorted({label for own in scores.values() for label in own.by_label if not task.knows(label)})
    return Evaluation(scores.get("gold"), scores.get("asr"), cost, unseen, scores.get("audio"))
