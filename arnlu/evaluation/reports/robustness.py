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
from arnlu.evaluation.metrics.confidence import Curves
from arnlu.evaluation.metrics.score import LabelScores, Scoreboard, Scores
from arnlu.evaluation.reports.correction import has_both_columns, partly_corrected
from arnlu.evaluation.reports.failures import Failures, find_failures
from arnlu.evaluation.reports.pages import Chart, Line, render
from arnlu.models.hub import hub_name, model_folder
from arnlu.models.manifest import MANIFEST, model_files, read_manifest
from arnlu.models.model import Model, as_model
from arnlu.records import Row, Source, Stream, no_rows, read_rows, source_name
from arnlu.records.files import FilePath, check_report_path, open_output

_CORRECTED_SHARES = 0.75, 0.5, 0.25
_ANSWERS = {"intent": "intents", "state": "states", "entities": "entities"}
_FEWEST_IN_A_BIN = 5  # the accuracy of fewer is mostly noise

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


def report(
    models: Models,
    source: Source,
    output: FilePath | None = None,
    *,
    normalise: bool = False,
    device: str | None = None,
) -> Report:
    """Evaluate models of one task on labelled rows, and show where ASR errors cost them most.

    Args:
        models: A model or its folder, a list of them, or a dictionary by name. The others are compared with the first.
        source: A JSON Lines file, "-" for standard input, or the rows as dictionaries.
        output: Where to write the page, or the figures if the name ends in .json. None writes nothing.
        normalise: Compare state values in lower case, and with one to nine as digits.
        device: Where to load the folders, as for `arnlu.load`.

    Example:
        >>> figures = arnlu.report({"robust": "model", "plain": "other-model"}, "test.jsonl", "report.html")
        >>> print(figures.models[1].behind_first[0].estimate)
    """
    named = _by_name(models)
    if output is not None:
        check_report_path(output, _input_files(named.values(), source))
    rows = [row._replace(line=b"") for row in read_rows(source)]
    if not rows:
        raise no_rows(source)
    if output is None:
        return _figures(named, rows, source, normalise, device)
    with open_output(output) as stream:  # first, so that a path that cannot be written costs no work
        result = _figures(named, rows, source, normalise, device)
        stream.write(render("robustness.html", result, output, charts=lambda: _charts(result)))
    return result


def _input_files(models: Iterable[Model | FilePath], source: Source) -> Iterator[FilePath]:
    if isinstance(source, str | os.PathLike):
        yield source
    for model in models:
        folder = _folder_of(model)
        yield folder / MANIFEST
        yield from model_files(folder, model.manifest if isinstance(model, Model) else read_manifest(folder))


def _by_name(models: Models) -> Mapping[str, Model | FilePath]:
    if isinstance(models, Mapping):
        return models
    listed = [models] if isinstance(models, Model | str | os.PathLike) else list(models)
    names = list(map(_name_of, listed))
    return {
        f"{name} ({number})" if names.count(name) > 1 else name: model
        for number, (name, model) in enumerate(zip(names, listed, strict=True), 1)
    }


def _folder_of(model: Model | FilePath) -> Path:
    return model.folder if isinstance(model, Model) else model_folder(model)


def _name_of(model: Model | FilePath) -> str:
    return hub_name(folder := _folder_of(model)) or folder.resolve().name


def _figures(
    models: Mapping[str, Model | FilePath], given: Sequence[Row], source: Source, normalise: bool, device: str | None
) -> Report:
    reports: list[ModelReport] = []
    first_parts, first_trials = None, None
    for name, model in models.items():
        model = as_model(model, device)  # one at a time, for memory's sake
        first_parts = first_parts or model.pipeline.predicts
        if model.pipeline.predicts != first_parts:
            raise SettingsError(f"{name} does not predict what the first model does.\nCompare models of one task.")
        board = Scoreboard(first_parts, normalise=normalise)
        rows = [row for row, _ in model.heard(given)]
        trials = list(run_trials(model.pipeline, rows, board, labelled=True))
        pairs = [(row_trials["gold"], row_trials["asr"]) for row_trials in trials if len(row_trials) == 2]
        in_use = [row_trials.get("audio") or row_trials.get("asr") or row_trials["gold"] for row_trials in trials]
        first_trials = first_trials or in_use
        reports.append(
            ModelReport(
                name,
                evaluation=summarise_trials(model.pipeline, trials, board),
                curve=_curve(model, rows, pairs, board) if pairs else [],
                by_label=_by_label(trials, Scoreboard(first_parts, normalise=normalise, detailed=True)),
                failures=find_failures(board, pairs, sequential=model.pipeline.sequential) if pairs else None,
                behind_first=_differences(first_trials, in_use, board) if reports else [],
            )
        )
    if not reports:
        raise SettingsError("A report needs a model.")
    return Report(Path(source_name(source)).name, board.headlines, reports)


