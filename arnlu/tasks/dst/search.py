"""Greedy search for a state under the grammar. torch and ONNX Runtime each supply a `Decoder`."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from arnlu.tasks.dst.codec import Codec, Tokens
from arnlu.tasks.dst.grammar import Decoded, DecodeState
from arnlu.tasks.dst.vocabulary import Vocabulary
from arnlu.tokenization.tokens import Indices


class Candidates(NamedTuple):
    """The tokens that are scored for a batch of inputs. Their columns are in this order."""

    known: list[int]  # those of the values that training saw
    copied: list[int]  # the further ones in the inputs
    marks: list[int]  # the end token, and those of the slots' markers
    is_barred: NDArray[np.bool_]  # (inputs, columns): no input may copy from another


class Decoder(Protocol):
    """A network that has read a batch of inputs, and is writing a sequence for each."""

    def step(self, tokens: Sequence[int]) -> list[list[float]]:
        """Read each sequence's latest token, and score the candidates for its next.

        A row holds the best value token's log probability, its column, and then the log probability of each mark.
        That is all that the search reads, so little has to come back from a GPU.
        """

    def keep(self, indices: Indices) -> None:
        """Drop the other sequences."""


class StateSearch:
    """Only the tokens of known values and of the input are scored, which is a tenth of the vocabulary."""

    def __init__(self, vocabulary: Vocabulary, codec: Codec) -> None:
        self._start_token, self._end_token = vocabulary.start_token, vocabulary.end_token
        self._codec = codec
        self.marks = sorted({self._end_token, *chain.from_iterable(codec.markers.values())})
        self._mark_columns = {token: column for column, token in enumerate(self.marks)}
        self._syntax = {self._end_token, *(marker[end] for marker in codec.markers.values() for end in (0, -1))}

    def __call__(
        self,
        start: Callable[[Candidates], Decoder],
        sources: Sequence[Tokens],
        lengths: Sequence[int],
        least_odds: float,
    ) -> list[Decoded]:
        """Each input's entries. `sources` are the tokens that it may copy, and `lengths` how much the network read."""
        codec, candidates = self._codec, self._candidates(sources)
        values, decoder = candidates.known + candidates.copied, start(candidates)
        # No honest value is longer than a known one or than its input, and no state than all of those together.
        states = live = [
            DecodeState(codec.markers, self._end_token, codec.longest_value + length, codec.longest_state + length)
            for length in lengths
        ]
        tokens = [self._start_token] * len(live)
        while True:
            for index, (state, (log_prob, column, *marks)) in enumerate(zip(live, decoder.step(tokens), strict=True)):
                if not state.is_done:
                    mark_log_probs = {token: marks[self._mark_columns[token]] for token in state.marks()}
                    tokens[index] = state.add_likeliest(values[int(column)], log_prob, mark_log_probs)
            unfinished = [index for index, state in enumerate(live) if not state.is_done]
            if not unfinished:
                return [state.result(least_odds) for state in states]
            if 4 * len(unfinished) <= 3 * len(live):  # leaving copies the cache, so they leave a quarter at a time
                decoder.keep(np.array(unfinished, np.int64))
                live, tokens = [live[index] for index in unfinished], [tokens[index] for index in unfinished]

    def _candidates(self, sources: Sequence[Tokens]) -> Candidates:
        known = self._codec.value_tokens
        copied = sorted({*chain.from_iterable(sources)}.difference(self._syntax, known))
        columns = {token: column for column, token in enumerate(copied, len(known))}
        is_barred = np.zeros((len(sources), len(known) + len(copied) + len(self.marks)), bool)
        is_barred[:, len(known) : len(known) + len(copied)] = True
        for index, source in enumerate(sources):
            is_barred[index, [columns[token] for token in source if token in columns]] = False
        return Candidates(known, copied, self.marks, is_barred)
