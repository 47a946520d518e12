"""Where models run, and in which precision."""

from typing import Any

import torch
from accelerate import PartialState


def default_device() -> torch.device:
    device: torch.device = PartialState().device
    return device


def for_inference(model: Any) -> Any:
    """`model` on the default device, in bf16 where that pays."""
    device = default_device()
    return model.to(device, torch.bfloat16 if has_fast_bf16(device) else torch.float32).eval()


def has_fast_bf16(device: torch.device) -> bool:
    """Whether bf16 is done in hardware. Emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        return any(features.get(name, False) for name in ("avx512_bf16", "amx_bf16"))
    return False
