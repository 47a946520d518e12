"""Inputs of unlike size, in batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from arnlu.records import Record

T = TypeVar("T")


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


def in_order(inputs: Sequence[T], answered: Iterable[tuple[Sequence[T], Iterable[Record]]]) -> list[Record]:
    """Each input's own copy of its answer, from batches that hold each distinct input once."""
    answers = {given: answer for batch, own in answered for given, answer in zip(batch, own, strict=True)}
    copies = [dict(answers[given]) for given in inputs]
    for copy in copies:
        if "entities" in copy:
            copy["entities"] = list(map(dict, copy["entities"]))
    return copies
