"""A pair of transcripts as marked pieces of text, short enough for a page."""

from collections.abc import Sequence
from itertools import pairwise

import msgspec

from arnlu.alignment.mentions import Mention, Span
from arnlu.alignment.words import AlignedWord, align_words

_CONTEXT = 160  # characters on each side of the word of interest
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
        candidates = (index for index, word in enumerate(words) if word.edit != "=")
    else:
        candidates = (
            index for index, word in enumerate(words) if word.reference_span and word.reference_span[1] > focus
        )
    centre = next(candidates, 0)

    def excerpt(text: str, spans: Sequence[Span | None], entities: Sequence[Mention]) -> list[Piece]:
        middle = max((span[1] for span in spans[:centre] if span), default=0)
        wrong = [span for span, word in zip(spans, words, strict=True) if span and word.edit != "="]
        first = max(0, min(middle - _CONTEXT, len(text) - _LONGEST))
        return _pieces(text, first, wrong, entities)

    gold = excerpt(texts[0], [word.reference_span for word in words], mentions[0])
    asr = excerpt(texts[1], [word.hypothesis_span for word in words], mentions[1])
    return gold, asr


def _pieces(text: str, first: int, wrong: Sequence[Span], mentions: Sequence[Mention]) -> list[Piece]:
    last = min(first + _LONGEST, len(text))
    wrong = [(start, end) for start, end in wrong if end > first and start < last]
    mentions = [mention for mention in mentions if mention.end > first and mention.start < last]
    spans = [*wrong, *((mention.start, mention.end) for mention in mentions)]
    cuts = sorted({first, last, *(edge for span in spans for edge in span if first < edge < last)})
    pieces = [
        Piece(
            text[start:end],
            differs=any(left <= start < right for left, right in wrong),
            inside=any(mention.start <= start < mention.end for mention in mentions),
            closes=[clipped(mention.label, 150) for mention in mentions if mention.end == end][:5],
        )
        for start, end in pairwise(cuts)
    ]
    if first > 0:
        pieces.insert(0, Piece("…"))
    if last < len(text):
        pieces.append(Piece("…"))
    return pieces
