"""The CTC loss, computed on the host.

Apple's GPUs have no kernel for it. CUDA's waits for the device several times a pass and is not deterministic, where
bringing the logits to the host waits once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from arnlu.ops.hardware import to_device

BLANK = 0


class CtcLoss(NamedTuple):
    mean: Tensor  # over the sequences; on the logits' device, and differentiable
    by_sequence: list[float]


def ctc_loss(logits: Tensor, host_logits: Tensor, lengths: Sequence[int], targets: Sequence[Sequence[int]]) -> CtcLoss:
    """Each sequence's loss for each unit of its target. It is zero where there are too few frames for the target.

    `logits` is (frames, units), with the sequences end to end. `host_logits` is the caller's copy of it on the host.
    """
    host_logits = host_logits.detach().float().requires_grad_()
    target_lengths = torch.tensor([len(target) for target in targets])
    units = torch.tensor([unit for target in targets for unit in target], dtype=torch.long)
    with torch.enable_grad():
        log_probs = pad_sequence(list(host_logits.log_softmax(-1).split(list(lengths))))
        totals = functional.ctc_loss(log_probs, units, torch.tensor(lengths), target_lengths, BLANK, "none", True)
        losses = totals / target_lengths.clamp(min=1)
        (gradient,) = torch.autograd.grad(losses.mean(), host_logits)
    # A term that is zero, and has the loss's gradient. The backward pass then stays on the device.
    surrogate = (logits.float() * to_device(gradient, logits.device)).sum()
    return CtcLoss(surrogate - surrogate.detach() + losses.detach().mean().item(), losses.tolist())
