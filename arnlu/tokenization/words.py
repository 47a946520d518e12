"""Texts of any length as the states of their words, laid end to end."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from arnlu.alignment.mentions import Span, word_spans
from arnlu.protocols import WordEncoder
from arnlu.tokenization.tokens import Indices

States = TypeVar("States")  # a tensor or an array


class Sentence(NamedTuple):
    """Words are tokenised one at a time, so that offsets never depend on the tokenizer."""

    words: list[Span]  # in the untouched text
    ids: tuple[int, ...]
    tokens: tuple[Span, ...]  # each word's, among `ids`


class Words(NamedTuple, Generic[States]):
    first: States  # (words, dim) the state of each word's first token
    last: States  # and of its last
    summaries: States  # (windows, dim): [CLS]
    window_of: Indices  # (words,)
    word_bounds: Indices  # (sentences + 1,) where each sentence's words start, then where the last one's end
    window_bounds: Indices  # likewise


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


def read_words(
    encoder: WordEncoder, sentences: Sequence[Sentence], window: int, take: Callable[[Any, Indices], States]
) -> Words[States]:
    """A token takes its state from the window whose core holds it, so a span may cross from one into the next."""
    inputs: list[Sequence[int]] = []
    places: list[int] = []  # of each token, among those of all the windows
    owners: list[int] = []
    edges: list[Span] = []
    word_bounds, window_bounds, read_so_far = [0], [0], 0
    for sentence in sentences:
        offset = len(places)
        edges += [(start + offset, end - 1 + offset) for start, end in sentence.tokens]
        for whole, core in windows(len(sentence.ids), min(window, encoder.room)):
            places += range(core.start + read_so_far - whole.start, core.stop + read_so_far - whole.start)
            owners += [len(inputs)] * len(core)
            inputs.append(sentence.ids[whole.start : whole.stop])
            read_so_far += len(whole)
        word_bounds.append(len(edges))
        window_bounds.append(len(inputs))
    summaries: Any
    summaries, states = encoder.read(inputs)
    place_of, (starts, ends) = np.array(places, np.int64), np.array(edges, np.int64).reshape(-1, 2).T
    first, last = take(states, place_of[starts]), take(states, place_of[ends])
    return Words(
        first, last, summaries, np.array(owners, np.int64)[starts], *map(np.array, (word_bounds, window_bounds))
    )
