"""Percentile bootstrap over groups, for any score that is a function of summed counts."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
ScoreName = str | tuple[str | int, str]  # a metric; or a label or a turn's number, and its metric
Statistic = Callable[[Mapping[Any, Values]], Mapping[Any, Values]]

_Sums = dict[int, float]  # by column

RESAMPLES = 1000
_MOST_KNOWN_ROWS = 10_000


def share(part: Values | float, whole: Values | float) -> Values:
    """NaN where there is nothing to score."""
    return np.atleast_1d(part / np.where(whole, whole, np.nan))


class Estimate(msgspec.Struct, frozen=True):
    """A score and its 95% interval. One group gives no interval, and the bounds are then None.

    With nothing to score, such as an F1 with no entities on either side, the value is NaN (null in JSON).
    """

    value: float
    low: float | None
    high: float | None

    @classmethod
    def of(cls, values: Values) -> "Estimate":
        """From a score on the data as it is, and then on each resample."""
        defined = values[1:][~np.isnan(values[1:])]  # a rare label is absent from some resamples
        bounds = np.percentile(defined, [2.5, 97.5]).tolist() if len(defined) else (None, None)
        return cls(float(values[0]), *bounds)

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "n/a"
        if self.low is None or self.high is None:
            return f"{100 * self.value:.1f}"
        return f"{100 * self.value:.1f} [{100 * self.low:.1f}, {100 * self.high:.1f}]"


class Tally:
    """Counts summed within each group of rows."""

    def __init__(self) -> None:
        self.rows = 0
        self._columns: dict[Hashable, int] = {}
        self._groups: dict[Hashable, _Sums] = {}
        self._merged: set[Hashable] = set()  # the groups of several rows, whose sums are theirs alone
        self._known_rows: dict[tuple[tuple[Hashable, float], ...], _Sums] = {}  # rows with equal counts share one

    @property
    def groups(self) -> int:
        return len(self._groups)

    def add(self, group: Hashable, counts: Mapping[Any, float]) -> None:
        self.rows += 1
        if group not in self._groups:
            items = tuple(counts.items())
            if (sums := self._known_rows.get(items)) is None:
                sums = self._added({}, counts)
                if len(self._known_rows) < _MOST_KNOWN_ROWS:
                    self._known_rows[items] = sums
            self._groups[group] = sums
            return
        if group not in self._merged:
            self._merged.add(group)
            self._groups[group] = dict(self._groups[group])
        self._added(self._groups[group], counts)

    def _added(self, sums: _Sums, counts: Mapping[Any, float]) -> _Sums:
        for key, count in counts.items():
            column = self._columns.setdefault(key, len(self._columns))
            sums[column] = sums.get(column, 0) + count
        return sums

    def estimate(self, statistic: Statistic, resamples: int = RESAMPLES) -> dict[ScoreName, Estimate]:
        resamples = resamples if self.groups > 1 else 0
        return {name: Estimate.of(values) for name, values in statistic(self.totals(resamples)).items()}

    def totals(self, resamples: int) -> dict[Hashable, Values]:
        """Each count's total over the data as it is, then over each resample."""
        # Groups with equal counts are interchangeable, so a million single rows are drawn as a few hundred kinds.
        distinct = {id(sums): sums for sums in self._groups.values()}
        kinds: Counter[tuple[tuple[int, float], ...]] = Counter()
        for identity, groups in Counter(map(id, self._groups.values())).items():
            kinds[tuple(sorted(distinct[identity].items()))] += groups
        frequency = np.array(list(kinds.values()))
        kind_of = np.repeat(np.arange(len(kinds)), [len(kind) for kind in kinds])
        columns = np.array([column for kind in kinds for column, _ in kind], dtype=np.intp)
        counts = np.array([count for kind in kinds for _, count in kind], dtype=np.float64)
        random = np.random.default_rng(0)
        totals = np.empty((resamples + 1, len(self._columns)))
        for index in range(resamples + 1):
            weights = random.multinomial(self.groups, frequency / self.groups) if index else frequency
            totals[index] = np.bincount(columns, weights[kind_of] * counts, len(self._columns))
        return {key: totals[:, column] for key, column in self._columns.items()}


class JointTally:
    """Any number of systems' counts, on groups that are resampled alike for all of them."""

    def __init__(self) -> None:
        self._tally = Tally()

    def add(self, group: Hashable, system: Hashable, counts: Mapping[Any, float]) -> None:
        self._tally.add(group, _of_system(system, counts))

    def totals(self) -> dict[Any, dict[Any, Values]]:
        """By system, each count's total over the data as it is, then over each resample."""
        return _by_system(self._tally.totals(RESAMPLES if self._tally.groups > 1 else 0))


def _of_system(system: Hashable, counts: Mapping[Any, float]) -> dict[tuple[Hashable, Any], float]:
    return {(system, key): count for key, count in counts.items()}


def _by_system(totals: Mapping[Any, Values]) -> dict[Any, dict[Any, Values]]:
    systems: dict[Any, dict[Any, Values]] = {}
    for (system, key), values in totals.items():
        systems.setdefault(system, {})[key] = values
    return systems


class PairedTally:
    """Two systems' counts on the same rows, resampled together so that their difference has an interval."""

    def __init__(self) -> None:
        self.tally = Tally()

    def add(self, group: Hashable, first: Mapping[Any, float], second: Mapping[Any, float]) -> None:
        self.tally.add(group, _of_system(0, first) | _of_system(1, second))

    def estimate(self, statistic: Statistic) -> dict[ScoreName, Estimate]:
        """The first system's scores minus the second's."""
        return self.tally.estimate(self._difference(statistic))

    def p_values(self, statistic: Statistic) -> dict[ScoreName, float | None]:
        """Twice the share of resamples on the rarer side of no difference: the level at which the interval meets it."""
        differences = self._difference(statistic)(self.tally.totals(RESAMPLES))
        return {name: self._p_value(values) for name, values in differences.items()}

    def _p_value(self, differences: Values) -> float | None:
        if self.tally.groups <= 1 or np.isnan(differences[0]):
            return None
        resampled = differences[1:]
        rarer_side = int(min((resampled <= 0).sum(), (resampled >= 0).sum()))
        return min(1.0, 2 * (1 + rarer_side) / (RESAMPLES + 1))

    @staticmethod
    def _difference(statistic: Statistic) -> Statistic:
        def difference(totals: Mapping[Any, Values]) -> dict[ScoreName, Values]:
            systems = _by_system(totals)
            first, second = statistic(systems.get(0, {})), statistic(systems.get(1, {}))
            return {name: first[name] - second[name] for name in first if name in second}

        return difference
