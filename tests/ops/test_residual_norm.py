import pytest
import torch
from torch import nn

from arnlu import _core
from arnlu.ops import gateway
from arnlu.ops.dropout import dropout
from arnlu.ops.residual_norm import residual_norm


def random_norm(dim):
    norm = nn.LayerNorm(dim, eps=1e-3)
    for weight in norm.parameters():
        nn.init.normal_(weight)
    return norm


@pytest.mark.parametrize("simd", range(_core.BEST_SIMD + 1))
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize(("rows", "dim", "rate"), [(1, 1, 0.0), (70, 37, 0.25), (33, 384, 0.1)])
def test_values_and_gradients(simd, dtype, tolerance, rows, dim, rate, monkeypatch):
    monkeypatch.setattr(gateway, "simd_level", simd)
    torch.manual_seed(0)
    norm, upstream = random_norm(dim), torch.randn(dim, rows).T
    # A mean far from zero would show a variance that was taken in one pass.
    update, residual = (
        torch.randn(dim, rows).to(dtype).T.requires_grad_(),
        (30 + torch.randn(rows, dim)).requires_grad_(),
    )
    inputs = [update, residual, *norm.parameters()]
    torch.manual_seed(1)
    output = residual_norm(update, residual, norm, rate)
    assert "_ResidualNorm" in output.grad_fn.name()

    torch.manual_seed(1)
    factors = dropout(torch.ones(rows, dim), rate)
    exact = [tensor.detach().double().requires_grad_() for tensor in inputs]
    expected = nn.functional.layer_norm(exact[0] * factors + exact[1], (dim,), *exact[2:], norm.eps)
    got = [output, *torch.autograd.grad(output, inputs, upstream)]
    wanted = [expected, *torch.autograd.grad(expected, exact, upstream.double())]
    torch.testing.assert_close(got, wanted, check_dtype=False, rtol=tolerance, atol=tolerance)


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    norm, states = random_norm(40), torch.randn(2, 300, 40, requires_grad=True)
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        output = residual_norm(*states, norm, 0.0)
        results.append([output, *torch.autograd.grad(output.square().sum(), [states, *norm.parameters()])])
    torch.testing.assert_close(*results, rtol=0, atol=0)


@pytest.mark.parametrize(("update", "dim"), [(torch.ones(1, 8), 8), (torch.ones(3, 8), 9)])
def test_no_pointer_crosses_with_tensors_that_do_not_fit(update, dim):
    with pytest.raises(ValueError, match="Expected"):
        residual_norm(update, torch.ones(3, 8), nn.LayerNorm(dim), 0.1)
