"""Exact word and character error rates, the commonest confusions, and error rates by entity label."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import astuple

from arnlu import _core
from arnlu.alignment.pairs import Batch, Pair, batch_of, label_name, read_batches
from arnlu.errors import SettingsError
from arnlu.languages.reader import NumeralReader
from arnlu.parallel.threads import map_in_order, thread_count
from arnlu.records import Row, Source, no_rows
from arnlu.terminal import format_table


class Rates(msgspec.Struct, frozen=True):
    """With no gold words or characters, a rate is the number of errors, as in jiwer."""

    wer: float
    cer: float
    substitutions: int
    deletions: int
    insertions: int
    words: int  # in the gold text
    characters: int


class Confusion(msgspec.Struct, frozen=True):
    gold: str | None  # None for an insertion
    asr: str | None  # None for a deletion
    count: int


class ErrorRates(Rates, frozen=True):
    rows: int
    normalised: bool
    confusions: list[Confusion]
    by_label: dict[str, Rates]  # over the words that each label's entities touch

    def __str__(self) -> str:
        basis = "as written, split at white space"
        if self.normalised:
            basis = "without case, accents and punctuation, and numbers by what was said"
        parts = [
            f"WER {self.wer:.2%}  CER {self.cer:.2%}\n"
            f"{self.substitutions:,} substitutions, {self.deletions:,} deletions and {self.insertions:,} insertions "
            f"on {self.words:,} words in {self.rows:,} rows\nWords are compared {basis}."
        ]
        if self.confusions:
            rows = [
                [gold or "(none)", asr or "(none)", f"{count:,}"] for gold, asr, count in map(astuple, self.confusions)
            ]
            parts.append(format_table([["gold", "asr", "count"], *rows], text_columns=2))
        if self.by_label:
            rows = [
                [label, f"{rates.words:,}", f"{rates.wer:.1%}", f"{rates.cer:.1%}"]
                for label, rates in self.by_label.items()
            ]
            parts.append(format_table([["label", "words", "WER", "CER"], *rows]))
        return "\n\n".join(parts)


def wer(
    source: Source,
    *,
    normalise: bool = False,
    language: str | None = None,
    confusions: int = 10,
    threads: int | None = None,
) -> ErrorRates:
    """The word and character errors of `asr` against `text`, over all rows.

    Args:
        source: The path of a JSON Lines file, or dictionaries. Each row has `text` and `asr`.
        normalise: Compare what was said. Case, accents and punctuation then do not count, though the marks of a value
            do, and "42" equals "forty two". Otherwise words are split at white space and compared as written.
        language: That of the numbers, with `normalise`. By default, it is told from the words around each.
        confusions: How many of the commonest confusions to list.
        threads: By default, one for each core.

    >>> wer([{"text": "set it to -5", "asr": "Set it to 5."}], normalise=True).wer
    0.25
    """
    if confusions < 0:
        raise SettingsError(f"confusions must be 0 or more, not {confusions}.")
    comparison = _core.SPOKEN if normalise else _core.VERBATIM
    reader = NumeralReader.of(language)
    by_thread: dict[int, _core.ErrorCounter] = defaultdict(lambda: _core.ErrorCounter(comparison, reader))

    def count_errors(batch: Batch) -> int:
        return batch.feed(by_thread[threading.get_ident()].add)

    rows = sum(map_in_order(count_errors, read_batches(source), thread_count(threads)))
    if not rows:
        raise no_rows(source)
    by_label = defaultdict(list)
    counters = list(by_thread.values())
    for counter in counters:
        for label, counts in counter.by_label():
            by_label[label_name(label)].append(counts)
    return ErrorRates(
        **_rates(counter.total() for counter in counters),
        rows=rows,
        normalised=normalise,
        confusions=[Confusion(_word(gold), _word(asr), n) for gold, asr, n in _core.commonest(counters, confusions)],
        by_label={label: Rates(**_rates(by_label[label])) for label in sorted(by_label)},
    )


def edit_counts(gold: str, asr: str) -> tuple[int, int]:
    """The word edits and the character edits between two texts as written."""
    counter = _core.ErrorCounter(_core.VERBATIM)
    counter.add(msgspec.json.encode(Pair(gold, asr)))
    _, substitutions, deletions, insertions, _, character_errors = counter.total()
    return substitutions + deletions + insertions, character_errors


def character_errors_by_label(row: Row) -> list[tuple[str, int, int]]:
    """For each label of one row, its entities' characters and the errors on them, as `normalise` counts them."""
    counter = _core.ErrorCounter(_core.SPOKEN, NumeralReader())
    batch_of([row]).feed(counter.add)
    return [(label_name(label), characters, errors) for label, (*_, characters, errors) in counter.by_label()]


def _word(utf8: bytes) -> str | None:
    return utf8.decode(errors="surrogatepass") or None


def _rates(counts: Iterable[tuple[int, ...]]) -> dict[str, Any]:
    words, substitutions, deletions, insertions, characters, character_errors = map(sum, zip(*counts, strict=True))
    return {
        "wer": (substitutions + deletions + insertions) / max(words, 1),
        "cer": character_errors / max(characters, 1),
        "substitutions": substitutions,
        "deletions": deletions,
        "insertions": insertions,
        "words": words,
        "characters": characters,
    }
