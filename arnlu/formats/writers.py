"""Records as files for other trainers."""

import csv
import io
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

import msgspec

from arnlu.alignment.mentions import Marked, labels_of, touching, word_spans
from arnlu.formats.table import FORMULA
from arnlu.records import Row

_TOKEN = re.compile(r"\S+")


def as_json_lines(rows: Iterable[Row], notes: Counter[str]) -> Iterator[bytes]:
    return (msgspec.json.encode(row.fields) + b"\n" for row in rows)


def _tagged(marked: Marked, notes: Counter[str]) -> tuple[list[str], list[str]]:
    """Words and runs of punctuation, cut at entities' edges, and their BIO tags. Where two overlap, the wider wins."""
    text = marked.text
    edges = (edge for span in (*word_spans(text), *(each[:2] for each in marked.mentions)) for edge in span)
    cuts = sorted({0, len(text), *edges})
    spans = [found.span() for start, end in pairwise(cuts) for found in _TOKEN.finditer(text, start, end)]
    tags = ["O"] * len(spans)
    for mention in sorted(marked.mentions, key=lambda mention: mention.start - mention.end):
        first, last = touching(spans, mention.start, mention.end)
        if set(tags[first:last]) != {"O"}:
            notes["entities that overlap a wider one or hold no token, left out of the tags"] += 1
            continue
        label = "_".join(mention.label.split())
        tags[first:last] = [f"B-{label}", *[f"I-{label}"] * (last - first - 1)]
    return [text[start:end] for start, end in spans], tags


def _labelled(row: Row) -> Marked:
    """The ASR text with its transferred labels, or the gold text where there is no other."""
    gold, asr = labels_of(row)
    marked = asr or gold
    assert marked
    return marked


def as_conll(rows: Iterable[Row], notes: Counter[str]) -> Iterator[bytes]:
    for row in rows:
        tokens, tags = _tagged(_labelled(row), notes)
        notes["rows with no token, left out"] += not tokens
        if tokens:
            yield "".join([*map("{}\t{}\n".format, tokens, tags), "\n"]).encode()


def _cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else msgspec.json.encode(value).decode()
    return f"'{value}" if FORMULA.match(value) else value


def as_csv(rows: Iterable[Row], notes: Counter[str]) -> Iterator[bytes]:
    """Every field is a column, and labelled rows gain `tokens` and `tags`. The header is known only at the end."""
    names: dict[str, None] = {}
    with tempfile.TemporaryFile() as spool:
        for row in rows:
            fields = dict(row.fields)
            if fields.get("entities") is not None or fields.get("asr_entities"):
                fields |= zip(("tokens", "tags"), map(" ".join, _tagged(_labelled(row), notes)), strict=True)
            names |= dict.fromkeys(fields)
            spool.write(msgspec.json.encode(fields) + b"\n")
        spool.seek(0)
        yield _line(names)
        yield from (_line(map(msgspec.json.decode(line).get, names)) for line in spool)


def _line(values: Iterable[object]) -> bytes:
    line = io.StringIO()
    # All in quotes: a spreadsheet that parts cells at semicolons would otherwise find a formula inside one.
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_cell, values))
    return line.getvalue().encode()


WRITERS = {"jsonl": as_json_lines, "conll": as_conll, "csv": as_csv}
