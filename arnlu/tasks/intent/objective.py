"""RIDE's loss: L_CE + e1 * L_E + e2 * L_KL."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div, log_softmax

from arnlu.ops import indexed_triplet_cosine_loss
from arnlu.ops.hardware import to_device
from arnlu.ops.padding import take
from arnlu.tasks.intent.settings import IntentSettings, KlDirection


class Streams(NamedTuple):
    """A batch's distinct texts, encoded once, and where each utterance's two transcripts are among them."""

    vectors: Tensor
    logits: Tensor
    gold: Tensor  # these two stay on the CPU, where triplets are drawn
    asr: Tensor


def sample_triplets(labels: Tensor) -> tuple[Tensor, Tensor]:
    """For each utterance, the indices in the batch of a random classmate and of a random row of another class.

    An utterance with no classmate is its own positive. The batch must hold two classes or more.
    """
    same = labels[:, None] == labels[None, :]
    draws = (1 + torch.rand(same.shape)).fill_diagonal_(0.5)
    return (draws * same).argmax(1), (draws * ~same).argmax(1)


def divergence(gold_logits: Tensor, asr_logits: Tensor, direction: KlDirection) -> Tensor:
    """The batch's mean of KL(p || q) = sum p log(p / q), where "gold_asr" makes p the gold stream."""
    gold, asr = log_softmax(gold_logits, -1), log_softmax(asr_logits, -1)
    p, q = (gold, asr) if direction == "gold_asr" else (asr, gold)
    return kl_div(q, p, reduction="batchmean", log_target=True)


def intent_losses(streams: Streams, labels: Tensor, settings: IntentSettings) -> dict[str, Tensor]:
    logits = streams.logits.float()
    gold, asr = take(logits, streams.gold), take(logits, streams.asr)
    targets = to_device(labels, logits.device)
    losses = {"intent": cross_entropy(gold, targets, label_smoothing=settings.label_smoothing)}
    if settings.streams == "both":
        losses["intent"] = losses["intent"] + cross_entropy(asr, targets, label_smoothing=settings.label_smoothing)
    if settings.triplet_weight:
        losses["triplet"] = settings.triplet_weight * _triplet_loss(streams, labels, settings.margin)
    if settings.kl_weight:
        teacher = gold.detach() if settings.detach_gold else gold
        losses["kl"] = settings.kl_weight * divergence(teacher, asr, settings.kl_direction)
    return losses


def _triplet_loss(streams: Streams, labels: Tensor, margin: float) -> Tensor:
    if (labels == labels[0]).all():  # no negatives, so no triplets
        return streams.vectors.new_zeros((), dtype=torch.float32)
    positive, negative = sample_triplets(labels)
    triplets = torch.stack([streams.asr, streams.gold[positive], streams.gold[negative]], dim=1)
    return indexed_triplet_cosine_loss(streams.vectors, triplets, margin)
