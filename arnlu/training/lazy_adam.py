"""`torch.optim.SparseAdam`'s update from a dense gradient, since a sparse one makes a GPU wait for its size."""

from typing import Any

import torch
from torch import Tensor

_BETAS = 0.9, 0.999
_EPSILON = 1e-8


class LazyAdam(torch.optim.Optimizer):
    """Adam for tables. A row with no gradient keeps its weights and its moments."""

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
        is_used = (gradient != 0).any(1, keepdim=True).to(gradient.dtype)
        first_beta, second_beta = _BETAS
        mean = state["exp_avg"].lerp_(gradient, is_used * (1 - first_beta))
        variance = state["exp_avg_sq"].lerp_(gradient.square(), is_used * (1 - second_beta))
        step_size = rate * (1 - second_beta ** state["step"]) ** 0.5 / (1 - first_beta ** state["step"])
        table.addcdiv_(mean * is_used, variance.sqrt().add_(_EPSILON), value=-step_size)
