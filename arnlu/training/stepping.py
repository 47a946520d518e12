"""One step of training: a batch's parts forward and backward, then the update."""

import logging
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from arnlu.encoders.clips import ClipEncoder
from arnlu.ops.hardware import DTYPES, computing, is_out_of_memory, out_of_memory
from arnlu.tasks.base import Example, Task
from arnlu.tokenization.batches import bounded_batches
from arnlu.training.optimiser import Optimiser
from arnlu.training.settings import LoopSettings
from arnlu.training.team import Team

Losses = dict[str, Tensor]

log = logging.getLogger(__name__)


def seed_torch(*key: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(key).generate_state(1)[0]))


class Stepper:
    """Random draws depend on the seed and the step's number alone. The host runs ahead of the device."""

    def __init__(self, task: Task, settings: LoopSettings, team: Team) -> None:
        self._task, self._settings, self._team = task, settings, team
        self._device = next(task.parameters()).device
        self._clip_encoder = task.encoder if isinstance(task.encoder, ClipEncoder) else None
        self._size_limit = math.inf  # on the padded size of one forward pass; running out of memory lowers it
        self.optimiser = Optimiser(task, settings, self._device)

    def prefetch(self, batch: Sequence[Example], number: int) -> None:
        """Start reading the audio of a step that is yet to come."""
        if self._clip_encoder:
            contents = [example.content for part in self._parts(batch).values() for example in part]
            self._clip_encoder.prefetch(self._task.clips(contents), (self._settings.seed, 5, number))

    def step(self, batch: Sequence[Example], number: int, rate_share: float) -> Losses:
        """Returns this process's share of the batch's mean losses, unread."""
        if self._clip_encoder:
            self._clip_encoder.begin_step((self._settings.seed, 5, number))
        while (losses := self._gradients(batch, number)) is None:
            self.optimiser.zero_grad()
        try:
            self._team.all_reduce(self.optimiser.parameters)
            self.optimiser.update(rate_share)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise out_of_memory() from None
            raise
        return losses

    def _parts(self, batch: Sequence[Example]) -> dict[int, Sequence[Example]]:
        """This process's, by number."""
        count = min(self._settings.parts or self._team.size, len(batch))
        return {part: batch[part::count] for part in range(self._team.rank, count, self._team.size)}

    def _gradients(self, batch: Sequence[Example], number: int) -> Losses | None:
        """None if the device ran out of memory. The next try then takes fewer rows at a time."""
        totals: Losses = {}
        for part, examples in self._parts(batch).items():
            seed_torch(self._settings.seed, 1, number, part)
            for chunk in bounded_batches(examples, _size, self._size_limit, keep_order=True):
                try:
                    losses = self._backward(chunk, len(chunk) / len(batch))
                except RuntimeError as error:
                    if not is_out_of_memory(error):
                        raise
                    if len(chunk) == 1:
                        raise out_of_memory() from None
                    self._size_limit = len(chunk) * max(map(_size, chunk)) / 2
                    log.info("The GPU ran out of memory, so batches as large as this one now run in smaller parts.")
                    return None
                totals |= {name: totals[name] + loss if name in totals else loss for name, loss in losses.items()}
        return totals

    def _backward(self, examples: Sequence[Example], share: float) -> Losses:
        with computing(self._device, DTYPES[self._settings.precision]):
            losses = self._task.losses([example.content for example in examples])
        weighted = torch.stack([loss.float() for loss in losses.values()]) * share
        self.optimiser.backward(weighted.sum())
        return dict(zip(losses, weighted.detach(), strict=True))


def _size(example: Example) -> int:
    return max(example.size, 1)
