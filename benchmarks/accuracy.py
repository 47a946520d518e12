"""Trains methods on one data set, and prints their scores as Markdown tables, one for each test file.

    python benchmarks/accuracy.py --train T --test F --work DIR gold default paper:margin=0.2

A run is a method, with settings after a colon if it has any. Finished runs are reused, and stopped ones resumed.
The last column is each run's gain over the first, on ASR text where the file has it.
"""

import logging
from pathlib import Path

import click

import arnlu
from arnlu.evaluation.evaluate import evaluate_rows
from arnlu.metrics.bootstrap import PairedTally
from arnlu.metrics.score import Scoreboard
from arnlu.records import read_rows


class Remembering:
    """A task that predicts each text once, for the table and for the paired difference."""

    def __init__(self, task):
        self.task, self.predicts, self.knows, self.known = task, task.predicts, task.knows, {}

    def predict(self, rows):
        new = {row.model_input(): row for row in rows if row.model_input() not in self.known}
        self.known |= zip(new, self.task.predict(list(new.values())), strict=True)
        return [self.known[row.model_input()] for row in rows]


def gain(rows, task, baseline, metric):
    board, paired = Scoreboard(task.predicts), PairedTally()
    for row, *predictions in zip(rows, task.predict(rows), baseline.predict(rows), strict=True):
        paired.add(row.group(), *(board.count(row, prediction) for prediction in predictions))
    return paired.estimate(board.scores)[metric]


def cell(result, column):
    side, metric, *label = column.split(":")
    scores = getattr(result, side)
    return (scores.by_label[label[0]] if label else scores)[metric]


@click.command(help=__doc__)
@click.argument("runs", nargs=-1, required=True)
@click.option("--train", required=True)
@click.option("--dev", help="Default: held out from --train.")
@click.option("--test", "tests", multiple=True, help="Default: train only, and print each run's dev scores.")
@click.option("--columns", default="asr:accuracy,gold:accuracy,asr:macro_f1", help="Each is TEXT:METRIC[:LABEL].")
@click.option("--work", required=True, type=Path, help="A folder for the models.")
@click.option("--task", default="intent")
@click.option("--encoder", default="minilm")
@click.option("--epochs", type=int)
@click.option("--minutes", type=float)
def main(runs, tests, columns, work, **options):
    logging.basicConfig(format="%(message)s")
    logging.getLogger("arnlu").setLevel(logging.INFO)
    tasks, columns = {}, columns.split(",")
    for run in runs:
        method, _, assignments = run.partition(":")
        settings = dict(assignment.split("=") for assignment in assignments.split(",") if assignment)
        model = arnlu.train(out=work / run, method=method, settings=settings, resume=True, **options)
        tasks[run], account = Remembering(model.task), model.manifest.training
        click.echo(f"{run}: dev {account['history'][account['kept_epoch'] - 1]['dev']}", err=True)
    for test in tests:
        rows = list(read_rows(test))
        click.echo(f"\n{test}\n| method | {' | '.join(columns)} | gain |\n{'|---' * (len(columns) + 2)}|")
        for run, task in tasks.items():
            result = evaluate_rows(task, rows)
            ahead = "" if run == runs[0] else gain(rows, task, tasks[runs[0]], columns[0].split(":")[1])
            click.echo(f"| `{run}` | {' | '.join(str(cell(result, column)) for column in columns)} | {ahead} |")


if __name__ == "__main__":
    main()
