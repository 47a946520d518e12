"""Value F1 with the resolver, without it, and with rapidfuzz on the same spans; and what a large list costs.

    python benchmarks/resolving.py score MODEL TRAIN DEV TEST
    python benchmarks/resolving.py latency EXPORT TEST LABEL NAMES.txt
    python benchmarks/resolving.py defaults MODEL TRAIN DEV [MODEL TRAIN DEV ...]

MODEL is an entity or joint model that was trained on TRAIN. Its resolver is fitted anew for each line of the table, as
training would fit it. DEV rows with no ASR text get simulated errors. The catalogue has the values of all the files.
"""

import random
import statistics
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import msgspec
from rapidfuzz import fuzz, process, utils

import arnlu
from arnlu.evaluation.evaluate import run_trials, summarise_trials
from arnlu.evaluation.metrics.score import Scoreboard
from arnlu.formats.base import Options, read_lines
from arnlu.records import read_rows
from arnlu.tasks.postprocessing.pipeline import Pipeline
from arnlu.tasks.postprocessing.resolving.ranking import fit_weights
from arnlu.tasks.postprocessing.resolving.resolver import Resolver
from arnlu.tasks.postprocessing.step import Evidence
from arnlu.tasks.predictor import Predictor
from arnlu.terminal import format_table
from arnlu.values.given import GivenLists

CUT_OFFS = (0, 40, 50, 60, 70, 80, 90, 100)


class Finder(Predictor):
    """A model's network, which reads each text or list once."""

    predicts = ("entities",)

    def __init__(self, folder):
        model = arnlu.load(folder)
        self.schema, self._task, self._answers = model.manifest.schema, model.task, {}

    def predict(self, rows):
        new = {row.hypotheses(): row for row in rows if row.hypotheses() not in self._answers}
        self._answers.update(zip(new, self._task.predict_all(new.values()), strict=True))
        return [self._answers[row.hypotheses()] for row in rows]


class Fuzzy(Predictor):
    """Each entity's value is the nearest of its label's list, if that is near enough."""

    predicts = ("entities",)
    cut_off = 0

    def __init__(self, finder, lists):
        self._finder, self._lists, self._nearest = finder, lists, {}

    def predict(self, rows):
        return [{"entities": list(map(self._snapped, found["entities"]))} for found in self._finder.predict(rows)]

    def _snapped(self, entity):
        label, text = key = entity["label"], entity["text"]
        if key not in self._nearest:
            listed = self._lists.get(label, [])
            self._nearest[key] = process.extractOne(text, listed, scorer=fuzz.ratio, processor=utils.default_process)
        nearest = self._nearest[key]
        return entity | {"value": nearest[0]} if nearest and nearest[1] >= self.cut_off else entity


def values_in(rows, labels):
    values = defaultdict(dict)
    for row in rows:
        for entity in row.fields["entities"]:
            values[entity["label"]][row.fields["text"][entity["start"] : entity["end"]]] = None
    return {label: list(values[label]) for label in labels}


def read_dev(path):
    rows = list(read_rows(path))
    return rows if rows[0].is_paired() else list(read_rows(arnlu.noise(path)))


def scores(predictor, rows, *, intervals=True):
    board = Scoreboard(("entities",))
    return summarise_trials(predictor, run_trials(predictor, rows, board, labelled=False), board, intervals=intervals)


