import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from arnlu.training.optimiser import Optimiser, schedule
from arnlu.training.plan import hold_out, plan_epoch
from arnlu.training.settings import LoopSettings


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=200), st.integers(1, 9))
def test_each_row_is_in_one_batch_of_bounded_size(sizes, batch_size):
    batches = plan_epoch(sizes, batch_size, 0, 0)
    assert sorted(index for batch in batches for index in batch) == list(range(len(sizes)))
    for batch in batches:
        assert 1 <= len(batch) <= batch_size
        assert len(batch) == 1 or len(batch) * max(sizes[index] for index in batch) <= 512 * batch_size


def test_batches_are_of_like_length_and_depend_on_seed_and_epoch_alone():
    sizes = [index % 100 + 1 for index in range(2000)]
    batches = plan_epoch(sizes, 16, 1, 2)
    assert sum(len(batch) * max(sizes[index] for index in batch) for batch in batches) < 1.1 * sum(sizes)
    assert batches == plan_epoch(sizes, 16, 1, 2)
    assert plan_epoch(sizes, 16, 1, 3) != batches != plan_epoch(sizes, 16, 2, 2)


def test_dev_rows_are_whole_groups_and_leave_every_label_in_training():
    groups = [index // 3 for index in range(900)]
    labels = [["common", f"rare{index}"] if index < 450 else ["common"] for index in range(900)]
    held = hold_out(groups, labels, 0.1, 0)
    assert len(held) == 90 == 3 * len({groups[index] for index in held})
    assert min(held) >= 450
    assert hold_out(groups[-100:], labels[-100:], 0.1, 0) == set()
    assert hold_out([0] * 900, labels, 0.1, 0) == set()


def test_the_schedule_warms_up_then_decays_to_zero():
    assert [schedule(at, 0.2) for at in (0, 0.1, 0.2, 0.6, 1, 1.1)] == pytest.approx([0, 0.5, 1, 0.5, 0, 0])


def test_used_rows_move_as_under_clipped_adam_and_unused_rows_stay():
    task = torch.nn.ModuleDict({"encoder": torch.nn.Embedding(5, 3), "head": torch.nn.Linear(3, 2)})
    plain = copy.deepcopy(task)
    task.encoder.sparse_embeddings = lambda: [task.encoder]
    task.relative_rate_parts = list
    task.lookup_tables, task.own_rates, task.pretrained = dict, dict, lambda: [task.encoder]
    ours = Optimiser(
        task, LoopSettings(learning_rate=0.01, head_learning_rate=0.01, weight_decay=0), torch.device("cpu")
    )
    theirs = torch.optim.Adam(plain.parameters(), 0.005)

    def backward(model, ids, gain):
        (gain * model.head(model.encoder(torch.tensor(ids))).square().sum()).backward()

    for gain in (50, 0.01, 1):
        for model in (task, plain):
            backward(model, [0, 1, 1], gain)
        assert task.encoder.weight.grad.is_sparse
        ours.update(0.5)
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1)
        theirs.step()
        theirs.zero_grad()
    torch.testing.assert_close(task.state_dict(), plain.state_dict(), rtol=0, atol=1e-4)
    backward(task, [0], 1)
    before = task.encoder.weight.clone()
    ours.update(0.5)
    assert (task.encoder.weight != before).any(1).tolist() == [True, False, False, False, False]
