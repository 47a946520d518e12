"""Trains methods on one data set, and prints their scores as Markdown tables, one for each test file.

    python benchmarks/accuracy.py --train T --test F --work DIR gold default paper:margin=0.2

A run is a method, with settings after a colon if it has any. Finished runs and their predictions are reused, and
stopped runs are resumed. The last column is each run's gain over the first, in the first column's score.
"""

import hashlib
import logging
from pathlib import Path
from urllib.parse import quote

import click
import msgspec

import arnlu
from arnlu.evaluation.metrics.bootstrap import PairedTally, Tally
from arnlu.evaluation.metrics.score import Scoreboard
from arnlu.records import read_rows


def predictions(model, folder, rows, labelled):
    """Kept in the model's folder, since some take longer to make than a model does to load."""
    key = hashlib.sha256(msgspec.json.encode([labelled, [row.fields for row in rows]])).hexdigest()[:16]
    path = folder / f"predictions-{key}.json"
    if not path.exists():
        predict = model.pipeline.predict_labelled if labelled else model.pipeline.predict
        path.write_bytes(msgspec.json.encode(predict(rows)))
    return msgspec.json.decode(path.read_bytes())


def table_row(counts, rows, board, columns, baseline):
    """`counts` and `baseline` hold each row's counts, by the text that was read."""
    scores = {}
    for side, row_counts in counts.items():
        tally = Tally()
        for row, count in zip(rows, row_counts, strict=True):
            tally.add(row.group(), count)
        scores[side] = board.summarise(tally)
    cells = [(scores[side].by_label[label[0]] if label else scores[side])[metric] for side, metric, *label in columns]
    if counts is baseline:
        return [*cells, ""]
    side, metric, *_ = columns[0]
    paired = PairedTally()
    for row, *both in zip(rows, counts[side], baseline[side], strict=True):
        paired.add(row.group(), *both)
    return [*cells, paired.estimate(board.scores)[metric]]


@click.command(help=__doc__)
@click.argument("runs", nargs=-1, required=True)
@click.option("--train", required=True)
@click.option("--dev", help="Default: held out from --train.")
@click.option("--test", "tests", multiple=True, help="Default: train only, and print each run's dev scores.")
@click.option("--columns", default="asr:accuracy,gold:accuracy,asr:macro_f1", help="Each is TEXT:METRIC[:LABEL].")
@click.option("--work", required=True, type=Path, help="A folder for the models.")
@click.option("--task", default="intent")
@click.option("--encoder")
@click.option("--epochs", type=int)
@click.option("--minutes", type=float)
def main(runs, tests, columns, work, **options):
    logging.basicConfig(format="%(message)s")
    logging.getLogger("arnlu").setLevel(logging.INFO)
    folders, models = {run: work / quote(run, ":=,") for run in runs}, {}
    for run, folder in folders.items():
        method, _, assignments = run.partition(":")
        settings = dict(assignment.split("=") for assignment in assignments.split(",") if assignment)
        if (folder / "arnlu.json").exists():
            models[run] = arnlu.load(folder)
        else:
            models[run] = arnlu.train(out=folder, method=method, settings=settings, resume=True, **options)
        account = models[run].manifest.training
        kept = account["history"][account["kept_epoch"] - 1]
        click.echo(f"{run}: epoch {kept['epoch']}, {kept['steps']} steps, dev {kept['dev']}", err=True)
    names, columns = columns.split(","), [column.split(":") for column in columns.split(",")]
    labelled = any(column[1] == "jga_true_previous" for column in columns)
    for test in tests:
        rows = list(read_rows(test))
        sides = {side: rows if side == "asr" else [row.reading("gold") for row in rows] for side, *_ in columns}
        click.echo(f"\n{test}\n| method | {' | '.join(names)} | gain |\n{'|---' * (len(names) + 2)}|")
        counts = {}
        for run, model in models.items():
            board = Scoreboard(model.task.predicts)
            counts[run] = {
                side: list(map(board.count, side_rows, predictions(model, folders[run], side_rows, labelled)))
                for side, side_rows in sides.items()
            }
            cells = table_row(counts[run], rows, board, columns, counts[runs[0]])
            click.echo(f"| `{run}` | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
