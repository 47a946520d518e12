"""The kernels under autograd and under `torch.compile`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from arnlu import _core
from arnlu.ops import gateway


def cosine_loss(matrices: Sequence[Tensor], index: Tensor | None, margin: float, scale: float) -> Tensor:
    """As `reference.cosine_loss`."""
    # A custom op is what the compiler can trace, but in eager mode its dispatch costs more than the kernels do.
    loss: Tensor
    if torch.compiler.is_compiling():
        loss = _forward_op(list(matrices), index, margin, scale)[0]
    else:
        loss = _Eager.apply(index, margin, scale, *matrices)  # type: ignore[no-untyped-call]
    return loss


class _Eager(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, index: Tensor | None, margin: float, scale: float, *matrices: Tensor) -> Tensor:
        loss, saved = gateway.cosine_forward(matrices, index, margin, scale)
        ctx.save_for_backward(saved, index, *matrices)
        ctx.scale = scale
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "The fused losses have no second derivative; in float64 they run in plain torch, which has."
            )
        saved, index, *matrices = ctx.saved_tensors
        gradients = gateway.cosine_backward(upstream, saved, matrices, index, ctx.scale, ctx.needs_input_grad[3:])
        return None, None, None, *gradients


@torch.library.custom_op("arnlu::cosine_forward", mutates_args=())
def _forward_op(matrices: list[Tensor], index: Tensor | None, margin: float, scale: float) -> tuple[Tensor, Tensor]:
    return gateway.cosine_forward(matrices, index, margin, scale)


@_forward_op.register_fake
def _(matrices: list[Tensor], index: Tensor | None, margin: float, scale: float) -> tuple[Tensor, Tensor]:
    loss = matrices[0].new_empty((), dtype=torch.float32)
    return loss, loss.new_empty(((matrices[0] if index is None else index).shape[0], _core.SAVED_FLOATS))


@torch.library.custom_op("arnlu::cosine_backward", mutates_args=())
def _backward_op(
    upstream: Tensor, saved: Tensor, matrices: list[Tensor], index: Tensor | None, scale: float
) -> list[Tensor]:
    gradients = gateway.cosine_backward(upstream, saved, matrices, index, scale, [True] * len(matrices))
    return [gradient for gradient in gradients if gradient is not None]


@_backward_op.register_fake
def _(upstream: Tensor, saved: Tensor, matrices: list[Tensor], index: Tensor | None, scale: float) -> list[Tensor]:
    return [matrix.new_empty(matrix.shape) for matrix in matrices]


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    matrices, index, _, ctx.scale = inputs
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(output[1], index, *matrices)


def _backward(ctx: Any, upstream: Tensor, _: Tensor) -> tuple[Any, ...]:
    saved, index, *matrices = ctx.saved_tensors
    return _backward_op(upstream, saved, matrices, index, ctx.scale), None, None, None


_forward_op.register_autograd(_backward, setup_context=_save_for_backward)
