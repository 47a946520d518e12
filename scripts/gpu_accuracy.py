"""Checks that real MiniLM learns intents as well on the GPU as on the CPU. gpu_check.sh runs it."""

import gzip
import json
import random
import tempfile
from pathlib import Path

import click
import torch

import arnlu
from arnlu.encoders.text import MiniLm
from arnlu.records import read_rows

ROWS = {"train": 4000, "test": 2000}
EPOCHS = 3
MOST_ACCURACY_LOST = 0.02  # the devices draw different dropout masks, so their runs differ as two seeds do
LEAST_AGREEMENT = 0.98


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("train")
@click.argument("test")
@click.argument("folder", type=Path)
def pack(train: str, test: str, folder: Path) -> None:
    """Write MiniLM in fp16, and a sample of the rows of TRAIN and TEST, to FOLDER."""
    encoder = MiniLm()
    encoder.model.half().save_pretrained(folder)
    encoder.tokenizer.save_pretrained(folder)
    for name, source in (("train", train), ("test", test)):
        rows = [row.fields for row in read_rows(source)]
        with gzip.open(folder / f"{name}.jsonl.gz", "wt") as file:
            for row in random.Random(0).sample(rows, min(ROWS[name], len(rows))):
                print(json.dumps({field: row[field] for field in ("text", "asr", "intent") if field in row}), file=file)


def predicted_intents(folder: Path, rows: list[dict], device: str) -> list[str]:
    return [row["prediction"]["intent"] for row in arnlu.load(folder, device=device).predict(rows)]


def share_equal(first: list[str], second: list[str]) -> float:
    return sum(left == right for left, right in zip(first, second, strict=True)) / len(first)


@main.command()
@click.argument("folder", type=Path)
@click.option("--tiny", is_flag=True, help="Rehearse on a few rows, with the CPU in the GPU's place.")
def compare(folder: Path, tiny: bool) -> None:
    """Train on each device from what `pack` wrote to FOLDER, and compare."""
    train, test = ([row.fields for row in read_rows(folder / f"{name}.jsonl.gz")] for name in ROWS)
    if tiny:
        train, test = train[:32], test[:32]
    devices = {"GPU": "cpu" if tiny else "cuda", "CPU": "cpu"}
    torch.set_num_threads(min(8, torch.get_num_threads()))  # more only slow so small a model
    labels = [row["intent"] for row in test]
    intents, accuracy = {}, {}
    with tempfile.TemporaryDirectory() as work:
        for name, device in devices.items():
            out, epochs = Path(work, name), 1 if tiny else EPOCHS
            model = arnlu.train(train, out, encoder=f"minilm:{folder}", device=device, epochs=epochs)
            intents[name] = predicted_intents(out, test, device)
            accuracy[name] = share_equal(intents[name], labels)
            training = model.manifest.training
            click.echo(
                f"RESULT MiniLM on {device} in {training['settings']['precision']}: {accuracy[name]:.1%} of "
                f"{len(test):,} rows, after {training['seconds']} s on {len(train):,}"
            )
        agreement = share_equal(predicted_intents(Path(work, "GPU"), test, "cpu"), intents["GPU"])
    click.echo(f"RESULT That first model, opened on the CPU, gives the same intent for {agreement:.1%} of the rows")
    if accuracy["GPU"] < accuracy["CPU"] - MOST_ACCURACY_LOST or agreement < LEAST_AGREEMENT:
        raise click.ClickException("The GPU's model is worse than the CPU's, or answers otherwise on the CPU.")


if __name__ == "__main__":
    main()
