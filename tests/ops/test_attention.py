import pytest
import torch

from arnlu import _core
from arnlu.ops import gateway
from arnlu.ops.attention import packed_attention

LENGTHS = [1, 64, 5, 17, 16, *[33] * 14]
BOUNDS = torch.tensor([0, *LENGTHS]).cumsum(0)


def plain(queries, keys, values, heads, factors=None):
    parts = []
    for index, window in enumerate(
        zip(queries.split(LENGTHS), keys.split(LENGTHS), values.split(LENGTHS), strict=True)
    ):
        q, k, v = (tensor.unflatten(1, (heads, -1)).transpose(0, 1) for tensor in window)
        weights = (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) * (1 if factors is None else factors[index])
        parts.append((weights @ v).transpose(0, 1).flatten(1))
    return torch.cat(parts)


def agree(inputs, ours, heads, tolerance, factors=None):
    exact = [tensor.detach().double().requires_grad_() for tensor in inputs]
    expected = plain(*exact, heads, factors)
    upstream = torch.randn_like(ours)
    got = [ours, *torch.autograd.grad(ours, inputs, upstream)]
    wanted = [expected, *torch.autograd.grad(expected, exact, upstream.double())]
    torch.testing.assert_close(got, wanted, check_dtype=False, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("simd", range(_core.BEST_SIMD + 1))
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize(("heads", "dim"), [(2, 64), (3, 7)])
def test_values_and_gradients(simd, dtype, tolerance, heads, dim, monkeypatch):
    monkeypatch.setattr(gateway, "simd_level", simd)
    torch.manual_seed(0)
    inputs = [(2 * torch.randn(heads * dim, sum(LENGTHS))).to(dtype).T.requires_grad_() for _ in range(3)]
    agree(inputs, packed_attention(*inputs, BOUNDS, heads, 0), heads, tolerance)


def test_dropout_has_its_rate_and_the_same_mask_in_both_passes():
    def attend(*inputs):
        torch.manual_seed(1)
        return packed_attention(*inputs, BOUNDS, 1, 0.25)

    # With even weights and one-hot values, the output is the mask.
    one_hot = torch.cat([torch.eye(64)[:length] for length in LENGTHS])
    shown = attend(0 * one_hot, one_hot, one_hot).split(LENGTHS)
    factors = [window[:, : len(window)] * len(window) for window in shown]
    flat = torch.cat([tensor.flatten() for tensor in factors])
    assert (flat == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert flat[flat > 0].tolist() == pytest.approx([4 / 3] * int((flat > 0).sum()))
    inputs = [torch.randn_like(one_hot, requires_grad=True) for _ in range(3)]
    agree(inputs, attend(*inputs), 1, 1e-4, factors)


@pytest.mark.parametrize(
    ("rows", "bounds", "heads"),
    [(70, [0, 70], 1), (8, [0, 9], 1), (8, [1, 8], 1), (8, [0, 9, 8], 1), (8, [0, 0, 8], 1), (8, [0, 8], 3)],
)
def test_no_pointer_crosses_with_bounds_or_heads_that_do_not_fit(rows, bounds, heads):
    with pytest.raises(ValueError, match="attention"):
        packed_attention(*torch.zeros(3, rows, 8), torch.tensor(bounds), heads, 0)
