"""Chooses the alternatives of a confusion network that are worth encoding, and tokenises them with its text."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from arnlu.alignment.confusion import MARKER, Arc, ConfusionNetwork
from arnlu.alignment.mentions import Span, touching
from arnlu.protocols import WordEncoder
from arnlu.tokenization.lattices import Branch
from arnlu.tokenization.words import Sentence, reads_lattices, tokenise

# These bound what a list costs. They were chosen on half of Snips' dev rows.
_EXTRA_TOKENS = 8
_EXTRA_SHARE = 0.35  # of a longer text's tokens
_LEAST_PROMISE = 1.5
_TELLING_LETTERS = 8  # a longer phrase is no likelier to change an answer
_SERIOUS_PROB = 0.35  # an alternative that is this likely is read, however short
_LEAST_PROB = 0.005
_LEAST_WORD_PROB = 0.1


class Alternative(NamedTuple):
    """An arc that is one of a sentence's branches."""

    arc: Arc
    replaced: Span  # the range of the sentence's words
    sentence: Sentence  # of the arc's own words


class FoldedSentence(NamedTuple):
    sentence: Sentence
    alternatives: Sequence[Alternative] = ()  # one for each of its branches


def tokenise_networks(
    encoder: WordEncoder, networks: Sequence[ConfusionNetwork], *, as_written: bool
) -> list[FoldedSentence]:
    """`tokenise`, with each word's probability and as many alternatives as the budget of tokens allows."""
    sentences = tokenise(encoder, [network.text for network in networks], as_written=as_written)
    return [
        _with_alternatives(encoder, network, sentence, as_written) if network.bins else FoldedSentence(sentence)
        for network, sentence in zip(networks, sentences, strict=True)
    ]


def telling_arcs(network: ConfusionNetwork, least_promise: float = _LEAST_PROMISE) -> list[Arc]:
    """The arcs that may change an answer, the most promising first. "To" for "too" seldom does, and <unk> never.

    An arc's promise is the root of its probability, times the letters of its new words.
    """
    ranked = []
    for arc in network.arcs:
        if arc.prob >= _LEAST_PROB and (letters := _new_letters(network.text[arc.start : arc.end], arc.words)):
            promise = math.sqrt(arc.prob) * min(letters, _TELLING_LETTERS)
            if promise >= least_promise or arc.prob >= _SERIOUS_PROB:
                ranked.append((-promise, arc))
    return [arc for _, arc in sorted(ranked)]


def without_overlaps(text: str, arcs: Sequence[Arc]) -> list[Arc]:
    """The arcs that overlap no earlier one."""
    is_taken = bytearray(len(text) + 1)
    kept = []
    for arc in arcs:
        span = slice(arc.start, max(arc.end, arc.start + 1))
        if not any(is_taken[span]):
            is_taken[span] = b"\1" * (span.stop - span.start)
            kept.append(arc)
    return kept


def _new_letters(heard: str, words: str) -> int:
    """In UTF-8, so that a Chinese character counts as much as a short word."""
    known = heard.lower().split()
    return sum(len(word.encode()) for word in MARKER.sub("", words).lower().split() if word not in known)


def _with_alternatives(
    encoder: WordEncoder, network: ConfusionNetwork, sentence: Sentence, as_written: bool
) -> FoldedSentence:
    arcs = telling_arcs(network)
    if not reads_lattices(encoder):
        arcs = without_overlaps(network.text, arcs)
    budget = max(_EXTRA_TOKENS, round(_EXTRA_SHARE * len(sentence.ids)))
    arcs = arcs[:budget] if sentence.words else arcs[:1]
    alternatives = []
    for arc, tokenised in zip(arcs, tokenise(encoder, [arc.words for arc in arcs], as_written=as_written), strict=True):
        first, last = touching(sentence.words, arc.start, arc.end)
        # An empty text costs next to nothing, so its likeliest alternative is read whole.
        fits = first < last and len(tokenised.ids) <= budget if sentence.words else len(tokenised.ids) <= encoder.room
        if tokenised.words and fits:
            budget -= len(tokenised.ids)
            alternatives.append(Alternative(arc, (first, last), tokenised))
    alternatives.sort(key=lambda alternative: alternative.replaced)
    branches = tuple(_branch(sentence, alternative) for alternative in alternatives)
    return FoldedSentence(sentence._replace(probs=_token_probs(network, sentence), branches=branches), alternatives)


def _branch(sentence: Sentence, alternative: Alternative) -> Branch:
    first, last = alternative.replaced
    start, end = (sentence.tokens[first][0], sentence.tokens[last - 1][1]) if sentence.words else (0, 0)
    return Branch(start, end, alternative.sentence.ids, alternative.arc.prob)


def _token_probs(network: ConfusionNetwork, sentence: Sentence) -> tuple[float, ...]:
    probs = [1.0] * len(sentence.ids)
    for start, end, prob, _ in network.bins:
        for first, last in sentence.tokens[slice(*touching(sentence.words, start, end))] if start < end else ():
            probs[first:last] = [max(prob, _LEAST_WORD_PROB)] * (last - first)
    return tuple(probs)
