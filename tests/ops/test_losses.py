"""Values and gradients against torch's own functions in float64."""

import doctest
import math

import pytest
import torch
from torch.nn import functional

from arnlu.ops import gateway, indexed_triplet_cosine_loss, losses, paired_cosine_loss, triplet_cosine_loss

DTYPES = [torch.float32, torch.bfloat16, torch.float16]


def distance(a, b):
    return 1 - functional.cosine_similarity(a, b)


def torch_triplet(anchor, positive, negative, margin=0.1):
    return functional.triplet_margin_with_distance_loss(
        anchor, positive, negative, distance_function=distance, margin=margin
    )


def fused_triplet(anchor, positive, negative):
    return triplet_cosine_loss(anchor, positive, negative, 0.1)


def compare(fused, plain, inputs):
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    exact = [tensor.detach().double().requires_grad_() for tensor in inputs]
    loss, expected = fused(*inputs), plain(*exact)
    assert loss.dtype == torch.float32
    torch.testing.assert_close(loss.double(), expected, rtol=1e-5, atol=1e-6)
    for got, wanted in zip(
        torch.autograd.grad(-2.5 * loss, inputs), torch.autograd.grad(-2.5 * expected, exact), strict=True
    ):
        # One rounding to the input's dtype, on top of float32 sums.
        slack = 1e-5 * wanted.abs().amax(-1, keepdim=True) + 1e-7 + torch.finfo(got.dtype).eps * wanted.abs()
        assert ((got.double() - wanted).abs() <= slack).all()


def test_values_worked_out_by_hand(device):
    anchor, positive, negative = torch.tensor(
        [[[3, 4], [1, 0]], [[4, 3], [1, 0]], [[0, 2], [-1, 0]]], device=device
    ).float()
    # Cosines are 0.96 and 0.8 in the first row; in the second they are 1 and -1, which the hinge clips.
    assert triplet_cosine_loss(anchor, positive, negative, 0.5).item() == pytest.approx((0.5 + 0.04 - 0.2) / 2)
    assert paired_cosine_loss(anchor, negative, reduction="sum").item() == pytest.approx(0.2 + 2)


def test_docstring_examples():
    result = doctest.testmod(losses)
    assert (result.failed, result.attempted > 0) == (0, True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 2), (11, 37), (9, 768), (3, 264)])
def test_three_tensors_and_pairs(device, dtype, shape):
    inputs = list(torch.randn(3, *shape, device=device).to(dtype))
    compare(fused_triplet, torch_triplet, inputs)
    compare(paired_cosine_loss, lambda a, b: distance(a, b).mean(), inputs[:2])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("dim", [37, 264])
@pytest.mark.parametrize("most_scanned", [0, 4096], ids=["sorted", "scanned"])
def test_row_numbers_repeated_and_unused(device, dtype, dim, most_scanned, monkeypatch):
    monkeypatch.setattr(gateway, "MOST_SCANNED_SLOTS", most_scanned)
    left, right = (torch.randn(rows, dim, device=device).to(dtype) for rows in (9, 4))
    triplets = torch.randint(1, 8, (3, 23)).T  # not contiguous, and left on the CPU
    compare(lambda x: indexed_triplet_cosine_loss(x, triplets, 0.1), lambda x: torch_triplet(*x[triplets.T]), [left])
    pairs = torch.stack([torch.randint(9, (19,)), torch.randint(3, (19,))], 1).to(device)
    compare(
        lambda a, b: paired_cosine_loss(a, b, pairs.int(), "sum"),
        lambda a, b: distance(a[pairs[:, 0]], b[pairs[:, 1]]).sum(),
        [left, right],
    )


def test_more_terms_than_threads_in_a_block(device):
    compare(fused_triplet, torch_triplet, list(torch.randn(3, 140, 4, device=device)))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[:, 0],
        lambda x: x[:, 0, 1:9],
        lambda x: x[:, :, 0],
        lambda x: x[:1, 1].expand(5, -1),
        lambda x: torch._neg_view(x[:, 0]),
    ],
    ids=["cls", "misaligned", "strided", "broadcast", "negated"],
)
def test_views(device, view):
    compare(fused_triplet, torch_triplet, [view(tensor) for tensor in torch.randn(3, 5, 3, 16, device=device)])


def test_zero_and_tiny_vectors_are_treated_as_torch_treats_them(device):
    inputs = torch.randn(3, 6, 8, device=device)
    inputs[0, 0] = inputs[1, 1] = inputs[2, 2] = inputs[:, 3] = 0
    inputs[0, 4] *= 1e-10
    compare(lambda *x: triplet_cosine_loss(*x, 2.0), lambda *x: torch_triplet(*x, 2.0), list(inputs))


def test_half_precision_is_summed_in_float32(device):
    compare(fused_triplet, torch_triplet, list((torch.randn(3, 2, 4096, device=device) * 200).half()))


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("dtype", DTYPES)
def test_values_that_are_not_finite_show_in_the_loss(device, dtype, bad):
    inputs = torch.randn(3, 2, 8, device=device).to(dtype)
    inputs[2, 1, 3] = bad
    assert fused_triplet(*inputs).isnan()


@pytest.mark.parametrize("rows", [0, 3])
def test_no_pairs_give_zero_loss_and_zero_gradient(device, rows):
    left = torch.randn(rows, 8, device=device, requires_grad=True)
    loss = paired_cosine_loss(left, left[:0], torch.empty(0, 2, dtype=torch.long)) + fused_triplet(*[left[:0]] * 3)
    loss.backward()
    assert loss.item() == 0
    assert torch.equal(left.grad, torch.zeros_like(left))


def test_an_input_that_needs_no_gradient(device):
    positive, negative = torch.randn(2, 4, 8, device=device)
    compare(
        lambda a: fused_triplet(a, positive, negative),
        lambda a: torch_triplet(a, positive.double(), negative.double()),
        [negative + 0.3 * positive],
    )


def test_results_repeat_exactly(device):
    vectors, triplets = torch.randn(4, 16, device=device, requires_grad=True), torch.randint(4, (30, 3))
    torch.use_deterministic_algorithms(True)
    try:
        first, second = (
            torch.autograd.grad(indexed_triplet_cosine_loss(vectors, triplets), vectors)[0] for _ in range(2)
        )
    finally:
        torch.use_deterministic_algorithms(False)
    assert torch.equal(first, second)


def test_large_inputs_are_split_among_threads():
    compare(fused_triplet, torch_triplet, list(torch.randn(3, 2100, 1024, generator=torch.Generator().manual_seed(0))))


def test_float64_takes_the_plain_path_and_has_second_derivatives():
    inputs = [tensor.requires_grad_() for tensor in torch.randn(3, 4, 5, dtype=torch.float64)]
    assert torch.autograd.gradgradcheck(lambda *x: triplet_cosine_loss(*x, 2.0), inputs)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(fused_triplet(*(tensor.float() for tensor in inputs)), inputs, create_graph=True)
