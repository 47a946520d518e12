"""Searches AR-BINDER's two weights on rows held out of Snips' training file.

    python benchmarks/ar_binder_weights.py DATA OUT [--seeds 3] [--all-intents]

It first prints how hard each term pulls on the encoder before any training. Run it again to resume.
"""

import argparse
from pathlib import Path
from statistics import fmean

import torch

import arnlu
from arnlu.encoders.text import MiniLm
from arnlu.records import read_rows
from arnlu.tasks.ner.settings import NerSettings
from arnlu.tasks.ner.task import NerTask

INTENTS = {"PlayMusic", "GetWeather"}  # one full of names and one of common words; a run then takes about a minute
EXTRA_DEV_ROWS = 300
WEIGHTS = [(0.4, 0), (40, 0), (0.4, 0.6), (4, 6), (40, 60)]
METHODS = ["gold", "both", *(f"paper:sentence_weight={sentence},span_weight={span}" for sentence, span in WEIGHTS)]


def split(rows, all_intents):
    """Every tenth row is a dev row. Two intents leave few of those, so they get some more."""
    train, dev = [], []
    for number, row in enumerate(rows, 1):
        if all_intents or row.fields["intent"] in INTENTS:
            (train if number % 10 else dev).append(row.fields)
    extra = 0 if all_intents else EXTRA_DEV_ROWS
    return train[extra:], dev + train[:extra]


def gradient_norms(rows, batches=4, batch_size=32):
    """Of each term at a weight of 1, on the text encoder's layers."""
    torch.manual_seed(0)
    settings = NerSettings(sentence_weight=1, span_weight=1)
    examples = NerTask.examples(rows[: batches * batch_size], settings)
    task = NerTask(MiniLm(), settings, NerTask.describe(examples, settings))
    task.begin_training()
    layers, norms = list(task.encoder.model.encoder.parameters()), {}
    for batch in range(batches):
        for name, loss in task.train().losses([example.content for example in examples[batch::batches]]).items():
            gradients = torch.autograd.grad(loss, layers, retain_graph=True)
            norms.setdefault(name, []).append(float(torch.nn.utils.get_total_norm(gradients)))
    return {name: round(fmean(values), 1) for name, values in norms.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--all-intents", action="store_true")
    options = parser.parse_args()
    rows = list(read_rows(options.data / "snips/train.jsonl.gz"))
    print("Gradient norms:", gradient_norms(rows), flush=True)
    train, dev = split(rows, options.all_intents)
    comparison = arnlu.compare(
        METHODS, train, dev, options.out, seeds=options.seeds, task="ner", epochs=2, settings={"dev_share": 0}
    )
    print(comparison.tables(["end_to_end_f1", "span_f1"]))


if __name__ == "__main__":
    main()
