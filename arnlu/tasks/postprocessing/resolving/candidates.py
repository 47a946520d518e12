"""The values that one transcript may hold, each with the evidence for it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from rapidfuzz.distance import Indel

from arnlu.alignment.mentions import Span
from arnlu.records import Record
from arnlu.tasks.postprocessing.resolving.inventory import Inventory, Kind, Source
from arnlu.tasks.postprocessing.resolving.learning import Learnt, LearntLabel
from arnlu.tasks.postprocessing.resolving.phrases import (
    is_another_number,
    is_unheard,
    openings,
    phrases_in,
    sound_key,
    speech_key,
    touching_pairs,
    words_outside,
)
from arnlu.values.catalogue import Match

_LEAST_SUPPORT = 1e-3
_LEAST_EVIDENCE = 0.02  # a candidate with less is not worth ranking
_LEAST_LOG_LIKELIHOOD = -30.0
_MOST_UNLIKENESS = 0.5
_LIKELY_MATCH = 0.65
_SURE_MATCH = 0.9
_CERTAIN_MATCH = 0.999
_RARE_FOR_INTENT = -2.0  # a label in about one row in twenty
_STRONG_LOG_ODDS = 10.0
_CLOSE_LOG_LIKELIHOOD = -9.0
_MANY_ROWS = 50
_FLOOR = 0.003  # added to a probability before its logarithm is taken
_LOG_FLOOR = math.log(_FLOOR)
_NOTHING_LEARNT = LearntLabel()


class FinderSpan(NamedTuple):
    start: int
    end: int
    label: str
    prob: float
    entity: int | None  # its index among the predicted entities; None for a runner-up


def finder_spans(entities: Sequence[Record], runners_up: Sequence[Record], first_index: int = 0) -> list[FinderSpan]:
    indices = [*range(first_index, first_index + len(entities)), *[None] * len(runners_up)]
    return [
        FinderSpan(span["start"], span["end"], span["label"], span["score"], index)
        for span, index in zip([*entities, *runners_up], indices, strict=True)
    ]


class Features(msgspec.Struct, gc=False):
    """What the ranker weighs. Probabilities are given as logarithms."""

    bias: float = 1.0
    support: float = 0.0  # that the finder's span is right, and that its words stand for this value
    doubt: float = 0.0  # that they are not both so
    match: float = 0.0  # that the words of one of the finder's spans stand for this value
    spotted: float = 0.0  # that the value is in the text, whatever the finder says
    spotted_odds: float = 0.0  # the same against ordinary speech, and not against other entries
    unclaimed: float = 0.0  # those odds again, where the finder kept nothing
    likelihood: float = 0.0  # of the words, if the value was said
    likelihood_a_letter: float = 0.0
    prior: float = 0.0  # how often the training rows have the value
    length: float = 0.0  # of the words, in letters
    exact: float = 0.0  # 1 if the words are the value's own
    usual: float = 0.0  # that these very words stood for this value in the training rows
    kept: float = 0.0  # 1 if the span is one that the finder kept
    same_label: float = 0.0  # that the finder sees this label on some of the words
    other_label: float = 0.0  # not a logarithm: the finder's probability of another label there
    leftover: float = 0.0  # not a logarithm: the share of an entity's letters that this would leave out
    elsewhere: float = 0.0  # 1 if the finder kept this label elsewhere
    label_given_intent: float = 0.0
    intent_given_value: float = 0.0  # beside that of the label's other values
    unlisted: float = 0.0  # that a value of the label is not in the list
    list_size: float = 0.0
    unknown_words: float = 0.0  # 1 if the recogniser marked a word there as unknown
    garbled: float = 0.0  # how unlike the training rows' own words the rest of the text is; 0 for an exact match
    hesitation: float = 0.0  # how unsure the finder is of the whole text; likewise
    garbled_exact: float = 0.0  # the same two, for an exact match that the finder did not keep
    hesitation_exact: float = 0.0
    ordinary: float = 0.0  # how often the words were said outside any entity, if they are no exact match
    overrules: float = 0.0  # how sure the finder is of the entities that this would replace
    unlikeness: float = 0.0  # the share of letters that differ
    edits: float = 0.0  # and their number
    match_odds: float = 0.0  # of the value against an unlisted one, at one of the finder's spans
    inflected: float = 0.0  # 1 if one is the other with an ending, as trains is
    shrinks: float = 0.0  # 1 if it lies within a longer entity


class _Reading(NamedTuple):
    """What the features of all the candidates in one text share."""

    text: str
    intent: str | None
    kept_counts: dict[str, int]  # the finder's entities, by label
    garbled: float
    hesitation: float
    inventories: Sequence[Inventory]


@dataclass(slots=True)
class Candidate:
    """A value of a label, at some words."""

    start: int
    end: int
    label: str
    value: str
    form: str  # the wording that matched
    source: Source | None  # None for the words as they were heard
    entity: int | None = None  # the predicted entity that has this very span and label
    is_exact: bool = False
    support: float = 0.0
    match: float = 0.0
    spotted: float = 0.0
    spotted_odds: float = -10.0
    match_odds: float = -10.0
    usual: float = 0.0
    log_likelihood: float = _LEAST_LOG_LIKELIHOOD
    features: Features = field(default_factory=Features)
    odds: float = 0.0
    most_odds: float = 0.0  # its odds if its hypothesis were the only one

    @property
    def kind(self) -> Kind:
        return self.source.kind if self.source else "heard"

    @property
    def is_strong(self) -> bool:
        """Whether a listed entry is so plainly in the text that the ranker's caution would surprise a user."""
        features = self.features
        if self.kind != "listed":
            return False
        if self.entity is not None:
            return self.match >= _CERTAIN_MATCH
        if features.leftover or features.other_label > 0.5 or features.label_given_intent < _RARE_FOR_INTENT:
            return False
        if features.overrules:  # the finder has a part of it
            return self.spotted >= _LIKELY_MATCH
        return self.spotted >= _SURE_MATCH and self.spotted_odds >= _STRONG_LOG_ODDS

    def span_merit(self) -> tuple[bool, float]:
        return self.is_exact, self.support + self.spotted + self.usual

    def absorb(self, other: "Candidate") -> None:
        """Take in the evidence for the same value at much the same words."""
        self.support += other.support
        self.spotted += other.spotted
        self.match = max(self.match, other.match)
        self.spotted_odds = max(self.spotted_odds, other.spotted_odds)
        self.match_odds = max(self.match_odds, other.match_odds)
        self.usual = max(self.usual, other.usual)
        self.log_likelihood = max(self.log_likelihood, other.log_likelihood)
        # Hypotheses that agree make a value no likelier than the most telling of them would by itself.
        self.most_odds = max(self.most_odds, other.most_odds)
        self.odds = min(self.odds + other.odds, self.most_odds)


