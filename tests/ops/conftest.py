import pytest
import torch
from host_cuda import HostCuda

from arnlu import _core
from arnlu.ops import devices, gateway

BACKENDS = [*gateway.SIMD_NAMES[: _core.BEST_SIMD + 1], "cuda source on host"]
if torch.cuda.is_available():
    BACKENDS.append("gpu")


@pytest.fixture(scope="session")
def host_cuda(tmp_path_factory):
    return HostCuda(tmp_path_factory.mktemp("host_cuda"))


@pytest.fixture(params=BACKENDS)
def device(request, monkeypatch):
    """Runs a test on each implementation of the kernels that this machine can run."""
    device = torch.device("cuda:0" if request.param == "gpu" else "cpu")
    # A failed self-check would turn every comparison below into one of the reference with itself.
    assert devices.has_kernels(device), devices.describe_path(device)
    if request.param in gateway.SIMD_NAMES:
        monkeypatch.setattr(gateway, "simd_level", gateway.SIMD_NAMES.index(request.param))
    elif request.param != "gpu":
        kernels = request.getfixturevalue("host_cuda")
        monkeypatch.setattr(_core, "cosine_forward", kernels.forward)
        monkeypatch.setattr(_core, "cosine_backward", kernels.backward)
    torch.manual_seed(0)
    return device
