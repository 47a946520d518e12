"""The noisy channel: how likely each sound is to be heard as another, to be lost, or to be added."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

import msgspec

from arnlu.languages.codes import language_code
from arnlu.values import _native, phonetics
from arnlu.values.language import dictionary
from arnlu.values.phonetics import NOTHING, SAME, Alphabet

Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
EditCounts = dict[str, dict[str, Count]]
"""By the sound that was said, then by its outcome."""

_LONGEST_PHRASE = 256  # characters
_INTACT_PROB = 0.5
_DEFAULT_STRENGTH = 100  # the defaults weigh as much as this many observations of each sound
_DEFAULT_INSERTION_STRENGTH = 1000  # every sound is an occasion to insert one
_LEARNING_ROUNDS = 2


class Channel(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    """How a recogniser mishears. `Channel()` is general phonetics, and `Channel.learn` adapts that to one recogniser.

    It holds only counts of sounds, and no words. Save it with `msgspec.json.encode`, and read it back with
    `msgspec.json.decode(data, type=Channel)`.
    """

    intact: Count = 0  # phrases that were heard letter for letter
    misheard: Count = 0
    letters: EditCounts = {}  # in the misheard phrases
    phonemes: EditCounts = {}

    @classmethod
    def learn(cls, pairs: Iterable[tuple[str, str]], *, language: str = "en") -> "Channel":
        """A channel fitted to `pairs` of what was said and what was heard, the rightly heard ones included.

        A pair is a phrase, such as an entity. One that is longer than an entry may be, 256 characters, is not used.

        >>> channel = Channel.learn([("Moorpark", "more park"), ("Leeds", "leeds")])
        """
        phrases = [(said, heard) for said, heard in pairs if max(len(said), len(heard)) <= _LONGEST_PHRASE]
        channel = cls()
        for _ in range(_LEARNING_ROUNDS):  # Viterbi training: align, count, and align again
            intact, misheard, letters, phonemes = channel.compiled(language).count_edits(phrases)
            channel = cls(
                intact, misheard, _named(letters, phonetics.letters()), _named(phonemes, phonetics.phonemes())
            )
        return channel

    def compiled(self, language: str) -> _native.Channel:
        """The core's form of it, which is made once."""
        code = language_code(language)
        made: dict[str, _native.Channel] = vars(self).setdefault("_compiled", {})
        if code not in made:
            intact_prob = (self.intact + _DEFAULT_STRENGTH * _INTACT_PROB) / (
                self.intact + self.misheard + _DEFAULT_STRENGTH
            )
            made[code] = _native.Channel(
                edit_probs(self.letters, phonetics.letters()),
                edit_probs(self.phonemes, phonetics.phonemes()),
                intact_prob,
                code,
                dictionary() if code == "en" else None,
            )
        return made[code]


DEFAULT_CHANNEL = Channel()


def _columns(said: str, alphabet: Alphabet) -> Sequence[str]:
    """The outcome that each column of the core's table stands for."""
    return (*(alphabet.classes if said == NOTHING else alphabet.outcomes), NOTHING, SAME)


def _named(counts: Sequence[Sequence[int]], alphabet: Alphabet) -> EditCounts:
    named = {}
    for said, row in zip((*alphabet.classes, NOTHING), counts, strict=True):
        outcomes: Counter[str] = Counter()
        for outcome, count in zip(_columns(said, alphabet), row, strict=True):
            outcomes[outcome] += count
        if any(row):
            named[said] = dict(+outcomes)
    return named


def _smoothed(counts: Mapping[str, int], default: Mapping[str, float]) -> Mapping[str, float]:
    if not counts:
        return default
    strength = _DEFAULT_STRENGTH if SAME in default else _DEFAULT_INSERTION_STRENGTH
    total = sum(counts.values()) + strength
    return {outcome: (counts.get(outcome, 0) + strength * prob) / total for outcome, prob in default.items()}


def edit_probs(counts: EditCounts, alphabet: Alphabet) -> list[list[float]]:
    """The core's edit table: the probability of each outcome for one symbol, by the class that is said."""
    probs = {said: _smoothed(counts.get(said, {}), default) for said, default in alphabet.default.items()}
    table = []
    for said in (*alphabet.classes, NOTHING):
        # Each sound that is said also ends a run of insertions.
        scale = 1.0 if said == NOTHING else probs[NOTHING][NOTHING]
        shares = {outcome: scale * prob / alphabet.symbols.get(outcome, 1) for outcome, prob in probs[said].items()}
        table.append([shares.get(outcome, 1.0) for outcome in _columns(said, alphabet)])  # NOTHING is never the SAME
    return table
