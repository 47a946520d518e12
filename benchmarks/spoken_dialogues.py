"""The spoken-DST paper's table on synthetic speech: cascade against end to end, in a voice that was never heard.

    python benchmarks/spoken_dialogues.py DATA/dstc2 --work DIR --text-model TRACKER

TRACKER is a text tracker trained on DSTC2's training rows. It is the cascade's second half, and the end-to-end model's
starting point. The control is the end-to-end model given each turn another turn's audio. Needs arnlu-piper.
"""

import logging
import random
from pathlib import Path

import click

import arnlu
from arnlu.records import read_rows

TRAINING_VOICES, TEST_VOICE = ["piper:en_US-ljspeech-medium", "piper:en_US-john-medium"], "piper:en_GB-cori-high"


def spoken(path, dialogues, folder, voices):
    rows = [{name: value for name, value in row.fields.items() if name != "asr"} for row in read_rows(path)]
    names = list(dict.fromkeys(row["dialogue"] for row in rows))
    chosen = set(random.Random(0).sample(names, len(names))[:dialogues])
    return arnlu.speak([row for row in rows if row["dialogue"] in chosen], folder, tts=voices)


@click.command(help=__doc__)
@click.argument("corpus", type=Path)
@click.option("--work", required=True, type=Path)
@click.option("--text-model", required=True)
@click.option("--dialogues", type=int, help="For training. Default: all.")
@click.option("--test-dialogues", type=int, help="Default: all.")
@click.option("--minutes", type=float, default=30)
@click.option("--method", "methods", multiple=True, default=["default"])
def main(corpus, work, text_model, dialogues, test_dialogues, minutes, methods):
    logging.basicConfig(format="%(message)s")
    logging.getLogger("arnlu").setLevel(logging.INFO)
    train = spoken(corpus / "train.jsonl.gz", dialogues, work / "audio", TRAINING_VOICES)
    test = spoken(corpus / "dev.jsonl.gz", test_dialogues, work / "audio", TEST_VOICE)
    others = random.Random(0).sample(test, len(test))
    shuffled = [{**row, "audio": other["audio"]} for row, other in zip(test, others, strict=True)]
    heard = arnlu.transcribe(test, asr="whisper:openai/whisper-tiny", language="en")
    cascade = arnlu.evaluate(text_model, heard)
    results = {"gold text": cascade.gold, f"cascade, at {arnlu.wer(heard, normalise=True).wer:.0%} WER": cascade.asr}
    for method in methods:
        options = {"task": "dst", "encoder": "whisper", "method": method, "minutes": minutes, "resume": True}
        model = arnlu.train(train, work / method, settings={"text_model": text_model, "dev_share": 0}, **options)
        results[f"end to end, `{method}`"] = arnlu.evaluate(model, test).audio
        results[f"`{method}`, on other turns' audio"] = arnlu.evaluate(model, shuffled).audio
    click.echo(f"{len(train):,} training turns, {len(test):,} test turns")
    click.echo("| | true previous state | predicted |\n|---|---|---|")
    for name, scores in results.items():
        click.echo(f"| {name} | {scores['jga_true_previous']} | {scores['jga']} |")


if __name__ == "__main__":
    main()
