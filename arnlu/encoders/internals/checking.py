"""Decides between a fast forward pass and the stock one, by trying both on a small input."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn

from arnlu.errors import first_line

Pass = TypeVar("Pass")

_TOLERANCE = 1e-3  # of the largest state

log = logging.getLogger(__name__)


def fast_or_stock(
    model: nn.Module,
    fast: Callable[[], Pass],
    stock: Pass,
    probe: Callable[[Pass], Tensor],
    tolerance: float = _TOLERANCE,
) -> Pass:
    """The pass that `fast` builds, if `probe` gets the same states from it as from `stock`."""
    with _undisturbed(model):
        expected = probe(stock)
        try:
            candidate = fast()
            states = probe(candidate)
        except (AttributeError, TypeError, ValueError, IndexError, RuntimeError) as error:  # its layers are otherwise
            obstacle = first_line(error)
        else:
            if states.shape == expected.shape and (states - expected).abs().max() <= tolerance * expected.abs().max():
                return candidate
            obstacle = "its states differ"
    log.warning(f"{type(model).__name__} is not as expected ({obstacle}), so it runs in its slower stock form.")
    return stock


@contextmanager
def _undisturbed(model: nn.Module) -> Iterator[None]:
    """With no dropout or gradient, and leaving the random numbers as they were."""
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad(), torch.random.fork_rng([]):
            yield
    finally:
        model.train(was_training)
