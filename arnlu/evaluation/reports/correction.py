"""ASR text with some of its errors put right: how the paper gets test sets of lower WER from a real one."""

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from arnlu.alignment.words import AlignedWord, align_words
from arnlu.records import Row, replacing_asr, with_fields


def has_both_columns(row: Row) -> bool:
    """Whether it is scored on gold and on ASR text. Where the recogniser failed, the ASR text counts as empty."""
    return row.is_paired() or (row.asr_failed and row.fields.get("text") is not None)


def partly_corrected(rows: Sequence[Row], shares: Sequence[float]) -> Iterator[list[Row]]:
    """The rows with about each share of their errors corrected. An error corrected at one share is at any larger."""
    paired = [index for index, row in enumerate(rows) if has_both_columns(row)]
    gold_texts = [rows[index].fields["text"] for index in paired]
    asr_texts = [rows[index].fields.get("asr") or "" for index in paired]
    alignments = align_words(gold_texts, asr_texts, normalise=True)
    draws = np.random.default_rng(0).random(len(alignments.edits))
    for share in shares:
        result = list(rows)
        for pair, index in enumerate(paired):
            row = rows[index]
            mended = draws[alignments.bounds[pair] : alignments.bounds[pair + 1]] < share
            asr = _corrected(gold_texts[pair], asr_texts[pair], alignments[pair], mended.tolist())
            if asr or not row.asr_failed:
                result[index] = row._replace(fields=with_fields(row.fields, replacing_asr({"asr": asr})))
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
