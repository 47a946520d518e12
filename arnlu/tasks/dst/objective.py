"""The tracker's loss, and the disturbances of its input in training."""

from collections.abc import Mapping, Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from arnlu.tasks.dst.replacement import mentions
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.dst.turns import Step


def thinned(batch: Sequence[Step], share: float, random: Random) -> tuple[list[Step], list[float]]:
    """With only a share of the turns that change nothing, which are many and soon learnt; and each turn's weight.

    Those that stay weigh more, so the loss is on average what it was. It is a mean over turns and not tokens, or a
    batch of such turns would weigh as much as any other.
    """
    chances = [share if step.before == step.after and place else 1.0 for place, step in enumerate(batch)]
    kept = [place for place, chance in enumerate(chances) if chance == 1 or random.random() < chance]
    return [batch[place] for place in kept], [1 / chances[place] / len(batch) for place in kept]


def drawn(step: Step, settings: DstSettings, random: Random) -> Step:
    """With the streams that this step reads."""
    if settings.streams == "both":
        return step
    exchange = step.gold if settings.streams == "either" and random.random() < 0.5 else step.asr
    return step._replace(gold=exchange, asr=exchange)


def corrupted(step: Step, share: float, values: Mapping[str, Sequence[str]], random: Random) -> Step:
    """With a previous state such as the tracker itself leaves: values lost or wrong, for the turn to mend.

    Only values that the turn shows are touched. Any other wrong value looks like a right one, and asking for it to
    be kept would teach the tracker to ignore a paraphrase such as "I don't care".
    """
    if not share:
        return step
    before, user, context = dict(step.before), step.asr.user.lower(), step.asr.said.lower()
    for slot, value in step.after.items():
        is_telling = len(value) > 2  # a digit in the text may count something else
        if before.get(slot) != value or (is_telling and mentions(user, value)):
            chance = share
        else:  # an agent also names values that the user never asked for
            chance = share / 2 if is_telling and mentions(context, value) else 0
        if random.random() < chance:
            if slot in before and random.random() < 0.5:
                del before[slot]
            else:
                before[slot] = random.choice(values[slot])
    return step._replace(before=before)


def state_losses(
    logits: Tensor, right: Tensor, turns: Sequence[tuple[int, float, bool]], settings: DstSettings
) -> dict[str, Tensor]:
    """`turns` holds each target's length and weight, and whether its gold stream was read apart.

    The logits are those of the ASR stream, then those of the gold streams that were.
    """
    lengths, *rest = (torch.tensor(column, device=logits.device) for column in zip(*turns, strict=True))
    weights, differs = (column.repeat_interleave(lengths) for column in rest)
    each, count = cross_entropy(logits, right, reduction="none"), len(weights)
    losses = {"state": each[:count] @ weights}
    if settings.streams == "both":
        losses["state"] = losses["state"] + each[:count].masked_scatter(differs, each[count:]) @ weights
    if settings.kl_weight:
        gold, asr = logits[count:].detach().log_softmax(-1), logits[:count][differs].log_softmax(-1)
        apart = kl_div(asr, gold, reduction="none", log_target=True).sum(1)
        losses["kl"] = settings.kl_weight * apart @ weights[differs]
    return losses
