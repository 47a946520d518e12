"""A window of tokens with a recogniser's alternatives beside them, which an encoder reads in one pass.

An alternative's tokens take the positions of those that they stand in for. Attention to a token is weighed by the
probability that it was said, given that the attending token was. So rivals do not see each other, and each token's
state is close to what it would be in its own hypothesis. The method is that of Sperber et al. (2019), "Self-Attentional
Models for Lattice Inputs". It needs no new weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_UNSEEN = -1e4  # what attention adds for a rival. It is finite in fp16
_LEAST_PROB = 1e-6


class Branch(NamedTuple):
    """Tokens that may have been said in the place of some of a text's own."""

    start: int  # among the text's tokens
    end: int
    ids: tuple[int, ...]
    prob: float


class Node(NamedTuple):
    position: int
    start: int  # the positions that its branch covers, or its own alone
    end: int
    branch: int  # equal for tokens that are said together
    prob: float


class Lattice(list[int]):
    """Token ids, each with its node. Whatever batches windows by their length can take one."""

    def __init__(self, ids: Sequence[int], nodes: Sequence[Node]) -> None:
        super().__init__(ids)
        self.nodes = nodes

    @classmethod
    def of(cls, ids: Sequence[int], probs: Sequence[float], branches: Sequence[Branch]) -> "Lattice":
        """A window's own tokens, and after them those of each branch."""
        lattice_ids = list(ids)
        nodes = [Node(index, index, index + 1, index, prob) for index, prob in enumerate(probs)]
        last = max(len(ids) - 1, 0)
        for start, end, branch_ids, prob in branches:
            number = len(nodes)
            lattice_ids += branch_ids
            # The last token of a longer branch may stand where the next word does, but not past the window.
            limit = last if ids else len(branch_ids)
            nodes += [Node(min(start + step, limit), start, end, number, prob) for step in range(len(branch_ids))]
        return cls(lattice_ids, nodes)

    def framed(self, before: Sequence[int], after: Sequence[int]) -> "Lattice":
        """With an encoder's special tokens."""
        lead = len(before)
        closing = lead + 1 + max(node.position for node in self.nodes)
        special = [Node(at, at, at, -1, 1.0) for at in (*range(lead), *range(closing, closing + len(after)))]
        moved = [Node(at + lead, start + lead, end + lead, branch, prob) for at, start, end, branch, prob in self.nodes]
        return Lattice([*before, *self, *after], [*special[:lead], *moved, *special[lead:]])


class Layout(NamedTuple):
    positions: NDArray[np.int64]  # (windows, longest)
    bias: NDArray[np.float32]  # (windows, longest, longest): what attention adds, by query and key


def layout_of(windows: Sequence[Sequence[int]]) -> Layout:
    """For a batch of lattices and plain windows. Nothing attends to padding."""
    lengths = np.array([len(window) for window in windows])
    longest = int(lengths.max())
    table = np.zeros((len(windows), longest, len(Node._fields)), np.float32)
    table[..., 0], table[..., 4] = np.arange(longest), 1
    for index, window in enumerate(windows):
        if isinstance(window, Lattice):
            table[index, : len(window)] = window.nodes
    positions, starts, ends, branches, probs = np.moveaxis(table, -1, 0)
    are_rivals = (starts[:, :, None] < ends[:, None]) & (starts[:, None] < ends[:, :, None])
    bias = np.where(are_rivals, np.float32(_UNSEEN), np.log(probs.clip(_LEAST_PROB))[:, None])
    bias[branches[:, :, None] == branches[:, None]] = 0
    bias.swapaxes(1, 2)[np.arange(longest) >= lengths[:, None]] = _UNSEEN
    return Layout(positions.astype(np.int64), bias)


def has_lattices(windows: Sequence[Sequence[int]]) -> bool:
    return any(isinstance(window, Lattice) for window in windows)


def token_probs(windows: Sequence[Sequence[int]]) -> NDArray[np.float32]:
    """Of all the windows' tokens, end to end."""
    probs: list[float] = []
    for window in windows:
        probs += [node.prob for node in window.nodes] if isinstance(window, Lattice) else [1.0] * len(window)
    return np.array(probs, np.float32).clip(_LEAST_PROB)
