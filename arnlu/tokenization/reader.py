"""How a text encoder's windows become vectors and states, whether it runs in torch or on ONNX Runtime."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import chain
from typing import Generic

import numpy as np
from numpy.typing import NDArray

from arnlu.tokenization.lattices import has_lattices, token_probs
from arnlu.tokenization.tokens import Indices, Window, Windower
from arnlu.tokenization.words import States


class WindowReader(ABC, Generic[States]):
    """`arnlu.protocols.WordEncoder` and `pool`, over the four operations that a runtime supplies."""

    windower: Windower
    reads_lattices = False
    """Whether a window may be a `Lattice`."""

    @abstractmethod
    def window_vectors(self, windows: Sequence[Window]) -> States:
        """One vector for each window."""

    @abstractmethod
    def token_states(self, windows: Sequence[Window]) -> States:
        """The states of all the windows' tokens, end to end."""

    @staticmethod
    @abstractmethod
    def take(values: States, indices: Indices) -> States:
        """Some rows."""

    @staticmethod
    @abstractmethod
    def segment_means(values: States, bounds: Indices, weights: NDArray[np.float32] | None = None) -> States:
        """The mean of the rows from each bound to the next, which may be weighted."""

    @property
    def room(self) -> int:
        return self.windower.framing.room

    def word_ids(self, words: Sequence[str]) -> list[Window]:
        return self.windower.word_ids(words)

    def pool(self, texts: Sequence[Sequence[Window]]) -> States:
        """One vector a text: the mean of its windows' vectors."""
        vectors = self.window_vectors(list(chain.from_iterable(texts)))
        return self.segment_means(vectors, np.cumsum([0, *map(len, texts)]))

    def read(self, windows: Sequence[Sequence[int]]) -> tuple[States, States]:
        """A vector for each window, and the states of the windows' own tokens: no special token's."""
        framed = list(map(self.windower.framed, windows))
        states = self.token_states(framed)
        starts, text_tokens = self.windower.token_positions(windows)
        if self.windower.framing.before and not self.windower.framing.pools_by_mean:  # it starts with [CLS]
            summaries = self.take(states, starts)
        else:
            weights = token_probs(framed) if has_lattices(framed) else None
            summaries = self.segment_means(states, np.append(starts, sum(map(len, framed))), weights)
        return summaries, self.take(states, text_tokens)
