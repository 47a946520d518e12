"""Labelled pairs of any number, made of dictionary words. Nothing in arnlu was tuned on them."""

import random
from functools import cache
from itertools import accumulate

from spellchecker import SpellChecker

INTENTS = 12


@cache
def _vocabulary():
    vocabulary, counts = zip(*SpellChecker().word_frequency.dictionary.most_common(20_000), strict=True)
    return vocabulary, list(accumulate(counts))


def words():
    """The commonest first."""
    return _vocabulary()[0]


def pairs(count, seed=0):
    """Of 4 to 20 words, with one or two entities and about 15% WER. The first word tells the intent."""
    chooser, (vocabulary, weights) = random.Random(seed), _vocabulary()

    def heard(word):
        draw, index = chooser.random(), chooser.randrange(len(word))
        if draw > 0.15:
            return word
        return word[:index] + chooser.choice("aeiost ") + word[index + 1 :] if draw > 0.03 else ""

    for number in range(count):
        intent = chooser.randrange(INTENTS)
        said = [vocabulary[900 + intent], *chooser.choices(vocabulary, cum_weights=weights, k=chooser.randint(3, 19))]
        entity_indices = chooser.sample(range(1, len(said)), chooser.randint(1, 2))
        for index in entity_indices:
            said[index] = chooser.choice(vocabulary[5000:])
        starts = list(accumulate((len(word) + 1 for word in said), initial=0))
        yield {
            "id": str(number),
            "text": " ".join(said),
            "asr": " ".join(" ".join(map(heard, said)).split()),
            "intent": f"intent {intent}",
            "entities": [
                {"start": starts[at], "end": starts[at + 1] - 1, "label": f"type {at % 3}"} for at in entity_indices
            ],
            "prediction": {"intent": f"intent {intent if chooser.random() < 0.8 else 0}"},
        }
