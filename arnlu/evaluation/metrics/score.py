"""Scores rows that hold labels and a prediction."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from arnlu import registry
from arnlu.errors import SettingsError
from arnlu.evaluation.metrics.bootstrap import RESAMPLES, Estimate, ScoreName, Tally, Values
from arnlu.evaluation.metrics.confidence import Curves, Verdict, Verdicts, verdict_on
from arnlu.languages.codes import language_code
from arnlu.protocols import Scorer
from arnlu.records import Record, Row, Source, no_rows, read_rows, rows_in_blocks
from arnlu.records.files import Block, display_name
from arnlu.records.rereading import rereadable
from arnlu.records.scope import is_out_of_scope
from arnlu.terminal import format_table

Counts = dict[Hashable, float]
RowVerdicts = list[tuple[str, Verdict]]  # each with the part of the prediction that it is on


class LabelScores(msgspec.Struct, frozen=True):
    mentions: int  # in the gold text; for a turn's number, the rows that have it
    metrics: dict[str, Estimate]

    def __getitem__(self, name: str) -> Estimate:
        return self.metrics[name]


class Scores(msgspec.Struct, frozen=True):
    """Scores by name, as fractions: `scores["accuracy"].value`."""

    rows: int
    groups: int
    metrics: dict[str, Estimate]
    unpredicted: int = 0  # rows with no prediction, which count as wrong
    by_label: dict[str, LabelScores] = {}
    by_turn: dict[int, LabelScores] = {}
    normalisation: str | None = None  # how labels and predictions were changed before they were compared
    asr_failed: int = 0  # those of the `unpredicted` rows that have an `asr_error`
    out_of_scope: int = 0  # rows that count only in the scores of confidence
    curves: dict[str, Curves] = {}  # by part of the prediction: "intent", "state" or "entities"

    @classmethod
    def of(cls, tally: Tally, estimates: Mapping[ScoreName, Estimate], **rest: Any) -> "Scores":
        overall: dict[str, Estimate] = {}
        metrics_by_part: defaultdict[str | int, dict[str, Estimate]] = defaultdict(dict)
        for name, estimate in estimates.items():
            if isinstance(name, str):
                overall[name] = estimate
            else:
                part, metric = name
                metrics_by_part[part][metric] = estimate
        by_label: dict[str, LabelScores] = {}
        by_turn: dict[int, LabelScores] = {}
        for part, metrics in metrics_by_part.items():
            mentions = round(metrics.pop("mentions").value) if "mentions" in metrics else 0
            if isinstance(part, str):
                by_label[part] = LabelScores(mentions, metrics)
            else:
                by_turn[part] = LabelScores(mentions, metrics)
        return cls(tally.rows, tally.groups, overall, by_label=by_label, by_turn=by_turn, **rest)

    def __getitem__(self, name: str) -> Estimate:
        return self.metrics[name]

    def __str__(self) -> str:
        return side_by_side({"score": self}) + self.unpredicted_note()

    def unpredicted_note(self) -> str:
        """Lines to print below the table, if some rows had no prediction or were out of scope."""
        note = ""
        if self.out_of_scope:
            note += f"\nRows that are out of scope, counted only in the scores of confidence: {self.out_of_scope:,}."
        if self.asr_failed:
            note += f'\nRows that the recogniser failed on ("asr_error"), counted as wrong: {self.asr_failed:,}.'
        if others := self.unpredicted - self.asr_failed:
            note += f"\nRows with no prediction, counted as wrong: {others:,}."
        return note


_SHOWN_BY_LABEL = ("span_f1", "cer")


def side_by_side(columns: Mapping[str, Scores]) -> str:
    scores = list(columns.values())
    table: list[list[object]] = [["", *columns]]
    names = dict.fromkeys(name for column in scores for name in column.metrics)
    table += [[name, *(column.metrics.get(name, "n/a") for column in scores)] for name in names]
    table.append(["rows (groups)", *(f"{column.rows:,} ({column.groups:,})" for column in scores)])
    note = " ".join(filter(None, ["Percentages, with 95% bootstrap intervals over groups.", scores[0].normalisation]))
    first_two = list(columns.items())[:2]  # a third column is the cost, which has only overall scores
    labels = _by_part(["label", "mentions"], {name: column.by_label for name, column in first_two})
    turns = _by_part(["turn", "rows"], {name: column.by_turn for name, column in first_two})
    return f"{format_table(table)}\n{labels}{turns}{note}"


def _by_part(heading: list[str], columns: Mapping[str, Mapping[Any, LabelScores]]) -> str:
    """Each label's or turn's headline in each column, and the rest in the last. The JSON has them all."""
    shown = {name: parts for name, parts in columns.items() if parts}
    if not shown:
        return ""
    *others, last = shown
    headline, *rest = next(iter(shown[last].values())).metrics
    cells = [
        *((name, headline) for name in (*others, last)),
        *((last, name) for name in rest if name in _SHOWN_BY_LABEL),
    ]
    mentions = {label: scores.mentions for column in shown.values() for label, scores in column.items()}
    table: list[list[object]] = [[*heading, *(metric for _, metric in cells)]]
    if others:
        table.append(["", "", *(name for name, _ in cells)])
    for label in sorted(mentions, key=lambda label: (-mentions[label], label)):
        figures = [shown[name][label].metrics.get(metric) if label in shown[name] else None for name, metric in cells]
        table.append([label, f"{mentions[label]:,}", *(figure or "n/a" for figure in figures)])
    return f"\n{format_table(table)}\n"


class Scoreboard:
    """The scorers for some parts of a prediction, acting as one."""

    def __init__(self, parts: Iterable[str], *, normalise: bool = False, detailed: bool = False) -> None:
        """`detailed` asks for scores by label from those that keep them out of the terminal's table."""
        self._scorers: dict[str, Scorer] = {part: registry.find("scorer", part)() for part in parts}
        scorers: list[Any] = list(self._scorers.values())
        normalising = [scorer for scorer in scorers if normalise and hasattr(scorer, "normalisation")]
        if normalise and not normalising:
            raise SettingsError(f"The scores of {' and '.join(self._scorers)} have no normalisation to turn on.")
        for scorer in normalising:
            scorer.normalise = True
        for scorer in self._scorers.values():
            if detailed and hasattr(scorer, "detailed"):
                scorer.detailed = True
        self._judges: list[tuple[str, Any, bool]] = [
            (part, scorer, hasattr(scorer, "judge")) for part, scorer in self._scorers.items()
        ]
        judged_whole = (part for part in ("intent", "state") if hasattr(self._scorers.get(part), "is_right"))
        self._confident_part = next(judged_whole, None)  # the one that a prediction's `confidence` is of
        self.normalisation = " ".join(scorer.normalisation for scorer in normalising) or None

    def checked(self, rows: Iterable[Row]) -> Iterable[Row]:
        for scorer in self._scorers.values():
            rows = getattr(scorer, "checked", iter)(rows)
        return rows

    def spellings(self) -> Iterator[tuple[str, str]]:
        """Each spelling of a label that has been met, and the name that its scores go by."""
        for scorer in self._scorers.values():
            yield from getattr(scorer, "spellings", {}).items()

    @property
    def headlines(self) -> list[str]:
        return [scorer.headline for scorer in self._scorers.values()]

    def count(self, row: Row, prediction: Mapping[str, Any] | None) -> Counts:
        return self.judge(row, prediction)[0]

    def judge(self, row: Row, prediction: Mapping[str, Any] | None) -> tuple[Counts, RowVerdicts]:
        """A row that is out of scope has no counts, if its prediction says whether it was `understood`.

        Otherwise its label is a class like any other, as it is to a network that is being trained.
        """
        if row.asr_failed:  # any prediction was made from nothing, or from gold text that a model in use lacks
            prediction = None
        confident_part = self._confident_part if prediction and _speaks_of_confidence(prediction) else None
        is_outside = confident_part is not None and is_out_of_scope(row)
        if is_outside and prediction and confident_part and type(prediction.get("understood")) is bool:
            return {}, [(confident_part, verdict_on(prediction, is_right=False, is_out_of_scope=True))]
        counts: Counts = {}
        verdicts: RowVerdicts = []
        for part, scorer, gives_verdicts in self._judges:
            if gives_verdicts:
                part_counts, part_verdicts = scorer.judge(row, prediction)
                verdicts += [(part, verdict) for verdict in part_verdicts]
            else:
                part_counts = scorer.count(row, prediction)
            if part == confident_part and prediction:
                is_right = scorer.is_right(part_counts) and not is_outside
                verdicts.append((part, verdict_on(prediction, is_right=is_right, is_out_of_scope=is_outside)))
            for key, count in part_counts.items():
                counts[part, key] = count
        return counts, verdicts

    def scores(self, totals: Mapping[tuple[str, Hashable], Values]) -> dict[ScoreName, Values]:
        scores: dict[ScoreName, Values] = {}
        for part, scorer in self._scorers.items():
            part_totals = {key: values for (owner, key), values in totals.items() if owner == part}
            scores |= scorer.scores(part_totals) if totals else self._nothing_scored(scorer)
        return scores

    def _nothing_scored(self, scorer: Scorer) -> Mapping[Any, Values]:
        """Only the scorer of entities can do with no counts at all."""
        return scorer.scores({}) if hasattr(scorer, "judge") else {scorer.headline: np.full(1, np.nan)}

    def summarise(self, tally: Tally, resamples: int = RESAMPLES) -> Scores:
        return Scores.of(tally, tally.estimate(self.scores, resamples), normalisation=self.normalisation)


