"""What a tracker gains from the recogniser's lists, and what they cost it.

python benchmarks/list_reading.py DATA/dstc2/dev.jsonl.gz TRACKER
"""

import time

import click
from spoken_dialogues import gain

import arnlu
from arnlu.records import read_rows, with_fields

HIDDEN = {"first hypothesis": ("nbest", "asr_scores"), "whole list": (), "gold text": ("asr", "nbest", "asr_scores")}


@click.command(help=__doc__)
@click.argument("path")
@click.argument("tracker")
@click.option("--precision", default="auto")
def main(path, tracker, precision):
    model, results = arnlu.load(tracker, settings={"precision": precision}), {}
    click.echo("| reads | JGA | gain | CPU seconds |\n|---|---|---|---|")
    for name, hidden in HIDDEN.items():
        rows = [with_fields(row.fields, dict.fromkeys(hidden)) for row in read_rows(path)]
        model.predict(rows[:1])
        started = time.process_time()
        results[name] = predicted = model.predict(rows)
        seconds = time.process_time() - started
        jga, gained = arnlu.score(predicted)["jga"], gain(predicted, results["first hypothesis"])
        click.echo(f"| {name} | {jga} | {gained} | {seconds:.0f} |")


if __name__ == "__main__":
    main()
