"""What a catalogue knows of a language. Each part is loaded when it is first needed, and then shared."""

from functools import cache

from arnlu.alignment.languages import language_code
from arnlu.simulation.vocabulary import pronouncing_dictionary, word_counts
from arnlu.values import _native


@cache
def is_english(language: str) -> bool:
    return language_code(language) == "en"


@cache
def dictionary() -> _native.Dictionary:
    return _native.Dictionary(pronouncing_dictionary())


@cache
def word_model(language: str) -> _native.WordModel:
    return _native.WordModel(word_counts(language_code(language)))
