"""Labelled pairs of any number, made of dictionary words. Nothing in arnlu was tuned on them."""

import random
from functools import cache
from itertools import accumulate

from spellchecker import SpellChecker

INTENTS = 12


@cache
def _vocabulary():
    words, counts = zip(*SpellChecker().word_frequency.dictionary.most_common(20_000), strict=True)
    return words, list(accumulate(counts))


def pairs(count, seed=0):
    """Of 4 to 20 words, with one or two entities and about 15% WER. The first word tells the intent."""
    chooser, (vocabulary, weights) = random.Random(seed), _vocabulary()

    def heard(word):
        chance, at = chooser.random(), chooser.randrange(len(word))
        return (
            word if chance > 0.15 else word[:at] + chooser.choice("aeiost ") + word[at + 1 :] if chance > 0.03 else ""
        )

    for number in range(count):
        intent = chooser.randrange(INTENTS)
        words = [vocabulary[900 + intent], *chooser.choices(vocabulary, cum_weights=weights, k=chooser.randint(3, 19))]
        places = chooser.sample(range(1, len(words)), chooser.randint(1, 2))
        for place in places:
            words[place] = chooser.choice(vocabulary[5000:])
        starts = list(accumulate((len(word) + 1 for word in words), initial=0))
        yield {
            "id": str(number),
            "text": " ".join(words),
            "asr": " ".join(" ".join(map(heard, words)).split()),
            "intent": f"intent {intent}",
            "entities": [{"start": starts[at], "end": starts[at + 1] - 1, "label": f"type {at % 3}"} for at in places],
            "prediction": {"intent": f"intent {intent if chooser.random() < 0.8 else 0}"},
        }
