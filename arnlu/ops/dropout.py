"""Dropout for training on the CPU, where torch spends a tenth of a step drawing masks."""

from typing import Any

import torch
from torch import Tensor

from arnlu.ops import gateway


def draw_seed() -> int:
    return int(torch.randint(2**63 - 1, ()))


def dropout(values: Tensor, rate: float) -> Tensor:
    """As `torch.nn.functional.dropout` in training. It draws one number from torch's generator, so seeding works."""
    if rate == 0:
        return values
    if rate == 1 or not gateway.takes(values):
        return torch.nn.functional.dropout(values, rate)
    dropped: Tensor = _Dropout.apply(values, rate, draw_seed())  # type: ignore[no-untyped-call]
    return dropped


class _Dropout(torch.autograd.Function):
    """The mask is never stored: the backward pass makes it again from the seed."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, rate: float, seed: int) -> Tensor:
        ctx.mask = rate, seed
        return gateway.dropout(values, rate, seed)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return _Dropout.apply(upstream, *ctx.mask), None, None  # type: ignore[no-untyped-call]
