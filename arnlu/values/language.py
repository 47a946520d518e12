"""What a catalogue knows of a language. Each part is loaded when it is first needed, and then shared."""

from functools import cache

from arnlu.alignment.languages import language_code
from arnlu.simulation.vocabulary import pronouncing_dictionary, word_counts
from arnlu.values import _native

# The list of frequencies counts capitalised words far too low, and these are everyday ones.
_CALENDAR = (
    "monday tuesday wednesday thursday friday saturday sunday "
    "january february march april may june july august september october november december"
)
_CALENDAR_FREQUENCY = 2e-4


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
