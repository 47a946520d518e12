"""A tracker that listens, trained on real recordings with no transcripts, and tested on others in kitchen noise.

    python benchmarks/coffee_orders.py DATA/barista --work DIR --epochs 60 default default:augment=false

A quarter of the recordings are held out. Each is tested as it is, and at two noise levels from 6 to 24 dB.
A run is a method, with settings after a colon. Finished runs are reused, and stopped ones are resumed. With --phrases,
training also reads the benchmark's written orders.

The run `ctc` trains a recogniser instead. The recordings have no transcripts, so it learns those of whisper-small, and
its word error rate is against those too.
"""

import logging
from pathlib import Path
from urllib.parse import quote

import click
import numpy as np
import soundfile

import arnlu
from arnlu.audio.augmentation import mixed
from arnlu.audio.writing import write_flac
from arnlu.records import read_rows

HELD_OUT_EVERY = 4
DECIBELS = range(6, 25, 3)
NOISY_COPIES = 2


def in_noise(rows, noise_path, folder):
    noise, _ = soundfile.read(noise_path, dtype="float32")
    random = np.random.default_rng(0)
    for number, row in enumerate(rows * NOISY_COPIES):
        speech, rate = soundfile.read(row["audio"], dtype="float32")
        start = random.integers(len(noise) - len(speech))
        samples = mixed(speech, noise[start : start + len(speech)], rate, DECIBELS[number % len(DECIBELS)])
        write_flac(path := folder / f"{number}.flac", 0.5 * samples / np.abs(samples).max(), rate)
        yield {**row, "audio": str(path), "dialogue": number, "group": row["id"]}


def written_orders(path):
    for row in read_rows(path):
        text = row.fields["text"]
        state = {entity["label"]: text[entity["start"] : entity["end"]] for entity in row.fields["entities"]}
        yield {"dialogue": row.fields["id"], "turn": 0, "text": text, "state": state}


@click.command(help=__doc__)
@click.argument("corpus", type=Path)
@click.argument("runs", nargs=-1, required=True)
@click.option("--work", required=True, type=Path)
@click.option("--epochs", type=int)
@click.option("--minutes", type=float)
@click.option("--phrases", is_flag=True)
def main(corpus, runs, work, phrases, **length):
    logging.basicConfig(format="%(message)s")
    logging.getLogger("arnlu").setLevel(logging.INFO)
    rows = [{**row.fields, "audio": str(corpus / row.fields["audio"])} for row in read_rows(corpus / "dev.jsonl.gz")]
    click.echo("| run | steps | score | as recorded | in kitchen noise |\n|---|---|---|---|---|")
    for run in runs:
        method, _, assignments = run.partition(":")
        settings = {"task": "dst", "method": method, "encoder": "whisper"}
        labelled, metric = rows, "jga"
        if method == "ctc":
            heard = arnlu.transcribe(rows, asr="whisper:openai/whisper-small", language="en")
            labelled = [{**row, "text": other["asr"]} for row, other in zip(rows, heard, strict=True)]
            settings, metric = {"task": "ctc"}, "wer"
        settings |= dict(assignment.split("=") for assignment in assignments.split(",") if assignment)
        held_out = labelled[::HELD_OUT_EVERY]
        train = [row for index, row in enumerate(labelled) if index % HELD_OUT_EVERY]
        train += written_orders(corpus / "train.jsonl.gz") if phrases else []
        folder = work / (quote(run, ":=,") + "+phrases" * phrases)
        if (folder / "arnlu.json").exists():
            model = arnlu.load(folder)
        else:
            model = arnlu.train(train, folder, resume=True, settings=settings, **length)
        tests = held_out, list(in_noise(held_out, corpus / "kitchen.ogg", work / "noisy"))
        scores = [arnlu.evaluate(model, test).audio[metric] for test in tests]
        steps = model.manifest.training["history"][-1]["steps"]
        click.echo(f"| `{run}` | {steps:,} | {metric} | {scores[0]} | {scores[1]} |")


if __name__ == "__main__":
    main()
