"""Text to token ids, in as many windows as it takes."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from arnlu.tokenization.lattices import Lattice

Window = list[int]
Indices = NDArray[np.int64]

_CACHED_TEXTS = 500_000
_CACHED_WORDS = 20_000


class Framing(msgspec.Struct, frozen=True):
    """What must be known of an encoder to lay out windows, and to read them."""

    before: Window  # the special tokens
    after: Window
    room: int  # the most tokens between them
    blank: int  # with no special tokens, an empty text would leave the model nothing to read
    space: int | None  # SentencePiece's
    pools_by_mean: bool = False  # whether a window's vector is the mean of its states, even if it starts with [CLS]


class Windower:
    """Tokenises texts. One that is too long for the model becomes several windows, each with its special tokens."""

    def __init__(self, ids: Callable[[list[str]], list[Window]], framing: Framing) -> None:
        self._ids, self.framing = ids, framing
        self._words: dict[str, Window] = {}
        self._known: dict[str, list[Window]] = {}

    def __call__(self, texts: Sequence[str], *, remember: bool = False) -> list[list[Window]]:
        fresh = {}
        if new := [text for text in texts if text not in self._known]:
            fresh = dict(zip(new, map(self._windows, self._ids(new)), strict=True))
            if remember and len(self._known) < _CACHED_TEXTS:
                self._known |= fresh
        return [fresh.get(text) or self._known[text] for text in texts]

    def word_ids(self, words: Sequence[str]) -> list[Window]:
        if len(self._words) > _CACHED_WORDS:
            self._words = {}
        known = self._words  # another thread may start a new cache meanwhile
        if new := list({word for word in words if word not in known}):
            for word, ids in zip(new, self._ids(new), strict=True):
                # SentencePiece marks the start of every input as a space, even that of a Chinese character.
                unasked_space = len(ids) > 1 and word[0] != " " and ids[0] == self.framing.space
                known[word] = ids[unasked_space:]
        return [known[word] for word in words]

    def framed(self, ids: Sequence[int]) -> Window:
        if isinstance(ids, Lattice):
            return ids.framed(self.framing.before, self.framing.after)
        return [*self.framing.before, *ids, *self.framing.after] or [self.framing.blank]

    def token_positions(self, windows: Sequence[Sequence[int]]) -> tuple[Indices, Indices]:
        """With the windows framed and laid end to end: where each starts, and where the windows' own tokens are."""
        lengths, lead = np.array([len(window) for window in windows]), len(self.framing.before)
        sizes = np.maximum(lengths + (lead + len(self.framing.after)), 1)
        starts = sizes.cumsum() - sizes
        return starts, np.arange(lengths.sum()) + np.repeat(starts + lead - (lengths.cumsum() - lengths), lengths)

    def _windows(self, ids: list[int]) -> list[Window]:
        count = max(1, -(-len(ids) // self.framing.room))  # equal parts, so that the last is not a scrap
        parts = (ids[len(ids) * index // count : len(ids) * (index + 1) // count] for index in range(count))
        return list(map(self.framed, parts))
