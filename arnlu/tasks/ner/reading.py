"""Words' states as tensors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from arnlu.protocols import WordEncoder
from arnlu.tokenization.tokens import Indices
from arnlu.tokenization.words import Sentence, Words, read_words

Reading = Words[Tensor]


def read(encoder: WordEncoder, sentences: Sequence[Sentence], window: int) -> Reading:
    return read_words(encoder, sentences, window, take)


def mean_summaries(reading: Reading) -> Tensor:
    """A vector for each sentence."""
    counts = np.diff(reading.window_bounds)
    if len(counts) == len(reading.summaries):
        return reading.summaries
    return torch.stack([windows.mean(0) for windows in reading.summaries.split(counts.tolist())])


def take(values: Tensor, indices: Indices | Tensor) -> Tensor:
    places = indices if isinstance(indices, Tensor) else torch.from_numpy(indices)
    return values.index_select(0, places.to(values.device))
