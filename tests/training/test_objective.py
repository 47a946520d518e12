"""Each term of RIDE's loss against values worked out from its formula."""

from math import log

import pytest
import torch

from arnlu.tasks.intent.objective import Streams, intent_losses, sample_triplets
from arnlu.training.settings import resolve

# Two utterances, of classes 0 and 1. Rows 0 and 1 are their gold texts, rows 2 and 3 their ASR texts.
PROBABILITIES = [[0.8, 0.2], [0.3, 0.7], [0.5, 0.5], [0.6, 0.4]]
VECTORS = [[1.0, 0.0], [0.0, 2.0], [3.0, 4.0], [0.0, 5.0]]

CE_GOLD = -(log(0.8) + log(0.7)) / 2
CE_ASR = -(log(0.5) + log(0.4)) / 2
KL_GOLD_ASR = (0.8 * log(0.8 / 0.5) + 0.2 * log(0.2 / 0.5) + 0.3 * log(0.3 / 0.6) + 0.7 * log(0.7 / 0.4)) / 2
KL_ASR_GOLD = (0.5 * log(0.5 / 0.8) + 0.5 * log(0.5 / 0.2) + 0.6 * log(0.6 / 0.3) + 0.4 * log(0.4 / 0.7)) / 2
# The first ASR vector is 0.4 from its gold and 0.2 from the other's. The second is 0 and 1, which the hinge clips.
TRIPLET = (0.5 + 0.4 - 0.2) / 2


def streams():
    logits = (torch.tensor(PROBABILITIES).log() + 3).requires_grad_()
    return Streams(torch.tensor(VECTORS), logits, torch.tensor([0, 1]), torch.tensor([2, 3]))


def terms(batch=None, labels=(0, 1), **choices):
    settings = resolve({"margin": 0.5, "kl_direction": "gold_asr", **choices}).task
    return intent_losses(batch or streams(), torch.tensor(labels), settings)


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({"method": "gold"}, {"intent": CE_GOLD}),
        ({"method": "both"}, {"intent": CE_GOLD + CE_ASR}),
        ({"method": "kl"}, {"intent": CE_GOLD + CE_ASR, "kl": 5 * KL_GOLD_ASR}),
        ({"method": "kl", "kl_direction": "asr_gold"}, {"intent": CE_GOLD + CE_ASR, "kl": 5 * KL_ASR_GOLD}),
        ({"method": "ride1"}, {"intent": CE_GOLD + CE_ASR, "triplet": TRIPLET}),
        ({"method": "paper"}, {"intent": CE_GOLD + CE_ASR, "triplet": TRIPLET, "kl": 5 * KL_GOLD_ASR}),
        ({"method": "gold", "label_smoothing": 0.2}, {"intent": 0.9 * CE_GOLD - 0.1 * (log(0.2) + log(0.3)) / 2}),
    ],
)
def test_terms(choices, expected):
    assert {name: loss.item() for name, loss in terms(**choices).items()} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("method", "reaches_gold"), [("paper", True), ("default", False)])
def test_only_the_paper_lets_the_kl_term_pull_on_the_gold_stream(method, reaches_gold):
    batch = streams()
    terms(batch, method=method)["kl"].backward()
    assert batch.logits.grad[:2].any() == reaches_gold
    assert batch.logits.grad[2:].all()


def test_a_batch_of_one_class_has_no_triplets():
    assert terms(labels=(1, 1), method="paper")["triplet"] == 0


def test_triplets_are_drawn_from_all_classmates_and_all_others():
    torch.manual_seed(0)
    labels = torch.tensor([0, 0, 0, 1, 1, 2])
    positives, negatives = (
        torch.stack(draws).T.tolist() for draws in zip(*(sample_triplets(labels) for _ in range(99)), strict=True)
    )
    assert [set(each) for each in positives] == [{1, 2}, {0, 2}, {0, 1}, {4}, {3}, {5}]
    assert [set(each) for each in negatives[2:]] == [{3, 4, 5}, {0, 1, 2, 5}, {0, 1, 2, 5}, {0, 1, 2, 3, 4}]
