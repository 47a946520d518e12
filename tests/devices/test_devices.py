import os
from pathlib import Path

import pytest
import torch
from helpers import intent_rows
from simulated_device import run_on_simulated_device

import arnlu
from arnlu.encoders.t5 import T5
from arnlu.encoders.text import TextEncoder
from arnlu.ops import hardware
from arnlu.ops.ctc import ctc_loss
from arnlu.training.lazy_adam import LazyAdam

ON_DEVICE = Path(__file__).with_name("on_device.py")


def test_every_task_and_recogniser_on_a_stand_in_for_a_gpu():
    run_on_simulated_device(ON_DEVICE, ON_DEVICE.parents[1] / "speech/on_device.py")


def test_a_device_that_is_not_there_is_refused_by_every_command(model_folder, train_file, tmp_path, refused):
    for command in (
        ("train", "--train", train_file, "--out", tmp_path / "model"),
        ("predict", model_folder, train_file, "-o", tmp_path / "predicted.jsonl"),
        ("evaluate", model_folder, train_file),
        ("demo",),
    ):
        assert 'no device "cuda:99"' in refused(*command, "--device", "cuda:99")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("capability", "fp16_is_safe", "dtype"),
    [((7, 5), True, torch.float16), ((7, 5), False, torch.float32), ((6, 1), True, torch.float32)],
)
def test_a_card_with_no_bf16_gets_fp16_where_that_is_safe(capability, fp16_is_safe, dtype, monkeypatch):
    monkeypatch.setattr(hardware, "has_fast_bf16", lambda device: False)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert hardware.dtype_for("auto", torch.device("cuda"), fp16_is_safe=fp16_is_safe) == dtype


def test_only_known_families_claim_fp16(tiny_encoder, tiny_t5):
    assert TextEncoder(tiny_encoder.removeprefix("hf:")).fp16_is_safe
    assert not T5(tiny_t5).fp16_is_safe


def test_no_model_loads_with_hub_kernels(tiny_encoder, tiny_t5, tmp_path, monkeypatch):
    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    encoders = TextEncoder(tiny_encoder.removeprefix("hf:")), T5(tiny_t5)
    assert not any(encoder.train().model.use_kernels for encoder in encoders)
    assert "USE_HUB_KERNELS" not in os.environ  # the user's other models are theirs


def test_a_plugins_model_loads_without_hub_kernels_too(tiny_encoder, monkeypatch):
    from transformers import AutoModel

    monkeypatch.setenv("USE_HUB_KERNELS", "YES")
    monkeypatch.setattr(arnlu.registry, "find", lambda kind, name: AutoModel.from_pretrained)
    assert not arnlu.registry.build("encoder", "theirs", tiny_encoder.removeprefix("hf:")).use_kernels
    assert os.environ["USE_HUB_KERNELS"] == "YES"


def test_cudnn_attention_is_off_while_a_model_runs(model_folder, monkeypatch):
    model, seen = arnlu.load(model_folder), []
    pool = model.task.encoder.pool
    monkeypatch.setattr(
        model.task.encoder, "pool", lambda batch: seen.append(torch.backends.cuda.cudnn_sdp_enabled()) or pool(batch)
    )
    model.predict(intent_rows(2))
    assert seen == [False] and torch.backends.cuda.cudnn_sdp_enabled()


def test_lazy_adam_on_dense_gradients_is_sparse_adam():
    torch.manual_seed(0)
    start = torch.randn(12, 3)
    dense, sparse = (torch.nn.Embedding.from_pretrained(start.clone(), False, sparse=flag) for flag in (False, True))
    ours, theirs = LazyAdam([{"params": [dense.weight], "lr": 0.1}]), torch.optim.SparseAdam([sparse.weight], 0.1)
    for rows in torch.randint(11, (20, 4)):
        for table, optimiser in ((dense, ours), (sparse, theirs)):
            (table(rows) - 1).square().sum().backward()
            optimiser.step()
            optimiser.zero_grad()
    torch.testing.assert_close(dense.weight, sparse.weight)
    assert torch.equal(dense.weight[11], start[11]) and not torch.equal(dense.weight[0], start[0])


def test_the_ctc_loss_on_the_host_has_torchs_value_and_gradient():
    torch.manual_seed(0)
    lengths, targets = [7, 2, 5], [[1, 2, 2], [3, 3, 1], []]  # the second cannot fit
    logits = torch.randn(sum(lengths), 4, requires_grad=True)
    ours = ctc_loss(logits, logits.detach().clone(), lengths, targets)
    grid = torch.nn.utils.rnn.pad_sequence(logits.log_softmax(-1).split(lengths))
    stock = torch.nn.functional.ctc_loss(grid, torch.tensor([1, 2, 2, 3, 3, 1]), lengths, [3, 3, 0], zero_infinity=True)
    torch.testing.assert_close(ours.mean, stock)
    torch.testing.assert_close(*(torch.autograd.grad(3 * loss, logits) for loss in (ours.mean, stock)))
    assert ours.by_sequence[1] == 0
