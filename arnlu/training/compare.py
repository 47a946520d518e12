"""`arnlu.compare`: trains several methods with several seeds, and scores them all on the same rows."""

import logging
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from arnlu.errors import SettingsError
from arnlu.evaluation.comparison import Comparison, Run, RunCounts, mean_steps
from arnlu.evaluation.metrics.score import Scoreboard
from arnlu.records import Record, Row, Source, no_rows, read_rows
from arnlu.records.files import FilePath, display_name, is_stream
from arnlu.training import run as training
from arnlu.training.settings import resolve

_LONGEST_FOLDER_NAME = 60

log = logging.getLogger(__name__)


def compare(
    methods: Sequence[str],
    train: Source,
    test: Source | Sequence[FilePath],
    out: FilePath,
    *,
    dev: Source | None = None,
    seeds: int = 3,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> Comparison:
    """Train each method with each seed, and score the models on test rows.

    Calling it again reuses the finished runs in `out`, and resumes the one that was stopped.

    Args:
        methods: Such as "gold", or with settings of its own, "paper:margin=0.2,noise=0". Gains are over the first.
        train: Labelled rows, as a JSON Lines file or as dictionaries.
        test: Labelled rows to score the models on, or a list of such files.
        out: A folder for all the models.
        dev: Rows that choose each run's best epoch, as for `arnlu.train`.
        seeds: How many times to train each method.
        settings: Those that all the methods share.
        progress: Whether to draw a progress bar on a terminal.
        options: `task`, `encoder`, `epochs`, `minutes`, `asr`, `language` or `device`, as for `arnlu.train`.

    Example:
        >>> result = arnlu.compare(["gold", "default"], "train.jsonl", "test.jsonl", "runs", epochs=2)
        >>> print(result.results["test.jsonl"]["asr"]["default"]["accuracy"].gain)
    """
    if isinstance(methods, str) or not methods or len(set(methods)) < len(methods):
        raise SettingsError('Give a list of different methods, such as "gold" and "default".')
    if seeds < 1:
        raise SettingsError(f"seeds must be 1 or more, not {seeds}.")
    shared = {**(settings or {}), **{name: value for name, value in options.items() if value is not None}}
    choices = {method: method_choices(method, shared) for method in methods}
    # A mistake in the last method or in a test row shows now, and not after hours of training.
    boards = [Scoreboard(resolve(chosen).task_class.predicts) for chosen in choices.values()]
    tests = {name: RunCounts(_checked_rows(source, boards)) for name, source in _named_tests(test).items()}
    train, dev = _rereadable(train), None if dev is None else _rereadable(dev)

    steps = {}
    for number, (seed, method) in enumerate(product(range(seeds), methods), 1):  # so that fewer seeds finish first
        log.info(f"Run {number} of {seeds * len(methods)}: {method}, seed {seed}.")
        run, folder = Run(method, seed), Path(out) / folder_name(method) / f"seed-{seed}"
        model = training.train(
            train, folder, dev=dev, seed=seed, settings=choices[method], resume=True, progress=progress
        )
        steps[run] = model.manifest.training["history"][-1]["steps"]
        for counts in tests.values():
            counts.add(run, model)
        del model  # or two would be in memory while the next one trains
    results = {name: counts.results() for name, counts in tests.items()}
    return Comparison(seeds, mean_steps(steps), boards[0].headlines, results)


def method_choices(method: str, shared: Record) -> Record:
    """The settings that a method stands for, over those that are `shared`.

    >>> method_choices("paper:margin=0.2", {"task": "intent"})
    {'task': 'intent', 'margin': '0.2', 'method': 'paper'}
    """
    name, _, assignments = method.partition(":")
    choices = dict(shared)
    for assignment in filter(None, assignments.split(",")):
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingsError(f'Cannot read "{method}".\nWrite a method as NAME, or as NAME:KEY=VALUE,KEY=VALUE.')
        choices[key.strip()] = value.strip()
    if fixed := choices.keys() & {"method", "seed"}:
        raise SettingsError(f"A comparison sets {min(fixed)} for each run.\nLeave it out of the settings.")
    return choices | {"method": name}


def folder_name(method: str) -> str:
    """For a method's runs: one that any file system takes, and that no other method has."""
    readable = re.sub(r"[^\w=,.-]", "_", method, flags=re.ASCII)[:_LONGEST_FOLDER_NAME]
    return method if readable == method else f"{readable}-{zlib.crc32(os.fsencode(method)):08x}"


def _named_tests(test: Any) -> dict[str, Source]:
    if isinstance(test, str | os.PathLike):
        test = [test]
    if isinstance(test, Sequence) and test and all(isinstance(path, str | os.PathLike) for path in test):
        return {display_name(path): path for path in test}
    return {"the test rows": test}


def _checked_rows(source: Source, boards: Sequence[Scoreboard]) -> list[Row]:
    if not (rows := list(read_rows(source))):
        raise no_rows(source)
    for board in {tuple(board.headlines): board for board in boards}.values():
        for row in rows:
            board.count(row.reading("gold") if "text" in row.fields else row, None)
    return rows


def _rereadable(source: Source) -> Source:
    """Every run reads the rows anew, which a pipe or a generator would not allow."""
    if isinstance(source, str | os.PathLike) and not is_stream(source):
        return source
    return [row.fields for row in read_rows(source)]
