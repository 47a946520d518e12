"""Text as any task hands it to an encoder: sentence vectors, batches, and labels as words."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from torch import Tensor

from arnlu.protocols import Encoder

T = TypeVar("T")

_BATCH_CHARACTERS = 6000


def sentence_vectors(encoder: Encoder, texts: Sequence[str]) -> Tensor:
    batch = encoder.prepare(texts)
    if hasattr(encoder, "pool"):
        pooled: Tensor = encoder.pool(batch)
        return pooled
    states, mask = encoder(batch)
    weights = mask.unsqueeze(-1).to(states.dtype)
    return (states * weights).sum(1) / weights.sum(1).clamp(min=1)


def inference_batches(texts: Iterable[str]) -> Iterator[list[str]]:
    """Each distinct text once, in batches of like length and bounded size."""
    # Ten more for the special tokens that even an empty text has.
    return bounded_batches(dict.fromkeys(texts), lambda text: len(text) + 10, _BATCH_CHARACTERS)


def bounded_batches(items: Iterable[T], size: Callable[[T], float], limit: float) -> Iterator[list[T]]:
    """Batches of like size that, padded, come to at most `limit`. A larger item is a batch by itself."""
    batch: list[T] = []
    for item in sorted(items, key=size):
        if batch and (len(batch) + 1) * size(item) > limit:
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch


def label_in_words(label: str) -> str:
    """WORK_OF_ART is "work of art", and timeRange "time range"."""
    return re.sub(r"[\s_.-]+|(?<=[a-z])(?=[A-Z])", " ", label).strip().lower() or label
