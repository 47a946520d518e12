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
    "install like link load lock mark mute pair pause pin plug publish register reserve save schedule select send set "
    "share snooze subscribe suspend sync tag",
    "de": "activate authorise authorize couple register select",
    "dis": "agree allow approve arm connect continue like",
    "in": "accurate correct valid",
}
_OPPOSITES = [(word, prefix + word) for prefix, words in _REVERSED_BY.items() for word in words.split()]
_OPPOSITES += [("enable", "disable"), ("true", "untrue"), ("increase", "decrease"), ("upgrade", "downgrade")]
_NEGATIONS = frozenset({"no", "not", "never", "t", "cannot"})  # "t" is what "don't" ends with
_REVERSAL_PLAUSIBILITY = 0.1


class Wording(msgspec.Struct, frozen=True):
    """It keeps words of our own lists, and no others of the training rows."""

    labelled_non_speech: list[str] = []  # such as "hmm", where the user gives that an intent
    reversals: dict[str, list[tuple[str, str]]] = {}  # by intent: a word of its rows, and an opposite that they lack

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Wording":
        non_speech = set()
        words: defaultdict[str, set[str]] = defaultdict(set)
        affirmed: defaultdict[str, set[str]] = defaultdict(set)
        for row in rows:
            if is_out_of_scope(row):
                continue
            intent, text = str(row.fields["intent"]), labelled_text(row)
            if is_non_speech(text):
                non_speech.add(_non_speech_key(text))
            row_words = bare_words(text).split()
            words[intent].update(row_words)
            if _NEGATIONS.isdisjoint(row_words):
                affirmed[intent].update(row_words)
        reversals = {}
        for intent, known in words.items():
            known.update(label_in_words(intent).split())
            if pairs := [pair for pair in _OPPOSITES if pair[0] in affirmed[intent] and pair[1] not in known]:
                reversals[intent] = pairs
        return cls(sorted(non_speech), reversals)

    def plausibility(self, text: str, intent: str) -> float:
        """What the probability that the text is in scope is multiplied by."""
        if is_non_speech(text):
            return float(_non_speech_key(text) in self.labelled_non_speech)
        lowered = text.lower()
        for word, opposite in self.reversals.get(intent, ()):
            if opposite in lowered and opposite in (words := bare_words(text).split()) and word not in words:
                return _REVERSAL_PLAUSIBILITY
        return 1.0


def _non_speech_key(text: str) -> str:
    """A label for "?" is none for silence, though neither has words."""
    return bare_words(text) or text.strip().casefold()


def labelled_text(row: Row) -> str:
    """What a training row's label was given to: its gold text if it has any, and not a mishearing."""
    text: str | None = row.fields.get("text")
    return row.model_input() if text is None else text