def at_best_cut_off(fuzzy, rows):
    """It is chosen on the test rows themselves, which favours rapidfuzz."""

    def value_f1(cut_off):
        fuzzy.cut_off = cut_off
        return scores(fuzzy, rows, intervals=False).asr["value_f1"].value

    fuzzy.cut_off = max(CUT_OFFS, key=value_f1)
    return fuzzy


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.argument("model")
@click.argument("train")
@click.argument("dev")
@click.argument("test")
def score(model, train, dev, test):
    finder = Finder(model)
    train, dev, test = list(read_rows(train)), read_dev(dev), list(read_rows(test))
    seen, everything = (values_in(rows, finder.schema["types"]) for rows in (train, train + dev + test))

    def fitted(lists):
        pipeline = Pipeline.of(finder, finder.schema, {})
        pipeline.fit(train, dev, {}, GivenLists(lists))
        return pipeline

    table = [["values", "value F1 on ASR text", "on gold text", "label F1 on ASR text"]]

    def add(name, predictor, rows=test):
        result = scores(predictor, rows)
        table.append([name, *map(str, (result.asr["value_f1"], result.gold["value_f1"], result.asr["label_f1"]))])
        click.echo(table[-1], err=True)

    add("as heard", finder)
    unlisted, listed = fitted({}), fitted(everything)
    add("resolver, no list", unlisted)
    add("resolver, catalogue at training", listed)
    for name, lists in ("training values", seen), ("catalogue", everything):
        fuzzy = at_best_cut_off(Fuzzy(finder, lists), test)
        add(f"rapidfuzz, {name}, cut-off {fuzzy.cut_off}", fuzzy)
    if any(row.fields.get("nbest") for row in test):
        best_only = list(read_rows({**row.fields, "nbest": None, "asr_scores": None} for row in test))
        add("resolver, no list, without nbest", unlisted, best_only)
        add("resolver, catalogue at training, without nbest", listed, best_only)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "catalogue.json"
        path.write_bytes(msgspec.json.encode(everything))
        unlisted.adjust("snap", path)
    add("resolver, catalogue first given at prediction", unlisted)
    click.echo(format_table(table))


@main.command()
@click.argument("export")
@click.argument("test")
@click.argument("label")
@click.argument("names")
def latency(export, test, label, names):
    """CPU time for one row at a time, with 100,000 of NAMES as the list of LABEL. No row is read twice."""
    entries = [line.strip() for _, line in islice(read_lines(names, Options()), 100_000)]
    with TemporaryDirectory() as folder:
        path = Path(folder) / "names.json"
        path.write_bytes(msgspec.json.encode({label: entries}))
        plain, listed = arnlu.load(export), arnlu.load(export, settings={"snap": path})
    ways = {
        "the network alone": lambda row: plain.task.predict(list(read_rows([row]))),
        "with no list": lambda row: plain.predict([row]),
        f"with {len(entries):,} entries": lambda row: listed.predict([row]),
    }
    rows = [{"asr": row.model_input()} for row in read_rows(test)]
    seconds = defaultdict(list)
    for row in rows:
        for name, predict in random.sample(list(ways.items()), len(ways)):
            started = time.process_time()
            predict(row)
            seconds[name].append(time.process_time() - started)
    for name in ways:
        warm = seconds[name][len(rows) // 10 :]
        click.echo(f"{name}: mean {1000 * statistics.mean(warm):.2f} ms, median {1000 * statistics.median(warm):.2f}")


@main.command()
@click.argument("sets", nargs=-1)
def defaults(sets):
    """The default weights: for no list, and for whole, partial and short ones, with and without anything learnt."""
    transcripts = []
    for model, train, dev in zip(sets[::3], sets[1::3], sets[2::3], strict=True):
        finder, train, dev = Finder(model), list(read_rows(train)), read_dev(dev)[:1300]
        whole, draw = values_in(train + dev, finder.schema["types"]), random.Random(0).random
        partial = {label: [value for value in values if draw() < 0.7] for label, values in whole.items()}
        cases = [({}, train), ({}, train), (whole, train), (partial, train), (whole, []), (partial, [])]
        short = {label: values[:20:2] for label, values in whole.items()}
        cases += [(short, train), (short, [])]
        for index, (lists, known) in enumerate(cases):
            resolver, earlier = Resolver(finder.schema, None), Pipeline(finder, [], whole=False)
            resolver.fit(Evidence(known, [], {}, earlier, earlier.postprocess, GivenLists(lists)))
            transcripts += resolver.judged(dev[index % 3 :: 3], finder)
    for name, weights in fit_weights(transcripts, {}, strength=3).items():
        click.echo(f'    "{name}": {tuple(round(weight, 2) for weight in weights)},')


if __name__ == "__main__":
    main()
