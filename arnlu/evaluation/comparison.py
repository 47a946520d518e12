"""Several methods' scores on the same rows, each a mean over seeds, with their gains over the first."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import msgspec

from arnlu.errors import SettingsError, unknown_name
from arnlu.evaluation.evaluate import COLUMN_TITLES, run_trials
from arnlu.evaluation.metrics.bootstrap import Estimate, JointTally, Values
from arnlu.evaluation.metrics.score import Counts, Scoreboard
from arnlu.evaluation.metrics.seeds import over_seeds
from arnlu.models.model import Model
from arnlu.records import Row, Stream
from arnlu.terminal import format_table, printable

_STREAMS: tuple[Stream, ...] = "audio", "asr", "gold"  # what a model in use reads comes first
_NOTE = "Percentages: the mean over seeds, with a 95% interval that covers the test rows' groups and the seeds."
_NOTE_FOR_ONE_SEED = "Percentages, with 95% intervals over groups. One seed says nothing of how much seeds differ."


class Result(msgspec.Struct, frozen=True):
    """One score of one method."""

    mean: Estimate
    by_seed: list[float]
    gain: Estimate | None  # over the first method, on the same rows and with the same seeds


Results = dict[str, dict[str, Result]]
"""By method, and then by metric. A label's metric is named as in "span_f1:PERSON"."""


class Comparison(msgspec.Struct, frozen=True):
    """`comparison.results["test.jsonl"]["asr"]["default"]["accuracy"].gain`, for example."""

    seeds: int
    steps: dict[str, float]  # each method's training steps, as a mean over seeds
    headlines: list[str]
    results: dict[str, dict[Stream, Results]]  # by test file, and then by what the models read

    def __str__(self) -> str:
        return self.tables(self.headlines)

    def tables(self, metrics: Sequence[str]) -> str:
        """A table for each test file and metric."""
        tables = [self._table(test, metric) for test in self.results for metric in metrics]
        return "\n\n".join([*tables, _NOTE if self.seeds > 1 else _NOTE_FOR_ONE_SEED])

    def _table(self, test: str, metric: str) -> str:
        streams = self.results[test]
        known = {name for results in streams.values() for scores in results.values() for name in scores}
        if metric not in known:
            raise SettingsError(unknown_name("score", metric, {name.partition(":")[0] for name in known}))
        table: list[list[object]] = [["method", "steps"]]
        table += [[method, f"{steps:,.0f}"] for method, steps in self.steps.items()]
        for stream, results in streams.items():
            table[0] += [COLUMN_TITLES[stream], "gain"]
            for line, method in zip(table[1:], self.steps, strict=True):
                result = results.get(method, {}).get(metric)
                line += [result.mean, result.gain or ""] if result else ["n/a", ""]
        return f"{printable(f'{metric} on {test}')}\n{format_table(table)}"


class Run(NamedTuple):
    method: str
    seed: int


class RunCounts:
    """What each run got right on one set of test rows. No model is kept, so any number of runs fit in memory."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._boards: dict[Run, Scoreboard] = {}
        self._counts: dict[Stream, dict[Run, list[tuple[Hashable, Counts]]]] = {stream: {} for stream in _STREAMS}

    def add(self, run: Run, model: Model) -> None:
        board = self._boards[run] = Scoreboard(model.pipeline.predicts)
        heard = (row for row, _ in model.heard(self._rows))
        for trials in run_trials(model.pipeline, heard, board, labelled=True):
            for stream, trial in trials.items():
                self._counts[stream].setdefault(run, []).append((trial.row.group(), trial.counts))

    def results(self) -> dict[Stream, Results]:
        return {stream: _results(self._resampled(counts)) for stream, counts in self._counts.items() if counts}

    def _resampled(self, counts: Mapping[Run, Iterable[tuple[Hashable, Counts]]]) -> dict[Run, dict[str, Values]]:
        joint = JointTally()
        for run, row_counts in counts.items():
            for group, row in row_counts:
                joint.add(group, run, row)
        totals = joint.totals()
        return {run: dict(_named(self._boards[run].scores(totals.get(run, {})))) for run in counts}


def _named(scores: Mapping[str | tuple[str | int, str], Values]) -> Iterator[tuple[str, Values]]:
    for name, values in scores.items():
        if isinstance(name, str):
            yield name, values
        elif isinstance(name[0], str) and name[1] != "mentions":
            yield f"{name[1]}:{name[0]}", values


def _results(scores: Mapping[Run, Mapping[str, Values]]) -> Results:
    """A metric is left out of a method if one of its seeds lacks it, as it may for a label that no test row has."""
    by_method: dict[str, dict[str, list[Values]]] = {}
    for method in dict.fromkeys(run.method for run in scores):
        runs = [run_scores for run, run_scores in scores.items() if run.method == method]
        shared = (metric for metric in runs[0] if all(metric in run for run in runs))
        by_method[method] = {metric: [run[metric] for run in runs] for metric in shared}
    baseline = next(iter(by_method.values()))
    return {
        method: {
            metric: _result(runs, None if metrics is baseline else baseline.get(metric))
            for metric, runs in metrics.items()
        }
        for method, metrics in by_method.items()
    }


def _result(runs: Sequence[Values], baseline: Sequence[Values] | None) -> Result:
    by_seed = [float(run[0]) for run in runs]
    mean = over_seeds(runs, limits=(0, max(1, *by_seed)))  # an error rate may be over 1
    gain = over_seeds([ours - theirs for ours, theirs in zip(runs, baseline, strict=True)]) if baseline else None
    return Result(mean, by_seed, gain)


def mean_steps(steps: Mapping[Run, int]) -> dict[str, float]:
    methods = dict.fromkeys(run.method for run in steps)
    return {method: fmean(count for run, count in steps.items() if run.method == method) for method in methods}
