"""A training batch's distinct sentences, and their labels on words."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from arnlu.alignment.confusion import ConfusionNetwork
from arnlu.alignment.mentions import Mention, touching
from arnlu.ops.hardware import to_device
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
    roles: list[str | None]  # of each of `mentions`
    unsure: Indices  # as `mentions`
    links: Indices  # (count, 2) among `mentions`: a gold one, and what it was transferred to
    gold_mention_count: int  # over all the rows, though rows that read alike share their `mentions`
    two_streams: bool

    def mean(self, losses: Tensor, owners: Indices) -> Tensor:
        """The mean over the gold stream plus that over the ASR stream. `owners` holds each loss's sentence."""
        weights = np.zeros(len(owners))
        for stream in (self.gold, self.asr) if self.two_streams else (self.gold,):
            uses = np.bincount(stream, minlength=len(self.sentences))[owners]
            weights += uses / max(uses.sum(), 1)
        return losses @ to_device(torch.from_numpy(weights).to(losses.dtype), losses.device)


def make_targets(
    batch: Sequence[Pair],
    sentences: Mapping[ConfusionNetwork, Sentence],
    types: Mapping[str, int],
    two_streams: bool,
    max_width: int | None = None,
) -> Targets:
    """Simulated errors can stretch a mention past `max_width`. Its words are then unsure."""
    distinct: list[Sentence] = []
    known: dict[object, tuple[int, int]] = {}
    mentions: dict[WordMention, int] = {}
    roles: dict[int, str | None] = {}  # by the mention's number
    unsure: list[WordMention] = []
    words_so_far = 0

    def add(stream: Stream) -> tuple[int, list[int | None]]:
        """The stream's sentence, and where each of its mentions went. One that holds no word goes nowhere."""
        nonlocal words_so_far
        sentence = sentences[stream.folded]
        labelled = [_on_words(sentence, mention, types) for mention in stream.mentions]
        masked = [_on_words(sentence, region, types) for region in stream.unsure]
        too_wide = [span for span in labelled if span and max_width and span[1] - span[0] >= max_width]
        masked += too_wide
        labelled = [None if span in too_wide else span for span in labelled]
        stream_roles = [mention.role for mention in stream.mentions]
        # Streams that read alike, as when the recogniser was right, are encoded once.
        read = sentence.ids, sentence.tokens, sentence.probs, sentence.branches
        key = read, frozenset(zip(labelled, stream_roles, strict=True)), frozenset(masked)
        if key not in known:
            known[key] = len(distinct), words_so_far
            distinct.append(sentence)
            unsure.extend(_shifted(span, words_so_far) for span in masked if span)
            words_so_far += len(sentence.words)
        index, offset = known[key]
        numbers = [mentions.setdefault(_shifted(span, offset), len(mentions)) if span else None for span in labelled]
        roles.update((number, role) for number, role in zip(numbers, stream_roles, strict=True) if number is not None)
        return index, numbers

    indices, links = [], []
    for pair in batch:
        gold, gold_mentions = add(pair.gold)
        asr, asr_mentions = add(pair.asr)
        indices.append((gold, asr))
        if gold != asr:
            for mention, number in zip(pair.asr.mentions, asr_mentions, strict=True):
                if mention.source is not None:
                    links.append((gold_mentions[mention.source], number))
    gold_indices, asr_indices = np.array(indices).T
    return Targets(
        distinct,
        gold_indices,
        asr_indices,
        np.array(list(mentions), np.int64).reshape(-1, 3),
        [roles[number] for number in mentions.values()],
        np.array(unsure, np.int64).reshape(-1, 3),
        np.array([link for link in links if None not in link], np.int64).reshape(-1, 2),
        sum(len(pair.gold.mentions) for pair in batch),
        two_streams,
    )


def _on_words(sentence: Sentence, mention: Mention, types: Mapping[str, int]) -> WordMention | None:
    start, end = touching(sentence.words, mention.start, mention.end)
    return (start, end - 1, types[mention.label]) if start < end and mention.label in types else None


def _shifted(mention: WordMention, offset: int) -> WordMention:
    return mention[0] + offset, mention[1] + offset, mention[2]
