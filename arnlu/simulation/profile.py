"""How a recogniser goes wrong, and the general-purpose profile that needs no data."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

RIGHT, REPLACED, DELETED, PADDED = OUTCOMES = range(4)
"""What can become of a word. A padded one is right, but has words inserted beside it."""
START = len(OUTCOMES)

Odds = Sequence[float]  # one for each outcome


class WordErrorModel(NamedTuple):
    """What a recogniser does with one word."""

    odds: Odds  # multiplies those of the context
    heard_as: dict[str, float]  # known replacements, by weight
    novelty: float = 1.0  # the weight, beside those, of one that is found by its sound


class Profile(NamedTuple):
    contexts: Sequence[Sequence[Odds]]  # by the previous word's outcome or START, then by whether the word is the last
    word_models: dict[str, WordErrorModel]
    other: WordErrorModel  # for any word that `word_models` lacks
    inserted: dict[str, float]
    parts: Sequence[float]  # how often a word that is replaced by sound becomes one, two and three words
    guess_share: float  # of new replacements, those that are first sought among the words that suit the context
    wer: float | None = None  # that of the recogniser that the profile was learnt from


# Errors come in bursts, and the edges of an utterance are lost more often than its middle.
_CONTEXTS = [
    [(1, 0.10, 0.016, 0.005), (1, 0.12, 0.035, 0.010)],  # after a right word
    [(1, 0.35, 0.090, 0.001), (1, 0.35, 0.160, 0.001)],  # after a replaced one
    [(1, 0.30, 0.360, 0.000), (1, 0.20, 0.720, 0.000)],  # after a deleted one
    [(1, 0.15, 0.016, 0.005), (1, 0.15, 0.050, 0.010)],  # after a padded one
    [(1, 0.15, 0.050, 0.010), (1, 0.20, 0.025, 0.010)],  # at the start
]
_PARTS = 0.72, 0.25, 0.03
_GUESS_SHARE = 0.35
_SHORT_WORDS = 30
_RARITY_POWER = 0.2
_UNKNOWN_WORD_ODDS = 4.0

# Unstressed words that a recogniser tells apart mostly by guessing.
_ENGLISH_SETS = (
    "a the an uh|in and on an|is was as has|to the do|of have off the|for from or|it at that|this the these|"
    "my me the|i a and|are our or|what when with|you your|can could can't|will well we'll|we we're"
)
_ENGLISH_INSERTED = {"the": 8, "a": 6, "and": 5, "i": 5, "to": 4, "uh": 3, "it": 3, "is": 3, "in": 2, "of": 2}
_ENGLISH_INSERTED |= dict.fromkeys(("that", "you", "oh", "so", "um", "on", "me", "okay"), 1)


def general_profile(words: Counter[str], *, english: bool) -> Profile:
    """`words` counts a sample of the text. Its commonest short words are the ones that come and go."""
    short = dict(Counter({word: count for word, count in words.items() if len(word) <= 3}).most_common(_SHORT_WORDS))
    slips: dict[str, dict[str, float]] = {word: {} for word in short}
    if english:
        for word, *others in map(str.split, _ENGLISH_SETS.split("|")):
            slips[word] = dict.fromkeys(others, 1 / len(others))

    # A word that the sample has only once is often a name, or something else that a recogniser has not met.
    odds = {word: _rarity(count) for word, count in words.items() if count > 1}
    odds |= {word: 0.7 * _rarity(words[word]) for word in slips}
    total_odds = sum(count * odds.get(word, _UNKNOWN_WORD_ODDS) for word, count in words.items())
    scale = words.total() / total_odds if words else 1.0  # the share of replacements is the same for any sample
    word_models = {
        word: WordErrorModel((1, scale * word_odds, 1.8 if word in slips else 0.7, 1), slips.get(word, {}))
        for word, word_odds in odds.items()
    }
    other = WordErrorModel((1, scale * _UNKNOWN_WORD_ODDS, 0.7, 1), {"<unk>": 0.15})
    inserted = {word: float(weight) for word, weight in (_ENGLISH_INSERTED if english else short).items()}
    return Profile(_CONTEXTS, word_models, other, inserted, _PARTS, _GUESS_SHARE)


def _rarity(count: int) -> float:
    """A word's odds of being replaced, from the times that the sample has it besides the one that is being heard."""
    return math.pow(max(count - 1, 1), -_RARITY_POWER)
