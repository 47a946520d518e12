"""ASR text with some of its errors put right: how the paper gets test sets of lower WER from a real one."""

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from arnlu.alignment.words import AlignedWord, align_words
from arnlu.records import Row, with_fields


def partly_corrected(rows: Sequence[Row], shares: Sequence[float]) -> Iterator[list[Row]]:
    """The rows with about each share of their errors corrected. An error corrected at one share is at any larger."""
    paired = [place for place, row in enumerate(rows) if row.is_paired()]
    alignments = align_words(
        *([rows[place].fields[name] for place in paired] for name in ("text", "asr")), normalise=True
    )
    lots = np.random.default_rng(0).random(len(alignments.edits))
    for share in shares:
        result = list(rows)
        for index, place in enumerate(paired):
            row, mended = rows[place], lots[alignments.bounds[index] : alignments.bounds[index + 1]] < share
            asr = _corrected(row.fields["text"], row.fields["asr"], alignments[index], mended.tolist())
            result[place] = row._replace(
                fields=with_fields(row.fields, {"asr": asr, "asr_entities": None, "dropped": None})
            )
        yield result


def _corrected(gold: str, asr: str, words: Sequence[AlignedWord], mended: Sequence[bool]) -> str:
    """Each word brings the punctuation and space that stood before it in the text that it is taken from."""
    parts: list[str] = []
    ends = [0, 0]
    for word, is_mended in zip(words, mended, strict=True):
        side, spans = int(not is_mended or word.edit == "="), (word.reference_span, word.hypothesis_span)
        if span := spans[side]:
            part = (gold, asr)[side][ends[side] : span[1]]
            # A text's first word has no space before it, and needs one if it no longer comes first.
            is_glued = parts and not ends[side] and unicodedata.east_asian_width(part[0]) not in "WF"
            parts.append(f" {part}" if is_glued else part)
        ends = [own[1] if own else end for own, end in zip(spans, ends, strict=True)]
    return ("".join(parts) + asr[ends[1] :]).strip()
