from collections.abc import Sequence
from typing import TypeAlias

# form, start, end, score, log likelihood, log prior, log background
RawMatch: TypeAlias = tuple[int, int, int, float, float, float, float]

EditProbs: TypeAlias = Sequence[Sequence[float]]
EditCounts: TypeAlias = list[list[int]]

SOUNDS: tuple[str, ...]
PHONEMES: tuple[str, ...]

def confusion_costs() -> list[list[int]]: ...

class Dictionary:
    def __init__(self, text: bytes, /) -> None: ...

class Channel:
    def __init__(
        self, letters: EditProbs, phonemes: EditProbs, intact_prob: float, dictionary: Dictionary | None, /
    ) -> None: ...
    def count_edits(self, pairs: Sequence[tuple[str, str]], /) -> tuple[int, int, EditCounts, EditCounts]: ...
    def pronounce(self, text: str, /) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]: ...

class WordModel:
    def __init__(self, counts: dict[str, int], /) -> None: ...

class Catalogue:
    def __init__(
        self,
        forms: tuple[str, ...],
        synonym_entries: Sequence[int],
        weights: Sequence[float],
        channel: Channel,
        /,
    ) -> None: ...
    def search(
        self, texts: tuple[str, ...], limit: int, unlisted_prob: float, threads: int, /
    ) -> list[list[RawMatch]]: ...
    def find(
        self, texts: tuple[str, ...], words: WordModel, rate: float, min_score: float, threads: int, /
    ) -> list[list[RawMatch]]: ...
