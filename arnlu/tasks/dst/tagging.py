"""Finds the slots' known values among a turn's words. The model then reads each with its slot's marker before it.

From a few thousand turns, T5 does not learn that a rare word such as "polynesian" is a food. The marker tells it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from string import punctuation

from arnlu.records.dialogues import DONT_CARE
from arnlu.tasks.dst.doubts import WeightedWord

_SHORTEST_TELLING = 4  # characters; "yes" and "2" are said of much else


class ValueTagger:
    """A value that two slots share is not tagged, since only the context tells which is meant."""

    def __init__(self, values: Mapping[str, Sequence[str]]) -> None:
        slots_of = defaultdict(set)
        for slot, known in values.items():
            for value in known:
                if value != DONT_CARE and len(value) >= _SHORTEST_TELLING:
                    slots_of[tuple(map(_bare, value.split()))].add(slot)
        self._slot_of = {words: slots.pop() for words, slots in slots_of.items() if len(slots) == 1}
        self._most_words = max(map(len, self._slot_of), default=0)

    def __call__(self, words: Sequence[WeightedWord]) -> dict[int, str]:
        """The slot of each value that starts at one of the words, by that word's index. The longest value wins.

        >>> tagger = ValueTagger({"food": ["modern european", "european", "thai"]})
        >>> tagger([WeightedWord("modern", 0.9), WeightedWord("thai", -0.1), WeightedWord("european?", 1)])
        {0: 'food', 1: 'food'}
        """
        best = [index for index, word in enumerate(words) if word.weight >= 0]
        alternatives = [index for index, word in enumerate(words) if word.weight < 0]
        slots: dict[int, str] = {}
        for indices in best, alternatives:
            found = self._find([_bare(words[index].text) for index in indices])
            slots |= {indices[start]: slot for start, slot in found.items()}
        return slots

    def _find(self, words: Sequence[str]) -> dict[int, str]:
        slots, start = {}, 0
        while start < len(words):
            phrases = (tuple(words[start : start + count]) for count in range(self._most_words, 0, -1))
            value = next((phrase for phrase in phrases if phrase in self._slot_of), ())
            if value:
                slots[start] = self._slot_of[value]
            start += len(value) or 1
        return slots


def _bare(word: str) -> str:
    return word.lower().strip(punctuation)
