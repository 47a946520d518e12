"""`arnlu.report`: what ASR errors cost one model or several, and where."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import get_args

import msgspec

from arnlu.alignment.words import align_words
from arnlu.errors import SettingsError
from arnlu.evaluation.evaluate import Evaluation, Trial, run_trials, summarise_trials
from arnlu.evaluation.metrics.bootstrap import Estimate, PairedTally, Tally
from arnlu.evaluation.metrics.score import LabelScores, Scoreboard
from arnlu.evaluation.reports.correction import has_both_columns, partly_corrected
from arnlu.evaluation.reports.failures import Failures, find_failures
from arnlu.evaluation.reports.pages import Chart, Line, render
from arnlu.models.manifest import MANIFEST, model_files, read_manifest
from arnlu.models.model import Model, load
from arnlu.records import Row, Source, Stream, no_rows, read_rows, source_name
from arnlu.records.files import FilePath, check_report_path, open_output

_CORRECTED_SHARES = 0.75, 0.5, 0.25

Models = Model | FilePath | Sequence[Model | FilePath] | Mapping[str, Model | FilePath]


class Point(msgspec.Struct, frozen=True):
    wer: float  # without case and punctuation
    scores: dict[str, Estimate]


class Difference(msgspec.Struct, frozen=True):
    """The first model's score minus this one's, each on what it would be given in use."""

    metric: str
    estimate: Estimate
    p: float | None  # two-sided, from the same paired resamples of groups


class ModelReport(msgspec.Struct, frozen=True):
    name: str
    evaluation: Evaluation
    curve: list[Point]  # from gold text to the recogniser's, over the rows that have both
    by_label: dict[str, dict[str, LabelScores]]  # by column
    failures: Failures | None
    behind_first: list[Difference]


class Report(msgspec.Struct, frozen=True):
    source: str
    headlines: list[str]
    models: list[ModelReport]


def report(models: Models, source: Source, output: FilePath | None = None, *, normalise: bool = False) -> Report:
    """Evaluate models of one task on labelled rows, and write the figures to `output`: HTML, or JSON if it is .json.

    `models` is one model or folder, a list of them, or a dictionary by name. The others are compared with the first.
    """
    named = _by_name(models)
    if output is not None:
        check_report_path(output, _input_files(named.values(), source))
    rows = [row._replace(line=b"") for row in read_rows(source)]
    if not rows:
        raise no_rows(source)
    if output is None:
        return _figures(named, rows, source, normalise)
    with open_output(output) as stream:  # first, so that a path that cannot be written costs no work
        result = _figures(named, rows, source, normalise)
        stream.write(render("robustness.html", result, output, charts=lambda: _charts(result)))
    return result


def _input_files(models: Iterable[Model | FilePath], source: Source) -> Iterator[FilePath]:
    if isinstance(source, str | os.PathLike):
        yield source
    for model in models:
        folder = Path(model.folder if isinstance(model, Model) else model)
        yield folder / MANIFEST
        yield from model_files(folder, model.manifest if isinstance(model, Model) else read_manifest(folder))


def _by_name(models: Models) -> Mapping[str, Model | FilePath]:
    if isinstance(models, Mapping):
        return models
    listed = [models] if isinstance(models, Model | str | os.PathLike) else list(models)
    names = [Path(each.folder if isinstance(each, Model) else each).resolve().name for each in listed]
    return {
        f"{name} ({place})" if names.count(name) > 1 else name: each
        for place, (name, each) in enumerate(zip(names, listed, strict=True), 1)
    }


def _figures(models: Mapping[str, Model | FilePath], given: Sequence[Row], source: Source, normalise: bool) -> Report:
    reports: list[ModelReport] = []
    first_parts, first_trials = None, None
    for name, each in models.items():
        model = each if isinstance(each, Model) else load(each)  # one at a time, for memory's sake
        first_parts = first_parts or model.task.predicts
        if model.task.predicts != first_parts:
            raise SettingsError(f"{name} does not predict what the first model does.\nCompare models of one task.")
        board, rows = Scoreboard(first_parts, normalise=normalise), [row for row, _ in model.heard(given)]
        trials = list(run_trials(model.task, rows, board, labelled=True))
        pairs = [(own["gold"], own["asr"]) for own in trials if len(own) == 2]
        in_use = [list(own.values())[-1] for own in trials]
        first_trials = first_trials or in_use
        detailed = Scoreboard(first_parts, normalise=normalise, detailed=True)
        columns = {column: [own[column] for own in trials if column in own] for column in get_args(Stream)}
        reports.append(
            ModelReport(
                name,
                summarise_trials(model.task, trials, board),
                _curve(model, rows, pairs, board) if pairs else [],
                {column: detailed.summarise(_tally(own)).by_label for column, own in columns.items() if own},
                find_failures(board, pairs, sequential=model.task.sequential) if pairs else None,
                _differences(first_trials, in_use, board) if reports else [],
            )
        )
    if not reports:
        raise SettingsError("A report needs a model.")
    return Report(Path(source_name(source)).name, board.headlines, reports)


def _tally(trials: Sequence[Trial]) -> Tally:
    tally = Tally()
    for trial in trials:
        tally.add(trial.row.group(), trial.counts)
    return tally


def _curve(model: Model, rows: Sequence[Row], pairs: Sequence[tuple[Trial, Trial]], board: Scoreboard) -> list[Point]:
    def point(trials: Sequence[Trial]) -> Point:
        texts = [trial.row.fields["text"] for trial in trials], [trial.row.model_input() for trial in trials]
        estimates = _tally(trials).estimate(board.scores)
        return Point(align_words(*texts, normalise=True).wer, {name: estimates[name] for name in board.headlines})

    def tried(corrected: Sequence[Row]) -> list[Trial]:
        predictions = (each for chunk in model.task.chunks(corrected) for each in model.task.predict(chunk))
        return [
            Trial(row, own, board.count(row, own))
            for row, own in zip(corrected, predictions, strict=True)
            if has_both_columns(row)
        ]

    between = map(tried, partly_corrected(rows, _CORRECTED_SHARES))
    return [point([gold for gold, _ in pairs]), *map(point, between), point([asr for _, asr in pairs])]


def _differences(first: Sequence[Trial], other: Sequence[Trial], board: Scoreboard) -> list[Difference]:
    paired = PairedTally()
    for ours, theirs in zip(first, other, strict=True):
        paired.add(ours.row.group(), ours.counts, theirs.counts)
    estimates, chances = paired.estimate(board.scores), paired.p_values(board.scores)
    return [Difference(name, estimates[name], chances[name]) for name in board.headlines]


def _charts(result: Report) -> dict[str, list[Chart]]:
    curves = [
        Chart(
            "word error rate (%)",
            name,
            [
                Line(own.name, [100 * point.wer for point in own.curve], [point.scores[name] for point in own.curve])
                for own in result.models
                if own.curve
            ],
        )
        for name in result.headlines
    ]
    lines = [
        Line(f"{column}: {own.name}", list(scores.by_turn), [turn["jga"] for turn in scores.by_turn.values()])
        for own in result.models
        for column, scores in own.evaluation.columns().items()
        if scores.by_turn and (own is result.models[0] or column != "gold text" or not own.evaluation.asr)
    ]
    return {"curves": [chart for chart in curves if chart.lines], "turns": [Chart("turn", "jga", lines)] * bool(lines)}
