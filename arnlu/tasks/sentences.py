"""One vector a sentence, from any encoder."""

from collections.abc import Iterable, Iterator, Sequence

from torch import Tensor

from arnlu.protocols import Encoder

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
    batch: list[str] = []
    for text in sorted(dict.fromkeys(texts), key=len):
        # Ten more for the special tokens that even an empty text has.
        if batch and (len(batch) + 1) * (len(text) + 10) > _BATCH_CHARACTERS:
            yield batch
            batch = []
        batch.append(text)
    if batch:
        yield batch
