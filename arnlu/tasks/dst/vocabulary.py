"""The part of a `Writer` that needs no network, and that an export has too."""

from collections.abc import Sequence
from typing import Protocol


class Vocabulary(Protocol):
    """Text to tokens and back. The members are those of `arnlu.protocols.Writer`."""

    vocabulary_size: int
    start_token: int
    end_token: int

    def word_ids(self, words: Sequence[str]) -> Sequence[Sequence[int]]: ...

    def text_of(self, ids: Sequence[int]) -> str: ...
