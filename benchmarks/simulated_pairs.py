"""How like a recogniser its learnt errors are, on rows that they were not learnt from.

    python benchmarks/simulated_pairs.py TRAIN TEST [--halves DIR]

With --halves, it also writes TRAIN's halves for `arnlu compare`: first.jsonl, to learn errors from; and the second
half as real.jsonl and, without its ASR text, as clean.jsonl.
"""

import json
from pathlib import Path

import click

import arnlu
from arnlu.records import read_rows


def describe(name, rows):
    texts = ([row[field] for row in rows] for field in ("text", "asr"))
    aligned = arnlu.align_words(*texts, normalise=True)
    errors = aligned.counts[:, 1:]
    bursts = [
        run
        for bounds in zip(aligned.bounds, aligned.bounds[1:], strict=False)
        for run in aligned.edits[slice(*bounds)].split(b"=")
        if run
    ]
    shares = " / ".join(f"{100 * share:.0f}" for share in errors.sum(0) / errors.sum())
    right = 100 * (errors.sum(1) == 0).mean()
    click.echo(f"| {name} | {100 * aligned.wer:.1f} | {shares} | {errors.sum() / len(bursts):.2f} | {right:.0f} |")


@click.command(help=__doc__)
@click.argument("train")
@click.argument("test")
@click.option("--halves", type=Path)
def main(train, test, halves):
    real = [row.fields for row in read_rows(test)]
    rate = arnlu.wer(real, normalise=True).wer
    click.echo("| | WER | S / D / I | errors in a burst | rows right |\n|---|---|---|---|---|")
    describe("real", real)
    describe("learnt", arnlu.noise(real, learn_from=train, wer=rate, restyle=0))
    describe("general", arnlu.noise(real, wer=rate, restyle=0))
    if halves:
        rows = [row.fields for row in read_rows(train)]
        clean = [{name: value for name, value in row.items() if name != "asr"} for row in rows[1::2]]
        halves.mkdir(parents=True, exist_ok=True)
        for name, half in {"first": rows[::2], "real": rows[1::2], "clean": clean}.items():
            (halves / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in half))


if __name__ == "__main__":
    main()
