"""The spoken-DST paper's table on synthetic speech: cascade against end to end, in a voice that was never heard.

    python benchmarks/spoken_dialogues.py DATA/dstc2 --work DIR --text-model TRACKER cascade ctc default paper

TRACKER is a text tracker trained on DSTC2's training rows. It is each cascade's second half and each end-to-end model's
starting point. A run is `cascade` (whisper-tiny as it is), `ctc` (a recogniser trained on the spoken turns), or an
end-to-end method; the last two may name an encoder, as in `default:wav2vec2`. The control is the first end-to-end model
given each turn another turn's audio. Finished runs are reused. Needs arnlu-piper.
"""

import logging
import random
from pathlib import Path

import click
import msgspec

import arnlu
from arnlu.evaluation.metrics.bootstrap import PairedTally
from arnlu.evaluation.metrics.score import Scoreboard
from arnlu.records import read_rows

TRAINING_VOICES, TEST_VOICE = ["piper:en_US-ljspeech-medium", "piper:en_US-john-medium"], "piper:en_GB-cori-high"


def spoken(path, dialogues, folder, voices):
    rows = [{name: value for name, value in row.fields.items() if name != "asr"} for row in read_rows(path)]
    names = list(dict.fromkeys(row["dialogue"] for row in rows))
    chosen = set(random.Random(0).sample(names, len(names))[:dialogues])
    return arnlu.speak([row for row in rows if row["dialogue"] in chosen], folder, tts=voices)


def predicted(folder, rows):
    model = arnlu.load(folder)
    predictions = model.pipeline.predict_labelled([row for row, _ in model.heard(read_rows(rows))])
    return [{**row, "prediction": prediction} for row, prediction in zip(rows, predictions, strict=True)]


def gain(rows, baseline):
    board, paired = Scoreboard(["state"]), PairedTally()
    for both in zip(read_rows(rows), read_rows(baseline), strict=True):
        paired.add(both[0].group(), *(board.count(row, row.fields["prediction"]) for row in both))
    return paired.estimate(board.scores)["jga"]


@click.command(help=__doc__)
@click.argument("corpus", type=Path)
@click.argument("runs", nargs=-1)
@click.option("--work", required=True, type=Path)
@click.option("--text-model", required=True)
@click.option("--dialogues", type=int, help="For training. Default: all.")
@click.option("--test-dialogues", type=int, help="Default: all.")
@click.option("--minutes", type=float, default=30)
def main(corpus, runs, work, text_model, dialogues, test_dialogues, minutes):
    logging.basicConfig(format="%(message)s")
    logging.getLogger("arnlu").setLevel(logging.INFO)
    train = spoken(corpus / "train.jsonl.gz", dialogues, work / "audio", TRAINING_VOICES)
    test = spoken(corpus / "dev.jsonl.gz", test_dialogues, work / "audio", TEST_VOICE)
    click.echo(f"{len(train):,} training turns, {len(test):,} test turns")

    def trained(run):
        method, _, encoder = run.partition(":")
        choices = {"task": "dst", "method": method, "text_model": text_model}
        if method == "ctc":
            choices = {"task": "ctc", "method": "gold", "freeze_encoder": True}
        choices |= {"encoder": encoder or "whisper", "minutes": minutes, "dev_share": 0}
        return arnlu.train(train, work / run.replace(":", "-"), resume=True, settings=choices).folder

    def outcome(run):
        if run == "gold text":
            return predicted(text_model, test)
        if run == "cascade":
            return predicted(text_model, arnlu.transcribe(test, asr="whisper:openai/whisper-tiny", language="en"))
        if run.startswith("ctc"):
            return predicted(text_model, arnlu.transcribe(test, asr=f"ctc:{trained(run)}"))
        if run == "control":
            others = random.Random(0).sample(test, len(test))
            rows = [{**row, "audio": other["audio"]} for row, other in zip(test, others, strict=True)]
            return predicted(trained(listening[0]), rows)
        return predicted(trained(run), test)

    listening = [run for run in runs if not run.startswith(("cascade", "ctc"))]
    results = {}
    click.echo("| | WER | true previous state | predicted | gain over the first |\n|---|---|---|---|---|")
    controls = ["control"] if listening else []
    for run in [*runs, *controls, "gold text"] if runs else []:
        if not (path := work / f"{run.replace(':', '-')}.json").exists():
            path.write_bytes(msgspec.json.encode(outcome(run)))
        rows = results[run] = msgspec.json.decode(path.read_bytes())
        wer, scores = f"{arnlu.wer(rows, normalise=True).wer:.1%}" if "asr" in rows[0] else "", arnlu.score(rows)
        click.echo(
            f"| {run} | {wer} | {scores['jga_true_previous']} | {scores['jga']} | {gain(rows, results[runs[0]])} |"
        )


if __name__ == "__main__":
    main()
