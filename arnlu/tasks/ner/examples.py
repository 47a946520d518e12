"""Labelled rows as the two streams that training reads."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from arnlu.alignment.confusion import ConfusionNetwork
from arnlu.alignment.mentions import Marked, Mention, Span, labels_of, touching, word_spans
from arnlu.alignment.words import align_words
from arnlu.records import Row
from arnlu.tasks.inputs import doubts_in, training_streams
from arnlu.tasks.ner.settings import WIDEST_SPAN, NerSettings

_LONGEST_PIECE = 1000  # characters; a longer row is cut into pieces of about half of this


class Stream(NamedTuple):
    text: str
    mentions: list[Mention]
    unsure: list[Mention]  # where an entity was said but was not transferred: neither a mention nor "no entity"
    network: ConfusionNetwork | None = None  # if any word of `text` is in doubt

    @property
    def folded(self) -> ConfusionNetwork:
        return self.network or ConfusionNetwork(self.text)


class Pair(NamedTuple):
    """Where a row or a method has one transcript, it fills both streams."""

    gold: Stream
    asr: Stream

    @property
    def size(self) -> int:
        return max(len(self.gold.text), len(self.asr.text))

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted({mention.label for mention in self.gold.mentions}))


def read_pair(row: Row, settings: NerSettings) -> Pair:
    gold_row, asr_row = training_streams(row, settings.streams)
    gold, asr = labels_of(asr_row)
    for marked in filter(None, (gold, asr)):
        _check_widths(row, marked, settings)
    network = doubts_in(asr_row) if settings.train_on_nbest else None
    if gold is None or asr is None:
        only = gold or asr
        assert only is not None
        stream = Stream(*only, [], network if asr else None)
        return Pair(stream, stream)
    heard = Stream(*asr, _garbled_regions(gold, asr) if settings.mask_dropped else [], network)
    return Pair(Stream(*gold, []) if gold_row.stream == "gold" else heard, heard)


def widths(text: str, mentions: Sequence[Mention]) -> list[int]:
    """In words."""
    words = word_spans(text) if mentions else []
    return [end - start for start, end in (touching(words, mention.start, mention.end) for mention in mentions)]


def _check_widths(row: Row, marked: Marked, settings: NerSettings) -> None:
    limit = settings.max_width or WIDEST_SPAN
    for mention, words in zip(marked.mentions, widths(*marked), strict=True):
        if words > limit and settings.finder != "tagger":
            raise row.error(
                f"the {mention.label} entity at {mention.start} has {words} words, and spans have at most {limit}.",
                f"Leave max_width unset for entities of up to {WIDEST_SPAN} words. --set finder=tagger has no limit.",
            )


def _anchors(gold: str, asr: str) -> list[tuple[Span, Span]]:
    """Where each word that the recogniser got right is, in the two texts."""
    words = align_words([gold], [asr], normalise=True, threads=1)[0]
    return [(word.reference_span, word.hypothesis_span) for word in words if word.edit == "="]  # type: ignore[misc]


def _garbled_regions(gold: Marked, asr: Marked) -> list[Mention]:
    """For each dropped entity, all the ASR text between the nearest right words on either side of it."""
    kept = {mention.source for mention in asr.mentions}
    dropped = [mention for index, mention in enumerate(gold.mentions) if index not in kept]
    if not dropped:
        return []
    anchors = _anchors(gold.text, asr.text)
    regions = []
    for start, end, label, *_ in dropped:
        before = bisect_right(anchors, start, key=lambda anchor: anchor[0][1]) - 1
        after = bisect_left(anchors, end, key=lambda anchor: anchor[0][0])
        first = anchors[before][1][1] if before >= 0 else 0
        regions.append(Mention(first, anchors[after][1][0] if after < len(anchors) else len(asr.text), label))
    return regions


def pieces(pair: Pair) -> list[Pair]:
    """A long pair cut at matching points in both streams, never through a mention. This bounds a step's memory."""
    if pair.size <= _LONGEST_PIECE:
        return [pair]
    cuts = [(0, 0), *_cuts(pair), (len(pair.gold.text), len(pair.asr.text))]
    gold, asr = (_split(stream, [cut[side] for cut in cuts]) for side, stream in enumerate(pair))
    result = []
    for said, heard in zip(gold, asr, strict=True):
        renumbered: dict[int | None, int] = {source: index for index, source in enumerate(said.sources)}
        mentions = [mention._replace(source=renumbered.get(mention.source)) for mention in heard.stream.mentions]
        result.append(Pair(said.stream, heard.stream._replace(mentions=mentions)))
    return result


def _cuts(pair: Pair) -> Iterator[tuple[int, int]]:
    inside_gold, inside_asr = (
        {offset for mention in stream.mentions for offset in range(mention.start + 1, mention.end)} for stream in pair
    )
    last = here = (0, 0)
    for word in align_words([pair.gold.text], [pair.asr.text], normalise=True, threads=1)[0]:
        spans = word.reference_span, word.hypothesis_span
        gold, asr = (span[1] if span else offset for span, offset in zip(spans, here, strict=True))
        here = gold, asr
        length = max(gold - last[0], asr - last[1])
        # Sooner at a word that both streams share; but unrelated texts are cut too.
        due = length > (_LONGEST_PIECE // 2 if word.edit == "=" else _LONGEST_PIECE)
        if due and gold not in inside_gold and asr not in inside_asr:
            yield (last := here)


class _Part(NamedTuple):
    stream: Stream
    sources: list[int]  # each mention's index in the whole stream


def _split(stream: Stream, cuts: Sequence[int]) -> list[_Part]:
    parts = [_Part(Stream(stream.text[start:end], [], []), []) for start, end in pairwise(cuts)]

    def part_at(offset: int) -> int:
        return min(bisect_right(cuts, offset), len(parts)) - 1

    def moved(mention: Mention, part: int) -> Mention:
        return mention._replace(start=mention.start - cuts[part], end=mention.end - cuts[part])

    for source, mention in enumerate(stream.mentions):
        part = part_at(mention.start)
        parts[part].stream.mentions.append(moved(mention, part))
        parts[part].sources.append(source)
    for region in stream.unsure:
        for part in range(part_at(region.start), part_at(region.end) + 1):
            parts[part].stream.unsure.append(moved(region, part))
    return parts
