"""A stand-in for a GPU, which computes on the CPU. It counts the times that the host would wait for a real one.

It is as strict as CUDA about mixing devices, and like Apple's GPUs it has no float64 and no CTC loss. It cannot be
taken out of torch again, so it is installed in a process of its own: see `run_on_simulated_device`.
"""

import os
import subprocess
import sys
import traceback
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

NAME = "sim"
_READS = {"_local_scalar_dense", "equal", "is_nonzero", "allclose"}
_SIZED_BY_VALUES = {"nonzero", "masked_select", "masked_scatter", "unique_consecutive", "_unique2", "bincount"}
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_aten = torch.ops.aten
_FACTORIES = _aten.empty.memory_format, _aten.empty_strided.default, _aten.arange.default, _aten.arange.start
_FACTORIES += (_aten.arange.start_step,)
# Those of CUDA's autocast rules that these models meet.
_HALF_PRECISION = [
    getattr(_aten, name).default for name in ("linear", "matmul", "conv1d", "scaled_dot_product_attention")
]
_FULL_PRECISION = [getattr(_aten, name).default for name in ("layer_norm", "cross_entropy_loss", "kl_div")]
_library, _fallbacks = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")

waits = []  # where each one happened
limits = {"has_float64": False, "largest_tensor": None}  # in elements: anything larger runs out of memory


def run_on_simulated_device(script, *arguments):
    """Runs pytest on `script` in a process that has the device."""
    tests = Path(__file__).parent
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tests), os.environ.get("PYTHONPATH", "")])}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "simulated_device", "--simulated-device", script, *arguments]
    command += ["--import-mode", "importlib"]  # which lets two files have one name
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tests.parent)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]


def pytest_addoption(parser):
    parser.addoption("--simulated-device", action="store_true")


def pytest_configure(config):
    if config.getoption("--simulated-device"):
        _install()


@contextmanager
def counting_waits():
    """Yields a list, which then holds the place of each wait in the block."""
    found, start = [], len(waits)
    yield found
    found += waits[start:]


class OnDevice(torch.Tensor):
    @staticmethod
    def __new__(cls, values):
        if values.dtype == torch.float64 and not limits["has_float64"]:
            raise TypeError("This device has no float64.")
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=f"{NAME}:0", **layout)
        tensor.values_on_host = values
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _dispatch(op, args, kwargs or {})

    def tolist(self):
        return self.cpu().tolist()

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    # What safetensors and transformers read, to find weights that are tied.

    def untyped_storage(self):
        return self.values_on_host.untyped_storage()

    def data_ptr(self):
        return self.values_on_host.data_ptr()


def _dispatch(op, args, kwargs):
    name, target = op.overloadpacket.__name__, kwargs.get("device")
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    from_device = any(isinstance(tensor, OnDevice) for tensor in tensors)
    to_device = from_device if target is None else target.type == NAME
    if not from_device and not to_device:
        return op(*args, **kwargs)
    if (composite := op.decompose(*args, **kwargs) if name != "detach" else NotImplemented) is not NotImplemented:
        return composite  # in inference mode, torch has not taken it apart yet
    if _waits(name, args, kwargs, from_device, to_device):
        ours = [frame for frame in traceback.extract_stack() if f"{os.sep}arnlu{os.sep}" in frame.filename]
        waits.append(f"{name} at {Path(ours[-1].filename).name}:{ours[-1].lineno}" if ours else name)
    elif name not in ("copy_", "_to_copy") and any(not isinstance(t, OnDevice) and t.ndim for t in tensors):
        raise RuntimeError(f"{op} was given tensors on the CPU and on the device.")
    if name == "_ctc_loss":
        raise NotImplementedError("This device has no CTC loss.")
    host_args, host_kwargs = tree_map_only(OnDevice, lambda tensor: tensor.values_on_host, (args, kwargs))
    result = op(*host_args, **host_kwargs | ({} if target is None else {"device": torch.device("cpu")}))
    if not to_device or (name == "copy_" and not isinstance(args[0], OnDevice)):
        return result
    if (largest := limits["largest_tensor"]) and isinstance(result, torch.Tensor) and result.numel() > largest:
        raise torch.OutOfMemoryError("This device is full.")
    if op._schema.is_mutable and isinstance(result, torch.Tensor) and op._schema.returns[0].alias_info:
        return return_and_correct_aliasing(op, args, kwargs, OnDevice(result)) if name.endswith("_") else kwargs["out"]
    if op.is_view:  # of a tensor that may be from outside inference mode
        with torch.inference_mode(args[0].is_inference()):
            return tree_map_only(torch.Tensor, OnDevice, result)
    return tree_map_only(torch.Tensor, OnDevice, result)


def _waits(name, args, kwargs, from_device, to_device):
    if name == "_to_copy":
        return from_device != to_device and not (to_device and kwargs.get("non_blocking"))
    if name == "copy_":
        is_upload = isinstance(args[0], OnDevice) and not isinstance(args[1], OnDevice)
        is_download = isinstance(args[1], OnDevice) and not isinstance(args[0], OnDevice)
        return is_download or (is_upload and not (args[2:] and args[2]))
    if name in _INDEXING:
        indices = [index for index in args[1] if index is not None]
        is_masked_fill = name != "index" and len(indices) == 1 and args[2].ndim == 0
        return any(index.is_cpu or (index.dtype == torch.bool and not is_masked_fill) for index in indices)
    if name == "repeat_interleave":
        return kwargs.get("output_size") is None
    return name in _READS | _SIZED_BY_VALUES


class _Module(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]

    def get_rng_state(self, device):
        return torch.get_rng_state()

    def set_rng_state(self, state, device):
        torch.set_rng_state(state)


def _install():
    from arnlu.ops import hardware

    backend_registration._setup_privateuseone_for_python_backend(NAME, _Module())
    torch.accelerator.device_count = lambda: 1
    torch.Tensor.pin_memory = lambda tensor: tensor
    hardware._has_pinned_memory = lambda device: True
    torch.autograd.set_multithreading_enabled(False)
    for factory in _FACTORIES:
        _library.impl(factory, partial(_create, factory), "PrivateUse1")
    _fallbacks.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    for op in _HALF_PRECISION:
        _library.impl(op, partial(_autocast, op, None), "AutocastPrivateUse1")
    for op in _FULL_PRECISION:
        _library.impl(op, partial(_autocast, op, torch.float32), "AutocastPrivateUse1")


def _autocast(op, dtype, *args, **kwargs):
    dtype = dtype or torch.get_autocast_dtype(NAME)
    with torch.autocast(NAME, enabled=False):
        return op(*tree_map_only(OnDevice, lambda t: t.to(dtype) if t.is_floating_point() else t, args), **kwargs)


def _create(op, *args, **kwargs):
    return _dispatch(op, args, kwargs)
