"""Linear layers for training on AMD's processors, where torch's products are slower than they could be."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.functional import gelu

from arnlu import _core
from arnlu.ops import gateway

# Intel's libraries, which torch multiplies with, are tuned for Intel's processors. Tests set this to reach both paths.
prefers_kernel = _core.IS_AMD


def linear(inputs: Tensor, layer: nn.Linear) -> Tensor:
    """As `layer(inputs)`, for (tokens, dim). Under bf16 autocast the kernel rounds its factors, but gives fp32."""
    outputs: Tensor
    if precision := _kernel_precision(inputs, layer):
        outputs = _Linear.apply(precision, inputs.float(), layer.weight, layer.bias)  # type: ignore[no-untyped-call]
    else:
        outputs = layer(inputs)
    return outputs


def gelu_feed_forward(inputs: Tensor, up: nn.Linear, down: nn.Linear) -> Tensor:
    """As `down(gelu(up(inputs)))`, where GELU and its derivative cost no pass of their own."""
    outputs: Tensor
    if precision := _kernel_precision(inputs, up) and _kernel_precision(inputs, down):
        weights = up.weight, up.bias, down.weight, down.bias
        outputs = _FeedForward.apply(precision, inputs.float(), *weights)  # type: ignore[no-untyped-call]
    else:
        outputs = down(gelu(up(inputs)))
    return outputs


def in_autocast_dtype(values: Tensor) -> Tensor:
    """Cast once, where autocast would do so for each product that reads the values, and again for each gradient."""
    device = values.device.type
    return values.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else values


def _kernel_precision(inputs: Tensor, layer: nn.Linear) -> torch.dtype | None:
    """What the kernel should round to, or None if this is not for the kernel."""
    if not (prefers_kernel and layer.training and type(layer) is nn.Linear and gateway.takes(inputs)):
        return None
    weight = layer.weight
    precision = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else weight.dtype
    is_learning = weight.requires_grad and weight.dtype == torch.float32
    return precision if is_learning and gateway.has_product(precision) else None


def _layer_gradients(
    upstream: Tensor, inputs: Tensor, precision: torch.dtype, wants_bias: bool
) -> tuple[Tensor, Tensor | None]:
    bias_gradient = upstream.new_empty(upstream.shape[1]) if wants_bias else None
    return gateway.product(upstream.T, inputs, precision, row_sums=bias_gradient), bias_gradient


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, precision: torch.dtype, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.precision = precision
        ctx.save_for_backward(inputs, weight)
        return gateway.product(inputs, weight.T, precision, bias=bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        input_gradient = gateway.product(upstream, weight, ctx.precision)
        return None, input_gradient, *_layer_gradients(upstream, inputs, ctx.precision, ctx.needs_input_grad[3])


class _FeedForward(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        precision: torch.dtype,
        inputs: Tensor,
        up: Tensor,
        up_bias: Tensor | None,
        down: Tensor,
        down_bias: Tensor | None,
    ) -> Tensor:
        slopes = inputs.new_empty(inputs.shape[0], up.shape[0])
        hidden = gateway.product(inputs, up.T, precision, bias=up_bias, gelu_slopes=slopes)
        ctx.precision = precision
        ctx.save_for_backward(inputs, up, hidden, slopes, down)
        return gateway.product(hidden, down.T, precision, bias=down_bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, up, hidden, slopes, down = ctx.saved_tensors
        down_gradients = _layer_gradients(upstream, hidden, ctx.precision, ctx.needs_input_grad[5])
        inner_gradient = gateway.product(upstream, down, ctx.precision, gains=slopes)
        up_gradients = _layer_gradients(inner_gradient, inputs, ctx.precision, ctx.needs_input_grad[3])
        return None, gateway.product(inner_gradient, up, ctx.precision), *up_gradients, *down_gradients
