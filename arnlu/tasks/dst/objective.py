"""The tracker's loss, and the disturbances of its input in training."""

from collections.abc import Container, Mapping, Sequence
from random import Random

import numpy as np
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from arnlu.ops.hardware import to_device
from arnlu.ops.padding import take
from arnlu.records.dialogues import State
from arnlu.tasks.dst.doubts import weighted_words
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.dst.shown import agent_shows, user_shows, with_values
from arnlu.tasks.dst.turns import Step


def subsample_unchanged(
    batch: Sequence[Step], share: float, values: Container[str], random: Random
) -> tuple[list[Step], list[float]]:
    """With only a share of the idle turns, which are many and soon learnt; and each turn's weight.

    A turn is idle if it changes nothing and the user says none of the one-word `values`. Those that stay weigh more,
    so the loss is on average what it was. It is a mean over turns and not tokens, or a batch of idle turns would weigh
    as much as any other.
    """
    keep_probs = [share if index and _is_idle(step, values) else 1.0 for index, step in enumerate(batch)]
    kept = [index for index, prob in enumerate(keep_probs) if prob == 1 or random.random() < prob]
    return [batch[index] for index in kept], [1 / keep_probs[index] / len(batch) for index in kept]


def _is_idle(step: Step, values: Container[str]) -> bool:
    if step.before != step.after:
        return False
    words = " ".join(word.text for word in weighted_words(step.asr.user, step.asr.doubts)).lower().split()
    return not any(word in values for word in words)


def sample_stream(step: Step, settings: DstSettings, random: Random) -> Step:
    """With the streams that this step reads, and the states that they are taught."""
    if settings.streams == "both":
        return step
    return _on_stream(step, is_gold=settings.streams == "either" and random.random() < settings.gold_share)


def _on_stream(step: Step, *, is_gold: bool) -> Step:
    previous = step.previous and _on_stream(step.previous, is_gold=is_gold)
    if is_gold:
        return Step(step.gold, step.gold, step.before, step.after, None, previous)
    before, after = step.shown or (step.before, step.after)
    return Step(step.asr, step.asr, before, after, None, previous)


def from_own_state(step: Step, predicted: State, values: Mapping[str, Sequence[str]]) -> Step:
    """With what the tracker `predicted` at the turn before, in the slots that this turn can mend."""
    mendable = {slot: predicted.get(slot) for slot in step.after if _can_mend(step, slot, values)}
    return step._replace(before=with_values(step.before, mendable))


def _can_mend(step: Step, slot: str, values: Mapping[str, Sequence[str]]) -> bool:
    """Any other wrong value looks like a right one.

    Asking for it to be kept would teach the tracker to ignore a paraphrase such as "I don't care".
    """
    value = step.after[slot]
    return step.before.get(slot) != value or user_shows(step.asr, value) or agent_shows(step.asr, value, values[slot])


def corrupt_state(step: Step, share: float, values: Mapping[str, Sequence[str]], random: Random) -> Step:
    """With some values lost or wrong in the previous state, of those that the user gives in this turn.

    An agent also names values that the user never asked for. How often they are to be taken up is left to the data.
    """
    corrupted: dict[str, str | None] = {}
    for slot, value in step.after.items():
        if random.random() < share and (step.before.get(slot) != value or user_shows(step.asr, value)):
            is_lost = slot in step.before and random.random() < 0.5
            corrupted[slot] = None if is_lost else random.choice(values[slot])
    return step._replace(before=with_values(step.before, corrupted))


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
