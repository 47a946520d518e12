"""AdamW, with embedding rows that a batch did not use left alone."""

import math
from collections import defaultdict
from collections.abc import Mapping
from statistics import median
from typing import Any, cast

import torch
from torch import Tensor, nn

from arnlu.tasks.base import Task
from arnlu.training.lazy_adam import LazyAdam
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


def relative_rates(part: nn.Module) -> dict[nn.Parameter, float]:
    """A factor for each weight tensor's rate: its root mean square, beside that of the median matrix.

    T5 was pretrained with such rates, and its tensors differ fiftyfold in size. At one rate for all, the small ones
    are overwritten before the large ones have moved. The factors are rounded, so that few groups are needed.
    """
    sizes = {weight: float(weight.detach().square().mean().sqrt()) for weight in part.parameters()}
    usual = median(size for weight, size in sizes.items() if weight.ndim > 1)
    return {weight: 2 ** (round(2 * math.log2(size / usual)) / 2) for weight, size in sizes.items() if size}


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
        for table in tables:
            table.sparse = device.type == "cpu"
        table_rates = {table.weight: rate for table, rate in tables.items() if table.weight.requires_grad}
        rates = {weight: encoder_rate for part in task.pretrained() for weight in cast(nn.Module, part).parameters()}
        rates |= {weight: rate for part, rate in task.own_rates().items() for weight in part.parameters()}
        for part in task.relative_rate_parts():
            rates |= {weight: rates[weight] * factor for weight, factor in relative_rates(part).items()}

        groups = defaultdict(list)
        for weight in self.parameters:
            if weight not in table_rates:
                decay = settings.weight_decay if weight.ndim > 1 else 0.0
                groups[rates.get(weight, settings.head_learning_rate), decay].append(weight)
        dense = [{"params": weights, "peak": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()]
        self._optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(dense, fused=True)]
        if lazy := [{"params": [weight], "peak": rate} for weight, rate in table_rates.items()]:
            self._optimisers.append(LazyAdam(lazy))
        # In fp16, small gradients would be zero unless the loss were scaled up.
        self._scaler = torch.amp.GradScaler(device.type, enabled=settings.precision == "fp16")

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        """With `step`, this makes all the optimisers one to the scaler, which skips them together."""
        return [group for optimiser in self._optimisers for group in optimiser.param_groups]

    def backward(self, loss: Tensor) -> None:
        self._scaler.scale(loss).backward()

    def update(self, rate_share: float) -> None:
        """Apply the gradients and clear them. In fp16, it waits for the device to say whether they overflowed."""
        for group in self.param_groups:
            group["lr"] = group["peak"] * rate_share
        self._scaler.step(cast(torch.optim.Optimizer, self))
        self._scaler.update()
        self.zero_grad()

    def step(self) -> None:
        gradients = []
        for weight in self.parameters:
            if weight.grad is not None:
                if weight.grad.is_sparse:
                    weight.grad = weight.grad.coalesce()
                gradients.append(weight.grad.values() if weight.grad.is_sparse else weight.grad)
        divisor = ((_norm(gradients) + 1e-6) / self._max_norm).clamp(min=1.0)
        for optimiser in self._optimisers:
            # Fused optimisers divide by this as they read each gradient, so clipping needs no pass of its own.
            optimiser.grad_scale = divisor  # type: ignore[attr-defined]
            optimiser.step()

    def zero_grad(self) -> None:
        for optimiser in self._optimisers:
            optimiser.zero_grad()

    def state(self) -> dict[str, Tensor]:
        """The moments and step counts as flat tensors, which safetensors can store."""
        tensors = {
            f"{which}/{index}/{name}": torch.as_tensor(value)
            for which, optimiser in enumerate(self._optimisers)
            for index, entries in optimiser.state_dict()["state"].items()
            for name, value in entries.items()
        }
        scaler = self._scaler.state_dict()
        return tensors | {f"scaler/0/{name}": torch.tensor(value) for name, value in scaler.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        nested: defaultdict[str, defaultdict[int, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
        for key, value in state.items():
            which, index, name = key.split("/")
            # LazyAdam counts steps in a Python int, and rounds differently if given a tensor.
            is_tensor = value.is_floating_point() and which != "scaler"
            nested[which][int(index)][name] = value if is_tensor else value.item()
        for number, optimiser in enumerate(self._optimisers):
            optimiser.load_state_dict({**optimiser.state_dict(), "state": nested[str(number)]})
        self._scaler.load_state_dict(nested["scaler"][0])
