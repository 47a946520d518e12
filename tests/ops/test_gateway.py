"""The checks before a pointer crosses, the choice of path, and the ops under autocast and the compiler."""

import subprocess
import sys

import pytest
import torch

from arnlu import _core, ops
from arnlu.ops import devices, gateway, reference

X = torch.ones(4, 8)
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["kernels", "plain torch"])
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ops.triplet_cosine_loss(x, x, x[:3]), ValueError, "shapes do not match"),
        (lambda x: ops.triplet_cosine_loss(x, x[:1], x), ValueError, "shapes do not match"),
        (lambda x: ops.triplet_cosine_loss(x[0], x[0], x[0]), ValueError, r"shape \(rows, dim\)"),
        (lambda x: ops.paired_cosine_loss(x.long(), x.long()), ValueError, "floating-point"),
        (lambda x: ops.paired_cosine_loss(x, x.to("meta")), ValueError, "on meta"),
        (lambda x: ops.paired_cosine_loss(x, x[:, :4], torch.tensor([[0, 0]])), ValueError, "shapes do not match"),
        (lambda x: ops.paired_cosine_loss(x, x[:2], torch.tensor([[3, 2]])), IndexError, "there are 2 rows"),
        (lambda x: ops.paired_cosine_loss(x, x, reduction="none"), ValueError, "reduction"),
        (lambda x: ops.indexed_triplet_cosine_loss(x, torch.tensor([[0, 1, 4]])), IndexError, "there are 4 rows"),
        (lambda x: ops.indexed_triplet_cosine_loss(x, torch.tensor([[0, -1, 2]])), IndexError, "from -1"),
        (lambda x: ops.indexed_triplet_cosine_loss(x, torch.tensor([[0, 1]])), ValueError, r"\(count, 3\)"),
        (lambda x: ops.indexed_triplet_cosine_loss(x, torch.zeros(1, 3)), ValueError, "int64"),
    ],
)
def test_bad_arguments_are_refused(dtype, call, error, message):
    with pytest.raises(error, match=message):
        call(X.to(dtype))


def test_the_cuda_kernels_never_read_a_row_that_is_out_of_range(host_cuda, monkeypatch):
    monkeypatch.setattr(gateway, "checked_index", lambda matrices, index: index)  # as for an index on the device
    monkeypatch.setattr(_core, "cosine_forward", host_cuda.forward)
    assert gateway.cosine_forward([X], torch.tensor([[0, 1, 2], [0, 1, 2**40]]), 0.5, 1)[0].isnan()


@pytest.mark.parametrize("device", DEVICES)
def test_autocast_with_mixed_dtypes(device):
    layer, inputs = torch.nn.Linear(8, 8, device=device), torch.randn(2, 4, 8, device=device)
    with torch.autocast(device, torch.bfloat16):
        anchor = layer(inputs[0])
        loss = ops.triplet_cosine_loss(anchor, inputs[0], inputs[1], 1.0)
    loss.backward()
    torch.testing.assert_close(loss, reference.cosine_loss([anchor.float(), *inputs], None, 1.0, 1 / 4))
    assert layer.weight.grad.abs().sum() > 0


@pytest.mark.parametrize("device", DEVICES)
def test_compiles_whole_with_a_changing_batch_size(device, monkeypatch):
    def objective(vectors, triplets):
        indexed = ops.indexed_triplet_cosine_loss(vectors, triplets, 0.3)
        return (
            indexed
            + ops.paired_cosine_loss(vectors, vectors.flip(0))
            + ops.triplet_cosine_loss(vectors, -vectors, vectors.exp())
        )

    devices._obstacle.cache_clear()  # so that the first use, and its check, happens while tracing
    compiled = torch.compile(objective, fullgraph=True, backend="inductor" if device == "cuda" else "aot_eager")
    for rows in (5, 7, 9):
        vectors, triplets = torch.randn(rows, 8, device=device, requires_grad=True), torch.randint(rows, (rows + 1, 3))
        losses = [function(vectors, triplets) for function in (compiled, objective)]
        torch.testing.assert_close(*losses)
        torch.testing.assert_close(*(torch.autograd.grad(loss, vectors) for loss in losses))
    launches = []
    monkeypatch.setattr(gateway, "_launch", lambda *arguments: launches.append(arguments[1]))
    compiled(vectors, triplets).backward()
    assert launches == [_core.cosine_forward] * 3 + [_core.cosine_backward] * 3


def test_the_custom_op_is_registered_correctly():
    vectors = torch.randn(5, 8, requires_grad=True)
    results = torch.library.opcheck(torch.ops.arnlu.cosine_forward, ([vectors], torch.randint(5, (4, 3)), 0.5, 1.0))
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize("fault", ["wrong answer", "no driver"])
def test_kernels_that_fail_their_check_are_replaced_and_that_is_said_once(fault, monkeypatch, request):
    real, warnings = _core.cosine_forward, []

    def broken(target, problem, margin, loss):
        if fault == "no driver":
            raise RuntimeError("CUDA: driver version is insufficient")
        real(target, problem, margin + 0.01, loss)

    monkeypatch.setattr(_core, "cosine_forward", broken)
    monkeypatch.setattr(devices.log, "warning", warnings.append)
    devices._obstacle.cache_clear()
    request.addfinalizer(devices._obstacle.cache_clear)
    state = torch.get_rng_state()
    with torch.inference_mode():
        assert [ops.triplet_cosine_loss(X, X, X, 0.25).item() for _ in range(2)] == pytest.approx([0.25, 0.25])
    assert torch.equal(state, torch.get_rng_state())
    assert len(warnings) == 1
    assert ops.describe_path("cpu").startswith("plain torch")
    assert ("disagreed" if fault == "wrong answer" else "insufficient") in ops.describe_path("cpu")


def test_other_devices_use_plain_torch():
    assert ops.triplet_cosine_loss(*[X.to("meta")] * 3).device.type == "meta"
    assert ops.describe_path("meta") == "plain torch: there are no kernels for meta"


def test_a_missing_device_is_an_exception_and_not_a_crash():
    call = "from arnlu import _core; _core.cosine_forward((999, 0, 0), ([(0, 0, 0)] * 2, 0, 0, 0, 2, 0, 0, 1), 0, 0)"
    result = subprocess.run([sys.executable, "-c", call], capture_output=True, text=True)
    assert result.returncode == 1
    assert "CUDA" in result.stderr.splitlines()[-1]


if torch.cuda.is_available():

    def test_the_callers_stream_is_used_and_nothing_waits_for_the_device():
        vectors, triplets = torch.randn(64, 768, device="cuda"), torch.randint(64, (2000, 3), device="cuda")
        expected = ops.indexed_triplet_cosine_loss(vectors, triplets)
        late = torch.zeros_like(vectors)
        torch.cuda.synchronize()
        torch.cuda.set_sync_debug_mode("error")
        try:
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(100_000_000)  # a kernel on any other stream would read zeros
                loss = ops.indexed_triplet_cosine_loss(late.copy_(vectors).requires_grad_(), triplets)
                loss.backward()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize()
        assert loss == expected
