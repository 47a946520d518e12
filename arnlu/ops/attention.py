"""Attention within short windows of packed tokens, for training on the CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from arnlu import _core
from arnlu.ops import gateway
from arnlu.ops.dropout import draw_seed


def fits(keys: Tensor, heads: int, longest: int) -> bool:
    small = max(longest, keys.shape[1] // heads) <= _core.LARGEST_ATTENTION
    return small and gateway.takes(keys)


def packed_attention(queries: Tensor, keys: Tensor, values: Tensor, bounds: Tensor, heads: int, rate: float) -> Tensor:
    """Scaled dot-product attention within each window, with dropout on its weights.

    The inputs are (tokens, dim), and `bounds` holds where each window starts, then where the last one ends.
    """
    options = bounds, heads, rate, draw_seed()
    attended: Tensor = _Attention.apply(options, queries, keys, values)  # type: ignore[no-untyped-call]
    return attended


class _Attention(torch.autograd.Function):
    """Neither the weights nor their mask are stored: the backward pass makes them again."""

    @staticmethod
    def forward(ctx: Any, options: tuple[Tensor, int, float, int], *inputs: Tensor) -> Tensor:
        ctx.options = options
        ctx.save_for_backward(*inputs)
        return gateway.attention(inputs, None, *options)[0]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, *gateway.attention(ctx.saved_tensors, upstream, *ctx.options)
