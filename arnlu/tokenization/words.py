"""Texts of any length as the states of their words, laid end to end."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from arnlu.alignment.mentions import Span, with_edge_marks, word_spans
from arnlu.protocols import WordEncoder
from arnlu.tokenization.lattices import Branch, Lattice
from arnlu.tokenization.tokens import Indices

States = TypeVar("States")  # a tensor or an array


class Sentence(NamedTuple):
    """Words are tokenised one at a time, so that offsets never depend on the tokenizer."""

    # In the untouched text. Each has the marks of its value, though only its letters and digits are read.
    words: list[Span]
    ids: tuple[int, ...]
    tokens: tuple[Span, ...]  # each word's, among `ids`
    probs: tuple[float, ...] = ()  # that each token was said, if any is in doubt
    branches: tuple[Branch, ...] = ()  # in the order of the text. Their tokens are numbered on from `ids`


class Path(NamedTuple):
    """Some consecutive words of a sentence, which may go through one of its branches."""

    sentence: int
    tokens: Sequence[Span]  # each word's


class TokenWindow(NamedTuple):
    whole: range  # among the sentence's tokens
    core: range
    ids: Sequence[int]
    probs: Sequence[float]
    branches: Sequence[Branch]

    def lattice(self) -> Sequence[int]:
        """Plain ids, if nothing is in doubt."""
        return Lattice.of(self.ids, self.probs, self.branches) if self.probs or self.branches else self.ids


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


def token_windows(sentence: Sentence, size: int) -> Iterator[TokenWindow]:
    """A branch goes in the window whose core holds its start."""
    starts = [branch.start for branch in sentence.branches]
    for whole, core in windows(len(sentence.ids), size):
        ids = sentence.ids[whole.start : whole.stop]
        first, last = bisect_left(starts, core.start), bisect_left(starts, core.stop or 1)
        branches = [
            Branch(start - whole.start, end - whole.start, branch_ids, prob)
            for start, end, branch_ids, prob in sentence.branches[first:last]
        ]
        yield TokenWindow(whole, core, ids, sentence.probs[whole.start : whole.stop], branches)


def read_words(
    encoder: WordEncoder,
    sentences: Sequence[Sentence],
    window: int,
    take: Callable[[Any, Indices], States],
    paths: Sequence[Path] = (),
) -> Words[States]:
    """A token takes its state from the window whose core holds it, so a span may cross from one into the next.

    The words of `paths` follow those of the sentences, as further sentences that have no windows of their own.
    """
    inputs = _Inputs(encoder)
    state_indices: list[int] = []  # of each token, among those of all the inputs
    window_indices: list[int] = []
    offsets, window_bounds = [], [0]
    for sentence in sentences:
        offsets.append(len(state_indices))
        branch_indices: list[int] = []
        branch_windows: list[int] = []
        for part in token_windows(sentence, min(window, encoder.room)):
            number = len(inputs.window_inputs)
            core_indices, indices = inputs.add(part)
            state_indices += core_indices
            window_indices += [number] * len(core_indices)
            branch_indices += indices
            branch_windows += [number] * len(indices)
        state_indices += branch_indices
        window_indices += branch_windows
        window_bounds.append(len(inputs.window_inputs))
    runs = [*(Path(index, sentence.tokens) for index, sentence in enumerate(sentences)), *paths]
    edges = [(start + offsets[index], end - 1 + offsets[index]) for index, tokens in runs for start, end in tokens]
    summaries: Any
    summaries, states = encoder.read(inputs.sequences)
    if len(inputs.window_inputs) < len(inputs.sequences):
        summaries = take(summaries, np.array(inputs.window_inputs))
    state_of = np.array(state_indices, np.int64)
    first_tokens, last_tokens = np.array(edges, np.int64).reshape(-1, 2).T
    return Words(
        first=take(states, state_of[first_tokens]),
        last=take(states, state_of[last_tokens]),
        summaries=summaries,
        window_of=np.array(window_indices, np.int64)[first_tokens],
        word_bounds=np.cumsum([0, *(len(run.tokens) for run in runs)]),
        window_bounds=np.array(window_bounds),
    )


def reads_lattices(encoder: object) -> bool:
    """A plugin's encoder does not, nor one that runs a stock model, nor an export from before there were any."""
    return getattr(encoder, "reads_lattices", False)


class _Inputs:
    """What an encoder is to read. One that reads no lattices is given a window again, with its branches put in."""

    def __init__(self, encoder: WordEncoder) -> None:
        self._takes_lattices, self._room = reads_lattices(encoder), encoder.room
        self._tokens = 0
        self.sequences: list[Sequence[int]] = []
        self.window_inputs: list[int] = []  # each window's first sequence

    def add(self, window: TokenWindow) -> tuple[range, Sequence[int]]:
        """Where the states of the window's core will be, and those of its branches' tokens."""
        self.window_inputs.append(len(self.sequences))
        states = self._append(window.lattice() if self._takes_lattices else window.ids)
        core = states[window.core.start - window.whole.start : window.core.stop - window.whole.start]
        if self._takes_lattices or not window.branches:
            return core, states[len(window.ids) :]
        ids: list[int] = []
        branch_tokens: list[int] = []
        previous_end = 0
        for branch in window.branches:
            ids += window.ids[previous_end : branch.start]
            branch_tokens += range(len(ids), len(ids) + len(branch.ids))
            ids += branch.ids
            previous_end = branch.end
        ids += window.ids[previous_end:]
        first_state = self._tokens
        for start in range(0, len(ids), self._room):  # longer branches can take a full window past the limit
            self._append(ids[start : start + self._room])
        return core, [first_state + token for token in branch_tokens]

    def _append(self, ids: Sequence[int]) -> range:
        self.sequences.append(ids)
        self._tokens += len(ids)
        return range(self._tokens - len(ids), self._tokens)
