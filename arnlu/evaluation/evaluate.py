"""Runs a model on gold text and on ASR text, and scores the two side by side."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from arnlu.evaluation.metrics.bootstrap import RESAMPLES, PairedTally
from arnlu.evaluation.metrics.score import Column, Counts, RowVerdicts, Scoreboard, Scores, side_by_side
from arnlu.models.model import Model, as_model
from arnlu.records import Record, Row, Source, Stream, no_rows, read_rows
from arnlu.records.files import FilePath
from arnlu.tasks.predictor import Predictor
from arnlu.terminal import printable

COLUMN_TITLES: dict[Stream, str] = {"gold": "gold text", "asr": "ASR text", "audio": "audio"}

_Predict = Callable[[Sequence[Row]], list[Record]]
_Predictions = dict[tuple[Stream, int], Record]  # by column, and by the row's index in its chunk


class Evaluation(msgspec.Struct, frozen=True):
    """Each column covers the rows that have its transcript, and is None if there are none."""

    gold: Scores | None
    asr: Scores | None
    cost: Scores | None  # gold minus ASR, on the rows that have both
    unseen_labels: list[str]  # entity labels and slots that the model was not trained on
    audio: Scores | None = None  # the only column of a model that listens

    def columns(self) -> dict[str, Scores]:
        return {title: scores for stream, title in COLUMN_TITLES.items() if (scores := getattr(self, stream))}

    def __str__(self) -> str:
        table = side_by_side(self.columns() | ({"cost of ASR": self.cost} if self.cost else {}))
        if in_use := self.asr or self.audio or self.gold:
            table += in_use.unpredicted_note()
        if self.unseen_labels:
            unseen = printable(", ".join(self.unseen_labels))
            table += f"\nThe model was not trained on these labels, which count as misses: {unseen}."
        return table


class Trial(NamedTuple):
    row: Row  # as the model read it
    prediction: Record  # empty if the recogniser failed
    counts: Counts
    verdicts: RowVerdicts


def evaluate(
    model: Model | FilePath, source: Source, *, normalise: bool = False, device: str | None = None
) -> Evaluation:
    """Score a model on the gold text and on the ASR text of labelled rows.

    A row with an `asr_error` counts as wrong in the ASR column, and its gold text is scored as usual.

    Args:
        model: A model, or its folder.
        source: A JSON Lines file, "-" for standard input, or the rows as dictionaries.
        normalise: Compare state values in lower case, and with one to nine as digits.
        device: Where to load a folder, as for `arnlu.load`.

    Example:
        >>> result = arnlu.evaluate("model", "test.jsonl")
        >>> print(result.gold["accuracy"], result.asr["accuracy"], result.cost["accuracy"])
    """
    model = as_model(model, device)
    board = Scoreboard(model.pipeline.predicts, normalise=normalise)
    rows = (row for row, _ in model.heard(read_rows(source)))
    evaluation = summarise_trials(model.pipeline, run_trials(model.pipeline, rows, board, labelled=True), board)
    if not evaluation.columns():
        raise no_rows(source)
    return evaluation


def run_trials(
    task: Predictor, rows: Iterable[Row], board: Scoreboard, *, labelled: bool
) -> Iterator[dict[Stream, Trial]]:
    """For each row, a trial on each thing that the model can read of it: "gold" and "asr", or "audio"."""
    predict = task.predict_labelled if labelled else task.predict
    for chunk in task.chunks(rows):
        readings = [list(_readings(row)) for row in chunk]
        predictions = _predict_turns(predict, chunk, readings) if task.sequential else _predict_rows(predict, readings)
        for index, row_readings in enumerate(readings):
            trials = {}
            for row in row_readings:
                prediction = {} if row.asr_failed else predictions[row.stream, index]
                trials[row.stream] = Trial(row, prediction, *board.judge(row, prediction))
            yield trials


def _readings(row: Row) -> Iterator[Row]:
    """The row once for each column that scores it."""
    if row.listens:
        yield row
    elif row.asr_failed:
        if row.fields.get("text") is not None:
            yield row.reading("gold")
        yield row
    else:
        both = row.transcripts()
        if both.text is not None:
            yield row.reading("gold")
        if both.asr is not None:
            yield row


def _by_stream(readings: Sequence[Sequence[Row]]) -> dict[Stream, dict[int, Row]]:
    columns: dict[Stream, dict[int, Row]] = {"gold": {}, "asr": {}, "audio": {}}
    for index, row_readings in enumerate(readings):
        for row in row_readings:
            columns[row.stream][index] = row
    return {stream: column for stream, column in columns.items() if column}


def _predict_rows(predict: _Predict, readings: Sequence[Sequence[Row]]) -> _Predictions:
    """In one call, so that a row whose transcripts agree is read once."""
    readable = {
        (stream, index): row
        for stream, column in _by_stream(readings).items()
        for index, row in column.items()
        if not row.asr_failed
    }
    return dict(zip(readable, predict(list(readable.values())), strict=True)) if readable else {}


def _predict_turns(predict: _Predict, turns: Sequence[Row], readings: Sequence[Sequence[Row]]) -> _Predictions:
    """A call for each column. A turn that the column does not score is still read, since later turns build on it."""
    predictions: _Predictions = {}
    for stream, column in _by_stream(readings).items():
        answers = predict([column.get(index, turn) for index, turn in enumerate(turns)])
        predictions |= {(stream, index): answers[index] for index in column}
    return predictions


def summarise_trials(
    task: Predictor, trials: Iterable[dict[Stream, Trial]], board: Scoreboard, *, intervals: bool = True
) -> Evaluation:
    """Without `intervals`, only what choosing an epoch needs is worked out."""
    columns: defaultdict[Stream, Column] = defaultdict(lambda: Column(board))
    paired = PairedTally()
    for row_trials in trials:
        for stream, trial in row_trials.items():
            columns[stream].add(trial.row, trial.counts, trial.verdicts if intervals else [])
        if intervals and len(row_trials) == 2:
            gold, asr = row_trials["gold"], row_trials["asr"]
            paired.add(gold.row.group(), gold.counts, asr.counts)
    resamples = RESAMPLES if intervals else 0
    scores = {stream: column.scores(resamples) for stream, column in columns.items()}
    cost = None
    if paired.tally.rows:
        overall = {name: estimate for name, estimate in paired.estimate(board.scores).items() if isinstance(name, str)}
        cost = Scores.of(paired.tally, overall)  # type: ignore[arg-type]
    labels = {label for column in scores.values() for label in column.by_label}
    labels -= {label for spelling, label in board.spellings() if task.knows(spelling)}
    unseen = sorted(label for label in labels if not task.knows(label))
    return Evaluation(scores.get("gold"), scores.get("asr"), cost, unseen, scores.get("audio"))
