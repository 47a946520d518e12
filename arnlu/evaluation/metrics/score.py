"""Scores rows that hold labels and a prediction."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any

import msgspec

from arnlu import registry
from arnlu.errors import SettingsError
from arnlu.evaluation.metrics.bootstrap import RESAMPLES, Estimate, ScoreName, Tally, Values
from arnlu.protocols import Scorer
from arnlu.records import Record, Row, Source, no_rows, read_rows
from arnlu.terminal import format_table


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

    @classmethod
    def of(cls, tally: Tally, estimates: Mapping[ScoreName, Estimate], **rest: Any) -> "Scores":
        overall: dict[str, Estimate] = {}
        labels: defaultdict[str | int, dict[str, Estimate]] = defaultdict(dict)
        for name, estimate in estimates.items():
            if isinstance(name, str):
                overall[name] = estimate
            else:
                labels[name[0]][name[1]] = estimate
        parts = {
            label: LabelScores(round(own.pop("mentions").value) if "mentions" in own else 0, own)
            for label, own in labels.items()
        }
        by_label = {label: own for label, own in parts.items() if isinstance(label, str)}
        by_turn = {turn: own for turn, own in parts.items() if isinstance(turn, int)}
        return cls(tally.rows, tally.groups, overall, by_label=by_label, by_turn=by_turn, **rest)

    def __getitem__(self, name: str) -> Estimate:
        return self.metrics[name]

    def __str__(self) -> str:
        note = f"\nRows with no prediction, counted as wrong: {self.unpredicted:,}." if self.unpredicted else ""
        return side_by_side({"score": self}) + note


_SHOWN = ("span_f1", "cer")


def side_by_side(columns: Mapping[str, Scores]) -> str:
    scores = list(columns.values())
    table: list[list[object]] = [["", *columns]]
    table += [[name, *(column.metrics.get(name, "n/a") for column in scores)] for name in scores[0].metrics]
    table.append(["rows (groups)", *(f"{column.rows:,} ({column.groups:,})" for column in scores)])
    note = " ".join(filter(None, ["Percentages, with 95% bootstrap intervals over groups.", scores[0].normalisation]))
    parts = (
        _by_part(heading, {name: getattr(own, field) for name, own in list(columns.items())[:2]})
        for field, heading in (("by_label", ["label", "mentions"]), ("by_turn", ["turn", "rows"]))
    )
    return f"{format_table(table)}\n{''.join(parts)}{note}"


def _by_part(heading: list[str], columns: Mapping[str, Mapping[Any, LabelScores]]) -> str:
    """Each label's or turn's headline in each column, and the rest in the last. The JSON has them all."""
    shown = {name: parts for name, parts in columns.items() if parts}
    if not shown:
        return ""
    *others, last = shown
    headline, *rest = next(iter(shown[last].values())).metrics
    cells = [*((name, headline) for name in (*others, last)), *((last, name) for name in rest if name in _SHOWN)]
    mentions = {label: own.mentions for scores in shown.values() for label, own in scores.items()}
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
        normalising: list[Any] = [own for own in self._scorers.values() if normalise and hasattr(own, "normalisation")]
        if normalise and not normalising:
            raise SettingsError(f"The scores of {' and '.join(self._scorers)} have no normalisation to turn on.")
        for each in normalising:
            each.normalise = True
        for scorer in self._scorers.values():
            if detailed and hasattr(scorer, "detailed"):
                scorer.detailed = True
        self.normalisation = " ".join(scorer.normalisation for scorer in normalising) or None

    def checked(self, rows: Iterable[Row]) -> Iterable[Row]:
        for scorer in self._scorers.values():
            rows = getattr(scorer, "checked", iter)(rows)
        return rows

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
        return Scores.of(
            tally, tally.estimate(self.scores, resamples), unpredicted=unpredicted, normalisation=self.normalisation
        )


class _Predicted(msgspec.Struct):
    prediction: Record | None = None


def score(source: Source, *, normalise: bool = False) -> Scores:
    """Score each row's `prediction` against its labels. A row with no prediction counts as wrong.

    With `normalise`, state values are compared in lower case and with one to nine as digits.
    """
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

    board, tally, unpredicted = Scoreboard(parts, normalise=normalise), Tally(), 0
    for row in board.checked(chain(leading, rows)):
        prediction = row.parse(_Predicted).prediction
        unpredicted += not prediction or any(prediction.get(part) is None for part in parts)
        tally.add(row.group(), board.count(row, prediction))
    return board.summarise(tally, unpredicted=unpredicted)
