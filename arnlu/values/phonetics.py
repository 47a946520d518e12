"""How any recogniser tends to mishear, from general phonetics. All rates hold within a phrase that was misheard."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from arnlu.values import _native

SAME, NOTHING = "same", "nothing"  # the outcomes that are not a sound; an insertion is what NOTHING is heard as

Table = dict[str, dict[str, float]]
"""For each class of sound that is said, the probability of each outcome."""


class Alphabet(NamedTuple):
    """The symbols of one of the core's edit models."""

    classes: Sequence[str]
    outcomes: Sequence[str]  # what hearing each class in place of another is called
    symbols: Mapping[str, int]  # how many symbols share an outcome's probability, where it is not one
    default: Table


class _Rates(NamedTuple):
    replaced: float
    lost: float
    added: float


_LETTER_RATES = {
    "consonant": _Rates(0.17, 0.07, 0.002),
    "vowel": _Rates(0.4, 0.11, 0.004),
    "glide": _Rates(0.15, 0.2, 0.003),
    "second vowel": _Rates(0.2, 0.45, 0.025),
    "silent": _Rates(0.1, 0.55, 0.07),
    "gap": _Rates(0.001, 0.15, 0.04),
    "other": _Rates(0.17, 0.07, 0.02),
    "syllable": _Rates(0.25, 0.05, 0.02),
    "character": _Rates(0.4, 0.05, 0.001),  # a Chinese one, after its pinyin
}
# A wrong Chinese character is nearly always one of the few common ones that have its pinyin.
_LETTERS_IN_CLASS = {"silent": 8, "second vowel": 4, "other": 30, "syllable": 1000, "character": 2}
_GLIDES = "w", "y", "h", "weak r", "W", "Y", "HH", "R"

# By prominence, in the core's order. A strong phoneme is a stressed vowel, or a consonant that begins a word.
_VOWEL_RATES = {"strong": _Rates(0.2, 0.05, 0.002), "plain": _Rates(0.5, 0.1, 0.008), "weak": _Rates(0.55, 0.15, 0.009)}
_CONSONANT_RATES = {
    "strong": _Rates(0.06, 0.035, 0.002),
    "plain": _Rates(0.2, 0.07, 0.003),
    "weak": _Rates(0.2, 0.11, 0.012),
}
_NO_PHONEME_ADDED = 0.9  # after any one; the rates of adding hold for a prominence that is given
_GLIDE_LOSS = 1.5  # times that of another consonant

# The vowel chart: openness, backness and rounding. A diphthong lies near its start, pulled towards its end.
_VOWELS = {
    "IY": (0.0, 0.0, 0.0),
    "IH": (0.6, 0.4, 0.0),
    "EY": (0.9, 0.0, 0.0),
    "EH": (1.7, 0.4, 0.0),
    "AE": (2.6, 0.5, 0.0),
    "AH": (1.7, 1.2, 0.0),
    "AA": (3.0, 1.6, 0.0),
    "AO": (2.4, 2.0, 0.6),
    "OW": (1.5, 2.0, 1.0),
    "UH": (0.8, 1.6, 0.7),
    "UW": (0.0, 1.8, 1.0),
    "AY": (2.4, 0.7, -0.8),
    "AW": (2.7, 1.4, 0.8),
    "OY": (1.6, 1.5, 1.2),
}
_NATS_PER_CHART_UNIT = 1.5
_COST_PER_NAT = 2.5  # turns the aligner's costs of confusion into log odds
_LEAST_PHONEME_COST = 3  # the aligner's is lower for S and Z, which spelling does not tell apart
_VOWEL_FOR_CONSONANT = 0.002

_ALIGNER_PHONE = {"second vowel": "e", "weak r": "r", "gap": "silent", "JH": "j", "HH": "h"}
_COSTS = _native.confusion_costs()


def _cost(said: str, heard: str) -> int:
    row, column = (_native.SOUNDS.index(_ALIGNER_PHONE.get(sound, sound.lower())) for sound in (said, heard))
    return _COSTS[row][column]


def _outcomes(likeness: Mapping[str, float], replaced: float, lost: float) -> dict[str, float]:
    scale = replaced / sum(likeness.values())
    return {heard: scale * weight for heard, weight in likeness.items()} | {NOTHING: lost, SAME: 1 - replaced - lost}


def _letter_likeness(said: str, heard: str) -> float:
    if "gap" in (said, heard):
        return 1e-6
    return 1.0 if said == heard and said in _LETTERS_IN_CLASS else math.exp(-_cost(said, heard) / _COST_PER_NAT)


def _letter_rates(sound: str) -> _Rates:
    kind = "vowel" if sound in ("a", "e", "i", "o", "u") else "glide" if sound in _GLIDES else "consonant"
    return _LETTER_RATES.get(sound, _LETTER_RATES[kind])


@cache
def letters() -> Alphabet:
    table: Table = {}
    for said in _native.SOUNDS:
        likeness = {heard: _letter_likeness(said, heard) for heard in _native.SOUNDS}
        table[said] = _outcomes(likeness, _letter_rates(said).replaced, _letter_rates(said).lost)
    added = {heard: _letter_rates(heard).added for heard in _native.SOUNDS}
    table[NOTHING] = added | {NOTHING: 1 - sum(added.values())}
    return Alphabet(_native.SOUNDS, _native.SOUNDS, _LETTERS_IN_CLASS, table)


def _phoneme_likeness(said: str, heard: str) -> float:
    if said == heard:
        return 1e-9  # that outcome is SAME
    if said in _VOWELS and heard in _VOWELS:
        return math.exp(-_NATS_PER_CHART_UNIT * math.dist(_VOWELS[said], _VOWELS[heard]))
    if said in _VOWELS or heard in _VOWELS:
        return _VOWEL_FOR_CONSONANT
    return math.exp(-max(_cost(said, heard), _LEAST_PHONEME_COST) / _COST_PER_NAT)


@cache
def phonemes() -> Alphabet:
    names = _native.PHONEMES
    likeness = {said: {heard: _phoneme_likeness(said, heard) for heard in names} for said in names}
    table: Table = {}
    added = {}
    for prominence in _VOWEL_RATES:
        for phoneme in names:
            rates = (_VOWEL_RATES if phoneme in _VOWELS else _CONSONANT_RATES)[prominence]
            lost = rates.lost * _GLIDE_LOSS if phoneme in _GLIDES else rates.lost
            table[f"{prominence} {phoneme}"] = _outcomes(likeness[phoneme], rates.replaced, lost)
            added[f"{prominence} {phoneme}"] = rates.added
    classes = tuple(table)
    table[NOTHING] = added | {NOTHING: _NO_PHONEME_ADDED}
    return Alphabet(classes, names * len(_VOWEL_RATES), {}, table)
