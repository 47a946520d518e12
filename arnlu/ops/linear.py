"""Linear layers for training on AMD's processors, where torch's products are slower than they could be."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from arnlu import _core
from arnlu.ops import gateway

# Intel's libraries, which torch multiplies with, are tuned for Intel's processors. Tests set this to reach both paths.
prefers_kernel = _core.IS_AMD


def linear(inputs: Tensor, layer: nn.Linear) -> Tensor:
    """As `layer(inputs)`. Under bf16 autocast the kernel rounds the factors to bf16, but its result is fp32."""
    if not (prefers_kernel and layer.training and type(layer) is nn.Linear and gateway.takes(inputs, layer.weight)):
        return layer(inputs)  # type: ignore[no-any-return]
    precision = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32
    if layer.weight.dtype != torch.float32 or not gateway.has_product(precision):
        return layer(inputs)  # type: ignore[no-any-return]
    outputs: Tensor = _Linear.apply(inputs.float(), layer.weight, layer.bias, precision)  # type: ignore[no-untyped-call]
    return outputs


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, precision: torch.dtype) -> Tensor:
        ctx.precision = precision
        ctx.save_for_backward(inputs, weight)
        return gateway.product(inputs, weight.T, bias, precision)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        wants_inputs, wants_weight, wants_bias, _ = ctx.needs_input_grad
        rows = upstream.reshape(-1, len(weight))
        return (
            gateway.product(upstream, weight, None, ctx.precision) if wants_inputs else None,
            gateway.product(rows.T, inputs.reshape(len(rows), -1), None, ctx.precision) if wants_weight else None,
            rows.sum(0) if wants_bias else None,
            None,
        )
