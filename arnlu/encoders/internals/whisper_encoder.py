"""Whisper's encoder at a clip's true length. The stock one pads every clip to 30 s, which is most of its time."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import gelu, pad
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from arnlu.encoders.internals.checking import fast_or_stock
from arnlu.encoders.pretrained import load_model
from arnlu.ops.padding import attention_bias, padded, trimmed

_MEL_FRAMES_A_STATE = 2


def load_whisper_encoder(source: str) -> Any:
    model = load_model(source, WhisperEncoder, key_mapping={r"^(model\.)?encoder\.": ""})
    model.embed_positions.requires_grad_(False)  # or the early positions would drift away from the late ones
    return model


def whisper_pass(model: Any) -> Any:
    """`unpadded_states` if it is right for `model`, and else `stock_states`."""
    # The two agree only on a clip that needs no padding, so they are tried on a small model whose window is short.
    config = copy.deepcopy(model.config)
    config.update({"max_source_positions": 4, "encoder_layers": 1, "encoder_ffn_dim": 8})
    config.update({"d_model": 8, "encoder_attention_heads": 2, "init_std": 0.5})
    with torch.random.fork_rng([]):
        small = type(model)(config)
        mel = torch.randn(config.num_mel_bins, _MEL_FRAMES_A_STATE * config.max_source_positions)
    return fast_or_stock(small, lambda: unpadded_states, stock_states, lambda forward: forward(small, [mel])[0])


def stock_states(model: Any, mels: Sequence[Tensor]) -> list[Tensor]:
    """Each (bins, frames) spectrogram's states. Silence is the quietest that the spectrogram gets."""
    frames = _MEL_FRAMES_A_STATE * model.config.max_source_positions
    grid = torch.stack([pad(mel - mel.min(), (0, frames - mel.shape[1])) + mel.min() for mel in mels])
    return trimmed(model(grid).last_hidden_state, [-(-mel.shape[1] // _MEL_FRAMES_A_STATE) for mel in mels])


def unpadded_states(model: Any, mels: Sequence[Tensor]) -> list[Tensor]:
    frames = [gelu(model.conv2(gelu(model.conv1(mel)))).T for mel in mels]  # alone, or they would read padding
    states, mask = padded(frames)
    states, bias = states + model.embed_positions.weight[: states.shape[1]], attention_bias(mask)
    for layer in model.layers:
        states = layer(states, bias)
    return trimmed(model.layer_norm(states), list(map(len, frames)))