def _speaks_of_confidence(prediction: Mapping[str, Any]) -> bool:
    return "confidence" in prediction or "understood" in prediction


class Column:
    """All that is gathered of some rows, on the way to their `Scores`."""

    def __init__(self, board: Scoreboard) -> None:
        self._board, self._tally = board, Tally()
        self._verdicts: defaultdict[str, Verdicts] = defaultdict(Verdicts)
        self._unpredicted = self._asr_failed = self._out_of_scope = 0

    def add(self, row: Row, counts: Counts, verdicts: RowVerdicts, *, is_predicted: bool = True) -> None:
        group = row.group()
        self._tally.add(group, counts)
        for part, verdict in verdicts:
            self._verdicts[part].add(group, verdict)
            self._out_of_scope += verdict.is_out_of_scope and not counts
        if row.asr_failed:
            self._asr_failed += 1
            self._unpredicted += 1
        elif not is_predicted:
            self._unpredicted += 1

    def scores(self, resamples: int = RESAMPLES) -> Scores:
        scores = self._board.summarise(self._tally, resamples)
        metrics, curves = dict(scores.metrics), {}
        for part in sorted(self._verdicts, key=lambda part: part == "entities"):
            estimates, part_curves = self._verdicts[part].summarise()
            prefix = "entity_" if part == "entities" else ""
            metrics |= {prefix + name: estimate for name, estimate in estimates.items()}
            if part_curves:
                curves[part] = part_curves
        return msgspec.structs.replace(
            scores,
            metrics=metrics,
            curves=curves,
            unpredicted=self._unpredicted,
            asr_failed=self._asr_failed,
            out_of_scope=self._out_of_scope,
        )


