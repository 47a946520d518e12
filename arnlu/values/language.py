"""What a catalogue knows of a language. Each part is loaded when it is first needed, and then shared."""

import re
from collections.abc import Sequence
from functools import cache

from arnlu.languages.codes import language_code
from arnlu.simulation.vocabulary import looks_english, pronouncing_dictionary, word_counts
from arnlu.values import _native

# The list of frequencies counts capitalised words far too low, and these are everyday ones.
_CALENDAR = (
    "monday tuesday wednesday thursday friday saturday sunday "
    "january february march april may june july august september october november december"
)
_CALENDAR_FREQUENCY = 2e-4
_LISTED_LANGUAGES = "en", "de", "es", "fr", "it", "nl", "pt", "ru"
_TEXTS_TO_TELL_BY = 500


@cache
def is_english(language: str) -> bool:
    return language_code(language) == "en"


@cache
def dictionary() -> _native.Dictionary:
    return _native.Dictionary(pronouncing_dictionary())


@cache
def word_model(language: str) -> _native.WordModel:
    counts = word_counts(language_code(language))
    if is_english(language):
        least = round(_CALENDAR_FREQUENCY * sum(counts.values()))
        counts |= {word: max(counts.get(word, 0), least) for word in _CALENDAR.split()}
    return _native.WordModel(counts)


def likeliest_language(texts: Sequence[str]) -> str:
    """The language whose list of frequencies has most of the words; "und" if none has half of them."""
    sample = texts[:: len(texts) // _TEXTS_TO_TELL_BY + 1]
    if looks_english(sample):
        return "en"
    written = re.findall(r"[^\W\d_]+", " ".join(sample).lower())
    known = {language: sum(map(word_counts(language).__contains__, written)) for language in _LISTED_LANGUAGES}
    best = max(known, key=known.__getitem__)
    return best if 2 * known[best] >= len(written) else "und"
