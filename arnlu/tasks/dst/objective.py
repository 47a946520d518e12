"""The tracker's loss, and the disturbances of its input in training."""

from collections.abc import Mapping, Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from arnlu.tasks.dst.replacement import mentions
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.dst.turns import Step
from arnlu.tasks.intent.objective import divergence


def drawn(step: Step, settings: DstSettings, random: Random) -> Step:
    """With the streams that this step reads."""
    if settings.streams == "both":
        return step
    exchange = step.gold if settings.streams == "either" and random.random() < 0.5 else step.asr
    return step._replace(gold=exchange, asr=exchange)


def corrupted(step: Step, share: float, values: Mapping[str, Sequence[str]], random: Random) -> Step:
    """With a previous state such as the tracker itself leaves. It is asked to mend only what the turn shows it."""
    if not share:
        return step
    before, after, said = dict(step.before), dict(step.after), step.asr.said.lower()
    for slot, value in step.before.items():
        if after.get(slot) != value or random.random() >= share:
            continue
        if random.random() < 0.5:
            del before[slot]
        else:
            before[slot] = random.choice(values[slot])
        if len(value) < 3 or not mentions(said, value):  # a digit in the text may count something else
            after.pop(slot)
            after |= {slot: before[slot]} if slot in before else {}
    return step._replace(before=before, after=after)


def state_losses(
    logits: Tensor, right: Tensor, lengths: Sequence[int], twice: Sequence[bool], settings: DstSettings
) -> dict[str, Tensor]:
    """The logits are the ASR stream's, of targets with these `lengths`, then the gold stream's of those read `twice`.

    Means are over turns and not tokens, or a batch of turns that change nothing would weigh as much as any other.
    """
    each, count = cross_entropy(logits, right, reduction="none") / len(lengths), sum(lengths)
    if settings.streams != "both":
        return {"state": each.sum()}
    differs = torch.tensor(twice).repeat_interleave(torch.tensor(lengths)).to(each.device)
    losses = {"state": each.sum() + each[:count][~differs].sum()}
    if settings.kl_weight:
        gold, asr = logits[count:].detach(), logits[:count][differs]
        apart = divergence(gold, asr, "gold_asr") * len(gold) if any(twice) else each.new_zeros(())
        losses["kl"] = settings.kl_weight * apart / len(lengths)
    return losses
