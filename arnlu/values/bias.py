"""A bias: the bonus that a recogniser's search gives a text for being like an application's phrases and names."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache

import msgspec

from arnlu.simulation.vocabulary import word_counts
from arnlu.values import _native
from arnlu.values._native import Prefix
from arnlu.values.catalogue import Entry
from arnlu.values.lists import Lists, entries_in, forms_of
from arnlu.values.ngrams import parse_ngrams
from arnlu.values.phrases import Phrases

_LEAST_WORD_COUNT = 100  # in the list of frequencies, whose rarer words are no likelier than their spelling makes them
# The weight of a bias grows with the sharpness of its phrases, between two bounds.
_LEAST_WEIGHT, _MOST_WEIGHT, _WEIGHT_A_NAT = 0.5, 0.9, 0.25
_NARROW_SHARPNESS = 5.0


class _Source(msgspec.Struct, frozen=True):
    phrases: Phrases
    classes: dict[str, dict[str, float]]  # by label, the ways to say its listed values, with their weights
    anywhere: dict[str, float]


class Bias:
    """What a backend's `use_bias` is given. Bonuses are natural logarithms, to be added to log-probabilities.

    Example:
        >>> bias = Bias.of(Phrases(), {None: ["Moorpark"]})
        >>> bias.bonus("Fly to Moorpark.") > bias.bonus("Fly to more park.")
        True
        >>> bias.start().after(" Fly").after(" to Moor").bonus > 0
        True
    """

    def __init__(self, sources: tuple[bytes, ...] = (), language: str | None = None, sharpness: float = 0.0) -> None:
        self._sources, self._sharpness = sources, sharpness
        self.language = language
        """That of the phrases, or that which the user named. A list of names tells none."""

    @classmethod
    def of(cls, phrases: Phrases, lists: Lists) -> "Bias":
        """A label's list fills its class. Entries that have no class in the phrases may be said anywhere."""
        classes: dict[str, dict[str, float]] = {}
        anywhere: list[str | Entry] = []
        tokens = set(phrases.ngrams.split())
        said_labels = {label for index, label in enumerate(phrases.values) if f"<{index}>" in tokens}
        for label, listed in lists.items():
            if label is not None and label in said_labels:
                classes[label] = _weights(entries_in(listed))
            else:
                anywhere += entries_in(listed)
        if not phrases.ngrams and not anywhere:
            return cls((), phrases.language)
        source = msgspec.json.encode(_Source(phrases, classes, _weights(anywhere)))
        return cls((source,), phrases.language, phrases.sharpness)

    def with_names(self, lists: Lists) -> "Bias":
        """With further entries, which may be said anywhere. What this bias has is not built again."""
        if not lists:
            return self
        names = Bias.of(Phrases(language=self.language), lists)
        return Bias(self._sources + names._sources, self.language, self._sharpness)

    @property
    def is_narrow(self) -> bool:
        """Whether so few words can come next that a search should seek them among the unlikeliest."""
        return self._sharpness >= _NARROW_SHARPNESS

    def __bool__(self) -> bool:
        """Whether it gives any bonus."""
        return bool(self._sources)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bias) and self._sources == other._sources

    def __hash__(self) -> int:
        return hash(self._sources)

    def __reduce__(self) -> tuple[type["Bias"], tuple[object, ...]]:
        return Bias, (self._sources, self.language, self._sharpness)

    @cached_property
    def fingerprint(self) -> str:
        return "+".join(map(_fingerprint, self._sources))

    def start(self, strength: float = 1.0) -> Prefix:
        """The empty text, from which a search goes on a piece at a time.

        `prefix.after(piece)` takes a string or UTF-8, and gives a new prefix. `prefix.bonus` includes a share for a
        word that has only begun, and `prefix.final_bonus` is that of a text which ends there. Every bonus is
        multiplied by `strength`.
        """
        return Prefix(self._scorers, strength)

    def bonus(self, text: str) -> float:
        """Of a whole text. It is near 0 for one that has nothing to do with the application."""
        return self.start().after(text).final_bonus

    @cached_property
    def _scorers(self) -> list[_native.Scorer]:
        return list(map(_scorer, self._sources))


def weight_of(phrases: Phrases) -> float:
    """What the logarithm of a text's likelihood ratio is multiplied by. Names alone get the full weight."""
    if not phrases.ngrams:
        return _MOST_WEIGHT
    return min(max(_WEIGHT_A_NAT * phrases.sharpness, _LEAST_WEIGHT), _MOST_WEIGHT)


def _weights(entries: Iterable[str | Entry]) -> dict[str, float]:
    weights: defaultdict[str, float] = defaultdict(float)
    for entry in entries:
        forms = forms_of(entry)
        for form in forms:
            weights[form] += (1 if isinstance(entry, str) else entry.weight) / len(forms)
    return weights


@lru_cache(maxsize=4)
def _fingerprint(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()[:16]


@lru_cache(maxsize=4)
def _scorer(encoded: bytes) -> _native.Scorer:
    """Kept, since a worker is sent the same bias with each task, and every row's vocabulary is added to it."""
    source = msgspec.json.decode(encoded, type=_Source)
    phrases = source.phrases
    classes = [(parse_ngrams(ngrams), source.classes.get(label, {})) for label, ngrams in phrases.values.items()]
    general = _general_words(phrases.language or "en")
    return _native.Scorer(parse_ngrams(phrases.ngrams), classes, source.anywhere, general, weight_of(phrases))


@cache
def _general_words(language: str) -> _native.GeneralWords:
    return _native.GeneralWords(
        {word: count for word, count in word_counts(language).items() if count >= _LEAST_WORD_COUNT}
    )
