"""The tracker's loss, and the disturbances of its input in training."""

from collections.abc import Mapping, Sequence
from random import Random

import numpy as np
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from arnlu.ops.hardware import to_device
from arnlu.ops.padding import take
from arnlu.tasks.dst.replacement import mentions
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.dst.turns import Step


def subsample_unchanged(batch: Sequence[Step], share: float, random: Random) -> tuple[list[Step], list[float]]:
    """With only a share of the turns that change nothing, which are many and soon learnt; and each turn's weight.

    Those that stay weigh more, so the loss is on average what it was. It is a mean over turns and not tokens, or a
    batch of such turns would weigh as much as any other.
    """
    keep_probs = [share if step.before == step.after and index else 1.0 for index, step in enumerate(batch)]
    kept = [index for index, prob in enumerate(keep_probs) if prob == 1 or random.random() < prob]
    return [batch[index] for index in kept], [1 / keep_probs[index] / len(batch) for index in kept]


def sample_stream(step: Step, settings: DstSettings, random: Random) -> Step:
    """With the streams that this step reads."""
    if settings.streams == "both":
        return step
    exchange = step.gold if settings.streams == "either" and random.random() < 0.5 else step.asr
    return step._replace(gold=exchange, asr=exchange)


def corrupt_state(step: Step, share: float, values: Mapping[str, Sequence[str]], random: Random) -> Step:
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
            prob = share
        else:  # an agent also names values that the user never asked for
            prob = share / 2 if is_telling and mentions(context, value) else 0
        if random.random() < prob:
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
    lengths, turn_weights, turn_differs = map(np.array, zip(*turns, strict=True))
    weights = to_device(turn_weights.repeat(lengths).astype(np.float32), logits.device)
    differing = to_device(np.flatnonzero(turn_differs.repeat(lengths)), logits.device)
    count = len(weights)
    token_losses = cross_entropy(logits, right, reduction="none")
    asr_losses = token_losses[:count]
    losses = {"state": asr_losses @ weights}
    if settings.streams == "both":
        losses["state"] = losses["state"] + asr_losses.index_copy(0, differing, token_losses[count:]) @ weights
    if settings.kl_weight:
        gold, asr = logits[count:].detach().log_softmax(-1), take(logits, differing).log_softmax(-1)
        divergences = kl_div(asr, gold, reduction="none", log_target=True).sum(1)
        losses["kl"] = settings.kl_weight * divergences @ take(weights, differing)
    return losses
