"""What the words alone say against an intent: that nothing was asked, or that its opposite was."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from arnlu.records import Row
from arnlu.records.scope import is_out_of_scope
from arnlu.simulation.non_speech import bare_words, is_non_speech
from arnlu.tasks.label_words import label_in_words

# An encoder puts "unblock my card" next to "block my card". Words such as "unable" and "display" are no reversals.
_REVERSED_BY = {
    "un": "archive assign ban block book bookmark check delete favourite favorite flag follow freeze friend hide "
    "install link load lock mark mute pair pause pin plug publish register reserve save schedule select send set "
    "share snooze subscribe suspend sync tag",
    "de": "activate authorise authorize couple register select",
    "dis": "agree allow approve arm connect continue",
    "in": "accurate correct valid",
}
_OPPOSITES = [(word, prefix + word) for prefix, words in _REVERSED_BY.items() for word in words.split()]
_OPPOSITES += [("enable", "disable"), ("true", "untrue"), ("upgrade", "downgrade")]
# "I can't activate it" asks for help with activating, so not every negation reverses.
_DENIALS = "don t", "do not", "is not", "isn t", "s not"
_OPPOSITES += [
    (word, f"{denial} {word}") for word in sorted({*dict(_OPPOSITES), "cancel", "right"}) for denial in _DENIALS
]
_NEGATIONS = frozenset({"no", "not", "never", "t", "cannot"})  # "t" is what "don't" ends with
_REVERSAL_PLAUSIBILITY = 0.1


class Wording(msgspec.Struct, frozen=True):
    """It keeps words of our own lists, and no others of the training rows."""

    labelled_non_speech: list[str] = []  # such as "hmm", where the user gives that an intent
    reversals: dict[str, list[tuple[str, str]]] = {}  # by intent: a word of its rows, and an opposite that they lack

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Wording":
        non_speech = set()
        texts: defaultdict[str, list[str]] = defaultdict(list)
        affirmed: defaultdict[str, set[str]] = defaultdict(set)
        for row in rows:
            if is_out_of_scope(row):
                continue
            intent, text = str(row.fields["intent"]), labelled_text(row)
            if is_non_speech(text):
                non_speech.add(_non_speech_key(text))
            texts[intent].append(bare_words(text))
            if _NEGATIONS.isdisjoint(words := texts[intent][-1].split()):
                affirmed[intent].update(words)
        reversals = {}
        for intent, known_words in affirmed.items():
            known = f" {' | '.join([*texts[intent], label_in_words(intent)])} "
            if pairs := [pair for pair in _OPPOSITES if pair[0] in known_words and f" {pair[1]} " not in known]:
                reversals[intent] = pairs
        return cls(sorted(non_speech), reversals)

    def plausibility(self, text: str, intent: str) -> float:
        """What the probability that the text is in scope is multiplied by."""
        if is_non_speech(text):
            return float(_non_speech_key(text) in self.labelled_non_speech)
        spaced = f" {bare_words(text)} " if intent in self.reversals else ""
        for word, opposite in self.reversals.get(intent, ()):
            if opposite in spaced and f" {opposite} " in spaced and word not in spaced.replace(opposite, "").split():
                return _REVERSAL_PLAUSIBILITY
        return 1.0


def _non_speech_key(text: str) -> str:
    """A label for "?" is none for silence, though neither has words."""
    return bare_words(text) or text.strip().casefold()


def labelled_text(row: Row) -> str:
    """What a training row's label was given to: its gold text if it has any, and not a mishearing."""
    text: str | None = row.fields.get("text")
    return row.model_input() if text is None else text
