"""Decides, once for each device, whether the kernels or the plain-torch reference run on it."""

import logging
from functools import cache

import torch

from arnlu import _core
from arnlu.errors import first_line
from arnlu.ops import gateway, reference

log = logging.getLogger(__name__)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def has_kernels(device: torch.device) -> bool:
    return _obstacle(device) is None


def describe_path(device: torch.device | str) -> str:
    """Which code runs the losses on a device, and why.

    Args:
        device: Such as "cpu" or "cuda:1".

    >>> describe_path("meta")
    'plain torch: there are no kernels for meta'
    """
    device = torch.empty(0, device=device).device  # "cuda" becomes "cuda:0"
    if obstacle := _obstacle(device):
        return f"plain torch: {obstacle}"
    kernels = f"CUDA kernels (nvcc {_core.CUDA_BUILD})"
    if device.type == "cpu":
        kernels = f"CPU kernels ({gateway.SIMD_NAMES[gateway.simd_level]})"
    return f"{kernels}: they passed their check against plain torch"


@cache
def _obstacle(device: torch.device) -> str | None:
    if device.type not in ("cpu", "cuda"):
        return f"there are no kernels for {device.type}"
    if device.type == "cuda" and torch.version.hip:
        return "there are no kernels for ROCm"
    if device.type == "cuda" and not _core.CUDA_BUILD:
        return "arnlu was built without CUDA (install it again with nvcc on the PATH)"
    try:
        obstacle = _disagreement(device)
    except RuntimeError as error:  # the driver is too old for the runtime, or there is no code for this device
        obstacle = f"the kernels cannot run here ({first_line(error)})"
    if obstacle:
        log.warning(f"The losses run in plain torch on {device}: {obstacle}.")
    return obstacle


def _disagreement(device: torch.device) -> str | None:
    """Runs each form of the kernels on a small problem, and compares them with the reference in float64."""
    random = torch.Generator().manual_seed(0)  # its own, so that a seeded run is not disturbed
    with torch.inference_mode(False), torch.enable_grad(), torch.device("cpu"):
        for dtype in gateway.DTYPES:
            # (matrices, rows to a term if indexed, dim): dim 264 takes the vector loads, and 37 the scalar ones.
            for count, indexed, dim in ((3, 0, 264), (1, 3, 37), (2, 2, 264)):
                inputs = [torch.randn(9, dim, generator=random).to(dtype) for _ in range(count)]
                index = torch.randint(9, (14, indexed), generator=random) if indexed else None
                exact = [matrix.double().requires_grad_() for matrix in inputs]
                expected = reference.cosine_loss(exact, index, 0.05, 0.5)
                wanted = [expected, *torch.autograd.grad(3 * expected, exact)]

                matrices = [matrix.to(device) for matrix in inputs]
                loss, saved = gateway.cosine_forward(matrices, index, 0.05, 0.5)
                gradients = gateway.cosine_backward(loss.new_tensor(3), saved, matrices, index, 0.5, [True] * count)
                for got, want in zip([loss, *gradients], wanted, strict=True):
                    assert got is not None
                    tolerance = max(torch.finfo(got.dtype).eps, 1e-4) * want.abs().max()
                    if not (got.cpu().double() - want).abs().max() <= tolerance:
                        return f"the kernels disagreed with plain torch in {dtype}"
    return None
