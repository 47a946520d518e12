from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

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
        self,
        letters: EditProbs,
        phonemes: EditProbs,
        intact_prob: float,
        language: str,
        dictionary: Dictionary | None,
        /,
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

Ngrams: TypeAlias = Sequence[tuple[Sequence[str], float]]

def words_in(text: str, /) -> list[str]: ...

class GeneralWords:
    def __init__(self, counts: dict[str, int], /) -> None: ...

class Scorer:
    def __init__(
        self,
        phrases: Ngrams,
        classes: Sequence[tuple[Ngrams, dict[str, float]]],
        anywhere: dict[str, float],
        general: GeneralWords,
        weight: float,
        /,
    ) -> None: ...

class Prefix:
    def __init__(self, scorers: Sequence[Scorer], strength: float, /) -> None: ...
    def after(self, piece: str | bytes, /) -> Prefix: ...
    @property
    def bonus(self) -> float: ...
    @property
    def final_bonus(self) -> float: ...
    @property
    def key(self) -> int: ...
    @property
    def sounds(self) -> bytes: ...

class Pieces:
    def __init__(self, pieces: Sequence[str | bytes], /) -> None: ...

# score, log-probability, parent, token, prefix
Extension: TypeAlias = tuple[float, float, int, int, Prefix]

def extend(
    live: Sequence[tuple[Prefix, float]],
    tokens: NDArray[np.int64],
    log_probs: NDArray[np.float32],
    pieces: Pieces,
    unbiased: tuple[Prefix, float] | None,
    count: int,
    reach: float,
    nats_a_sound: float,
    most_cost: float,
    /,
) -> list[Extension]: ...
def search_ctc(
    log_probs: NDArray[np.float32], pieces: Pieces, blank: int, start: Prefix, width: int, reach: float, /
) -> list[tuple[list[int], float, Prefix]]: ...
