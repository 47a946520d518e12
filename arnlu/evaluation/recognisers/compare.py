"""`arnlu.compare_recognisers`: which recogniser makes fewer errors, and which suits a model better."""

import os
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arnlu.errors import InputError, SettingsError
from arnlu.evaluation.metrics.paired import Compared, PairedTest
from arnlu.evaluation.recognisers.errors import HeardValue, error_rates, heard_values, value_counts, word_totals
from arnlu.evaluation.recognisers.pairing import Utterance, pair, recogniser_names
from arnlu.evaluation.recognisers.results import Disagreement, RecogniserComparison, RecogniserScores
from arnlu.records import Source, no_rows, read_rows, source_name
from arnlu.records.files import FilePath, check_report_path, open_output, stem
from arnlu.records.labels import LabelSpellings

if TYPE_CHECKING:
    from arnlu.models.model import Model

_DISAGREEMENTS = 40


def compare_recognisers(
    sources: Sequence[FilePath] | Mapping[str, Source],
    model: "Model | FilePath | None" = None,
    *,
    report: FilePath | None = None,
    normalise: bool = False,
    language: str | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> RecogniserComparison:
    """Compare recognisers on the same utterances, each with the first, by a paired test.

    It gives their word error rates, their errors on the values of entities, and a model's scores on their transcripts.

    Args:
        sources: For each recogniser, a JSON Lines file; or a dictionary of files or of rows, by name. Rows are paired
            by `id`. The gold `text` and the labels may be in any of them, or in a file of their own.
        model: A model or its folder, if it is to be scored too.
        report: Where to write a page, or the figures if the name ends in .json.
        normalise, device: As for `arnlu.evaluate`.
        language, threads: As for `arnlu.wer`.

    >>> first = [{"id": 1, "text": "Call Oleg.", "asr": "call oh leg"}]
    >>> comparison = compare_recognisers({"first": first, "second": [{"id": 1, "asr": "call oleg"}]})
    >>> comparison["second"]["wer"].difference.value
    -1.0
    """
    named = _by_name(sources)
    if model is not None:
        from arnlu.models.model import as_model  # the error rates alone start sooner without it

        model = as_model(model, device)
        if model.task.listens or model.options.asr:
            raise SettingsError(
                "The model hears the audio itself, so it would not read the files' transcripts.\n"
                "Give a model that reads text, and leave out --asr."
            )
    if report is None:
        return _figures(named, model, normalise, language, threads)
    from arnlu.evaluation.reports.pages import render
    from arnlu.models.manifest import MANIFEST, model_files

    inputs: list[FilePath] = [source for source in named.values() if isinstance(source, str | os.PathLike)]
    if model is not None:
        inputs += [model.folder / MANIFEST, *model_files(model.folder, model.manifest)]
    check_report_path(report, inputs)
    with open_output(report) as stream:  # first, so that a path that cannot be written costs no work
        comparison = _figures(named, model, normalise, language, threads)
        stream.write(render("recognisers.html", comparison, report))
    return comparison


def _by_name(sources: Sequence[FilePath] | Mapping[str, Source]) -> Mapping[str, Source]:
    """Files go by their names; or by their paths, where they share a name."""
    if isinstance(sources, str | os.PathLike) or len(sources) < 2:
        raise SettingsError("A comparison needs at least two files, or lists of rows.")
    if isinstance(sources, Mapping):
        return sources
    numbers = range(1, len(sources) + 1)
    if not all(isinstance(source, str | os.PathLike) for source in sources):
        return {f"recogniser {number}": source for number, source in zip(numbers, sources, strict=True)}
    for names in (list(map(stem, sources)), list(map(str, sources))):
        if len(set(names)) == len(names):
            return dict(zip(names, sources, strict=True))
    return {f"{stem(source)} ({number})": source for number, source in zip(numbers, sources, strict=True)}


def _figures(
    sources: Mapping[str, Source], model: "Model | None", normalise: bool, language: str | None, threads: int | None
) -> RecogniserComparison:
    files = {name: [row._replace(line=b"") for row in read_rows(source)] for name, source in sources.items()}
    for name, rows in files.items():
        if not rows:
            raise no_rows(sources[name])
    names = recogniser_names(files)
    utterances, is_by_id = pair(files, names)
    complete = [utterance for utterance in utterances if utterance.is_complete]
    if not (complete and names):
        raise InputError(
            f'No utterance has a gold "text", and an "asr" from each of {" and ".join(names or files)}.\n'
            "`arnlu convert --hypotheses` joins a recogniser's output to the gold text."
        )
    heard = [[utterance.as_heard_by(index) for utterance in complete] for index in range(len(names))]
    groups = (row.group() for row in heard[0])
    test = PairedTest(group if isinstance(group, str) else index for index, group in enumerate(groups))
    spellings = LabelSpellings()
    values = [[heard_values(row, spellings) for row in rows] for rows in heard]
    totals = [
        word_totals(rows, test, language, threads) | test.totals(value_counts(rows_values))
        for rows, rows_values in zip(heard, values, strict=True)
    ]
    scores = test.compare(totals, error_rates)
    label_metrics = ["value_error_rate"]
    if model is not None:
        model_scores, headlines = _model_scores(model, utterances, test, normalise)
        scores = [ours | theirs for ours, theirs in zip(scores, model_scores, strict=True)]
        label_metrics += headlines

    mentions = {name[0]: round(found.estimate.value) for name, found in scores[0].items() if _is_mentions(name)}
    recognisers = [
        RecogniserScores(
            name,
            {metric: found for metric, found in scores[index].items() if isinstance(metric, str)},
            _by_label(scores[index]),
            asr_failed=sum(row.asr_failed for row in heard[index]),
            missing=[found.name for found in utterances if found.labelled and not found.transcribed[index]],
        )
        for index, name in enumerate(names)
    ]
    return RecogniserComparison(
        ", ".join(Path(source_name(source)).name for source in sources.values()),
        len(complete),
        test.groups,
        "id" if is_by_id else "position",
        recognisers,
        dict(sorted(mentions.items(), key=lambda item: (-item[1], item[0]))),
        [metric for metric in label_metrics if any(metric in found for found in recognisers[0].by_label.values())],
        only_gold=[name for name in files if name not in names],
        without_gold=[utterance.name for utterance in utterances if not utterance.labelled],
        disagreements=_disagreements(complete, values),
    )


def _model_scores(
    model: "Model", utterances: Sequence[Utterance], test: PairedTest, normalise: bool
) -> tuple[list[dict[Any, Compared]], list[str]]:
    """Each recogniser's scores, and the names of the headlines. A tracker also reads the turns that are not scored."""
    from arnlu.evaluation.metrics.score import Scoreboard

    pipeline = model.pipeline
    board = Scoreboard(pipeline.predicts, normalise=normalise)
    read = [found for found in utterances if found.is_complete or (found.labelled and pipeline.sequential)]
    totals = []
    for index in range(len(utterances[0].transcribed)):
        rows = [utterance.as_heard_by(index) for utterance in read]
        predictions = (found for chunk in pipeline.chunks(rows) for found in pipeline.predict_labelled(chunk))
        trials = zip(read, rows, predictions, strict=True)
        totals.append(test.totals(board.count(row, found) for utterance, row, found in trials if utterance.is_complete))
    return test.compare(totals, board.scores), board.headlines


def _is_mentions(name: Any) -> bool:
    return isinstance(name, tuple) and isinstance(name[0], str) and name[1] == "mentions"


def _by_label(scores: Mapping[Any, Compared]) -> dict[str, dict[str, Compared]]:
    by_label: dict[str, dict[str, Compared]] = {name[0]: {} for name in scores if _is_mentions(name)}
    for name, found in scores.items():
        if isinstance(name, tuple) and name[0] in by_label and name[1] != "mentions":
            by_label[name[0]][name[1]] = found
    return by_label


def _disagreements(
    utterances: Sequence[Utterance], values: Sequence[Sequence[Sequence[HeardValue]]]
) -> list[Disagreement]:
    """`values` is by recogniser, then by utterance, and then by entity."""
    disputed = [
        (utterance.name, readings)
        for utterance, *by_recogniser in zip(utterances, *values, strict=True)
        for readings in zip(*by_recogniser, strict=True)
        if len({reading.is_wrong for reading in readings}) > 1
    ]
    return [
        Disagreement(
            name,
            readings[0].label,
            readings[0].said,
            [reading.heard for reading in readings],
            [reading.is_wrong for reading in readings],
        )
        for name, readings in random.Random(0).sample(disputed, min(len(disputed), _DISAGREEMENTS))
    ]
