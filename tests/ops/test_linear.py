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

    left, right, bias = matrix(rows, depth), matrix(depth, columns), torch.randn(2 * columns)[::2]
    expected = rounded(left, precision) @ rounded(right, precision) + bias
    torch.testing.assert_close(gateway.product(left, right, bias, precision).double(), expected, rtol=0, atol=3e-4)


@pytest.mark.parametrize("has_bias", [True, False])
def test_a_layers_values_and_gradients(has_bias, precision):
    layer, inputs = nn.Linear(37, 70, has_bias), torch.randn(3, 11, 37, requires_grad=True)
    upstream = torch.randn(3, 11, 140)[..., ::2]
    with torch.autocast("cpu", torch.bfloat16, enabled=precision == torch.bfloat16):
        outputs = linear.linear(inputs, layer)
    assert "_Linear" in outputs.grad_fn.name()
    got = [outputs, *torch.autograd.grad(outputs, [inputs, *layer.parameters()], upstream)]
    x, weight, gradient = (rounded(tensor, precision) for tensor in (inputs, layer.weight, upstream))
    expected = [x @ weight.T, gradient @ weight, gradient.flatten(0, 1).T @ x.flatten(0, 1)]
    if has_bias:
        expected = [expected[0] + layer.bias, *expected[1:], upstream.sum((0, 1))]
    torch.testing.assert_close(got, expected, check_dtype=False, rtol=0, atol=1e-4)


def test_the_number_of_threads_changes_no_bit(precision, monkeypatch):
    left, right = torch.randn(200, 90), torch.randn(90, 130)
    results = []
    for threads in (1, 2, 5):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        results.append(gateway.product(left, right, None, precision))
    assert all(torch.equal(result, results[0]) for result in results)


def test_what_the_kernel_cannot_do_is_left_to_torch(precision):
    layer = nn.Linear(4, 3)
    assert linear.linear(torch.ones(0, 4), layer).shape == (0, 3)
    with torch.autocast("cpu", torch.float16):
        assert linear.linear(torch.ones(2, 4), layer).dtype == torch.float16
    assert linear.linear(torch.ones(2, 4).double(), layer.double()).dtype == torch.float64


@pytest.mark.parametrize(
    ("left", "bias"),
    [(torch.ones(2, 5), None), (torch.ones(2, 4).half(), None), (torch.ones(2, 4), torch.ones(2))],
)
def test_no_pointer_crosses_with_tensors_that_do_not_fit(left, bias, precision):
    with pytest.raises(ValueError, match=r"No product kernel|Expected"):
        gateway.product(left, torch.ones(4, 3), bias, precision)
