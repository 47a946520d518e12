"""Scores rows that hold labels and a prediction."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any

import msgspec

from arnlu import registry
from arnlu.metrics.bootstrap import RESAMPLES, Estimate, Tally, Values
from arnlu.protocols import Scorer
from arnlu.records import Record, Row, Source, no_rows, read_rows
from arnlu.tables import format_table


class Scores(msgspec.Struct, frozen=True):
    """Scores by name, as fractions: `scores["accuracy"].value`."""

    rows: int
    groups: int
    metrics: dict[str, Estimate]
    unpredicted: int = 0  # rows with no prediction, which count as wrong

    def __getitem__(self, name: str) -> Estimate:
        return self.metrics[name]

    def __str__(self) -> str:
        note = f"\nRows with no prediction, counted as wrong: {self.unpredicted:,}." if self.unpredicted else ""
        return side_by_side({"score": self}) + note


def side_by_side(columns: Mapping[str, Scores]) -> str:
    scores = list(columns.values())
    table: list[list[object]] = [["", *columns]]
    table += [[name, *(column[name] for column in scores)] for name in scores[0].metrics]
    table.append(["rows (groups)", *(f"{column.rows:,} ({column.groups:,})" for column in scores)])
    return f"{format_table(table)}\nPercentages, with 95% bootstrap intervals over groups."


class Scoreboard:
    """The scorers for some parts of a prediction, acting as one."""

    def __init__(self, parts: Iterable[str]) -> None:
        self._scorers: dict[str, Scorer] = {part: registry.find("scorer", part)() for part in parts}

    def count(self, row: Row, prediction: Mapping[str, Any] | None) -> dict[Hashable, float]:
        return {
            (part, key): count
            for part, scorer in self._scorers.items()
            for key, count in scorer.count(row, prediction).items()
        }

    def scores(self, totals: Mapping[tuple[str, Hashable], Values]) -> dict[str, Values]:
        scores: dict[str, Values] = {}
        for part, scorer in self._scorers.items():
            scores |= scorer.scores({key: values for (owner, key), values in totals.items() if owner == part})
        return scores

    def summarise(self, tally: Tally, resamples: int = RESAMPLES, unpredicted: int = 0) -> Scores:
        return Scores(tally.rows, tally.groups, tally.estimate(self.scores, resamples), unpredicted)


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
