"""German and Chinese, with no option that names the language or an encoder.

    python benchmarks/languages.py intents DATA/massive-de OUT [--task joint] [--epochs 2]
    python benchmarks/languages.py places DATA/catslu-map OUT [--epochs 4]
    python benchmarks/languages.py text DATA/catslu-map

Each folder has train.jsonl.gz, and dev.jsonl.gz, which is the test set. Models are trained into OUT, where a finished
one is used again. `places` compares the default with gold-only training on real ASR text, without and with the
ontology's lists. `text` needs no model: it measures transfer, `correct` and simulated errors.
"""

import gzip
import json
import time
from pathlib import Path

import click

import arnlu
from arnlu import _core
from arnlu.records import read_rows
from arnlu.training.data import Data
from arnlu.training.settings import resolve
from arnlu.values.given import GivenLists


@click.group(help=__doc__)
def main():
    pass


def trained(data, folder, **options):
    started = time.process_time()
    model = arnlu.train(data / "train.jsonl.gz", folder, resume=folder.exists(), progress=False, **options)
    training = model.manifest.training
    click.echo(
        f"{folder.name}: language {model.language}, encoder {model.manifest.encoder}, "
        f"{training['history'][-1]['steps']} steps, {(time.process_time() - started) / 60:.1f} CPU minutes"
    )
    return model


@main.command()
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.option("--task", default="intent")
@click.option("--epochs", type=int)
def intents(data, out, task, epochs):
    model = trained(data, out / f"{data.name}-{task}", task=task, epochs=epochs)
    click.echo(arnlu.evaluate(model, data / "dev.jsonl.gz"))


def ontology_lists(data, labels):
    """A label is an act and a slot. A slot has its values, or the name of a list that several share."""
    ontology = json.loads(gzip.decompress((data / "ontology.json.gz").read_bytes()))
    slots = {label: ontology["slots"].get(label.partition("-")[2]) for label in labels}
    return {label: ontology[values] if isinstance(values, str) else values for label, values in slots.items() if values}


def refitted(model, data, lists):
    """The same network, with the steps after it fitted as training with these lists would fit them."""
    rows = Data(data / "train.jsonl.gz", None, resolve({"task": "ner"}), None)
    fitted = model.with_lists(lists)
    fitted.pipeline.fit(rows.train_rows, rows.dev_rows, {"language": model.language}, GivenLists(lists))
    return fitted


@main.command()
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.option("--epochs", type=int)
def places(data, out, epochs):
    for method in "default", "gold":
        model = trained(data, out / f"{data.name}-{method}", task="ner", method=method, epochs=epochs)
        lists = ontology_lists(data, model.manifest.schema["types"])
        for name, scored in (
            (method, model),
            (f"{method}, ontology at prediction", model.with_lists(lists)),
            (f"{method}, resolver fitted with the ontology", refitted(model, data, lists)),
        ):
            scores = arnlu.evaluate(scored, data / "dev.jsonl.gz").asr
            click.echo(f"{name}: value F1 {scores['value_f1']}, label F1 {scores['label_f1']}")


def homophone_share(rows):
    """Of the characters that were replaced, those that kept their pinyin."""
    aligned = arnlu.align_words([row["text"] for row in rows], [row["asr"] for row in rows], normalise=True)
    pairs = [(word.reference, word.hypothesis) for words in aligned for word in words if word.edit == "S"]
    sounds = [[_core.pinyin(ord(word[0])) for word in pair] for pair in pairs]
    sounds = [pair for pair in sounds if all(pair)]
    return sum(said == heard for said, heard in sounds) / len(sounds)


@main.command()
@click.argument("data", type=Path)
@click.option("--split", default="dev")
def text(data, split):
    rows = [row.fields for row in read_rows(data / f"{split}.jsonl.gz") if "(" not in row.fields["text"]]
    for name, language in ("by pinyin", None), ("by characters", "ja"):
        aligned = arnlu.align(rows, language=language)
        kept, dropped = (sum(len(row[field]) for row in aligned) for field in ("asr_entities", "dropped"))
        mended = arnlu.correct(rows, vocabulary=ontology_lists(data, ["-poi名称"])["-poi名称"], language=language)
        rates = (arnlu.wer(given, normalise=True).wer for given in (rows, mended))
        click.echo(
            f"{name}: {kept:,} of {kept + dropped:,} entities kept; CER {{:.1%}}, corrected {{:.1%}}".format(*rates)
        )
    simulated = arnlu.noise([{"text": row["text"]} for row in rows])
    click.echo(
        f"homophones among substitutions: real {homophone_share(rows):.0%}, simulated {homophone_share(simulated):.0%}"
    )


if __name__ == "__main__":
    main()
