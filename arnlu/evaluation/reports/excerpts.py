"""A pair of transcripts as marked pieces of text, short enough for a page."""

from collections.abc import Sequence
from itertools import pairwise

import msgspec

from arnlu.alignment.mentions import Mention, Span
from arnlu.alignment.words import AlignedWord, align_words

_CONTEXT = 160  # characters on each side of the place of interest
_LONGEST = 3 * _CONTEXT


class Piece(msgspec.Struct, frozen=True, omit_defaults=True):
    text: str
    differs: bool = False  # from the other transcript
    inside: bool = False  # an entity
    closes: list[str] = []  # the labels of the entities that end with it


def aligned_words(gold: str, asr: str) -> list[AlignedWord]:
    return align_words([gold], [asr], normalise=True, threads=1)[0]


def clipped(text: str, length: int = 200) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def excerpts(
    texts: tuple[str, str], mentions: Sequence[Sequence[Mention]], focus: int | None = None
) -> tuple[list[Piece], list[Piece]]:
    """Gold and ASR text round an offset into the gold text; by default, round their first difference."""
    words = aligned_words(*texts)
    if focus is None:
        centre = next((place for place, word in enumerate(words) if word.edit != "="), 0)
    else:
        after = (place for place, word in enumerate(words) if word.reference_span and word.reference_span[1] > focus)
        centre = next(after, 0)

    def side(index: int) -> list[Piece]:
        spans = [(word.reference_span, word.hypothesis_span)[index] for word in words]
        middle = max((span[1] for span in spans[:centre] if span), default=0)
        wrong = [span for span, word in zip(spans, words, strict=True) if span and word.edit != "="]
        return _pieces(
            texts[index], max(0, min(middle - _CONTEXT, len(texts[index]) - _LONGEST)), wrong, mentions[index]
        )

    return side(0), side(1)


def _pieces(text: str, first: int, wrong: Sequence[Span], mentions: Sequence[Mention]) -> list[Piece]:
    last = min(first + _LONGEST, len(text))
    wrong = [span for span in wrong if span[1] > first and span[0] < last]
    mentions = [each for each in mentions if each.end > first and each.start < last]
    edges = (edge for span in (*wrong, *(each[:2] for each in mentions)) for edge in span)
    cuts = sorted({first, last, *(edge for edge in edges if first < edge < last)})
    pieces = [
        Piece(
            text[start:end],
            any(left <= start < right for left, right in wrong),
            any(each.start <= start < each.end for each in mentions),
            [clipped(each.label, 40) for each in mentions if each.end == end][:5],
        )
        for start, end in pairwise(cuts)
    ]
    return [Piece("…")] * (first > 0) + pieces + [Piece("…")] * (last < len(text))
