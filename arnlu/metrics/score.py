"""Scores rows that hold labels and a prediction."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any

import msgspec

from arnlu import registry
from arnlu.metrics.bootstrap import RESAMPLES, Estimate, ScoreName, Tally, Values
from arnlu.protocols import Scorer
from arnlu.records import Record, Row, Source, no_rows, read_rows
from arnlu.tables import format_table


class LabelScores(msgspec.Struct, frozen=True):
    mentions: int  # in the gold text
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

    @classmethod
    def of(cls, tally: Tally, estimates: Mapping[ScoreName, Estimate], unpredicted: int = 0) -> "Scores":
        overall: dict[str, Estimate] = {}
        labels: defaultdict[str, dict[str, Estimate]] = defaultdict(dict)
        for name, estimate in estimates.items():
            if isinstance(name, str):
                overall[name] = estimate
            else:
                labels[name[0]][name[1]] = estimate
        by_label = {
            label: LabelScores(round(own.pop("mentions").value) if "mentions" in own else 0, own)
            for label, own in labels.items()
        }
        return cls(tally.rows, tally.groups, overall, unpredicted, by_label)

    def __getitem__(self, name: str) -> Estimate:
        return self.metrics[name]

    def __str__(self) -> str:
        note = f"\nRows with no prediction, counted as wrong: {self.unpredicted:,}." if self.unpredicted else ""
        return side_by_side({"score": self}) + note


_SHOWN = ("span_f1", "cer")


def side_by_side(columns: Mapping[str, Scores]) -> str:
    scores = list(columns.values())
    table: list[list[object]] = [["", *columns]]
    table += [[name, *(column[name] for column in scores)] for name in scores[0].metrics]
    table.append(["rows (groups)", *(f"{column.rows:,} ({column.groups:,})" for column in scores)])
    return f"{format_table(table)}\n{_by_label(columns)}Percentages, with 95% bootstrap intervals over groups."


def _by_label(columns: Mapping[str, Scores]) -> str:
    """Each label's headline in the first two columns, and the rest in the last of those. The JSON has them all."""
    shown = {name: scores.by_label for name, scores in list(columns.items())[:2] if scores.by_label}
    if not shown:
        return ""
    *others, last = shown
    headline, *rest = next(iter(shown[last].values())).metrics
    cells = [*((name, headline) for name in (*others, last)), *((last, name) for name in rest if name in _SHOWN)]
    mentions = {label: own.mentions for scores in shown.values() for label, own in scores.items()}
    table: list[list[object]] = [["label", "mentions", *(metric for _, metric in cells)]]
    if others:
        table.append(["", "", *(name for name, _ in cells)])
    for label in sorted(mentions, key=lambda label: (-mentions[label], label)):
        figures = [shown[name][label].metrics.get(metric) if label in shown[name] else None for name, metric in cells]
        table.append([label, f"{mentions[label]:,}", *(figure or "n/a" for figure in figures)])
    return f"\n{format_table(table)}\n"


class Scoreboard:
    """The scorers for some parts of a prediction, acting as one."""

    def __init__(self, parts: Iterable[str]) -> None:
        self._scorers: dict[str, Scorer] = {part: registry.find("scorer", part)() for part in parts}

    @property
    def headlines(self) -> list[str]:
        return [scorer.headline for scorer in self._scorers.values()]

    def count(self, row: Row, prediction: Mapping[str, Any] | None) -> dict[Hashable, float]:
        return {
            (part, key): count
            for part, scorer in self._scorers.items()
            for key, count in scorer.count(row, prediction).items()
        }

    def scores(self, totals: Mapping[tuple[str, Hashable], Values]) -> dict[ScoreName, Values]:
        scores: dict[ScoreName, Values] = {}
        for part, scorer in self._scorers.items():
            scores |= scorer.scores({key: values for (owner, key), values in totals.items() if owner == part})
        return scores

    def summarise(self, tally: Tally, resamples: int = RESAMPLES, unpredicted: int = 0) -> Scores:
        return Scores.of(tally, tally.estimate(self.scores, resamples), unpredicted)


class _Predicted(msgspec.Struct):
    prediction: Record | None = None


def score(source: Source) -> Scores:
    """Score each row's `prediction` against its labels. A row with no prediction counts as wrong."""
    rows = read_rows(source)
    known = registry.offers("scorer")
    leading: list[Row] = []
    for row in rows:  # the first prediction says what there is to score
        leading.append(row)
        if parts := [part for part in row.parse(_Predicted).prediction or () if part in known]:
            break
    else:
        if not leading:
            raise no_rows(source)
        cause = f'no row has a "prediction" that holds {" or ".join(known)}.'
        raise leading[0].error(cause, "Run `arnlu predict` first, or use `arnlu evaluate`.")

    board, tally, unpredicted = Scoreboard(parts), Tally(), 0
    for row in chain(leading, rows):
        prediction = row.parse(_Predicted).prediction
        unpredicted += not prediction or any(prediction.get(part) is None for part in parts)
        tally.add(row.group(), board.count(row, prediction))
    return board.summarise(tally, unpredicted=unpredicted)
