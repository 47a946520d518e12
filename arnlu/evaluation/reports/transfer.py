"""`arnlu.align_report`: what label transfer kept and dropped, and the transfers most worth a look."""

import heapq
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from arnlu.alignment.mentions import Mention
from arnlu.alignment.pairs import Entity, Pair
from arnlu.alignment.summary import Summary
from arnlu.alignment.transfer import align_file
from arnlu.evaluation.reports.excerpts import Piece, clipped, excerpts
from arnlu.evaluation.reports.pages import render
from arnlu.parallel.filesets import FileSet, Sources, listed
from arnlu.records.files import FilePath, check_report_path, display_name, open_output

_DOUBTFUL = 60
_DROPS = 30


class _Kept(Entity):
    source: int
    score: float


class _Dropped(msgspec.Struct, gc=False):
    source: int
    reason: str


class _Aligned(Pair):
    id: object = None
    asr_entities: list[_Kept] = []  # noqa: RUF012 (msgspec copies it)
    dropped: list[_Dropped] = []  # noqa: RUF012


class Transfer(msgspec.Struct, frozen=True):
    name: str
    label: str
    score: float | None
    reason: str | None  # why it was dropped
    gold: list[Piece]
    asr: list[Piece]


class TransferReport(msgspec.Struct, frozen=True):
    source: str
    rows: int
    total: dict[str, int]  # entities by fate
    by_label: dict[str, dict[str, int]]
    lowest: list[Transfer]  # of those that were kept
    first_dropped: list[Transfer]


class _Reviewer:
    """Holds only the few rows that will be shown."""

    def __init__(self) -> None:
        self.lowest: list[tuple[float, int, int, _Aligned, _Kept]] = []
        self.dropped: list[Transfer] = []
        self._numbers = count(1)

    def read(self, lines: bytes) -> None:
        for row, number in zip(msgspec.json.Decoder(_Aligned).decode_lines(lines), self._numbers, strict=False):
            for kept in row.asr_entities:
                if kept.score < 1:
                    add = heapq.heappush if len(self.lowest) < _DOUBTFUL else heapq.heappushpop
                    add(self.lowest, (-kept.score, -number, -kept.source, row, kept))
            self.dropped += [_transfer(row, number, drop) for drop in row.dropped[: _DROPS - len(self.dropped)]]


def _transfer(row: _Aligned, number: int, fate: _Kept | _Dropped) -> Transfer:
    entity = (row.entities or [])[fate.source]
    label = str(entity.label)
    name = clipped(f"row {number}" if row.id is None else str(row.id), 80)
    on_gold = [Mention(entity.start, entity.end, label)]
    on_asr = [Mention(fate.start, fate.end, label)] if isinstance(fate, _Kept) else []
    gold, asr = excerpts((row.text, row.asr), [on_gold, on_asr], entity.start)
    if isinstance(fate, _Kept):
        return Transfer(name, clipped(label, 80), score=fate.score, reason=None, gold=gold, asr=asr)
    return Transfer(name, clipped(label, 80), score=None, reason=fate.reason, gold=gold, asr=asr)


def align_report(source: Sources, output: FilePath, report: FilePath, **options: Any) -> Summary:
    """Transfer labels as `align_file` does, and write a page that shows what was kept and dropped.

    Args:
        source: A JSON Lines file of rows with `text`, `asr` and `entities`; or a folder, or several of either.
        output: Where the aligned rows go. For several files, it is a folder.
        report: Where to write the page, or the figures if the name ends in .json.
        options: Those of `align_file`, such as `min_score`.

    Example:
        >>> print(arnlu.align_report("pairs.jsonl", "aligned.jsonl", "transfer.html"))
    """
    files = FileSet(source, output)
    check_report_path(report, files.sources, [output, *files.outputs])
    reviewer = _Reviewer()
    with open_output(report) as stream:
        summary = align_file(source, output, observer=reviewer.read, **options)
        ranked = sorted(summary.by_label.items(), key=lambda item: (-item[1].total(), item[0]))
        result = TransferReport(
            ", ".join(Path(display_name(path)).name for path in listed(source)),
            summary.rows,
            dict(summary.total),
            {label: dict(fates) for label, fates in ranked},
            [_transfer(row, -number, kept) for _, number, _, row, kept in sorted(reviewer.lowest, reverse=True)],
            reviewer.dropped,
        )
        stream.write(render("transfer.html", result, report))
    return summary
