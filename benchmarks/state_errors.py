"""Scores trackers, and sorts their mistakes by kind and by where the right value could be read.

    python benchmarks/state_errors.py DATA/multiwoz/dev.jsonl.gz --values DATA/multiwoz/values.json TRACKER...

With --values, the rows' names and times are replaced first, as DSTC11 did to its test set. A mistake is counted at the
turn that makes it, and weighed by the turns for which it stays in the state.
"""

from collections import Counter
from pathlib import Path
from random import Random

import click

import arnlu
from arnlu.records import read_rows
from arnlu.records.dialogues import DONT_CARE, in_dialogues, state_of
from arnlu.tasks.dst.replacement import mentions, replace_values


def where_said(value, rows):
    """`rows` are the dialogue so far."""
    *earlier, row = rows
    if value == DONT_CARE:
        return "dontcare"
    if mentions(row.model_input().lower(), value):
        return "by the user"
    if mentions(row.fields.get("agent", "").lower(), value):
        return "by the agent"
    if earlier and value in state_of(earlier[-1]).values():
        return "in the state"
    texts = (f"{other.fields.get('agent', '')} {other.model_input()}".lower() for other in earlier)
    return "earlier" if any(mentions(text, value) for text in texts) else "in other words, or never"


def mistakes(rows, states):
    """For each wrong slot of each turn: its kind, where its value was said, the slot, and the row that began it."""
    for indices in in_dialogues(rows):
        begun = {}
        for turn, index in enumerate(indices):
            right, found = state_of(rows[index]), states[index]
            for slot in sorted(right.keys() | found.keys()):
                label, answer = right.get(slot), found.get(slot)
                if label != answer:
                    kind = "unset" if answer is None else "not asked for" if label is None else "wrong value"
                    source = where_said(label or answer, [rows[other] for other in indices[: turn + 1]])
                    yield begun.setdefault((slot, label, answer), (kind, source, slot, index))


@click.command(help=__doc__)
@click.argument("path")
@click.argument("trackers", nargs=-1, required=True, type=Path)
@click.option("--values", help="Lists to replace the rows' values from.")
@click.option("--every", default=1, help="Keep one dialogue in this many.")
@click.option("--precision", default="auto")
def main(path, trackers, values, every, precision):
    rows = list(read_rows(path))
    if values:
        rows = replace_values(rows, 1, values, {}, Random(0))
    rows = [rows[index] for indices in in_dialogues(rows)[::every] for index in indices]
    for folder in trackers:
        model = arnlu.load(folder, settings={"precision": precision})
        found = model.pipeline.predict(rows)
        scores = arnlu.score([{**row.fields, "prediction": answer} for row, answer in zip(rows, found, strict=True)])
        counts = Counter(mistake[:2] for mistake in mistakes(rows, [answer["state"] for answer in found]))
        click.echo(
            f"\n{folder}: JGA {scores['jga']} on {len(rows):,} turns\n| mistake | value said | share |\n|---|---|---|"
        )
        for (kind, source), count in sorted(counts.items()):
            click.echo(f"| {kind} | {source} | {count / counts.total():.1%} |")


if __name__ == "__main__":
    main()
