"""`torch.optim.SparseAdam`'s update, made without its slow sparse arithmetic.

The gradient may be dense, since a sparse one makes a GPU wait for its size.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_BETAS = 0.9, 0.999
_EPSILON = 1e-8


class LazyAdam(torch.optim.Optimizer):
    """Adam for tables. A row with no gradient keeps its weights and its moments."""

    grad_scale: Tensor | float = 1.0  # gradients are divided by it, as in torch's fused optimisers

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for table in group["params"]:
                if table.grad is not None:
                    self._update(table, table.grad, group["lr"])

    def _update(self, table: Tensor, gradient: Tensor, rate: float) -> None:
        state = self.state[table]
        if not state:
            state |= {"step": 0, "exp_avg": torch.zeros_like(table), "exp_avg_sq": torch.zeros_like(table)}
        state["step"] += 1
        first_beta, second_beta = _BETAS
        step_size = rate * (1 - second_beta ** state["step"]) ** 0.5 / (1 - first_beta ** state["step"])
        tables = table, state["exp_avg"], state["exp_avg_sq"]
        if gradient.is_sparse:
            gradient = gradient.coalesce()
            indices = gradient.indices()[0]
            used_rows = [whole.index_select(0, indices) for whole in tables]
            _adam(used_rows, gradient.values() / self.grad_scale, 1.0, step_size)
            for whole, rows in zip(tables, used_rows, strict=True):
                whole.index_copy_(0, indices, rows)
        else:
            is_used = (gradient != 0).any(1, keepdim=True).to(gradient.dtype)
            _adam(tables, gradient / self.grad_scale, is_used, step_size)


def _adam(tables: Sequence[Tensor], gradient: Tensor, is_used: Tensor | float, step_size: float) -> None:
    """Updates weights and their two moments, in the rows where `is_used` is 1."""
    weights, mean, variance = tables
    first_beta, second_beta = _BETAS
    mean.lerp_(gradient, is_used * (1 - first_beta))
    variance.lerp_(gradient.square(), is_used * (1 - second_beta))
    weights.addcdiv_(mean * is_used, variance.sqrt().add_(_EPSILON), value=-step_size)
