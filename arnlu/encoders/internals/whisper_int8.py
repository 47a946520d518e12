"""Whisper's layers with 8-bit weights, run on the CPU by the extension (csrc/whisper)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from arnlu import _core
from arnlu.encoders.internals.checking import fast_or_stock
from arnlu.encoders.internals.whisper_decoder import SharedAudioDecoder
from arnlu.encoders.internals.whisper_padding import Frames, encoded

_PROBE_FRAMES = 8
_TOLERANCE = 0.15  # of the largest state or logit


class Int8Whisper:
    """`model` is a Whisper of transformers, in fp32 on the CPU. It uses as many threads as torch does."""

    def __init__(self, model: Any) -> None:
        config, encoder, decoder = model.config, model.get_encoder(), model.get_decoder()
        epsilon = decoder.layer_norm.eps
        allow_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"  # which ATEN_CPU_CAPABILITY can lower
        self._encoder = _core.WhisperEncoder(
            _arrays(encoder), config.encoder_layers, config.d_model, config.encoder_ffn_dim, epsilon, allow_avx512
        )
        arrays = _arrays(decoder) | _arrays(model.get_output_embeddings(), "output_projection.")
        sizes = config.decoder_layers, config.d_model, config.decoder_ffn_dim
        self._decoder = _core.WhisperDecoder(arrays, *sizes, epsilon, allow_avx512, config.vocab_size)
        self._token_embeddings, self._positions = arrays["embed_tokens.weight"], arrays["embed_positions.weight"]

    def encoded(self, frames: Frames) -> Frames:
        """The encoder's states for one clip, from its first layer's input."""
        states, log_counts = _only_clip(frames)
        states = self._encoder.encode(states, log_counts, torch.get_num_threads())
        return Frames(torch.from_numpy(states)[None], torch.from_numpy(log_counts)[None])

    def start(self, clips: Iterable[Frames]) -> _core.WhisperDecoding:
        """From the encoder's states for each clip."""
        return self._decoder.start(map(_only_clip, clips), torch.get_num_threads())

    def embed(self, tokens: NDArray[np.int64], position: int) -> NDArray[np.float32]:
        embeddings: NDArray[np.float32] = self._token_embeddings[tokens] + self._positions[position]
        return embeddings


def in_int8(model: Any) -> Int8Whisper | None:
    """None without AVX2, or if `model` is not built as the published ones are, or if 8 bits change it much."""
    config = model.config
    head_dims = {config.d_model / heads for heads in (config.encoder_attention_heads, config.decoder_attention_heads)}
    if not _core.HAS_WHISPER_KERNELS or head_dims != {_core.WHISPER_HEAD_DIM} or config.activation_function != "gelu":
        return None
    inputs = Frames(
        model.get_encoder().embed_positions.weight.detach()[None, :_PROBE_FRAMES], torch.zeros(1, _PROBE_FRAMES)
    )
    token = np.array([[config.decoder_start_token_id]])

    def probe(candidate: Int8Whisper | None) -> Tensor:
        if candidate:
            audio = candidate.encoded(inputs)
            decoding = candidate.start([audio])
            decoding.feed(candidate.embed(token, 0))
            logits = torch.from_numpy(decoding.logits())
        else:
            audio = encoded(model.get_encoder(), inputs)
            decoder = SharedAudioDecoder(model, audio, 1)
            logits = decoder.logits(decoder.step(torch.from_numpy(token)))
        logits = logits - logits.mean()  # which changes no probability
        return torch.cat([part.flatten() / part.abs().max() for part in (audio.states, logits)])

    return fast_or_stock(model, lambda: Int8Whisper(model), None, probe, _TOLERANCE)


def _arrays(module: Any, prefix: str = "") -> dict[str, NDArray[np.float32]]:
    return {name: values.contiguous().numpy() for name, values in module.state_dict(prefix=prefix).items()}


def _only_clip(frames: Frames) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    (states,), (log_counts,) = frames.states.numpy(), frames.log_counts.numpy()
    count = np.isfinite(log_counts).sum()
    return states[:count], log_counts[:count]
