"""A list of values that can be searched by sound and spelling."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from arnlu.errors import InputError, SettingsError
from arnlu.parallel.threads import thread_count
from arnlu.values import _native
from arnlu.values.channel import DEFAULT_CHANNEL, Channel
from arnlu.values.language import respelt_forms, word_model

if TYPE_CHECKING:
    from arnlu.values._native import RawMatch

MAX_ENTRIES = 5_000_000  # with their synonyms
MAX_ENTRY_CHARACTERS = 256
MAX_TEXT_CHARACTERS = 1_000_000
MAX_WEIGHT = 1e100

Weight = Annotated[float, msgspec.Meta(gt=0, le=MAX_WEIGHT)]

# `find` expects an entry at this share of a text's words. A short list is not expected to fill as many, so each list
# shares that rate with this many imaginary entries.
_MENTION_RATE = 0.1
_IMAGINARY_ENTRIES = 100


class Entry(msgspec.Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """A value, other ways to say it, and how common it is beside the other entries."""

    value: str
    synonyms: tuple[str, ...] = ()
    weight: Weight = 1.0


class Match(msgspec.Struct, frozen=True, gc=False):
    """An entry that some words may stand for. Logarithms are natural."""

    value: str  # as the list spells it
    form: str  # the value, or the synonym that matched
    start: int  # offsets into the text
    end: int
    score: float  # the probability that this entry was meant, and not another or none
    log_likelihood: float  # of hearing these words, if the entry was said
    log_prior: float  # the entry's share of all the weights
    log_background: float  # of hearing these words, if no entry was said


Entries = Iterable[str | Entry | Mapping[str, Any]]


class Catalogue:
    """An index of values, which finds the ones that a recogniser may have misheard.

    `entries` are strings, or dictionaries with a `value` and optionally `synonyms` and a `weight`. A value that is
    given twice is one entry, with both weights. `language` is a code such as "en" or "de". `channel` describes the
    recogniser's mistakes; see `Channel.learn`.

    >>> cities = Catalogue(["Moorpark", "Newark", {"value": "London", "synonyms": ["the big smoke"], "weight": 5}])
    >>> [matches[0].value for matches in cities.search(["more park", "the big smoke"])]
    ['Moorpark', 'London']
    """

    def __init__(self, entries: Entries, *, language: str = "en", channel: Channel = DEFAULT_CHANNEL) -> None:
        self.language = language
        self.channel = channel
        weights, synonyms = _merged(entries)
        self._weights = list(weights.values())
        self._forms = (*weights, *(synonym for _, synonym in synonyms))
        _check_forms(self._forms)
        entry_of = {value: index for index, value in enumerate(weights)} if synonyms else {}
        self._synonym_entries = [entry_of[value] for value, _ in synonyms]
        # The core reads only English numerals. In another language, each other way to write a form is indexed too.
        respelt = respelt_forms(self._forms, language)
        self._respelt_forms = [form for form, _ in respelt]
        self._index = _native.Catalogue(
            (*self._forms, *(text for _, text in respelt)),
            self._synonym_entries + list(map(self._entry_of, self._respelt_forms)),
            self._weights,
            channel.compiled(language),
        )

    def _entry_of(self, form: int) -> int:
        return form if form < len(self._weights) else self._synonym_entries[form - len(self._weights)]

    def __len__(self) -> int:
        return len(self._weights)

    @property
    def usual_rate(self) -> float:
        """The share of a text's words at which `find` expects an entry to begin, unless it is told."""
        return _MENTION_RATE * max(len(self), 1) / (len(self) + _IMAGINARY_ENTRIES)

    def entries(self) -> list[Entry]:
        """The entries, each value once, in the order in which they were first given."""
        synonyms: dict[int, list[str]] = {}
        for index, synonym in zip(self._synonym_entries, self._forms[len(self) :], strict=True):
            synonyms.setdefault(index, []).append(synonym)
        return [
            Entry(self._forms[index], tuple(synonyms.get(index, ())), weight)
            for index, weight in enumerate(self._weights)
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.entries(), self.language, msgspec.json.encode(self.channel))

    def search(
        self, texts: Iterable[str], *, limit: int = 5, unlisted: float = 0.2, threads: int | None = None
    ) -> list[list[Match]]:
        """For each text, up to `limit` entries that the whole of it may stand for, best first.

        `unlisted` is the share of texts that you expect to be none of the entries. What the scores leave of 1 is
        the probability that this text is one of those. `threads` defaults to all cores.

        >>> Catalogue(["7-Eleven", "Aldi"]).search(["seven eleven"], limit=1)[0][0].value
        '7-Eleven'
        """
        if not 1 <= limit <= MAX_ENTRIES:
            raise SettingsError(f"limit must be from 1 to {MAX_ENTRIES:,}, not {limit}.")
        if not 0 <= unlisted < 1:
            raise SettingsError(f"unlisted must be at least 0 and less than 1, not {unlisted}.")
        checked = _checked_texts(texts)
        found = self._index.search(checked, limit, unlisted, _threads_for(checked, threads))
        return [self._matches(raw, 0) for raw in found]

    def find(
        self,
        texts: Iterable[str],
        *,
        regions: Iterable[tuple[int, int]] | None = None,
        rate: float | None = None,
        min_score: float = 0.05,
        threads: int | None = None,
    ) -> list[list[Match]]:
        """For each text, the runs of words that stand for an entry with at least `min_score`, best first.

        Matches may overlap, and then share their probability. `regions` gives each text a `(start, end)` to look in;
        offsets still point into the whole text. `rate` is the share of words at which you expect an entry to begin.
        Raise it for a region that is known to hold a value.

        >>> match = Catalogue(["Moorpark"]).find(["the weather in more park today"])[0][0]
        >>> match.value, match.start, match.end
        ('Moorpark', 15, 24)
        """
        if rate is None:
            rate = self.usual_rate
        for name, prob in ("rate", rate), ("min_score", min_score):
            if not 0 < prob <= 1:
                raise SettingsError(f"{name} must be above 0 and at most 1, not {prob}.")
        checked = _checked_texts(texts)
        offsets = [0] * len(checked)
        if regions is not None:
            checked, offsets = _cut(checked, list(regions))
        found = self._index.find(checked, word_model(self.language), rate, min_score, _threads_for(checked, threads))
        return [self._matches(raw, offset) for raw, offset in zip(found, offsets, strict=True)]

    def _matches(self, raw_matches: "list[RawMatch]", offset: int) -> list[Match]:
        forms, size = self._forms, len(self._weights)
        matches = []
        for form, start, end, *figures in raw_matches:
            if form >= len(forms):
                form = self._respelt_forms[form - len(forms)]
            entry = form if form < size else self._synonym_entries[form - size]
            matches.append(Match(forms[entry], forms[form], start + offset, end + offset, *figures))
        return matches


