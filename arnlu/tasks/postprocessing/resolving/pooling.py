"""The candidates of a list of hypotheses: the best one's, and those at each phrase that others have in its place."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from arnlu.alignment.confusion import Arc, ConfusionNetwork
from arnlu.alignment.mentions import Span, marked_word_spans, touching
from arnlu.records import Record
from arnlu.tasks.postprocessing.resolving.candidates import Candidate, FinderSpan, finder_spans, merged
from arnlu.tasks.postprocessing.resolving.phrases import Located, touching_pairs
from arnlu.tasks.postprocessing.step import RUNNERS_UP
from arnlu.tokenization.alternatives import telling_arcs

Other = TypeVar("Other", bound=Located)
Find = Callable[[str, Sequence[FinderSpan], Span], list[Candidate]]
"""From a text and the finder's spans in it, to the candidates that overlap some of its words, with their odds."""

_CONTEXT = 80  # characters on each side of an arc
_MOST_ARCS = 3  # for a sentence, though all that the finder has read are searched
_MOST_ARCS_WITH_LISTS = 10
_LEAST_BEST_PROB = 0.1


class _Excerpt(NamedTuple):
    """Part of the best hypothesis, with an arc's words put in."""

    best: str
    arc: Arc
    start: int  # in the best hypothesis
    end: int

    @property
    def text(self) -> str:
        return self.best[self.start : self.arc.start] + self.arc.words + self.best[self.arc.end : self.end]

    @property
    def arc_span(self) -> Span:
        return self.arc.start - self.start, self.arc.start - self.start + len(self.arc.words)

    def from_best(self, span: FinderSpan) -> FinderSpan:
        """A span that has some of the words that the arc replaces gets all of the arc's."""
        arc = self.arc
        growth = len(arc.words) - (arc.end - arc.start)
        start = span.start + growth if span.start >= arc.end else min(span.start, arc.start)
        end = span.end if span.end <= arc.start else max(span.end, arc.end) + growth
        return span._replace(start=start - self.start, end=end - self.start)

    def to_best(self, start: int, end: int) -> Span:
        """The words that a span stands in for, which has some of the arc's. Those are shared out evenly."""
        arc, (arc_start, arc_end) = self.arc, self.arc_span
        if arc_start < start or end < arc_end:
            new_words, old_words = marked_word_spans(arc.words), marked_word_spans(self.best[arc.start : arc.end])
            first, last = (
                round(index * len(old_words) / max(len(new_words), 1))
                for index in touching(new_words, start - arc_start, end - arc_start)
            )
            first = min(first, len(old_words) - 1)
            inner_start = arc.start + old_words[first][0] if first > 0 else arc.start
            inner_end = arc.start + old_words[max(last - 1, first)][1] if last < len(old_words) else arc.end
        return (
            start + self.start if start <= arc_start else inner_start,
            end - arc_end + arc.end if end >= arc_end else inner_end,
        )


def pooled(
    network: ConfusionNetwork,
    spans: Sequence[FinderSpan],
    in_best: Sequence[Candidate],
    alternatives: Mapping[Arc, Record],
    find: Find,
    *,
    has_lists: bool,
) -> list[Candidate]:
    """Candidates at the words of the best hypothesis. Those of an arc are weighed by its odds against these words.

    Args:
        network: The row's hypotheses.
        spans: The finder's, in the best hypothesis.
        in_best: The candidates of the best hypothesis, with their odds.
        alternatives: What the finder found at the arcs that it read.
        find: Gives the candidates of another text.
        has_lists: Whether the user has given lists of values, for which more arcs are worth searching.
    """
    most = (_MOST_ARCS_WITH_LISTS if has_lists else _MOST_ARCS) * (1 + len(network.text) // (2 * _CONTEXT))
    searched = telling_arcs(network, least_promise=0)[:most]
    arcs = [arc for arc in dict.fromkeys([*alternatives, *searched]) if arc.start < arc.end]
    if not arcs:
        return list(in_best)
    excerpts = [_Excerpt(network.text, arc, max(arc.start - _CONTEXT, 0), arc.end + _CONTEXT) for arc in arcs]
    as_heard = [found for found in in_best if found.entity is not None and (found.is_exact or not found.source)]
    entity_at = {span[:3]: span.entity for span in spans}
    candidates = list(in_best)
    for excerpt, nearby, bins, rivals in zip(
        excerpts, _touched(excerpts, spans), _touched(arcs, network.bins), _touched(arcs, as_heard), strict=True
    ):
        arc = excerpt.arc
        arc_odds = arc.prob / max(min((word.prob for word in bins), default=1.0), _LEAST_BEST_PROB)
        for candidate in _candidates_at(excerpt, nearby, alternatives.get(arc), find):
            odds = _capped_odds(candidate, rivals)
            candidate.odds, candidate.most_odds = odds * arc_odds, odds * max(arc_odds, 1)
            candidate.entity = entity_at.get((candidate.start, candidate.end, candidate.label))
            candidates.append(candidate)
    return merged(candidates)


def _capped_odds(candidate: Candidate, as_heard: Sequence[Candidate]) -> float:
    """The ranker may prefer a known value to unknown words. Between two of a kind, the recogniser must decide."""
    ceilings = [
        rival.odds
        for rival in as_heard
        if rival.start < candidate.end and candidate.start < rival.end and (rival.source or not candidate.source)
    ]
    return min(candidate.odds, max(ceilings, default=candidate.odds))


def _touched(spans: Sequence[Located], others: Sequence[Other]) -> list[list[Other]]:
    """For each span, the others that share a character with it."""
    touched: list[list[Other]] = [[] for _ in spans]
    for index, other in touching_pairs(spans, others):
        touched[index].append(others[other])
    return touched


def _candidates_at(
    excerpt: _Excerpt, nearby: Sequence[FinderSpan], found: Record | None, find: Find
) -> Iterator[Candidate]:
    """Where the finder has not read the arc, the best hypothesis's spans stand in, and only known values count."""
    arc = excerpt.arc
    spans = [span for span in nearby if not found or span.end <= arc.start or span.start >= arc.end]
    best_spans = {span.entity: span[:2] for span in spans if span.entity is not None}
    spans = list(map(excerpt.from_best, spans))
    first_index = max(best_spans, default=0) + 1
    if found:
        for span in finder_spans(found["entities"], found[RUNNERS_UP], first_index):
            spans.append(span._replace(start=span.start - excerpt.start, end=span.end - excerpt.start))
    text = excerpt.text
    for candidate in find(
        text, [span for span in spans if span.start >= 0 and span.end <= len(text)], excerpt.arc_span
    ):
        value, entity = candidate.value, candidate.entity
        if candidate.source is None:
            if not found or entity is None:
                continue
            value = found["entities"][entity - first_index].get("value", value)
        start, end = best_spans[entity] if entity in best_spans else excerpt.to_best(candidate.start, candidate.end)
        yield Candidate(start, end, candidate.label, value, candidate.form, candidate.source, odds=candidate.odds)
