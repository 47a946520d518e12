"""Dropout, the residual sum and LayerNorm, which end each half of a BERT layer, fused for training on the CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from arnlu.ops import gateway
from arnlu.ops.dropout import draw_seed, dropout


def residual_norm(update: Tensor, residual: Tensor, norm: nn.LayerNorm, rate: float) -> Tensor:
    """`norm(residual + dropout(update, rate))`, for states of shape (tokens, dim)."""
    result: Tensor
    if norm.training and rate < 1 and residual.dtype == torch.float32 and gateway.takes(update, residual):
        options = norm.eps, rate, draw_seed() if rate else 0
        result = _ResidualNorm.apply(options, update, residual, norm.weight, norm.bias)  # type: ignore[no-untyped-call]
    else:
        result = norm(residual + dropout(update, rate))
    return result


class _ResidualNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, options: tuple[float, float, int], update: Tensor, residual: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        epsilon, rate, seed = options
        output, normalised, scales = gateway.residual_norm_forward(update, residual, weight, bias, epsilon, rate, seed)
        ctx.options = update.dtype, rate, seed
        ctx.save_for_backward(normalised, scales, weight)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, *gateway.residual_norm_backward(upstream, *ctx.saved_tensors, *ctx.options)
