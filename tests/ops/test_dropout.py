import pytest
import torch

from arnlu import _core
from arnlu.ops import gateway
from arnlu.ops.dropout import dropout


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_masks_have_the_right_rate_and_no_pattern(rate):
    torch.manual_seed(0)
    masks = torch.stack([dropout(torch.ones(512, 384), rate) == 0 for _ in range(4)]).double()
    assert masks.mean().item() == pytest.approx(rate, abs=0.002)
    centred = (masks - rate) / (rate * (1 - rate)) ** 0.5
    for axis in range(3):  # between calls, between rows and between neighbours
        assert (centred * centred.roll(1, axis)).mean().abs() < 0.005


def test_the_gradient_has_the_same_mask_and_seeding_repeats_it():
    values = (torch.rand(7, 33) + 1).T.requires_grad_()
    torch.manual_seed(1)
    dropped = dropout(values, 0.25)
    dropped.backward(torch.full_like(values, 3))
    torch.testing.assert_close(dropped, torch.where(dropped == 0, 0, values / 0.75))
    torch.testing.assert_close(values.grad, (dropped != 0) * 4.0)
    torch.manual_seed(1)
    assert torch.equal(dropped, dropout(values, 0.25))


@pytest.mark.parametrize("level", range(_core.BEST_SIMD + 1))
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("rate", [0.0, 0.2])
def test_every_half_precision_value_is_converted_and_rounded_as_torch_does(dtype, rate, level, monkeypatch):
    monkeypatch.setattr(gateway, "simd_level", level)
    values = torch.arange(-(2**15), 2**15).short().view(dtype)
    gain = gateway.dropout(torch.ones(len(values)), rate, 5)
    torch.testing.assert_close(
        gateway.dropout(values, rate, 5), (values.float() * gain).to(dtype), rtol=0, atol=0, equal_nan=True
    )
