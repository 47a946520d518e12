"""Word alignments of many pairs of strings at once."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arnlu import _core
from arnlu.errors import InputError
from arnlu.parallel.threads import thread_count
from arnlu.terminal import display_width, printable


class AlignedWord(NamedTuple):
    edit: str  # "=", or S, D or I for a substitution, deletion or insertion
    reference: str | None  # as written
    hypothesis: str | None
    reference_span: tuple[int, int] | None  # code-point offsets, the end exclusive
    hypothesis_span: tuple[int, int] | None


class WordAlignments:
    """A cheapest alignment of each pair, held flat. `alignments[i]` spells one out word by word."""

    def __init__(self, references: tuple[str, ...], hypotheses: tuple[str, ...], normalise: bool, threads: int) -> None:
        self._references, self._hypotheses, self._normalise = references, hypotheses, normalise
        edits, counts = _core.align_words(references, hypotheses, normalise, threads)
        self.edits: bytes = edits
        """Every pair's edits, end to end, one byte each: `=`, `S`, `D` or `I`."""
        self.counts: NDArray[np.int32] = np.frombuffer(counts, np.int32).reshape(-1, 4)
        """For each pair, its matches, substitutions, deletions and insertions."""

    @cached_property
    def bounds(self) -> NDArray[np.int64]:
        """Pair i's edits are `edits[bounds[i]:bounds[i + 1]]`."""
        return np.concatenate([[0], self.counts.sum(1).cumsum()])

    @property
    def wer(self) -> float:
        """All errors over all reference words; with no reference words, the number of errors."""
        return int(self.counts[:, 1:].sum()) / max(int(self.counts[:, :3].sum()), 1)

    def __len__(self) -> int:
        return len(self._references)

    def __iter__(self) -> Iterator[list[AlignedWord]]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> list[AlignedWord]:
        index = range(len(self))[index]
        reference, hypothesis = self._references[index], self._hypotheses[index]
        said, heard = (iter(_core.word_spans(text, self._normalise)) for text in (reference, hypothesis))
        words = []
        for edit in self.edits[self.bounds[index] : self.bounds[index + 1]].decode():
            first = None if edit == "I" else next(said)
            second = None if edit == "D" else next(heard)
            written = first and reference[slice(*first)], second and hypothesis[slice(*second)]
            words.append(AlignedWord(edit, *written, first, second))
        return words

    def view(self, index: int, width: int = 100) -> str:
        """One pair as text: gold words above ASR words above the edits, wrapped at `width`."""
        margins = ["gold", "asr ", "    "]
        paragraphs, used = [list(margins)], len(margins[0])
        for word in self[index]:
            cells = [printable(word.reference or "*"), printable(word.hypothesis or "*"), word.edit.replace("=", "")]
            column = max(map(display_width, cells))
            if used + 1 + column > width and used > len(margins[0]):
                paragraphs.append(list(margins))
                used = len(margins[0])
            for line, cell in enumerate(cells):
                paragraphs[-1][line] += " " + cell + " " * (column - display_width(cell))
            used += 1 + column
        return "\n".join(line.rstrip() for paragraph in paragraphs for line in paragraph)


def plain_words(text: str) -> str:
    """In lower case and without punctuation."""
    spans = _core.word_spans(text, True)
    gaps = (" " * (place > 0 and spans[place - 1][1] < start) for place, (start, _) in enumerate(spans))
    return "".join(gap + text[start:end].lower() for gap, (start, end) in zip(gaps, spans, strict=True))


def align_words(
    references: Iterable[str], hypotheses: Iterable[str], *, normalise: bool = False, threads: int | None = None
) -> WordAlignments:
    """Align each reference with its hypothesis, word by word. Either may be empty.

    Words are split at white space and compared as written. With `normalise`, case, accents and punctuation do not
    count, and each character of a script with no spaces is a word.
    """
    if isinstance(references, str) or isinstance(hypotheses, str):
        raise InputError("align_words takes two lists of strings.\nPut a single string in a list.")
    references, hypotheses = tuple(references), tuple(hypotheses)
    if len(references) != len(hypotheses):
        raise InputError(f"There are {len(references):,} references but {len(hypotheses):,} hypotheses.")
    try:
        return WordAlignments(references, hypotheses, normalise, thread_count(threads))
    except _core.BadLine as bad:
        limit = f"{_core.MAX_CHARACTERS:,} characters"
        raise InputError(
            f"The pair at index {bad.args[0]} must be two strings, each within the limit of {limit}."
        ) from None
