"""AdamW, with embedding rows that a batch did not use left alone."""

from collections import defaultdict
from collections.abc import Mapping
from typing import cast

import torch
from torch import Tensor, nn

from arnlu.tasks.base import Task
from arnlu.training.settings import LoopSettings


def encoder_learning_rate(dim: int) -> float:
    """Wider encoders take smaller steps: 1e-4 at MiniLM's 384, 5e-5 at BERT's 768."""
    return min(1e-4 * 384 / dim, 1e-3)


def peak_rate(task: Task, settings: LoopSettings) -> float:
    """The encoder's: as the user set it, or as suits the encoder and the task."""
    return settings.learning_rate or task.rate_factor * encoder_learning_rate(task.encoder.dim)


def schedule(progress: float, warmup: float) -> float:
    """The share of the peak rate: linear up through the warm-up, then linear down to zero."""
    return progress / warmup if progress < warmup else max(0.0, (1 - progress) / (1 - warmup))


def _norm(gradients: list[Tensor]) -> Tensor:
    if not gradients[0].is_cpu:
        return nn.utils.get_total_norm(gradients)
    # On the CPU, a BLAS dot product is several times faster than torch's norm.
    return torch.stack([flat.dot(flat) for flat in map(torch.flatten, gradients)]).sum().sqrt()


class Optimiser:
    def __init__(self, task: Task, settings: LoopSettings, device: torch.device) -> None:
        self._max_norm = settings.max_grad_norm
        self.parameters = [weight for weight in task.parameters() if weight.requires_grad]
        encoder_rate = peak_rate(task, settings)
        tables = task.lookup_tables()
        if device.type == "cpu":  # on an accelerator the dense step is cheap
            for encoder in task.pretrained():
                tables |= dict.fromkeys(getattr(encoder, "sparse_embeddings", list)(), encoder_rate)
        tables = {table: rate for table, rate in tables.items() if table.weight.requires_grad}
        for table in tables:
            table.sparse = device.type in ("cpu", "cuda")
        table_rates = {table.weight: rate for table, rate in tables.items()}
        own_rates = {
            weight: rate for part, rate in task.own_rates().items() for weight in part.parameters()
        } | table_rates
        sparse = {table.weight: rate for table, rate in tables.items() if table.sparse}

        groups = defaultdict(list)
        pretrained = {weight for encoder in task.pretrained() for weight in cast(nn.Module, encoder).parameters()}
        for weight in self.parameters:
            if weight not in sparse:
                rate = own_rates.get(weight, encoder_rate if weight in pretrained else settings.head_learning_rate)
                decays = weight.ndim > 1 and weight not in table_rates
                groups[rate, settings.weight_decay if decays else 0.0].append(weight)
        dense = [{"params": weights, "peak": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()]
        self._optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(dense, fused=True)]
        if sparse:
            self._optimisers.append(
                torch.optim.SparseAdam([{"params": [weight], "peak": rate} for weight, rate in sparse.items()])
            )

    def step(self, rate_share: float) -> None:
        """Clip the gradients, apply them and clear them."""
        gradients = []
        for weight in self.parameters:
            if weight.grad is not None:
                if weight.grad.is_sparse:
                    weight.grad = weight.grad.coalesce()
                gradients.append(weight.grad.values() if weight.grad.is_sparse else weight.grad)
        shrink = (self._max_norm / (_norm(gradients) + 1e-6)).clamp(max=1.0)
        torch._foreach_mul_(gradients, shrink)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * rate_share
            optimiser.step()
            optimiser.zero_grad()

    def state(self) -> dict[str, Tensor]:
        """The moments and step counts as flat tensors, which safetensors can store."""
        return {
            f"{which}/{index}/{name}": torch.as_tensor(value)
            for which, optimiser in enumerate(self._optimisers)
            for index, entries in optimiser.state_dict()["state"].items()
            for name, value in entries.items()
        }

    def restore(self, state: Mapping[str, Tensor]) -> None:
        nested: list[defaultdict[int, dict[str, Tensor | int]]] = [defaultdict(dict) for _ in self._optimisers]
        for key, value in state.items():
            which, index, name = key.split("/")
            # SparseAdam counts steps in a Python int, and rounds differently if given a tensor.
            nested[int(which)][int(index)][name] = value if value.is_floating_point() else int(value)
        for optimiser, entries in zip(self._optimisers, nested, strict=True):
            optimiser.load_state_dict({**optimiser.state_dict(), "state": entries})
