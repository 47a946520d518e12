"""Trains intent methods on one data set, and prints their scores as a Markdown table.

    python benchmarks/intent_accuracy.py --train T --test F --work DIR default gold paper:margin=0.2

A run is a method, with settings after a colon if it has any. Finished runs are reused, and stopped ones resumed.
"""

import logging
from pathlib import Path

import click

import arnlu
from arnlu.metrics.bootstrap import PairedTally
from arnlu.metrics.score import Scoreboard
from arnlu.records import read_rows


def asr_gain(rows, model, baseline):
    board, paired = Scoreboard(["intent"]), PairedTally()
    for row, *predictions in zip(rows, model.task.predict(rows), baseline.task.predict(rows), strict=True):
        paired.add(row.group(), *(board.count(row, prediction) for prediction in predictions))
    return paired.estimate(board.scores)["accuracy"]


@click.command(help=__doc__)
@click.argument("runs", nargs=-1, required=True)
@click.option("--train", required=True)
@click.option("--dev", help="Default: held out from --train.")
@click.option("--test", help="Default: train only, and print each run's dev scores.")
@click.option("--work", required=True, type=Path, help="A folder for the models.")
@click.option("--encoder", default="minilm")
@click.option("--epochs", type=int)
def main(runs, test, work, **options):
    logging.basicConfig(format="%(message)s")
    logging.getLogger("arnlu").setLevel(logging.INFO)
    models = {}
    for run in runs:
        method, _, assignments = run.partition(":")
        settings = dict(assignment.split("=") for assignment in assignments.split(",") if assignment)
        models[run] = model = arnlu.train(out=work / run, method=method, settings=settings, resume=True, **options)
        account = model.manifest.training
        click.echo(f"{run}: dev {account['history'][account['kept_epoch'] - 1]['dev']}", err=True)
    if test is None:
        return
    rows = list(read_rows(test))
    click.echo(
        f"| method | gold accuracy | ASR accuracy | ASR macro F1 | ASR accuracy over `{runs[0]}` |\n{'|---' * 5}|"
    )
    for run, model in models.items():
        result = arnlu.evaluate(model, test)
        gain = "" if run == runs[0] else asr_gain(rows, model, models[runs[0]])
        click.echo(
            f"| `{run}` | {result.gold['accuracy']} | {result.asr['accuracy']} | {result.asr['macro_f1']} | {gain} |"
        )


if __name__ == "__main__":
    main()
