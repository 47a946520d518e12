"""The lists that a value may come from, each ready to be searched."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, Literal, TypeVar

from arnlu.tasks.postprocessing.resolving.learning import Learnt, LearntLabel, LearntValue
from arnlu.values.catalogue import MAX_ENTRY_CHARACTERS, Catalogue, Entry, Match
from arnlu.values.channel import Channel
from arnlu.values.lists import Lists, entries_in

Result = TypeVar("Result")
Kind = Literal["heard", "learnt", "listed"]
"""Where a candidate value comes from: the transcript itself, the training rows, or a list of the user's."""

_MATCHES_A_SPAN = 3
_LEAST_SPOTTED = 0.02
_UNLISTED_PROB = 0.1  # of a list that nothing is known about
_MOST_UNLISTED_PROB = 0.5  # and of one that has no label, since most entities are then of other kinds
_LEAST_UNSEEN_SHARE = 0.2  # of a list's prior, which the training rows' counts do not decide


def _cached(method: Callable[[Any, str], Result], owner: object, size: int | None) -> Callable[[str], Result]:
    """A cache of a bound method would put its owner in a cycle, and a row's list would then long outlive the row."""
    return lru_cache(maxsize=size)(partial(method, weakref.proxy(owner)))


class Source:
    """One list of one label, or with the label None, of any."""

    def __init__(
        self,
        kind: Kind,
        entries: Sequence[Entry],
        unlisted_prob: float,
        learnt: Mapping[str, LearntValue],
        channel: Channel,
        language: str,
    ) -> None:
        """`learnt` has what the training rows showed of some entries, by their values."""
        self.kind, self.entries, self.unlisted_prob, self.learnt = kind, entries, unlisted_prob, learnt
        self.values = {entry.value for entry in entries}
        self.value_of_learnt = {seen.value: value for value, seen in learnt.items()}
        self._channel, self.language = channel, language
        self.search = _cached(Source._search, self, 512)

    @cached_property
    def _catalogue(self) -> Catalogue:
        return Catalogue(self.entries, language=self.language, channel=self._channel)

    def _search(self, heard: str) -> list[Match]:
        if len(heard) > 2 * MAX_ENTRY_CHARACTERS:
            return []
        return self._catalogue.search([heard], limit=_MATCHES_A_SPAN, unlisted=self.unlisted_prob)[0]


class Inventory:
    """Sources by label, and one index of the user's lists, which spots their entries anywhere in a text.

    Learnt values are not spotted by sound. The finder knows them, so that would cost time and gain nothing.
    """

    def __init__(self, sources: Iterable[tuple[str | None, Source]], learnt: Learnt, language: str) -> None:
        self.sources = [(label, source) for label, source in sources if source.entries]
        self.listed = [(label, source) for label, source in self.sources if source.kind == "listed"]
        self._learnt, self._language = learnt, language
        self.sources_of = _cached(Inventory._sources_of, self, None)
        self.size_of = _cached(Inventory._size_of, self, None)

    @classmethod
    def of_lists(cls, lists: Lists, learnt: Learnt, language: str) -> "Inventory":
        return cls(_listed_sources(lists, learnt, language), learnt, language)

    @classmethod
    def of_model(cls, snap: Lists, from_rows: Lists, learnt: Learnt, language: str) -> "Inventory":
        """A label that `snap` names has those values alone. Any other has the rows' lists and what was learnt."""
        sources = _listed_sources(from_rows | snap, learnt, language)
        for label, seen in learnt.labels.items():
            if not entries_in(snap.get(label, ())):
                taken = {value for name, source in sources if name == label for value in source.value_of_learnt}
                values = {value.value: value for value in seen.values if value.value not in taken}
                entries = [Entry(value.value, tuple(value.wordings), value.count) for value in values.values()]
                sources.append((label, Source("learnt", entries, seen.unlisted_prob, values, learnt.channel, language)))
        return cls(sources, learnt, language)

    def _sources_of(self, label: str) -> list[Source]:
        return [source for name, source in self.sources if name in (label, None)]

    def prepare(self) -> None:
        """Build every index, by using it."""
        for _, source in self.sources:
            source.search("a")
        self.spot("a")

    def _size_of(self, label: str) -> int:
        return sum(len(source.entries) for source in self.sources_of(label))

    def spot(self, text: str) -> list[Match]:
        return self._all.find([text], min_score=_LEAST_SPOTTED)[0] if self.listed else []

    @cached_property
    def _all(self) -> Catalogue:
        entries = []
        for label, source in self.listed:
            mentions = self._learnt.labels.get(label or "", LearntLabel()).mentions
            scale = (mentions + 1) * (1 - source.unlisted_prob) / sum(entry.weight for entry in source.entries)
            entries += [Entry(entry.value, entry.synonyms, scale * entry.weight) for entry in source.entries]
        return Catalogue(entries, language=self._language, channel=self._learnt.channel)


def _listed_sources(lists: Lists, learnt: Learnt, language: str) -> list[tuple[str | None, Source]]:
    return [(label, _listed_source(entries_in(listed), label, learnt, language)) for label, listed in lists.items()]


def _listed_source(listed: Sequence[str | Entry], label: str | None, learnt: Learnt, language: str) -> Source:
    """The prior of an entry is its count in the training rows, smoothed with its weight in the list."""
    seen = learnt.labels.get(label or "", LearntLabel())
    entries = [Entry(entry) if isinstance(entry, str) else entry for entry in listed]
    # A lookup table often lists the synonyms too. They still stand for their value.
    stands_for = {synonym.casefold(): entry.value for entry in entries for synonym in entry.synonyms}
    if stands_for:
        entries = [e for e in entries if e.synonyms or stands_for.get(e.value.casefold(), e.value) == e.value]
    by_wording = {words.casefold(): value for value in seen.values for words in (*value.wordings, value.value)}
    learnt_count = sum(value.count for value in seen.values)
    unseen_count = max(seen.mentions - learnt_count, _LEAST_UNSEEN_SHARE * seen.mentions, 1)
    scale = unseen_count / sum(entry.weight for entry in entries) if entries else 1
    known: dict[str, LearntValue] = {}
    weighted = []
    for entry in entries:
        synonyms, weight = entry.synonyms, scale * entry.weight
        if (value := by_wording.get(entry.value.casefold())) and entry.value not in known:
            known[entry.value] = value
            weight += value.count
            if value.is_labelled and value.value.casefold() == entry.value.casefold():
                synonyms += tuple(value.wordings)
        weighted.append(Entry(entry.value, synonyms, weight))
    missing_count = learnt_count - sum({value.value: value.count for value in known.values()}.values())
    unlisted_prob = min(_UNLISTED_PROB + missing_count / (seen.mentions + 1), _MOST_UNLISTED_PROB)
    return Source("listed", weighted, unlisted_prob if label else _MOST_UNLISTED_PROB, known, learnt.channel, language)
