"""The character n-grams that vote on an intent."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from arnlu.alignment.mentions import word_spans
from arnlu.tokenization.tokens import Indices

_LONGEST_NGRAM = 5


def ngram_hashes(texts: Sequence[str]) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """Hashes of the 2- to 5-grams that start at each character, text after text, and how many each text has.

    Saved models depend on these values.
    """
    framed = [f"\2 {' '.join(text.lower().split())} \3" for text in texts]
    lengths = np.array([len(text) for text in framed])
    codes = np.frombuffer("".join(framed).encode("utf-32-le"), np.uint32).astype(np.uint64)
    room = np.repeat(lengths.cumsum(), lengths) - np.arange(len(codes))  # characters left in the text
    hashes = np.empty((len(codes), _LONGEST_NGRAM), np.uint64)
    running = np.zeros_like(codes)
    for extra in range(_LONGEST_NGRAM):
        running = (running + np.roll(codes, -extra)) * np.uint64(0x9E3779B97F4A7C15)
        hashes[:, extra] = running = running ^ running >> np.uint64(32)
    sizes = np.arange(2, _LONGEST_NGRAM + 1)
    return hashes[:, 1:][sizes <= room[:, None]], (lengths[:, None] - sizes + 1).clip(0).sum(1)


def ngram_buckets(texts: Sequence[object], buckets: int) -> tuple[Indices, Indices, NDArray[np.float32]]:
    """The n-grams' rows in a table, where each text's start, and what their sum is divided by.

    An input that is not text has no spelling.
    """
    hashes, counts = ngram_hashes([text if isinstance(text, str) else "" for text in texts])
    rows = (hashes % np.uint64(buckets)).astype(np.int64)
    return rows, counts.cumsum() - counts, np.sqrt(counts, dtype=np.float32)[:, None]


def ngram_texts(texts: Sequence[str], *, as_written: bool) -> Sequence[str]:
    """A joint model's n-grams see no more punctuation than its encoder does."""
    return texts if as_written else list(map(_without_punctuation, texts))


def _without_punctuation(text: str) -> str:
    if text.isascii() and text.replace(" ", "").isalpha():  # as most are, and a list has ten
        return text
    return " ".join(text[start:end] for start, end in word_spans(text))
