"""Texts of any length as the states of their words, laid end to end."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from arnlu.alignment.mentions import Span, word_spans
from arnlu.protocols import WordEncoder

Indices = NDArray[np.int64]


class Sentence(NamedTuple):
    """Words are tokenised one at a time, so that offsets never depend on the tokenizer."""

    words: list[Span]  # in the untouched text
    ids: tuple[int, ...]
    tokens: tuple[Span, ...]  # each word's, among `ids`


class Reading(NamedTuple):
    first: Tensor  # (words, dim) the state of each word's first token
    last: Tensor  # and of its last
    summaries: Tensor  # (windows, dim): [CLS]
    window_of: Indices  # (words,)
    word_bounds: Indices  # (sentences + 1,) where each sentence's words start, then where the last one's end
    window_bounds: Indices  # likewise

    def sentence_vectors(self) -> Tensor:
        """The mean of each sentence's summaries."""
        counts = np.diff(self.window_bounds)
        if len(counts) == len(self.summaries):
            return self.summaries
        return torch.stack([windows.mean(0) for windows in self.summaries.split(counts.tolist())])


def tokenise(encoder: WordEncoder, texts: Sequence[str], *, as_written: bool) -> list[Sentence]:
    """Unless `as_written`, case and punctuation are left out: a recogniser only guesses them, if it writes them."""
    spans = [word_spans(text) for text in texts]
    parts = [_parts(text, words, as_written) for text, words in zip(texts, spans, strict=True)]
    tokenised = iter(encoder.word_ids([part for text in parts for part in text]))
    sentences = []
    for words, own in zip(spans, parts, strict=True):
        ids = [next(tokenised) for _ in own]
        bounds = list(accumulate(map(len, ids), initial=0))
        tokens = zip(bounds[1::2], bounds[2::2], strict=False) if as_written else pairwise(bounds)
        kept = [(word, (start, end)) for word, (start, end) in zip(words, tokens, strict=True) if end > start]
        sentences.append(
            Sentence([word for word, _ in kept], tuple(chain.from_iterable(ids)), tuple(each for _, each in kept))
        )
    return sentences


def _parts(text: str, words: Sequence[Span], as_written: bool) -> list[str]:
    """The words, with a space before those that have one. As written, each also has what precedes it as a part."""
    parts, last = [], 0
    for start, end in words:
        if as_written:
            gap = text[last:start]
            parts += [gap.rstrip(), " " * (gap[-1:].isspace() or not start) + text[start:end]]
        else:
            parts.append(" " * (start > last or not start) + text[start:end].lower())
        last = end
    return [*parts, text[last:].rstrip()] if as_written else parts


def windows(tokens: int, size: int) -> Iterator[tuple[range, range]]:
    """Overlapping windows, each with its core. The cores tile the tokens, and have context on both sides."""
    margin = size // 6
    count = 1 if tokens <= size else -(-(tokens - 2 * margin) // (size - 2 * margin))
    for index in range(count):
        start, end = (margin + (tokens - 2 * margin) * edge // count for edge in (index, index + 1))
        window = range(start - margin, end + margin)
        yield window, range(start if index else 0, end if index + 1 < count else tokens)


def read(encoder: WordEncoder, sentences: Sequence[Sentence], window: int) -> Reading:
    """A token takes its state from the window whose core holds it, so a span may cross from one into the next."""
    inputs, cores, window_counts, edges = [], [], [], []
    read_so_far = tokens_so_far = 0
    for sentence in sentences:
        own = list(windows(len(sentence.ids), min(window, encoder.room)))
        for whole, core in own:
            inputs.append(sentence.ids[whole.start : whole.stop])
            cores.append(np.arange(core.start, core.stop) + (read_so_far - whole.start))
            read_so_far += len(whole)
        window_counts.append(len(own))
        edges.append(np.array(sentence.tokens, np.int64).reshape(-1, 2) + tokens_so_far)
        tokens_so_far += len(sentence.ids)
    summaries, states = encoder.read(inputs)
    place_of, (starts, ends) = np.concatenate(cores), np.concatenate(edges).T
    return Reading(
        take(states, place_of[starts]),
        take(states, place_of[ends - 1]),
        summaries,
        np.repeat(np.arange(len(cores)), [len(core) for core in cores])[starts],
        np.cumsum([0, *(len(sentence.words) for sentence in sentences)]),
        np.cumsum([0, *window_counts]),
    )


def take(values: Tensor, indices: Indices) -> Tensor:
    return values.index_select(0, torch.from_numpy(indices).to(values.device))
