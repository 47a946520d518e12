"""A tracker that listens, trained on real recordings with no transcripts, and tested on others in kitchen noise.

    python benchmarks/coffee_orders.py DATA/barista --work DIR --epochs 14 default default:fusion=layer

A quarter of the recordings are held out, and --fold says which. Each is tested as it is, and with noise at levels from
6 to 24 dB. A run is a method, with settings after a colon. Finished runs are reused, and stopped ones are resumed.
With --phrases, training also reads the benchmark's written orders.

The run `ctc` trains a recogniser instead. The recordings have no transcripts, so it learns the tracker's drafts, and
its word error rate is against those too.
"""

import logging
from pathlib import Path

import click
import numpy as np
import soundfile

import arnlu
from arnlu.audio.augmentation import mixed
from arnlu.audio.writing import write_flac
from arnlu.records import read_rows
from arnlu.tasks.dst.drafts import drafted
from arnlu.training.compare import folder_name, method_choices

FOLDS = 4
DECIBELS = range(6, 25, 3)


def in_noise(rows, noise_path, folder):
    noise, _ = soundfile.read(noise_path, dtype="float32")
    random = np.random.default_rng(0)
    for number, row in enumerate(rows):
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


def with_drafts(rows):
    heard = arnlu.transcribe(rows, asr="whisper:openai/whisper-tiny", language="en")
    return [{**row, "text": drafted(row["asr"], row["state"].values(), "en").text} for row in heard]


@click.command(help=__doc__)
@click.argument("corpus", type=Path)
@click.argument("runs", nargs=-1, required=True)
@click.option("--work", required=True, type=Path)
@click.option("--epochs", type=int)
@click.option("--minutes", type=float)
@click.option("--phrases", is_flag=True)
@click.option("--fold", default=0, type=click.IntRange(0, FOLDS - 1))
@click.option("--recordings", type=int, help="Train on only this many.")
@click.option("--copies", default=2, help="Of each held-out recording, in noise.")
@click.option("--precision", default="auto", help="In testing.")
def main(corpus, runs, work, phrases, fold, recordings, copies, precision, **length):
    logging.basicConfig(format="%(message)s")
    logging.getLogger("arnlu").setLevel(logging.INFO)
    rows = [{**row.fields, "audio": str(corpus / row.fields["audio"])} for row in read_rows(corpus / "dev.jsonl.gz")]
    work /= f"fold-{fold}" + (f"-{recordings}" if recordings else "") + ("-phrases" if phrases else "")
    click.echo("| run | steps | score | as recorded | in kitchen noise |\n|---|---|---|---|---|")
    for run in runs:
        settings, labelled, metric = method_choices(run, {}), rows, "jga"
        if settings["method"] == "ctc":
            settings, labelled, metric = settings | {"task": "ctc", "method": "default"}, with_drafts(rows), "wer"
        else:
            settings = {"task": "dst", "encoder": "whisper"} | settings
        held_out = labelled[fold::FOLDS]
        train = [row for index, row in enumerate(labelled) if index % FOLDS != fold][:recordings]
        train += written_orders(corpus / "train.jsonl.gz") if phrases else []
        folder = work / folder_name(run)
        if not (folder / "arnlu.json").exists():
            arnlu.train(train, folder, resume=True, settings=settings, **length)
        model = arnlu.load(folder, settings={"precision": precision})
        tests = held_out, list(in_noise(held_out * copies, corpus / "kitchen.ogg", work / "noisy"))
        scores = [arnlu.evaluate(model, test).audio[metric] for test in tests]
        steps = model.manifest.training["history"][-1]["steps"]
        click.echo(f"| `{run}` | {steps:,} | {metric} | {scores[0]} | {scores[1]} |")


if __name__ == "__main__":
    main()
