"""Text as any task hands it to an encoder: sentence vectors, batches, and labels as words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from torch import Tensor

from arnlu.protocols import Encoder
from arnlu.tasks.inputs import Input, size_of
from arnlu.tokenization.batches import bounded_batches

T = TypeVar("T", bound=Input)

_BATCH_CHARACTERS = 6000


def sentence_vectors(encoder: Encoder, texts: Sequence[Input]) -> Tensor:
    batch = encoder.prepare(texts)
    if hasattr(encoder, "pool"):
        pooled: Tensor = encoder.pool(batch)
        return pooled
    states, mask = encoder(batch)
    weights = mask.unsqueeze(-1).to(states.dtype)
    return (states * weights).sum(1) / weights.sum(1).clamp(min=1)


def inference_batches(texts: Iterable[T]) -> Iterator[list[T]]:
    """Each distinct input once, in batches of like length and bounded size."""
    # Ten more for the special tokens that even an empty text has.
    return bounded_batches(dict.fromkeys(texts), lambda text: size_of(text) + 10, _BATCH_CHARACTERS)


def label_in_words(label: str) -> str:
    """WORK_OF_ART is "work of art", and timeRange "time range"."""
    return re.sub(r"[\s_.-]+|(?<=[a-z])(?=[A-Z])", " ", label).strip().lower() or label
