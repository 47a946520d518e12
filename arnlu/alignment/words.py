"""Word alignments of many pairs of strings at once."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arnlu import _core
from arnlu.errors import InputError
from arnlu.languages.reader import NumeralReader
from arnlu.parallel.threads import thread_count
from arnlu.terminal import display_width, printable

# The core writes a phrase that is said alike as "~", then an "h" or "r" for each further word on either side.
_PHRASE_AS_MATCHES = bytes.maketrans(b"~r", b"==")
_STEP = re.compile("(.)(h*)")


class AlignedWord(NamedTuple):
    edit: str  # "=", or S, D or I for a substitution, deletion or insertion
    reference: str | None  # as written
    hypothesis: str | None
    reference_span: tuple[int, int] | None  # code-point offsets, the end exclusive
    hypothesis_span: tuple[int, int] | None


class WordAlignments:
    """A cheapest alignment of each pair, held flat. `alignments[i]` spells one out word by word.

    Where a phrase is said alike, as "forty two" and "42" are, each of its reference words is a match. The first has all
    of the hypothesis's words, and the others have an empty string.
    """

    def __init__(
        self,
        references: tuple[str, ...],
        hypotheses: tuple[str, ...],
        comparison: int,
        threads: int,
        reader: NumeralReader | None = None,
    ) -> None:
        self._references = references
        self._hypotheses = hypotheses
        self._splitting = _core.NORMALISED if comparison == _core.SPOKEN else comparison
        self._paths, counts, self._path_lengths = _core.align_words(references, hypotheses, comparison, threads, reader)
        self.edits = self._paths.translate(_PHRASE_AS_MATCHES, b"h") if comparison == _core.SPOKEN else self._paths
        """Every pair's edits, end to end, one byte each: `=`, `S`, `D` or `I`."""
        self.counts: NDArray[np.int32] = np.frombuffer(counts, np.int32).reshape(-1, 4)
        """For each pair, its matches, substitutions, deletions and insertions."""

    @cached_property
    def _path_bounds(self) -> NDArray[np.int64]:
        return np.concatenate([[0], np.frombuffer(self._path_lengths, np.int32).cumsum()])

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
        said = iter(_core.word_spans(reference, self._splitting))
        heard = iter(_core.word_spans(hypothesis, self._splitting))
        path = self._paths[self._path_bounds[index] : self._path_bounds[index + 1]].decode()
        words = []
        phrase_end = 0
        for edit, further_words in _STEP.findall(path):
            reference_span = None if edit == "I" else next(said)
            hypothesis_span: tuple[int, int] | None
            if edit == "~":
                phrase_start, phrase_end = next(heard)
                for _ in further_words:
                    _, phrase_end = next(heard)
                edit, hypothesis_span = "=", (phrase_start, phrase_end)
            elif edit == "r":
                edit, hypothesis_span = "=", (phrase_end, phrase_end)
            else:
                hypothesis_span = None if edit == "D" else next(heard)
            reference_word = reference[slice(*reference_span)] if reference_span else None
            hypothesis_word = hypothesis[slice(*hypothesis_span)] if hypothesis_span else None
            words.append(AlignedWord(edit, reference_word, hypothesis_word, reference_span, hypothesis_span))
        return words

    def view(self, index: int, width: int = 100) -> str:
        """One pair as text: gold words above ASR words above the edits, wrapped at `width`."""
        margins = ["gold", "asr ", "    "]
        paragraphs, used = [list(margins)], len(margins[0])
        for word in self[index]:
            cells = ["*" if text is None else printable(text) for text in (word.reference, word.hypothesis)]
            cells.append(word.edit.replace("=", ""))
            column = max(map(display_width, cells))
            if used + 1 + column > width and used > len(margins[0]):
                paragraphs.append(list(margins))
                used = len(margins[0])
            for line, cell in enumerate(cells):
                paragraphs[-1][line] += " " + cell + " " * (column - display_width(cell))
            used += 1 + column
        return "\n".join(line.rstrip() for paragraph in paragraphs for line in paragraph)


def plain_words(text: str) -> str:
    """In lower case, and with no punctuation but the marks of values: "it's -5 at example.com"."""
    parts = []
    previous_end = len(text)
    for start, end in _core.word_spans(text, _core.NORMALISED):
        if previous_end < start:
            parts.append(" ")
        parts.append(text[start:end].lower())
        previous_end = end
    return "".join(parts)


def align_words(
    references: Iterable[str],
    hypotheses: Iterable[str],
    *,
    normalise: bool = False,
    language: str | None = None,
    threads: int | None = None,
) -> WordAlignments:
    """Align each reference with its hypothesis, word by word.

    Args:
        references: What was said. A string may be empty.
        hypotheses: What the recogniser wrote for each of them.
        normalise: Compare what was said, as `arnlu.wer` does. Otherwise words are split at white space and compared as
            written.
        language: That of the numbers, with `normalise`. By default, it is told from the words around each.
        threads: By default, one for each core.

    >>> aligned = align_words(["send it to oleg"], ["send to oleg"])
    >>> aligned.edits, aligned.wer
    (b'=D==', 0.25)
    """
    if isinstance(references, str) or isinstance(hypotheses, str):
        raise InputError("align_words takes two lists of strings.\nPut a single string in a list.")
    references, hypotheses = tuple(references), tuple(hypotheses)
    if len(references) != len(hypotheses):
        raise InputError(f"There are {len(references):,} references but {len(hypotheses):,} hypotheses.")
    try:
        return WordAlignments(
            references,
            hypotheses,
            _core.SPOKEN if normalise else _core.VERBATIM,
            thread_count(threads),
            NumeralReader.of(language),
        )
    except _core.BadLine as bad:
        limit = f"{_core.MAX_CHARACTERS:,} characters"
        raise InputError(
            f"The pair at index {bad.args[0]} must be two strings, each within the limit of {limit}."
        ) from None