def merged(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Overlapping candidates for one value become one, at the span that has most to speak for it."""
    by_value: defaultdict[tuple[str, str, bool], list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_value[candidate.label, speech_key(candidate.value), candidate.source is None].append(candidate)
    kept: list[Candidate] = []
    for same_value in by_value.values():
        if len(same_value) == 1:
            kept += same_value
            continue
        same_value.sort(key=Candidate.span_merit, reverse=True)
        owner_at: dict[int, Candidate] = {}
        for candidate in same_value:
            offsets = range(candidate.start, candidate.end)
            if owner := next(filter(None, map(owner_at.get, offsets)), None):
                owner.absorb(candidate)
            else:
                owner_at.update(dict.fromkeys(offsets, candidate))
                kept.append(candidate)
    return kept


def _log(prob: float) -> float:
    return math.log(prob + _FLOOR) if prob > 0 else _LOG_FLOOR


def _clipped(value: float, least: float, most: float) -> float:
    return least if value < least else most if value > most else value


class CandidateFinder:
    def __init__(self, learnt: Learnt, *, in_place: bool) -> None:
        """`in_place` looks only at the finder's entities, each by itself, and proposes no other span."""
        self._learnt, self._in_place = learnt, in_place
        self._openings = openings(list(learnt.phrases))

    def __call__(
        self,
        text: str,
        spans: Sequence[FinderSpan],
        intent: str | None,
        inventories: Sequence[Inventory],
        within: Span | None = None,
    ) -> list[Candidate]:
        """All the candidates, or those that overlap `within`, which holds the words of an alternative."""
        first, last = within or (0, len(text))
        wanted = [span for span in spans if span.start < last and first < span.end]
        likely = (span for span in wanted if span.entity is not None or span.prob >= _LEAST_EVIDENCE)
        found = [candidate for span in likely for candidate in self._at_span(text, span, inventories)]
        if not self._in_place:
            in_play = [inventory for inventory in inventories if self._could_be_said(inventory, intent)]
            found += self._spotted(text, spans, in_play)
        found += self._usual(text, spans, inventories)
        if within:
            found = [candidate for candidate in found if candidate.start < last and first < candidate.end]
            if not found and all(span.entity is None for span in wanted):
                return []
        entity_at = {span[:3]: span.entity for span in wanted}
        for candidate in found:
            candidate.entity = entity_at.get((candidate.start, candidate.end, candidate.label))
        found = [candidate for candidate in found if not is_unheard(text[candidate.start : candidate.end])]
        if self._in_place:
            found = [candidate for candidate in found if candidate.entity is not None]
        candidates = [
            candidate
            for candidate in merged(found)
            if candidate.support + candidate.spotted + candidate.usual >= _LEAST_EVIDENCE
            or (candidate.is_exact and candidate.entity is not None)
        ]
        listed = {candidate.entity for candidate in candidates if candidate.is_exact}
        for start, end, label, prob, entity in wanted:
            if entity is not None and entity not in listed:
                heard = text[start:end]
                candidates.append(Candidate(start, end, label, heard, heard, None, entity, support=prob))
        candidates = [found for found in candidates if not self._is_far_fetched(found)]
        self._describe(candidates, text, spans, intent, inventories)
        return [found for found in candidates if not _is_presumptuous(found)]

    def _is_far_fetched(self, candidate: Candidate) -> bool:
        """With no real mishearings to go by, a few rooms in the training rows do not make "dining" into "living"."""
        is_guess = candidate.kind == "learnt" and not candidate.is_exact and not candidate.usual
        return is_guess and not self._learnt.channel.misheard and candidate.log_likelihood < _CLOSE_LOG_LIKELIHOOD

    def _could_be_said(self, inventory: Inventory, intent: str | None) -> bool:
        """Not if the training rows have this intent often, and never with a label of the lists."""
        if not inventory.listed:
            return False
        if self._learnt.intents.get(intent or "", 0) < _MANY_ROWS:
            return True
        labels = (self._learnt.labels.get(label or "") for label, _ in inventory.listed)
        return any(seen is None or intent in seen.intents for seen in labels)

    def _at_span(self, text: str, span: FinderSpan, inventories: Sequence[Inventory]) -> Iterable[Candidate]:
        for inventory in inventories:
            for source in inventory.sources_of(span.label):
                for match in source.search(text[span.start : span.end]):
                    support = span.prob * match.score
                    candidate = support > _LEAST_SUPPORT and _candidate(text, *span[:3], match, source)
                    if candidate:
                        candidate.support, candidate.match = support, match.score
                        candidate.match_odds = match.log_prior + match.log_likelihood - match.log_background
                        yield candidate

    def _spotted(self, text: str, spans: Sequence[FinderSpan], inventories: Sequence[Inventory]) -> Iterable[Candidate]:
        for inventory in inventories:
            matches = inventory.spot(text)
            nearby_labels: list[dict[str, None]] = [{} for _ in matches]
            for index, other in touching_pairs(matches, spans):
                nearby_labels[index][spans[other].label] = None
            for match, nearby in zip(matches, nearby_labels, strict=True):
                start, end = match.start, match.end
                for listed_label, source in inventory.listed:
                    if match.value not in source.values:
                        continue
                    for label in [listed_label] if listed_label else nearby:
                        if candidate := _candidate(text, start, end, label, match, source):
                            candidate.spotted = match.score
                            candidate.spotted_odds = match.log_prior + match.log_likelihood - match.log_background
                            yield candidate

    def _usual(self, text: str, spans: Sequence[FinderSpan], inventories: Sequence[Inventory]) -> Iterable[Candidate]:
        for start, end, words in phrases_in(text, self._openings):
            if (phrase := self._learnt.phrases.get(words)) is None:
                continue
            for label, learnt_value, count in phrase.meanings:
                if (usual := min(count / (phrase.occurrences + 1), 1)) < _LEAST_EVIDENCE:
                    continue
                for source in inventories[-1].sources_of(label):
                    if (value := source.value_of_learnt.get(learnt_value)) is None:
                        continue
                    wordings = source.learnt[value].wordings
                    exact = [form for form in wordings if speech_key(form) == speech_key(words)]
                    if exact or not is_another_number(words, wordings[0], source.language):
                        form = (exact or wordings)[0]
                        yield Candidate(start, end, label, value, form, source, is_exact=bool(exact), usual=usual)

    def _describe(
        self,
        candidates: Sequence[Candidate],
        text: str,
        spans: Sequence[FinderSpan],
        intent: str | None,
        inventories: Sequence[Inventory],
    ) -> None:
        if not candidates:
            return
        touched: list[list[FinderSpan]] = [[] for _ in candidates]
        for index, other in touching_pairs(candidates, spans):
            touched[index].append(spans[other])
        kept = [span for span in spans if span.entity is not None]
        hesitation = math.log1p(5 * sum([span.prob * (1 - span.prob) for span in spans]))
        kept_counts: dict[str, int] = {}
        for span in kept:
            kept_counts[span.label] = kept_counts.get(span.label, 0) + 1
        reading = _Reading(text, intent, kept_counts, self._garbled(text, kept), hesitation, inventories)
        for candidate, nearby in zip(candidates, touched, strict=True):
            candidate.features = self._features(candidate, nearby, reading)

    def _garbled(self, text: str, entities: Sequence[FinderSpan]) -> float:
        if not self._learnt.words:
            return 0.5
        words = words_outside(text, entities)
        strange = sum(1 / (1 + self._learnt.words.get(word, 0) / 5) for word in words)
        return math.log1p(20 * strange / (len(words) + 3)) / 2

    def _features(self, candidate: Candidate, nearby: Sequence[FinderSpan], reading: _Reading) -> Features:
        start, end, label, source = candidate.start, candidate.end, candidate.label, candidate.source
        kept_of_label, is_unclaimed = reading.kept_counts.get(label, 0), True
        same_label = other_label = leftover = overrules = 0.0
        for span_start, span_end, span_label, prob, entity in nearby:
            shared = (end if end < span_end else span_end) - (start if start > span_start else span_start)
            if span_label == label:
                same_label += prob * shared / max(end - start, span_end - span_start)
                kept_of_label -= entity is not None
            elif (claim := prob * shared / (end - start)) > other_label:
                other_label = claim
            if entity is not None:
                is_unclaimed = False
                if entity != candidate.entity:
                    overrules = max(overrules, -_log(1 - prob) / 3)
                    leftover = max(leftover, 1 - shared / (span_end - span_start))
        heard, is_exact = reading.text[start:end], candidate.is_exact
        features = Features(
            support=_log(candidate.support),
            doubt=_log(1 - candidate.support),
            length=math.log(len(heard)),
            list_size=math.log1p(sum([inventory.size_of(label) for inventory in reading.inventories])) / 3,
            unknown_words="unk>" in heard.lower(),
        )
        if not is_exact:
            features.garbled, features.hesitation = reading.garbled, reading.hesitation
            features.ordinary = math.log1p(min([self._learnt.words.get(word, 0) for word in heard.lower().split()])) / 3
        elif candidate.entity is None:
            features.garbled_exact, features.hesitation_exact = reading.garbled, reading.hesitation
        if source is None:
            sources = (source for inventory in reading.inventories for source in inventory.sources_of(label))
            features.unlisted = _log(min((source.unlisted_prob for source in sources), default=1.0))
            return features
        said, meant = sound_key(heard, source.language), sound_key(candidate.form, source.language)
        if not is_exact:
            log_likelihood = max(candidate.log_likelihood, _LEAST_LOG_LIKELIHOOD)
            features.likelihood = log_likelihood / 5
            features.likelihood_a_letter = max(log_likelihood / len(candidate.form), -3)
            features.inflected = said.startswith(meant) or meant.startswith(said)
        if said != meant:
            edits = Indel.distance(said, meant)
            features.unlikeness, features.edits = edits / (len(said) + len(meant)), math.log1p(edits)
        if is_unclaimed:
            features.unclaimed = _clipped(candidate.spotted_odds - 5, 0, 10) / 5
        if seen := source.learnt.get(candidate.value):
            features.prior = math.log1p(seen.count) / 3
        features.unlisted = _log(source.unlisted_prob)
        features.match = _log(candidate.match)
        features.match_odds = _clipped(candidate.match_odds, -10, 15) / 5
        features.spotted = _log(candidate.spotted)
        features.spotted_odds = _clipped(candidate.spotted_odds, -10, 25) / 5
        features.usual = _log(candidate.usual) - _LOG_FLOOR
        features.exact = is_exact
        features.kept = candidate.entity is not None
        features.same_label = _log(same_label)
        features.other_label = other_label
        features.leftover = leftover
        features.overrules = overrules
        features.shrinks = leftover > 0 and is_exact
        features.elsewhere = kept_of_label > 0
        features.label_given_intent, features.intent_given_value = self._context(candidate, source, reading.intent)
        return features

    def _context(self, candidate: Candidate, source: Source, intent: str | None) -> tuple[float, float]:
        """How well the label, and then the value, go with the predicted intent. Both are 0 where nothing is known."""
        rows = self._learnt.intents.get(intent or "")
        if intent is None or not rows:
            return 0.0, 0.0
        seen = self._learnt.labels.get(candidate.label, _NOTHING_LEARNT)
        with_label = seen.intents.get(intent, 0)
        value = source.learnt.get(candidate.value)
        lift = 1.0
        if value:
            expected = value.count * (with_label + 0.5) / (sum(seen.intents.values()) + 1)
            lift = (value.intents.get(intent, 0) + 1) / (expected + 1)
        return _log((with_label + 0.1) / (rows + 0.2)) + 1, math.log(lift)


def _is_presumptuous(candidate: Candidate) -> bool:
    """Whether it is a guess that would cost a score nothing, and would mislead a user.

    "Paris" is not taken for "Porto" because that is listed. Nor is a learnt value any reason to cut a longer entity
    short, or to take "trains" for "train".
    """
    features = candidate.features
    if features.unlikeness > _MOST_UNLIKENESS and candidate.match < _SURE_MATCH and not candidate.usual:
        return True
    return candidate.kind == "learnt" and bool(features.shrinks or (features.inflected and not candidate.usual))


def _candidate(text: str, start: int, end: int, label: str, match: Match, source: Source) -> Candidate | None:
    heard = text[start:end]
    is_exact = speech_key(heard, source.language) == speech_key(match.form, source.language)
    if not is_exact and is_another_number(heard, match.form, source.language):
        return None
    return Candidate(
        start,
        end,
        label,
        match.value,
        match.form,
        source,
        is_exact=is_exact,
        log_likelihood=match.log_likelihood,
    )
