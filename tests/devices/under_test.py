"""The accelerator that the on_device.py files run on: the stand-in where it is installed, and else CUDA."""

import warnings
from contextlib import contextmanager

import simulated_device
import torch

IS_SIMULATED = hasattr(torch, simulated_device.NAME)
DEVICE = simulated_device.NAME if IS_SIMULATED else "cuda"

# These tests compare answers with the CPU's, and by default CUDA rounds an fp32 convolution's inputs to 10 bits.
torch.backends.cudnn.allow_tf32 = False


@contextmanager
def counting_cuda_waits():
    found = []
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield found
    finally:
        torch.cuda.set_sync_debug_mode("default")
    found += [f"{warning.filename}:{warning.lineno}" for warning in caught if "synchroniz" in str(warning.message)]


counting_waits = simulated_device.counting_waits if IS_SIMULATED else counting_cuda_waits
