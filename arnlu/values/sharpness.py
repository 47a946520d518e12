"""Learns an application's phrases, and measures how well they predict those that were held out."""

from collections.abc import Sequence

from msgspec.structs import replace

from arnlu.values._native import words_in
from arnlu.values.bias import Bias, weight_of
from arnlu.values.phrases import Phrases, Utterance, learn_phrases

_HELD_OUT_EVERY = 5  # groups
_MOST_HELD_OUT = 500  # utterances


def fit_phrases(utterances: Sequence[Utterance], min_groups: int, language: str | None) -> Phrases:
    """`learn_phrases`, with their `sharpness`."""
    phrases = learn_phrases(utterances, min_groups, language)
    held_groups = set(list(dict.fromkeys(utterance.group for utterance in utterances))[::_HELD_OUT_EVERY])
    others = [utterance for utterance in utterances if utterance.group not in held_groups]
    learnt = learn_phrases(others, min_groups, phrases.language)
    if not learnt.ngrams:
        return phrases
    texts = [utterance.text for utterance in utterances if utterance.group in held_groups]
    texts = texts[:: len(texts) // _MOST_HELD_OUT + 1]
    return replace(phrases, sharpness=round(sharpness_on(texts, Bias.of(learnt, {}), learnt), 2))


def sharpness_on(texts: Sequence[str], bias: Bias, phrases: Phrases) -> float:
    """How much likelier the texts are to the bias of some phrases than in the language at large, in nats a word."""
    return sum(map(bias.bonus, texts)) / weight_of(phrases) / sum(len(words_in(text)) + 1 for text in texts)
