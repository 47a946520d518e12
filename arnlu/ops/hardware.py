"""Where models run, in which precision, and how much they are given at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import numpy as np
import torch
from accelerate import PartialState
from numpy.typing import NDArray
from torch import Tensor

from arnlu.errors import ModelError, SettingsError

Item = TypeVar("Item")
Result = TypeVar("Result")

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}

_BYTES_A_CPU_BATCH = 1 << 30  # the accelerator memory allowed for as much work as the CPU takes at once
_MOST_CPU_BATCHES = 32


def choose_device(name: str | None = None) -> torch.device:
    """The device called `name`, such as "cpu", "cuda:1" or "mps". By default, the best that the machine has."""
    if name is None or name == "auto":
        best: torch.device = PartialState().device  # under torchrun, this process's own GPU
        return best
    available = ["cpu"]
    if accelerator := torch.accelerator.current_accelerator(check_available=True):
        available += [f"{accelerator.type}:{index}" for index in range(torch.accelerator.device_count())]
        if name == accelerator.type:
            best = choose_device()
            return best if best.type == name else torch.device(available[1])
    if name not in available:
        raise SettingsError(f'There is no device "{name}" on this machine.\nAvailable: {", ".join(available)}.')
    return torch.device(name)


def has_fast_bf16(device: torch.device) -> bool:
    """Whether bf16 is done in hardware. Emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        return any(features.get(name, False) for name in ("avx512_bf16", "amx_bf16"))
    return False


def fastest_dtype(device: torch.device, *, fp16_is_safe: bool) -> torch.dtype:
    """bf16, or else fp16 on a card with tensor cores. fp16 overflows at 65,504, which T5's states pass."""
    if has_fast_bf16(device):
        return torch.bfloat16
    has_tensor_cores = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0)
    return torch.float16 if fp16_is_safe and has_tensor_cores else torch.float32


def dtype_for(precision: str, device: torch.device, *, fp16_is_safe: bool) -> torch.dtype:
    """What the setting `precision` stands for."""
    if precision == "fp16" and not fp16_is_safe:
        raise SettingsError("This model's states may overflow in fp16.\nSet precision to bf16 or fp32.")
    return fastest_dtype(device, fp16_is_safe=fp16_is_safe) if precision == "auto" else DTYPES[precision]


def precision_of(dtype: torch.dtype) -> str:
    return next(name for name, known in DTYPES.items() if known == dtype)


@contextmanager
def computing(device: torch.device, dtype: torch.dtype) -> Iterator[None]:
    """Runs fp32 weights in `dtype`."""
    autocast = nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)
    with autocast, without_cudnn_attention():
        yield


def for_inference(model: Any, device: torch.device, *, fp16_is_safe: bool = False) -> Any:
    """`model` on `device`, in eval mode and in half precision where that pays."""
    return model.to(device, fastest_dtype(device, fp16_is_safe=fp16_is_safe)).eval()


def to_device(values: Tensor | NDArray[Any] | Sequence[Any], device: torch.device) -> Tensor:
    """Values from the host as a tensor on `device`. A plain `.to(device)` would wait for all the work queued there."""
    tensor = values if isinstance(values, Tensor) else torch.from_numpy(np.asarray(values))
    if device.type == "cpu" or not tensor.is_cpu:
        return tensor.to(device)
    # Only pinned memory is sure to outlive a copy that has not finished.
    return tensor.pin_memory().to(device, non_blocking=True) if _has_pinned_memory(device) else tensor.to(device)


def _has_pinned_memory(device: torch.device) -> bool:
    return device.type in ("cuda", "xpu")


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """cuDNN's attention, which torch prefers on Hopper, plans anew for each shape, and batches have hundreds."""
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_enabled)


def batch_factor(device: torch.device) -> int:
    """How many times the CPU's batch `device` should be given at once."""
    if device.type != "cuda":
        return 1
    return min(max(1, torch.cuda.get_device_properties(device).total_memory // _BYTES_A_CPU_BATCH), _MOST_CPU_BATCHES)


def is_out_of_memory(error: RuntimeError) -> bool:
    """Apple's GPUs raise a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or str(error).startswith("MPS backend out of memory")


def halving(work: Callable[[Sequence[Item]], Iterable[Result]], batch: Sequence[Item]) -> list[Result]:
    """`work(batch)`, which gives a result for each item. If the device runs out of memory, it is done in halves."""
    try:
        return list(work(batch))
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
    # Out here the traceback is gone, and with it the failed attempt's tensors.
    if len(batch) == 1:
        raise out_of_memory()
    return halving(work, batch[: len(batch) // 2]) + halving(work, batch[len(batch) // 2 :])


def out_of_memory() -> ModelError:
    return ModelError("The GPU has too little free memory for even one row.\nFree some, or give --device cpu.")
