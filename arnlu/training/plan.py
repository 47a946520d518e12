"""Which rows train, which are held out, and in what batches: all pure functions of the seed."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from arnlu.tokenization.batches import bounded_batches
from arnlu.training.copies import linked_groups

_BUCKET_BATCHES = 16  # more would pad less, but would sort the classes by their typical length
_TYPICAL_SIZE_LIMIT = 512  # rows longer than this go in smaller batches, which bounds memory
_MOST_DEV_ROWS = 2000
_FEWEST_DEV_ROWS = 50


def plan_epoch(sizes: Sequence[int], batch_size: int, seed: int, epoch: int) -> list[list[int]]:
    """Every row once, in shuffled batches of like length."""
    random = np.random.default_rng([seed, epoch])
    order = random.permutation(len(sizes)).tolist()
    bucket = batch_size * _BUCKET_BATCHES
    limit = batch_size * _TYPICAL_SIZE_LIMIT
    batches: list[list[int]] = []
    for start in range(0, len(order), bucket):
        batches += bounded_batches(order[start : start + bucket], sizes.__getitem__, limit, max_items=batch_size)
    return [batches[index] for index in random.permutation(len(batches))]


def split_rows(
    groups: Sequence[Hashable], keys: Sequence[Hashable], labels: Sequence[Sequence[str]], share: float, seed: int
) -> tuple[list[int], list[int]]:
    """The training rows and the dev rows. No group is in both, and neither is a key, which copies have in common."""
    # Where every call has a "thank you", all are linked. Calls are then held out singly, and such rows not scored.
    for units in (linked_groups(groups, keys), groups):
        held = hold_out(units, labels, share, seed)
        train = [index for index in range(len(groups)) if index not in held]
        train_keys = {keys[index] for index in train}
        dev = [index for index in sorted(held) if keys[index] not in train_keys]
        if len(dev) >= _FEWEST_DEV_ROWS:
            return train, dev
    return list(range(len(groups))), []


def hold_out(groups: Sequence[Hashable], labels: Sequence[Sequence[str]], share: float, seed: int) -> set[int]:
    """Rows for a dev set: whole groups, and never a label's last rows. None if too few to choose a checkpoint by."""
    wanted = min(int(share * len(groups)), _MOST_DEV_ROWS)
    members = defaultdict(list)
    for index, group in enumerate(groups):
        members[group].append(index)
    candidates = list(members.values())
    remaining = Counter(label for row_labels in labels for label in row_labels)
    held: set[int] = set()
    for choice in np.random.default_rng(seed).permutation(len(candidates)):
        if len(held) >= wanted:
            break
        rows = candidates[choice]
        taken = Counter(label for index in rows for label in labels[index])
        if len(held) + len(rows) <= 2 * wanted and all(remaining[label] > count for label, count in taken.items()):
            held.update(rows)
            remaining.subtract(taken)
    return held if len(held) >= _FEWEST_DEV_ROWS else set()


def sample_groups(groups: Sequence[Hashable], most: int, seed: int) -> list[int]:
    """Whole groups, drawn until they hold `most` rows."""
    sizes = Counter(groups)
    names = list(sizes)
    chosen = set()
    for choice in np.random.default_rng(seed).permutation(len(names)):
        if most > 0:
            chosen.add(names[choice])
            most -= sizes[names[choice]]
    return [index for index, group in enumerate(groups) if group in chosen]


def default_epochs(rows: int, batch_size: int) -> int:
    """Four, or as many more as a small set needs to get a few hundred steps."""
    steps = math.ceil(rows / batch_size)
    return min(max(4, math.ceil(300 / steps)), 40)