def _by_label(trials: Sequence[Mapping[Stream, Trial]], board: Scoreboard) -> dict[str, dict[str, LabelScores]]:
    scores = {}
    for stream in get_args(Stream):
        if column := [row_trials[stream] for row_trials in trials if stream in row_trials]:
            scores[stream] = board.summarise(_tally(column)).by_label
    return scores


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
        predictions = model.pipeline.predict_all(corrected)
        return [
            Trial(row, prediction, *board.judge(row, prediction))
            for row, prediction in zip(corrected, predictions, strict=True)
            if has_both_columns(row)
        ]

    between = map(tried, partly_corrected(rows, _CORRECTED_SHARES))
    return [point([gold for gold, _ in pairs]), *map(point, between), point([asr for _, asr in pairs])]


def _differences(first: Sequence[Trial], other: Sequence[Trial], board: Scoreboard) -> list[Difference]:
    paired = PairedTally()
    for ours, theirs in zip(first, other, strict=True):
        paired.add(ours.row.group(), ours.counts, theirs.counts)
    estimates, p_values = paired.estimate(board.scores), paired.p_values(board.scores)
    return [Difference(name, estimates[name], p_values[name]) for name in board.headlines]


def _charts(result: Report) -> dict[str, list[Chart]]:
    return {
        "curves": list(_wer_charts(result)),
        "turns": list(_turn_charts(result)),
        "confidence": list(_confidence_charts(result)),
    }


def _wer_charts(result: Report) -> Iterator[Chart]:
    for metric in result.headlines:
        lines = []
        for model in result.models:
            if model.curve:
                rates = [100 * point.wer for point in model.curve]
                lines.append(Line(model.name, rates, [point.scores[metric] for point in model.curve]))
        if lines:
            yield Chart("word error rate (%)", metric, lines)


def _drawn_columns(result: Report) -> Iterator[tuple[str, Scores]]:
    """Of the models after the first, only what each reads in use is drawn."""
    for model in result.models:
        for column, scores in model.evaluation.columns().items():
            is_in_use = column != "gold text" or not model.evaluation.asr
            if is_in_use or model is result.models[0]:
                yield f"{column}: {model.name}", scores


def _turn_charts(result: Report) -> Iterator[Chart]:
    lines = [
        Line(name, list(scores.by_turn), [turn["jga"] for turn in scores.by_turn.values()])
        for name, scores in _drawn_columns(result)
        if scores.by_turn
    ]
    if lines:
        yield Chart("turn", "jga", lines)


def _confidence_charts(result: Report) -> Iterator[Chart]:
    for part, answers in _ANSWERS.items():
        drawn = {name: scores.curves[part] for name, scores in _drawn_columns(result) if part in scores.curves}
        if lines := list(_reliability_lines(drawn)):
            yield Chart("score (%)" if part == "entities" else "confidence (%)", f"{answers}_right", lines, True)
        if lines := list(_acceptance_lines(drawn)):
            yield Chart("share accepted (%)", f"accepted_{answers}_right", lines)


def _reliability_lines(drawn: Mapping[str, Curves]) -> Iterator[Line]:
    for name, curves in drawn.items():
        if bins := [found for found in curves.reliability if found.answers >= _FEWEST_IN_A_BIN]:
            yield Line(name, [100 * found.confidence for found in bins], [found.accuracy for found in bins])


def _acceptance_lines(drawn: Mapping[str, Curves]) -> Iterator[Line]:
    for name, curves in drawn.items():
        if cutoffs := curves.acceptance:
            shares = [100 * cutoff.accepted.value for cutoff in cutoffs]
            yield Line(name, shares, [cutoff.accuracy for cutoff in cutoffs])
