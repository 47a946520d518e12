"""Label transfer: moves `entities` from the gold transcript onto the recogniser's."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from arnlu import _core
from arnlu.alignment.pairs import Batch, BatchLoader, Labels, batch_loaders
from arnlu.alignment.summary import Summary
from arnlu.alignment.threads import map_in_order, thread_count
from arnlu.errors import SettingsError, unknown_name
from arnlu.files import FilePath, open_output
from arnlu.records import Record, Source, edit_line

Rule = Literal["spoken", "paper"]

DEFAULT_MIN_SCORE: Mapping[str, float] = {"spoken": 0.6, "paper": 0.5}
_WRITTEN_FIELDS = ("asr_entities", "dropped")


class _Aligned(NamedTuple):
    batch: Batch
    json: bytes  # a line a row: the file's own line, or an empty object, with the two fields added
    fates: dict[str | int, list[int]]


def align(
    rows: FilePath | Iterable[Mapping[str, Any]],
    *,
    rule: Rule = "spoken",
    language: str = "en",
    min_score: float | None = None,
    threads: int | None = None,
) -> list[Record]:
    """Copies of the rows, with `asr_entities` and `dropped` added. Each entity is in exactly one of the two.

    `language` is a code such as "en" or "zh"; numbers, fillers and spelling are understood in English only.
    Spans that score below `min_score` are dropped. For a file too large to hold in memory, use `align_file`.
    """
    records: list[Record] = []
    decode_lines = msgspec.json.Decoder().decode_lines
    for batch, json, _ in _transfer(rows, rule, language, min_score, threads):
        added = decode_lines(json)
        records += [{**row.fields, **new} for row, new in zip(batch.rows, added, strict=True)] if batch.rows else added
    return records


def align_file(
    source: FilePath,
    output: FilePath,
    *,
    rule: Rule = "spoken",
    language: str = "en",
    min_score: float | None = None,
    threads: int | None = None,
) -> Summary:
    """`align` from one JSON Lines file to another, in constant memory. The rows' own bytes pass through unchanged."""
    summary = Summary()
    totals: dict[str, list[int]] = {}
    with open_output(output) as stream:
        for batch, json, fates in _transfer(source, rule, language, min_score, threads):
            stream.write(json)
            summary.rows += len(batch.pairs)
            summary.rows_without_entities_field += batch.core.unlabelled
            for label, counts in fates.items():
                total = totals.setdefault(str(label), [0] * len(counts))
                total[:] = map(int.__add__, total, counts)
    summary.by_label = {label: Counter(dict(zip(_core.FATES, total, strict=True))) for label, total in totals.items()}
    return summary


def _transfer(
    source: Source, rule: str, language: str, min_score: float | None, threads: int | None
) -> Iterator[_Aligned]:
    if rule not in DEFAULT_MIN_SCORE:
        raise SettingsError(unknown_name("rule", rule, DEFAULT_MIN_SCORE))
    if not (code := re.fullmatch(r"([a-z]{2,3})([-_][a-z0-9]+)*", language.lower())):
        raise SettingsError(f'"{language}" is not a language code.\nGive one such as en, en-GB, de or zh.')
    least = DEFAULT_MIN_SCORE[rule] if min_score is None else min_score
    if not 0 <= least <= 1:
        raise SettingsError(f"The minimum score must be from 0 to 1, not {least}.")
    options = rule == "paper", code[1] in ("en", "eng"), least

    def work(load: BatchLoader) -> _Aligned:
        labels: Labels = {}
        batch = load(labels)
        objects = [b"{}"] * len(batch.rows) or _without_earlier_results(batch)
        json, fates = _core.transfer(batch.core, objects, list(map(msgspec.json.encode, labels)), *options)
        return _Aligned(batch, json, dict(zip(labels, fates, strict=True)))

    return map_in_order(work, batch_loaders(source), thread_count(threads))


def _without_earlier_results(batch: Batch) -> list[bytes]:
    unset = msgspec.UNSET
    return [
        line if pair.asr_entities is unset and pair.dropped is unset else edit_line(line, remove=_WRITTEN_FIELDS)
        for line, pair in zip(batch.lines, batch.pairs, strict=True)
    ]
