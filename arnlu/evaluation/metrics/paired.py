"""Several systems' scores on the same rows, each with its difference from the first's and a test of that."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from arnlu.evaluation.metrics.bootstrap import RESAMPLES, Estimate, Statistic, Values

Totals = dict[Any, Values]
"""Each count's total in each bundle of groups."""

_MOST_BUNDLES = 1000
_MOST_FOR_EVERY_SWAP = 10  # bundles; their 1,024 swaps are about as many as would be drawn


class Compared(msgspec.Struct, frozen=True):
    """One score of one system."""

    estimate: Estimate
    difference: Estimate | None = None  # this system's score minus the first's
    p: float | None = None  # two-sided

    def brief(self) -> str:
        """For a table that has no room for intervals."""
        value = str(Estimate(self.estimate.value, None, None))
        return value if self.p is None else f"{value} (p = {self.p:.3f})"


class PairedTest:
    """Bootstrap intervals, and a permutation test that swaps two systems' results on whole groups.

    A bootstrap alone finds any difference significant if there are few groups. The permutation test does not.
    """

    def __init__(self, groups: Iterable[Hashable]) -> None:
        """`groups` has one for each row. To keep large files quick, many groups are dealt into bundles."""
        numbers: dict[Hashable, int] = {}
        self._bundle_of = [numbers.setdefault(group, len(numbers)) % _MOST_BUNDLES for group in groups]
        self.groups = len(numbers)
        self._bundles = bundles = min(self.groups, _MOST_BUNDLES)
        random = np.random.default_rng(0)
        draws = random.integers(bundles, size=(RESAMPLES if bundles > 1 else 0, bundles))
        self._weights = np.array([np.ones(bundles), *(np.bincount(draw, minlength=bundles) for draw in draws)])
        if bundles <= _MOST_FOR_EVERY_SWAP:
            swaps = np.arange(2**bundles)[:, None] >> np.arange(bundles) & 1
        else:
            swaps = random.integers(2, size=(RESAMPLES + 1, bundles))
            swaps[0] = 0  # the data as it is
        self._swaps = swaps.astype(float)

    def total(self, counts: Any) -> Values:
        """Of one count, which is given for each row."""
        return np.bincount(self._bundle_of, counts, self._bundles).astype(float)

    def totals(self, counts: Iterable[Mapping[Any, float]]) -> Totals:
        """Of the counts that each row has."""
        sums: dict[Hashable, list[float]] = {}
        for bundle, row_counts in zip(self._bundle_of, counts, strict=True):
            for key, count in row_counts.items():
                if key not in sums:
                    sums[key] = [0.0] * self._bundles
                sums[key][bundle] += count
        return {key: np.array(by_bundle) for key, by_bundle in sums.items()}

    def compare(self, systems: Sequence[Totals], statistic: Statistic) -> list[dict[Any, Compared]]:
        """Each system's scores, by the names that `statistic` gives them."""
        keys = list(dict.fromkeys(key for totals in systems for key in totals))
        zero = np.zeros(self._bundles)
        first, *others = (
            np.reshape([totals.get(key, zero) for key in keys], (-1, self._bundles)) for totals in systems
        )

        def scores(totals: Values) -> Mapping[Any, Values]:
            return statistic(dict(zip(keys, totals, strict=True)))

        baseline = scores(first @ self._weights.T)
        results = [{name: Compared(Estimate.of(values)) for name, values in baseline.items()}]
        for other in others:
            moved = (other - first) @ self._swaps.T
            as_first = scores(first.sum(1, keepdims=True) + moved)
            as_other = scores(other.sum(1, keepdims=True) - moved)
            results.append(
                {
                    name: Compared(
                        Estimate.of(values), Estimate.of(values - baseline[name]), _p(as_other[name] - as_first[name])
                    )
                    for name, values in scores(other @ self._weights.T).items()
                }
            )
        return results


def _p(differences: Values) -> float | None:
    """The share of swaps whose difference is as large as that of the first, which swaps nothing."""
    if np.isnan(differences[0]):
        return None
    sizes = np.abs(differences[~np.isnan(differences)])
    return float(np.mean(sizes >= sizes[0] - 1e-12))
