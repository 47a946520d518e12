"""The processes that train one model under torchrun or accelerate launch. One process is a team too."""

import atexit
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn

from arnlu.ops.hardware import choose_device

T = TypeVar("T")


class Team:
    """Every member must make the same calls in the same order."""

    def __init__(self) -> None:
        self.device = choose_device()  # on accelerators, this joins the process group
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized():
            distributed.init_process_group("gloo")
            atexit.register(distributed.destroy_process_group)
        is_joined = distributed.is_available() and distributed.is_initialized()
        self.rank, self.size = (distributed.get_rank(), distributed.get_world_size()) if is_joined else (0, 1)
        self.leads = self.rank == 0

    def gathered(self, value: T) -> list[T]:
        """Each member's value. It waits for them all."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def agreed(self, value: T) -> T:
        """The leader's value."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, 0)
        return values[0]

    def share_out(self, work: Callable[[list[Any]], list[T]], items: Sequence[Any], groups: list[list[int]]) -> list[T]:
        """A result for each item, made by one member and known to all. `groups` are places that must stay together."""
        places = sorted(place for group in groups[self.rank :: self.size] for place in group)
        own = dict(zip(places, work([items[place] for place in places]), strict=True))
        results = {place: result for each in self.gathered(own) for place, result in each.items()}
        return [results[place] for place in range(len(items))]

    def copy_from_leader(self, tensors: Sequence[Tensor]) -> None:
        for tensor in tensors if self.size > 1 else ():
            distributed.broadcast(tensor.detach(), 0)

    def add_up(self, parameters: Sequence[nn.Parameter], losses: dict[str, Tensor]) -> dict[str, Tensor]:
        """Give each parameter the sum of the members' gradients, and return the sums of their losses.

        DistributedDataParallel would need one `forward`, every parameter used, and dense tables on a GPU.
        """
        if self.size == 1:
            return losses
        used: dict[int, Any] = {}  # the rows of a sparse gradient, or None for a dense one
        for place, weight in enumerate(parameters):
            if weight.grad is not None:
                weight.grad = weight.grad.coalesce() if weight.grad.is_sparse else weight.grad
                used[place] = weight.grad.indices()[0].cpu().numpy() if weight.grad.is_sparse else None
        reports = self.gathered((used, {name: float(loss) for name, loss in losses.items()}))
        pieces, rows = {}, {}
        for place in sorted({place for own, _ in reports for place in own}):
            weight, all_rows = parameters[place], [own[place] for own, _ in reports if place in own]
            if all_rows[0] is None:
                pieces[place] = torch.zeros_like(weight) if weight.grad is None else weight.grad
                continue
            rows[place] = torch.from_numpy(np.unique(np.concatenate(all_rows))).to(weight.device)
            pieces[place] = weight.new_zeros(len(rows[place]), *weight.shape[1:])
            if weight.grad is not None:
                pieces[place][torch.searchsorted(rows[place], weight.grad.indices()[0])] = weight.grad.values()
        flat = torch.cat([piece.flatten() for piece in pieces.values()])
        distributed.all_reduce(flat)
        for (place, piece), total in zip(
            pieces.items(), flat.split([each.numel() for each in pieces.values()]), strict=True
        ):
            weight, total = parameters[place], total.view(piece.shape)
            if place in rows:
                total = torch.sparse_coo_tensor(rows[place][None], total, weight.shape, check_invariants=False)
            weight.grad = total
        names = dict.fromkeys(name for _, own in reports for name in own)
        return {name: torch.tensor(sum(own.get(name, 0.0) for _, own in reports)) for name in names}
