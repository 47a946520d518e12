"""Entities whose words fit one of the user's patterns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from arnlu.alignment.mentions import Labels, Span
from arnlu.tasks.postprocessing.resolving.candidates import FinderSpan
from arnlu.tasks.postprocessing.resolving.phrases import spelt_runs, touching_pairs
from arnlu.values.lists import Lists
from arnlu.values.patterns import Pattern
from arnlu.values.written import written_forms

_SURE = 0.5


class Fit(NamedTuple):
    start: int
    end: int
    label: str
    value: str  # the words, or their written form
    prob: float


def patterns_in(lists: Lists) -> list[tuple[str | None, Pattern]]:
    return [(label, entry) for label, entries in lists.items() for entry in entries if isinstance(entry, Pattern)]


def precision(label: str | None, pattern: Pattern, labelled: Sequence[Labels]) -> float:
    """How often what the pattern finds is an entity of its label. \\d+ finds much else, and is then not trusted."""
    hits = matches = 0
    for marked in filter(None, (labels.gold or labels.asr for labels in labelled)):
        for start, end in pattern.find(marked.text):
            matches += 1
            hits += any(mention[:3] == (start, end, label) for mention in marked.mentions)
    return (hits + 0.9) / (matches + 1)


def fits(text: str, spans: Sequence[FinderSpan], patterns: Sequence[tuple[str | None, Pattern, float]]) -> list[Fit]:
    """The likeliest first. A fit needs a trusted pattern, or a finder that suspects its label there."""
    found = []
    runs = list(spelt_runs(text))
    for listed_label, pattern, trust in patterns:
        suspected = [span for span in spans if listed_label in (span.label, None)]
        matches = list(_matches(text, pattern, [*runs, *(span[:2] for span in suspected)], listed_label or "", trust))
        labels: list[FinderSpan | None] = [None] * len(matches)
        for index, other in touching_pairs(matches, suspected):
            span, best = suspected[other], labels[index]
            labels[index] = span if best is None or span.prob > best.prob else best
        for match, likeliest in zip(matches, labels, strict=True):
            if likeliest:
                match = match._replace(label=likeliest.label, prob=1 - (1 - trust) * (1 - likeliest.prob))
            if match.label and match.prob > _SURE:
                found.append(match)
    return sorted(found, key=lambda fit: (-fit.prob, fit.start - fit.end))


def _matches(text: str, pattern: Pattern, spans: Sequence[Span], label: str, trust: float) -> Iterator[Fit]:
    for start, end in dict.fromkeys([*pattern.find(text), *spans]):
        words = text[start:end]
        if value := next(filter(pattern.matches, (words, *written_forms(words))), None):
            yield Fit(start, end, label, value, trust)
