"""The processes that train one model under torchrun or accelerate launch. One process is a team too."""

import atexit
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from weakref import WeakSet

import torch
from torch import Tensor, distributed, nn

T = TypeVar("T")

# At most one. A group's threads run for as long as anything refers to it, even once it is destroyed.
_host_groups: WeakSet[Any] = WeakSet()


class Team:
    """Every member must make the same calls in the same order.

    Choose the device first: on GPUs, that is what joins their process group.
    """

    def __init__(self) -> None:
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized():
            distributed.init_process_group("gloo")
            atexit.register(distributed.destroy_process_group)
        is_joined = distributed.is_available() and distributed.is_initialized()
        self.rank = distributed.get_rank() if is_joined else 0
        self.size = distributed.get_world_size() if is_joined else 1
        self.leads = self.rank == 0

    def all_gather(self, value: T) -> list[T]:
        """Each member's value. It pickles, and waits for them all, so it is not for every step."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value, _host_group())
        return values

    def broadcast(self, value: T) -> T:
        """The leader's value. It pickles too."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, 0, _host_group())
        return values[0]

    def broadcast_numbers(self, *numbers: float) -> list[float]:
        """The leader's numbers, at little cost."""
        values = torch.tensor(numbers, dtype=torch.float64)
        self.broadcast_tensors([values])
        return values.tolist()

    def broadcast_tensors(self, tensors: Sequence[Tensor]) -> None:
        """Overwrite each with the leader's."""
        if self.size > 1:
            for tensor in tensors:
                distributed.broadcast(tensor.detach(), 0, _group_for(tensor))

    def share_out(self, work: Callable[[list[Any]], list[T]], items: Sequence[Any], groups: list[list[int]]) -> list[T]:
        """A result for each item, made by one member and known to all. `groups` hold indices that stay together."""
        indices = sorted(index for group in groups[self.rank :: self.size] for index in group)
        local = dict(zip(indices, work([items[index] for index in indices]), strict=True))
        results = {index: result for share in self.all_gather(local) for index, result in share.items()}
        return [results[index] for index in range(len(items))]

    def all_reduce(self, parameters: Sequence[nn.Parameter]) -> None:
        """Give each parameter the sum of the members' gradients. One that no member used is left with none.

        Unlike DistributedDataParallel, this lets a member have no rows, or redo a step that ran out of memory.
        """
        if self.size == 1:
            return
        unused, dense, sparse = range(3)
        kinds = torch.tensor([unused if p.grad is None else sparse if p.grad.is_sparse else dense for p in parameters])
        distributed.all_reduce(kinds, distributed.ReduceOp.MAX, _host_group())
        dense_parameters = []
        for parameter, kind in zip(parameters, kinds.tolist(), strict=True):
            if kind == dense:
                dense_parameters.append(parameter)
            elif kind == sparse:  # only on the CPU
                parameter.grad = _no_rows(parameter) if parameter.grad is None else parameter.grad.coalesce()
                distributed.all_reduce(parameter.grad, group=_host_group())
        flat = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in dense_parameters])
        distributed.all_reduce(flat, group=_group_for(flat))
        for parameter, total in zip(dense_parameters, flat.split([p.numel() for p in dense_parameters]), strict=True):
            parameter.grad = total.view_as(parameter)


def _group_for(tensor: Tensor) -> Any:
    return _host_group() if tensor.is_cpu else None


def _host_group() -> Any:
    """For what is on the host: sending it through the GPUs would wait for all their work.

    It is a group of its own on CPUs too, since the default group may be accelerate's or the caller's to end.
    """
    if not _host_groups:
        _host_groups.add(distributed.new_group(backend="gloo"))
        atexit.register(_destroy_host_group)
    return next(iter(_host_groups))


def _destroy_host_group() -> None:
    """Its threads must end before Python does: one that frees a tensor later aborts the process."""
    while _host_groups:
        distributed.destroy_process_group(_host_groups.pop())


def _no_rows(table: Tensor) -> Tensor:
    """A sparse gradient that is empty."""
    rows, values = torch.empty(1, 0, dtype=torch.long), table.new_empty(0, *table.shape[1:])
    return torch.sparse_coo_tensor(rows, values, table.shape, check_invariants=False)
