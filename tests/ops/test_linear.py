import pytest
import torch
from torch import nn

from arnlu import _core
from arnlu.ops import gateway, linear


@pytest.fixture(params=[(1, torch.float32), (2, torch.float32), (2, torch.bfloat16)], ids=str)
def precision(request, monkeypatch):
    """Runs a test on each form of the kernel that this processor can run, whoever made it."""
    simd, precision = request.param
    monkeypatch.setattr(gateway, "simd_level", simd)
    monkeypatch.setattr(linear, "prefers_kernel", True)
    if simd > _core.BEST_SIMD or not gateway.has_product(precision):
        pytest.skip("this processor lacks the instructions")
    torch.manual_seed(0)
    return precision


def rounded(tensor, precision):
    return tensor.detach().to(precision).double()


# Less than a tile, whole tiles, every kind of edge, and a depth of more than one panel.
@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 1, 1), (48, 64, 128), (101, 37, 83), (7, 1601, 70)])
@pytest.mark.parametrize("layout", ["rows", "columns", "gaps"])
def test_products_of_any_shape_and_layout(rows, depth, columns, layout, precision):
    def matrix(height, width):
        values = torch.randn(height, width)
        if layout == "gaps":  # NaN shows a read outside the matrix
            return nn.functional.pad(values, (3, 20, 2, 2), value=torch.nan)[2:-2, 3:-20]
        return values.T.contiguous().T if layout == "columns" else values

    left, right, bias, gains = (
        matrix(rows, depth),
        matrix(depth, columns),
        torch.randn(columns),
        torch.rand(rows, columns),
    )
    slopes, row_sums = torch.empty(rows, columns), torch.full((rows,), torch.nan)
    exact = (rounded(left, precision) @ rounded(right, precision) + bias).requires_grad_()
    activated = nn.functional.gelu(exact)
    got = [
        gateway.product(left, right, precision, bias=bias, gains=gains, row_sums=row_sums),
        gateway.product(left, right, precision, bias=bias, gelu_slopes=slopes),
        slopes,
        row_sums,
    ]
    expected = [exact * gains, activated, *torch.autograd.grad(activated.sum(), exact), rounded(left, precision).sum(1)]
    torch.testing.assert_close(got, expected, check_dtype=False, rtol=0, atol=3e-4)


def test_gelu_is_as_exact_as_fp32_allows(precision):
    values = torch.cat([torch.linspace(-12, 12, 4001), torch.tensor([-1e30, 1e30, torch.nan])])
    zeros, slopes = torch.zeros(1, len(values)), torch.empty(1, len(values))
    got = gateway.product(torch.zeros(1, 1), zeros, precision, bias=values, gelu_slopes=slopes)[0]
    exact = values.double().requires_grad_()
    expected = nn.functional.gelu(exact)
    wanted = [expected, *torch.autograd.grad(expected.sum(), exact)]
    torch.testing.assert_close([got, slopes[0]], wanted, check_dtype=False, rtol=1e-6, atol=1e-6, equal_nan=True)


@pytest.mark.parametrize("has_bias", [True, False])
@pytest.mark.parametrize("operation", ["Linear", "FeedForward"])
def test_the_layers_values_and_gradients(operation, has_bias, precision):
    stock = nn.Sequential(nn.Linear(37, 70, has_bias), nn.GELU(), nn.Linear(70, 9, has_bias))
    inputs = torch.randn(33, 37, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16, enabled=precision == torch.bfloat16):
        if operation == "Linear":
            stock = stock[0]
            outputs = linear.linear(inputs, stock)
        else:
            outputs = linear.gelu_feed_forward(inputs, stock[0], stock[2])
    assert operation in outputs.grad_fn.name()
    upstream, sources = torch.randn(33, 2 * outputs.shape[1])[:, ::2], [inputs, *stock.parameters()]
    got, expected = ([result, *torch.autograd.grad(result, sources, upstream)] for result in (outputs, stock(inputs)))
    for tensor, wanted in zip(got, expected, strict=True):
        assert (tensor - wanted).abs().max() <= 8 * torch.finfo(precision).eps * wanted.abs().max()


def test_the_number_of_threads_changes_no_bit(precision, monkeypatch):
    left, right = torch.randn(200, 90), torch.randn(90, 130)
    gains = torch.randn(200, 130)
    results = []
    for threads in (1, 2, 5):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        results.append(gateway.product(left, right, precision, gains=gains))
    assert all(torch.equal(result, results[0]) for result in results)


def test_what_the_kernel_cannot_do_is_left_to_torch(precision):
    layer = nn.Linear(4, 3)
    assert linear.linear(torch.ones(0, 4), layer).shape == (0, 3)
    with torch.autocast("cpu", torch.float16):
        assert linear.linear(torch.ones(2, 4), layer).dtype == torch.float16
    assert linear.linear(torch.ones(2, 4).double(), layer.double()).dtype == torch.float64


@pytest.mark.parametrize(
    ("left", "bias"),
    [
        (torch.ones(2, 5), None),
        (torch.ones(2, 4).half(), None),
        (torch.ones(2, 4), torch.ones(2)),
        (torch.ones(2, 4), torch.ones(6)[::2]),
    ],
)
def test_no_pointer_crosses_with_tensors_that_do_not_fit(left, bias, precision):
    with pytest.raises(ValueError, match=r"No product kernel|Expected"):
        gateway.product(left, torch.ones(4, 3), precision, bias=bias)
