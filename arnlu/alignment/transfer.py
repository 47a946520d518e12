"""Label transfer: moves `entities` from the gold transcript onto the recogniser's."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from operator import add
from typing import Any, Literal, NamedTuple

import msgspec

from arnlu import _core
from arnlu.alignment.pairs import Batch, batch_of, file_batches, label_name, read_batches
from arnlu.alignment.summary import Summary
from arnlu.errors import SettingsError, unknown_name
from arnlu.languages.reader import NumeralReader
from arnlu.parallel.cluster import Cluster, connected
from arnlu.parallel.filesets import FileSet, Sources
from arnlu.parallel.threads import map_in_order, thread_count
from arnlu.records import Record, Row
from arnlu.records.files import BLOCK_BYTES, FilePath

Rule = Literal["spoken", "paper"]

DEFAULT_MIN_SCORE: Mapping[str, float] = {"spoken": 0.75, "paper": 0.5}
_TASK_BYTES = 4 << 20  # enough work to pay for a trip to another machine


class _Options(NamedTuple):
    paper_rule: bool
    numeral_reader: NumeralReader
    min_score: float


class _Aligned(NamedTuple):
    file: str
    originals: list[Row]  # if the rows came from Python
    json: bytes  # the batch's lines, each with the two fields added
    rows: int
    rows_without_entities: int
    fates: list[tuple[bytes, list[int]]]  # by label


class _Results(msgspec.Struct, gc=False):
    asr_entities: list[Record]
    dropped: list[Record]


def align(
    rows: FilePath | Iterable[Mapping[str, Any]],
    *,
    rule: Rule = "spoken",
    language: str | None = None,
    min_score: float | None = None,
    threads: int | None = None,
) -> list[Record]:
    """Copies of the rows, with `asr_entities` and `dropped` added. Each entity is in exactly one of the two.

    A transferred entity keeps its `label`, and its `value` and `role` if it has them.

    Args:
        rows: Dictionaries with `text`, `asr` and `entities`, or the path of a JSON Lines file of them. For a file too
            large to hold in memory, use `align_file`.
        rule: "spoken" compares what was said. "paper" is the AR-NLU paper's test on what was written.
        language: A code such as "en" or "zh". By default, a number is matched with the words of any language.
        min_score: Spans that score less are dropped. By default 0.75, or 0.5 with the paper's rule.
        threads: By default, one for each core.

    >>> row = {"text": "at -5", "asr": "at minus five", "entities": [{"start": 3, "end": 5, "label": "TEMP"}]}
    >>> align([row])[0]["asr_entities"]
    [{'start': 3, 'end': 13, 'label': 'TEMP', 'source': 0, 'score': 1.0}]
    """
    records: list[Record] = []
    for batch in _transfer(read_batches(rows), rule, language, min_score, threads):
        if not batch.originals:
            records += msgspec.json.Decoder().decode_lines(batch.json)
            continue
        results = zip(batch.originals, msgspec.json.Decoder(_Results).decode_lines(batch.json), strict=True)
        records += [{**row.fields, "asr_entities": new.asr_entities, "dropped": new.dropped} for row, new in results]
    return records


def align_row(row: Row) -> list[Record]:
    """One row's `asr_entities`, by the default rule."""
    options = _Options(paper_rule=False, numeral_reader=NumeralReader(), min_score=DEFAULT_MIN_SCORE["spoken"])
    return msgspec.json.decode(_align_batch(options, batch_of([row])).json, type=_Results).asr_entities


def align_file(
    source: Sources,
    output: FilePath,
    *,
    rule: Rule = "spoken",
    language: str | None = None,
    min_score: float | None = None,
    threads: int | None = None,
    observer: Callable[[bytes], None] | None = None,
    ray: str | None = None,
) -> Summary:
    """`align` from one JSON Lines file to another, in constant memory. The other fields pass through byte for byte.

    Args:
        source: A file, several files, or a folder of them.
        output: The file to write; for several files or a folder, a folder.
        rule, language, min_score, threads: As for `align`.
        observer: A function that is shown the output, some whole lines at a time.
        ray: The address of a Ray cluster to work on.

    Example:
        summary = arnlu.align_file("pairs.jsonl", "aligned.jsonl")
        print(summary.total["kept"])
    """
    summary = Summary()
    totals: dict[bytes, list[int]] = {}
    files = FileSet(source, output)
    size = _TASK_BYTES if ray else BLOCK_BYTES
    batches = chain.from_iterable(file_batches(path, size) for path in files.sources)
    with connected(ray) as cluster, files.writer() as write:
        for batch in _transfer(batches, rule, language, min_score, threads, cluster):
            write(batch.file, batch.json)
            if observer:
                observer(batch.json)
            summary.rows += batch.rows
            summary.rows_without_entities_field += batch.rows_without_entities
            for label, counts in batch.fates:
                totals[label] = list(map(add, totals[label], counts)) if label in totals else counts
    for label, counts in totals.items():
        if any(counts):
            summary.by_label.setdefault(label_name(label), Counter()).update(
                dict(zip(_core.FATES, counts, strict=True))
            )
    return summary


def _transfer(
    batches: Iterable[Batch],
    rule: str,
    language: str | None,
    min_score: float | None,
    threads: int | None,
    cluster: Cluster | None = None,
) -> Iterator[_Aligned]:
    if rule not in DEFAULT_MIN_SCORE:
        raise SettingsError(unknown_name("rule", rule, DEFAULT_MIN_SCORE))
    if min_score is None:
        min_score = DEFAULT_MIN_SCORE[rule]
    if not 0 <= min_score <= 1:
        raise SettingsError(f"The minimum score must be from 0 to 1, not {min_score}.")
    work = partial(_align_batch, _Options(rule == "paper", NumeralReader.of(language), min_score))
    if cluster:
        return cluster.map(work, batches, wants_gpu=False)
    return map_in_order(work, batches, thread_count(threads))


def _align_batch(options: _Options, batch: Batch) -> _Aligned:
    return _Aligned(batch.file, batch.rows, *batch.feed(lambda lines: _core.transfer(lines, *options)))
