"""Batching by length, for everything that pads: texts, windows of tokens, clips and turns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def bounded_batches(
    items: Iterable[Item],
    size: Callable[[Item], float],
    limit: float,
    *,
    max_items: int | None = None,
    keep_order: bool = False,
) -> Iterator[list[Item]]:
    """Batches that come to at most `limit` once padded to their largest item. A larger item is a batch by itself.

    Items are sorted by size first, so that little is padding, unless `keep_order` is set.
    """
    batch: list[Item] = []
    largest = 0.0
    for item in items if keep_order else sorted(items, key=size):
        item_size = size(item)
        largest = max(largest, item_size)
        if batch and (len(batch) == max_items or (len(batch) + 1) * largest > limit):
            yield batch
            batch, largest = [], item_size
        batch.append(item)
    if batch:
        yield batch


def map_batched(
    run_all: Callable[[list[list[Item]]], Iterable[Iterable[Result]]],
    items: Sequence[Item],
    size: Callable[[Item], float],
    limit: float,
) -> list[Result]:
    """A result for each item, in the items' order. `run_all` is given the bounded batches, and gives their results."""
    batches = list(bounded_batches(range(len(items)), lambda index: size(items[index]), limit))
    results = run_all([[items[index] for index in batch] for batch in batches])
    by_index = dict(zip(chain.from_iterable(batches), chain.from_iterable(results), strict=True))
    return [by_index[index] for index in range(len(items))]
