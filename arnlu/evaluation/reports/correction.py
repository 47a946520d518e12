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
    gold_end = asr_end = 0  # of the last word that was passed in each text
    for word, is_mended in zip(words, mended, strict=True):
        if is_mended and word.edit != "=":
            text, start, span = gold, gold_end, word.reference_span
        else:
            text, start, span = asr, asr_end, word.hypothesis_span
        if span:
            part = text[start : span[1]]
            # A text's first word has no space before it, and needs one if it no longer comes first.
            needs_space = parts and not start and unicodedata.east_asian_width(part[0]) not in ("W", "F")
            parts.append(f" {part}" if needs_space else part)
        if word.reference_span:
            gold_end = word.reference_span[1]
        if word.hypothesis_span:
            asr_end = word.hypothesis_span[1]
    return ("".join(parts) + asr[asr_end:]).strip()
