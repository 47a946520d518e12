"""The fused losses, forward and backward, beside eager torch and `torch.compile`."""

import pytest
import torch
from racing import race, timed
from torch.nn import functional

from arnlu import ops

ROWS = {"cpu": (32, 256, 8192), "cuda": (32, 256, 131_072)}  # two sizes of training, and one that no cache holds
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def distance(a, b):
    return 1 - functional.cosine_similarity(a, b)


def eager_triplet(anchor, positive, negative):
    return torch.relu(0.5 + distance(anchor, positive) - distance(anchor, negative)).mean()


def forms(rows, device, dtype):
    """For each loss: ours, the same in plain torch, and their inputs."""
    torch.manual_seed(0)
    anchor, positive, negative = (
        torch.randn(rows, 768, device=device, dtype=dtype, requires_grad=True) for _ in range(3)
    )
    both = torch.randn(2 * rows, 768, device=device, dtype=dtype, requires_grad=True)
    triplets = torch.randint(2 * rows, (rows, 3), device=device)
    return {
        "triplet": (ops.triplet_cosine_loss, eager_triplet, [anchor, positive, negative]),
        "indexed triplet": (
            lambda x: ops.indexed_triplet_cosine_loss(x, triplets),
            lambda x: eager_triplet(x[triplets[:, 0]], x[triplets[:, 1]], x[triplets[:, 2]]),
            [both],
        ),
        "paired": (ops.paired_cosine_loss, lambda x, y: distance(x, y).mean(), [anchor, positive]),
    }


@pytest.mark.parametrize(
    ("form", "dtype"),
    [
        ("triplet", torch.float32),
        ("triplet", torch.bfloat16),
        ("indexed triplet", torch.float32),
        ("paired", torch.float32),
    ],
)
@pytest.mark.parametrize(("device", "rows"), [(device, rows) for device in DEVICES for rows in ROWS[device]])
def test_loss(device, form, dtype, rows, benchmark, report, tiny):
    if tiny and rows > 32:
        pytest.skip("left out by --tiny")
    assert "plain torch:" not in ops.describe_path(device)
    ours, eager, inputs = forms(rows, device, dtype)[form]
    torch.compiler.reset()
    functions = {"arnlu": ours, "eager": eager, "torch.compile": torch.compile(eager, fullgraph=True, dynamic=False)}
    settle = torch.cuda.synchronize if device == "cuda" else lambda: None
    repeats = max(20, 50_000 // (rows + 200)) if device == "cuda" else max(2, 3200 // rows)
    contenders = {}
    for name, function in functions.items():
        torch.testing.assert_close(function(*inputs).float(), ours(*inputs), rtol=0.02, atol=0)
        contenders[name] = timed(lambda loss=function: torch.autograd.grad(loss(*inputs), inputs), repeats, settle)
        contenders[name]()
    # Every input is read by each pass, and its gradient is written once. The peak is what a large copy reaches.
    moved = 3 * sum(matrix.nbytes for matrix in inputs)
    source, target = torch.rand(2, 1 << 28 if device == "cuda" else 1 << 20, device=device)
    contenders["copy"] = timed(lambda: target.copy_(source), 20 if device == "cuda" else 1, settle)
    usages = race(benchmark, contenders, rounds=9)
    peak = 2 * source.nbytes / usages.pop("copy").seconds
    for name, usage in usages.items():
        notes = {"share_of_bandwidth": f"{moved / usage.seconds / peak:.0%}"} if device == "cuda" else {}
        report(f"{form} loss, {rows}x768, {str(dtype).removeprefix('torch.')}, {device}", name, usage.seconds, **notes)
