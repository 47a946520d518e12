"""Mends the listed words in transcripts, from a glossary or each row's `vocabulary`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec

from arnlu.errors import InputError
from arnlu.languages.detection import detect_language
from arnlu.parallel.cluster import connected
from arnlu.parallel.filesets import FileSet, Sources
from arnlu.parallel.threads import map_in_order, thread_count
from arnlu.records import Record, Row, in_chunks, line_with, read_rows, rows_in_blocks, with_fields
from arnlu.records.files import Block, FilePath, display_name, read_blocks
from arnlu.values.catalogue import MAX_TEXT_CHARACTERS, Catalogue, Entries
from arnlu.values.edits import EditedText, changed_fields
from arnlu.values.language import word_model
from arnlu.values.replacements import COMMON_FOR_ROW, MIN_SCORE, as_replacements, choose, from_glossary, pooled

Glossary = FilePath | Entries | Catalogue

_GLOSSARY_RATE_SHARE = 0.12  # a glossary serves a whole file, so its words are rarer in a row than the row's own are
_BATCH_ROWS = 256
_BATCH_BYTES = 64 << 10
_TASK_BYTES = 2 << 20  # enough work to pay for a trip to another machine, and for indexing the glossary there


@dataclass
class CorrectionSummary:
    """What `correct_file` did. Printed, it is the message that the command ends with."""

    rows: int = 0
    rows_corrected: int = 0
    corrections: int = 0
    rows_without_vocabulary: int = 0  # none of their own, and no glossary

    def __str__(self) -> str:
        message = f"Made {self.corrections:,} corrections, in {self.rows_corrected:,} of {self.rows:,} rows."
        if self.rows_without_vocabulary:
            message += (
                f'\n{self.rows_without_vocabulary:,} rows have no "vocabulary". Give a glossary with --vocabulary.'
            )
        return message


class _Heard(msgspec.Struct, gc=False):
    asr: str | None = None
    nbest: list[str] | None = None
    vocabulary: list[str] | None = None

    @property
    def hypotheses(self) -> list[str]:
        return [] if self.asr is None else [self.asr, *(self.nbest or ())]


class _CorrectedBlock(NamedTuple):
    file: str
    lines: bytes
    summary: CorrectionSummary


class _Corrector:
    """Threads may share one, and it can be sent to another machine."""

    def __init__(self, glossary: Glossary | None, language: str) -> None:
        if isinstance(glossary, str | os.PathLike):
            from arnlu.values.lists import read_entries  # rows with their own vocabulary start sooner without it

            glossary = read_entries(glossary)
        if glossary is not None and not isinstance(glossary, Catalogue):
            glossary = Catalogue(glossary, language=language)
        self._glossary = glossary
        self._language = language
        # What threads would otherwise each load for themselves.
        self._channel = (glossary or Catalogue([], language=language)).channel
        word_model(language)

    def records(self, rows: Sequence[Row]) -> list[Record]:
        changes = self._changes(rows, CorrectionSummary())
        return [with_fields(row.fields, change) for row, change in zip(rows, changes, strict=True)]

    def block(self, source: tuple[str, Block]) -> _CorrectedBlock:
        file, block = source
        rows = list(rows_in_blocks([block], file))
        summary = CorrectionSummary()
        lines = [
            line_with(row.line, change) if change else row.line + b"\n"
            for row, change in zip(rows, self._changes(rows, summary), strict=True)
        ]
        return _CorrectedBlock(file, b"".join(lines), summary)

    def _changes(self, rows: Sequence[Row], summary: CorrectionSummary) -> Iterator[Record]:
        """For each row, the fields to change. There are none if it needs no correction."""
        batch = [_read(row) for row in rows]
        texts = [text for heard in batch for text in heard.hypotheses]
        if self._glossary:
            rate = _GLOSSARY_RATE_SHARE * self._glossary.usual_rate
            in_glossary = iter(self._glossary.find(texts, rate=rate, min_score=MIN_SCORE, threads=1))
        else:
            in_glossary = ([] for _ in texts)
        vocabulary, catalogue = None, None
        for row, heard in zip(rows, batch, strict=True):
            summary.rows += 1
            summary.rows_without_vocabulary += self._glossary is None and heard.vocabulary is None
            hypotheses = heard.hypotheses
            candidates = [from_glossary(text, next(in_glossary)) for text in hypotheses]
            if heard.vocabulary != vocabulary:  # the rows of one call often have the same
                vocabulary, catalogue = heard.vocabulary, self._catalogue_of(row, heard.vocabulary)
            if catalogue:
                in_vocabulary = catalogue.find(hypotheses, min_score=MIN_SCORE, threads=1)
                for found, matches in zip(candidates, in_vocabulary, strict=True):
                    found += as_replacements(matches, COMMON_FOR_ROW)
            if not any(candidates):
                yield {}
                continue
            for_best = pooled(hypotheses, candidates) if heard.nbest else candidates[0]
            replacements = choose(hypotheses[0], for_best)
            if not replacements:
                yield {}
                continue
            summary.rows_corrected += 1
            summary.corrections += len(replacements)
            nbest = [
                EditedText(text, choose(text, found)).new
                for text, found in zip(hypotheses[1:], candidates[1:], strict=True)
            ]
            yield changed_fields(row, EditedText(hypotheses[0], replacements), nbest)

    def _catalogue_of(self, row: Row, vocabulary: list[str] | None) -> Catalogue | None:
        try:
            return Catalogue(vocabulary, language=self._language, channel=self._channel) if vocabulary else None
        except InputError as error:
            raise row.error(f'"vocabulary" cannot be used. {error}') from None


def _language_of(glossary: Glossary | None, rows: Iterable[Row]) -> str:
    if isinstance(glossary, Catalogue):
        return glossary.language
    transcripts = (row.fields.get("asr") for row in islice(rows, _BATCH_ROWS))
    return detect_language([text for text in transcripts if isinstance(text, str)]) or "en"


def _read(row: Row) -> _Heard:
    heard = row.parse(_Heard)
    if heard.asr is None and not row.asr_failed:
        raise row.missing('"asr"')
    longest = max(map(len, heard.hypotheses), default=0)
    if longest > MAX_TEXT_CHARACTERS:
        raise row.error(
            f"a transcript has {longest:,} characters, and the limit is {MAX_TEXT_CHARACTERS:,}.", "Divide the row."
        )
    return heard


def correct(
    rows: FilePath | Iterable[Mapping[str, Any]],
    *,
    vocabulary: Glossary | None = None,
    language: str | None = None,
    threads: int | None = None,
) -> list[Record]:
    """Copies of the rows, in which misheard words of a glossary, or of the row's own `vocabulary`, are put right.

    A row that changes gains `corrections`. For a file too large to hold in memory, use `correct_file`.

    Args:
        rows: Dictionaries with `asr`, or the path of a JSON Lines file of them.
        vocabulary: The glossary: the path of a list, its entries, or a `Catalogue`.
        language: A code such as "en" or "de". By default, that of a `Catalogue`, or else of the first rows.
        threads: By default, one for each core.

    >>> correct([{"asr": "drive to more park"}], vocabulary=["Moorpark"])[0]["asr"]
    'drive to Moorpark'
    """
    batches = in_chunks(read_rows(rows), _BATCH_ROWS, _BATCH_BYTES)
    first = list(islice(batches, 1))
    corrector = _Corrector(vocabulary, language or _language_of(vocabulary, chain.from_iterable(first)))
    batches = chain(first, batches)
    return list(chain.from_iterable(map_in_order(corrector.records, batches, thread_count(threads))))


def correct_file(
    source: Sources,
    output: FilePath,
    *,
    vocabulary: Glossary | None = None,
    language: str | None = None,
    threads: int | None = None,
    ray: str | None = None,
) -> CorrectionSummary:
    """`correct` from one JSON Lines file to another, in constant memory. Rows that need nothing keep their bytes.

    Args:
        source: A file, or several, or a folder of them.
        output: A file, or a folder if there are several sources.
        vocabulary: The glossary: the path of a list, its entries, or a `Catalogue`.
        language: A code such as "en" or "de". By default, that of a `Catalogue`, or else of the first rows.
        threads: By default, one for each core.
        ray: The address of a Ray cluster to work on.

    >>> print(correct_file("calls.jsonl", "mended.jsonl", vocabulary="names.txt"))  # doctest: +SKIP
    Made 212 corrections, in 198 of 4,000 rows.
    """
    files = FileSet(source, output)
    size = _TASK_BYTES if ray else _BATCH_BYTES
    unread = ((display_name(path), block) for path in files.sources for block in read_blocks(path, size))
    first = list(islice(unread, 1))
    first_rows = (row for file, block in first for row in rows_in_blocks([block], file))
    corrector = _Corrector(vocabulary, language or _language_of(vocabulary, first_rows))
    blocks = chain(first, unread)
    total = CorrectionSummary()
    with connected(ray) as cluster, files.writer() as write:
        if cluster:
            results = cluster.map(corrector.block, blocks, wants_gpu=False)
        else:
            results = map_in_order(corrector.block, blocks, thread_count(threads))
        for file, lines, summary in results:
            write(file, lines)
            for name, count in vars(summary).items():
                setattr(total, name, getattr(total, name) + count)
    return total
