"""What unlabelled ASR text adds to a few labelled rows of clean text.

    python benchmarks/unlabelled.py PAIRS WORK [--task ner] [--labelled 140] [--unlabelled 2000] [--teacher ENCODER]

The rows of PAIRS, which need `text`, `asr` and labels, are shuffled and cut in three. The labelled part loses its ASR
text, the unlabelled part keeps nothing else, and the third is the test. Runs that WORK already holds are only scored.
"""

import random
from pathlib import Path

import click
import numpy as np

import arnlu
from arnlu.records import read_rows

TEST_ROWS = 1500
RESAMPLES = 1000


def split(path, labelled, unlabelled):
    rows = list({row.fields["text"]: row.fields for row in read_rows(path)}.values())
    random.Random(0).shuffle(rows)
    test, rest = rows[:TEST_ROWS], rows[TEST_ROWS:]
    clean = [{name: row[name] for name in ("text", "intent", "entities") if name in row} for row in rest[:labelled]]
    return clean, [{"asr": row["asr"]} for row in rest[labelled : labelled + unlabelled]], test


def counts(model, test):
    """For each row on its ASR text: its right answers twice, and its answers and labels. Their ratio is the F1."""
    predictions = [row["prediction"] for row in model.predict({"asr": row["asr"]} for row in test)]
    if "entities" not in model.task.predicts:
        return np.array([(found["intent"] == row["intent"], 1) for row, found in zip(test, predictions, strict=True)])
    table = []
    for row, found in zip(arnlu.align(test), predictions, strict=True):
        wanted, given = (
            {(entity["start"], entity["end"], entity["label"]) for entity in entities}
            for entities in (row["asr_entities"], found["entities"])
        )
        table.append((2 * len(wanted & given), len(row["entities"]) + len(given)))
    return np.array(table)


def resampled_scores(table):
    """The score of all rows, and then those of resamples, which are the same for every model."""
    weights = np.random.default_rng(0).multinomial(len(table), [1 / len(table)] * len(table), RESAMPLES)
    right, possible = np.vstack([table.sum(0), weights @ table]).T
    return 100 * right / possible


def with_interval(scores):
    low, high = np.percentile(scores[1:], [2.5, 97.5])
    return f"{scores[0]:.1f} [{low:.1f}, {high:.1f}]"


@click.command(help=__doc__)
@click.argument("pairs")
@click.argument("work", type=Path)
@click.option("--task", type=click.Choice(["intent", "ner"]), default="intent")
@click.option("--labelled", default=140)
@click.option("--unlabelled", default=2000)
@click.option("--epochs", type=int)
@click.option("--teacher", help="An encoder for a larger teacher, such as hf:sentence-transformers/all-mpnet-base-v2.")
def main(pairs, work, task, labelled, unlabelled, epochs, teacher):
    clean, heard, test = split(pairs, labelled, unlabelled)
    all_scores = []

    def run(name, rows, **settings):
        settings = {"task": task, "dev_share": 0, **({"epochs": epochs} if epochs else {}), **settings}
        model = arnlu.train(rows, work / name, settings=settings, resume=True, progress=False)
        all_scores.append(scores := resampled_scores(counts(model, test)))
        steps = model.manifest.training["history"][-1]["steps"]
        click.echo(f"| {name} | {steps} | {with_interval(scores)} | {with_interval(scores - all_scores[0])} |")
        return model

    click.echo("| run | steps | on ASR text | gain |\n|---|---|---|---|")
    first = run("labelled", clean)
    run("self-taught", clean + heard, teacher=str(first.folder))  # as it would be with no `teacher`, but sooner
    run("labelled-longer", clean, epochs=3 * first.manifest.training["settings"]["epochs"])
    if teacher:
        large = run("large", clean, encoder=teacher)
        run("taught-by-large", clean + heard, teacher=str(large.folder))


if __name__ == "__main__":
    main()