def _rebuilt(entries: Entries, language: str, channel: bytes) -> Catalogue:
    return Catalogue(entries, language=language, channel=msgspec.json.decode(channel, type=Channel))


def _merged(entries: Entries) -> tuple[Mapping[str, float], list[tuple[str, str]]]:
    """Each value's weight, and every (value, synonym)."""
    if isinstance(entries, str | bytes | Mapping) or not isinstance(entries, Iterable):
        raise InputError(
            f"A catalogue is made from a list of entries, not from a {type(entries).__name__}.\n"
            'Give strings, or dictionaries such as {"value": "London", "synonyms": ["the big smoke"], "weight": 5}.'
        )
    given: list[Any] = list(islice(entries, MAX_ENTRIES + 1))
    _check_count(len(given))
    if set(map(type, given)) <= {str}:  # the usual list, at C speed
        return Counter(given), []
    weights: dict[str, float] = {}
    synonyms: dict[tuple[str, str], None] = {}
    for number, item in enumerate(given, 1):
        entry = Entry(item) if isinstance(item, str) else _checked_entry(item, number)
        weights[entry.value] = weights.get(entry.value, 0) + entry.weight
        for synonym in entry.synonyms:
            synonyms[entry.value, synonym] = None
    return weights, list(synonyms)


def _checked_entry(item: object, number: int) -> Entry:
    try:
        return msgspec.convert(msgspec.structs.asdict(item) if isinstance(item, Entry) else item, Entry)
    except msgspec.ValidationError as error:
        raise InputError(
            f"Entry {number} of the catalogue cannot be used: {str(error).replace('`', chr(34))}.\n"
            'Give a string, or a dictionary with a "value", and optionally "synonyms" and a "weight" above 0.'
        ) from None


def _check_count(count: int) -> None:
    if count > MAX_ENTRIES:
        raise InputError(f"A catalogue holds at most {MAX_ENTRIES:,} values and synonyms.\nDivide the list.")


def _check_forms(forms: Sequence[str]) -> None:
    _check_count(len(forms))
    longest = max(forms, key=len, default="")
    if len(longest) > MAX_ENTRY_CHARACTERS:
        raise InputError(
            f"The entry {longest[:40]!r}... has {len(longest):,} characters, and the limit is {MAX_ENTRY_CHARACTERS}.\n"
            "An entry is one word or phrase."
        )


def _checked_texts(texts: Iterable[str]) -> tuple[str, ...]:
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        raise InputError(f"Expected a list of texts, and got one {type(texts).__name__}.\nPut it in a list.")
    checked = tuple(texts)
    for number, text in enumerate(checked, 1):
        if not isinstance(text, str):
            raise InputError(f"Text {number} is a {type(text).__name__}, not a string.")
        if len(text) > MAX_TEXT_CHARACTERS:
            raise InputError(
                f"Text {number} has {len(text):,} characters, and the limit is {MAX_TEXT_CHARACTERS:,}.\nDivide it."
            )
    return checked


def _cut(texts: Sequence[str], regions: Sequence[tuple[int, int]]) -> tuple[tuple[str, ...], list[int]]:
    """The regions' texts, and where each begins."""
    if len(regions) != len(texts):
        raise InputError(f"There are {len(regions)} regions for {len(texts)} texts.\nGive one for each text.")
    parts = []
    for number, (text, (start, end)) in enumerate(zip(texts, regions, strict=True), 1):
        if not 0 <= start <= end <= len(text):
            raise InputError(f"Region {number} is ({start}, {end}), but its text has {len(text)} characters.")
        parts.append(text[start:end])
    return tuple(parts), [start for start, _ in regions]


def _threads_for(texts: Sequence[str], threads: int | None) -> int:
    return 1 if threads is None and len(texts) == 1 else thread_count(threads)  # counting cores is a system call