class _Predicted(msgspec.Struct):
    prediction: Record | None = None


class _PredictedKeys(msgspec.Struct, gc=False):
    prediction: dict[str, msgspec.Raw] | None = None


def score(source: Source, *, normalise: bool = False, language: str | None = None) -> Scores:
    """Score each row's `prediction` against its labels.

    Whatever any row predicts is scored on all rows. A row with no prediction, or with an `asr_error`, counts as wrong.

    Args:
        source: A JSON Lines file, "-" for standard input, or the rows as dictionaries.
        normalise: Compare state values in lower case, and with one to nine as digits.
        language: That of entities' values, such as "de". Number words match digits without it, but "1.200" is 1.2.

    Example:
        >>> rows = [{"intent": "play", "prediction": {"intent": "play"}}, {"intent": "stop"}]
        >>> arnlu.score(rows)["accuracy"].value
        0.5
    """
    if not isinstance(source, str | os.PathLike):
        rows = list(read_rows(source))
        return _score_rows(source, _in_language(rows, language), _keys_in_rows(rows), normalise)
    name = display_name(source)
    with rereadable(source) as blocks:
        keys = dict.fromkeys(key for block in blocks() for key in _keys_in_block(block, name))
        return _score_rows(source, _in_language(rows_in_blocks(blocks(), name), language), keys, normalise)


def _in_language(rows: Iterable[Row], language: str | None) -> Iterable[Row]:
    if language is None or (code := language_code(language)) == "en":
        return rows
    from arnlu.evaluation.metrics.foreign_values import with_comparable_values  # English starts sooner without it

    return (with_comparable_values(row, code) for row in rows)


def _prediction_of(row: Row) -> Record | None:
    prediction = row.fields.get("prediction")
    return prediction if type(prediction) is dict else row.parse(_Predicted).prediction


def _keys_in_rows(rows: Iterable[Row]) -> Iterable[str]:
    return dict.fromkeys(key for row in rows for key in _prediction_of(row) or ())


def _keys_in_block(block: Block, name: str) -> Iterable[str]:
    """The keys of its predictions, found without building the rows."""
    try:
        rows = msgspec.json.Decoder(_PredictedKeys).decode_lines(block.data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):  # reading the rows says which, and why
        return _keys_in_rows(rows_in_blocks([block], name))
    return dict.fromkeys(key for row in rows for key in row.prediction or ())


def _score_rows(source: Source, rows: Iterable[Row], keys: Iterable[str], normalise: bool) -> Scores:
    known = registry.offers("scorer")
    parts = [key for key in keys if key in known]
    if not parts:
        if (first := next(iter(rows), None)) is None:
            raise no_rows(source)
        cause = f'no row has a "prediction" that holds {" or ".join(known)}.'
        raise first.error(cause, "Run `arnlu predict` first, or use `arnlu evaluate`.")
    board = Scoreboard(parts, normalise=normalise)
    column = Column(board)
    for row in board.checked(rows):
        prediction = _prediction_of(row)
        is_predicted = prediction is not None and None not in map(prediction.get, parts)
        counts, verdicts = board.judge(row, prediction)
        column.add(row, counts, verdicts, is_predicted=is_predicted)
    return column.scores()
