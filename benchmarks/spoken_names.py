"""The spoken-DST paper's own task: DSTC11's test dialogues, with their new names, in a voice that training never heard.

    python benchmarks/spoken_names.py DATA/multiwoz --work DIR --tracker TRACKER --dialogues 50 cascade biased

TRACKER is a text tracker trained on MultiWOZ's training rows. The runs are:

    cascade     Whisper as it is, and then the tracker
    biased      the same, with a list of names that biases Whisper and that values are snapped to
    end-to-end  a tracker that listens, trained from TRACKER on training dialogues that another voice spoke

The list has every name of the whole test file, as an application's database would, and as many others from values.json.
Audio, models and predictions are kept in DIR and reused. Needs arnlu-piper.
"""

import logging
import random
from pathlib import Path

import click
import msgspec
from spoken_dialogues import gain, spoken

import arnlu
from arnlu.records import read_rows
from arnlu.records.dialogues import DONT_CARE, count_values, state_of

TRAINING_VOICE, TEST_VOICE = "piper:en_US-ljspeech-medium", "piper:en_US-john-medium"
NAME_SLOTS = "name", "departure", "destination"


def write_names(corpus, path):
    counts = count_values(map(state_of, read_rows(corpus / "dstc11-test.jsonl.gz")))
    others = msgspec.json.decode((corpus / "values.json").read_bytes())
    lists = {}
    for slot in sorted(slot for slot in counts if slot.endswith(NAME_SLOTS)):
        names = sorted(counts[slot].keys() - {DONT_CARE})
        lists[slot] = names + (random.Random(0).sample(others[slot], len(names)) if slot in others else [])
    path.write_bytes(msgspec.json.encode(lists))
    return str(path)


@click.command(help=__doc__)
@click.argument("corpus", type=Path)
@click.argument("runs", nargs=-1, type=click.Choice(["cascade", "biased", "end-to-end"]))
@click.option("--work", required=True, type=Path)
@click.option("--tracker", required=True)
@click.option("--asr", default="whisper:openai/whisper-base")
@click.option("--dialogues", type=int, help="For testing. Default: all.")
@click.option("--training-dialogues", default=1000, help="For the end-to-end run.")
@click.option("--epochs", default=4, help="Likewise.")
def main(corpus, runs, work, tracker, asr, dialogues, training_dialogues, epochs):
    logging.basicConfig(format="%(message)s")
    logging.getLogger("arnlu").setLevel(logging.INFO)
    test = spoken(corpus / "dstc11-test.jsonl.gz", dialogues, work / "audio", TEST_VOICE)

    def outcome(run):
        if run == "gold text":
            return arnlu.load(tracker).predict(test)
        if run == "end-to-end":
            train = spoken(corpus / "train.jsonl.gz", training_dialogues, work / "audio", TRAINING_VOICE)
            settings = {"task": "dst", "encoder": "whisper", "text_model": tracker, "dev_share": 0}
            settings["text_learning_rate"] = 1e-4  # TRACKER has learnt from far more dialogues than are spoken
            return arnlu.train(train, work / run, epochs=epochs, resume=True, settings=settings).predict(test)
        settings = {"snap": write_names(corpus, work / "names.json")} if run == "biased" else {"bias": False}
        return arnlu.load(tracker, asr=asr, language="en", settings=settings).predict(test)

    results = {}
    click.echo(f"| {len(test):,} turns | WER | JGA | change | share lost |\n|---|---|---|---|---|")
    for run in ["gold text", *runs]:
        recogniser = f"-{Path(asr).name}" if run in ("cascade", "biased") else ""
        if not (path := work / f"{run}{recogniser}-{len(test)}.json").exists():
            path.write_bytes(msgspec.json.encode(outcome(run)))
        rows = results[run] = msgspec.json.decode(path.read_bytes())
        wer = f"{arnlu.wer(rows, normalise=True).wer:.1%}" if "asr" in rows[0] else ""
        jga, gold_jga = (arnlu.score(scored)["jga"] for scored in (rows, results["gold text"]))
        change = gain(rows, results["gold text"])
        click.echo(f"| {run} | {wer} | {jga} | {change} | {1 - jga.value / gold_jga.value:.0%} |")


if __name__ == "__main__":
    main()
