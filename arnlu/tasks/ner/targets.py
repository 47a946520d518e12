"""A training batch's distinct sentences, and their labels on words."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from arnlu.alignment.mentions import Mention, touching
from arnlu.tasks.ner.examples import Pair, Stream
from arnlu.tokenization.tokens import Indices
from arnlu.tokenization.words import Sentence

WordMention = tuple[int, int, int]  # first word, last word, type


class Targets(NamedTuple):
    """Words are numbered through the whole batch."""

    sentences: list[Sentence]
    gold: Indices  # each row's sentence
    asr: Indices
    mentions: Indices  # (count, 3), as WordMention
    unsure: Indices  # likewise
    links: Indices  # (count, 2) among `mentions`: a gold one, and what it was transferred to
    two_streams: bool

    def mean(self, losses: Tensor, owners: Indices) -> Tensor:
        """The mean over the gold stream plus that over the ASR stream. `owners` holds each loss's sentence."""
        weights = np.zeros(len(owners))
        for stream in (self.gold, self.asr)[: 1 + self.two_streams]:
            uses = np.bincount(stream, minlength=len(self.sentences))[owners]
            weights += uses / max(uses.sum(), 1)
        return losses @ torch.from_numpy(weights).to(losses.dtype).to(losses.device)


def make_targets(
    batch: Sequence[Pair],
    sentences: Mapping[str, Sentence],
    types: Mapping[str, int],
    two_streams: bool,
    max_width: int | None = None,
) -> Targets:
    """Simulated errors can stretch a mention past `max_width`. Its place is then unsure."""
    distinct: list[Sentence] = []
    known: dict[object, tuple[int, int]] = {}
    mentions: dict[WordMention, int] = {}
    unsure: list[WordMention] = []
    words_so_far = 0

    def add(stream: Stream) -> tuple[int, list[int | None]]:
        """The stream's sentence, and where each of its mentions went. One that holds no word goes nowhere."""
        nonlocal words_so_far
        sentence = sentences[stream.text]
        own, masks = ([_on_words(sentence, each, types) for each in side] for side in (stream.mentions, stream.unsure))
        masks += (wide := [each for each in own if each and max_width and each[1] - each[0] >= max_width])
        own = [None if each in wide else each for each in own]
        # Streams that read alike, as when the recogniser was right, are encoded once.
        key = sentence.ids, sentence.tokens, frozenset(own), frozenset(masks)
        if key not in known:
            known[key] = len(distinct), words_so_far
            distinct.append(sentence)
            unsure.extend(_shifted(each, words_so_far) for each in masks if each)
            words_so_far += len(sentence.words)
        place, offset = known[key]
        return place, [mentions.setdefault(_shifted(each, offset), len(mentions)) if each else None for each in own]

    places, links = [], []
    for pair in batch:
        (gold, said), (asr, heard) = add(pair.gold), add(pair.asr)
        places.append((gold, asr))
        if gold != asr:
            found = zip(pair.asr.mentions, heard, strict=True)
            links += [(said[mention.source], target) for mention, target in found if mention.source is not None]
    gold_places, asr_places = np.array(places).T
    return Targets(
        distinct,
        gold_places,
        asr_places,
        np.array(list(mentions), np.int64).reshape(-1, 3),
        np.array(unsure, np.int64).reshape(-1, 3),
        np.array([link for link in links if None not in link], np.int64).reshape(-1, 2),
        two_streams,
    )


def _on_words(sentence: Sentence, mention: Mention, types: Mapping[str, int]) -> WordMention | None:
    start, end = touching(sentence.words, mention.start, mention.end)
    return (start, end - 1, types[mention.label]) if start < end and mention.label in types else None


def _shifted(mention: WordMention, offset: int) -> WordMention:
    return mention[0] + offset, mention[1] + offset, mention[2]
