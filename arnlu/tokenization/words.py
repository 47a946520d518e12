"""Texts of any length as the states of their words, laid end to end."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from arnlu.alignment.mentions import Span, with_edge_marks, word_spans
from arnlu.protocols import WordEncoder
from arnlu.tokenization.tokens import Indices

States = TypeVar("States")  # a tensor or an array


class Sentence(NamedTuple):
    """Words are tokenised one at a time, so that offsets never depend on the tokenizer."""

    words: list[
        Span
    ]  # in the untouched text. Each has the marks of its value, though only its letters and digits are read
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
    for text, words, text_parts in zip(texts, spans, parts, strict=True):
        ids = [next(tokenised) for _ in text_parts]
        bounds = list(accumulate(map(len, ids), initial=0))
        # As written, every other part is what stands between two words.
        token_spans = zip(bounds[1::2], bounds[2::2], strict=False) if as_written else pairwise(bounds)
        kept_words, kept_tokens = [], []
        for word, (start, end) in zip(with_edge_marks(text, words), token_spans, strict=True):
            if end > start:
                kept_words.append(word)
                kept_tokens.append((start, end))
        sentences.append(Sentence(kept_words, tuple(chain.from_iterable(ids)), tuple(kept_tokens)))
    return sentences


def _parts(text: str, words: Sequence[Span], as_written: bool) -> list[str]:
    """The words, with a space before those that have one. As written, each also has what precedes it as a part."""
    parts = []
    previous_end = 0
    for start, end in words:
        word = text[start:end]
        if as_written:
            gap = text[previous_end:start]
            parts += [gap.rstrip(), f" {word}" if gap[-1:].isspace() or start == 0 else word]
        else:
            parts.append(f" {word.lower()}" if start > previous_end or start == 0 else word.lower())
        previous_end = end
    if as_written:
        parts.append(text[previous_end:].rstrip())
    return parts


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
    state_indices: list[int] = []  # of each token, among those of all the windows
    token_windows: list[int] = []
    edges: list[Span] = []  # each word's first and last token
    word_bounds, window_bounds = [0], [0]
    read_so_far = 0
    for sentence in sentences:
        offset = len(state_indices)
        edges += [(start + offset, end - 1 + offset) for start, end in sentence.tokens]
        for whole, core in windows(len(sentence.ids), min(window, encoder.room)):
            state_indices += range(core.start + read_so_far - whole.start, core.stop + read_so_far - whole.start)
            token_windows += [len(inputs)] * len(core)
            inputs.append(sentence.ids[whole.start : whole.stop])
            read_so_far += len(whole)
        word_bounds.append(len(edges))
        window_bounds.append(len(inputs))
    summaries: Any
    summaries, states = encoder.read(inputs)
    state_of = np.array(state_indices, np.int64)
    first_tokens, last_tokens = np.array(edges, np.int64).reshape(-1, 2).T
    return Words(
        first=take(states, state_of[first_tokens]),
        last=take(states, state_of[last_tokens]),
        summaries=summaries,
        window_of=np.array(token_windows, np.int64)[first_tokens],
        word_bounds=np.array(word_bounds),
        window_bounds=np.array(window_bounds),
    )
