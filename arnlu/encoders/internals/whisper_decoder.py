"""Whisper's decoder, one token at a time, with the weights of the transformers model.

A clip's beams read its audio as the queries of one attention, so the audio's keys and values are never copied for
each beam. That copying is most of what beam search otherwise costs.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from arnlu.encoders.internals.caching import forward_with_cache
from arnlu.encoders.internals.checking import fast_or_stock
from arnlu.encoders.internals.whisper_padding import Frames

_FIRST_CAPACITY = 32  # tokens; room for all 448 would take more memory than the audio does


class Decoder(Protocol):
    """No method waits for the device."""

    def __init__(self, model: Any, audio: Frames, width: int) -> None:
        """`audio` holds the encoder's states. A clip will have at most `width` beams."""

    def step(self, tokens: Tensor) -> Tensor:
        """From each beam's latest token, (clips, beams), to what `logits` takes."""

    def logits(self, states: Tensor) -> Tensor:
        """Of the next token: (clips, beams, vocabulary), in fp32."""

    def keep(self, clips: Sequence[int], beams: Tensor) -> None:
        """Go on with these clips, and these of all their beams. A clip may move only to an ended one's index."""


def decoder_class(model: Any) -> type[Decoder]:
    """The fast decoder if it agrees with this model's own forward pass, and else the stock one. `model` is in fp32."""
    states = torch.linspace(-1, 1, 3 * model.config.d_model, device=model.device).view(1, 3, -1)
    audio = Frames(states, states.new_zeros(1, 3))
    tokens = torch.tensor([[model.config.decoder_start_token_id, 1]], device=model.device)

    def probe(candidate: type[Decoder]) -> Tensor:
        decoder = candidate(model, audio, 1)
        decoder.step(tokens[:, :1])
        return decoder.logits(decoder.step(tokens[:, 1:]))

    stock: type[Decoder] = StockDecoder
    return fast_or_stock(model, lambda: SharedAudioDecoder, stock, probe)


class SharedAudioDecoder:
    def __init__(self, model: Any, audio: Frames, width: int) -> None:
        self._decoder, self._output_projection = model.get_decoder(), model.get_output_embeddings()
        self._heads: int = model.config.decoder_attention_heads
        clips, frames, dim = audio.states.shape
        layers, head_dim = self._decoder.layers, dim // self._heads
        # Both caches are (layers, keys or values, clips or beams, heads, length, head_dim).
        self._audio_cache = audio.states.new_empty(len(layers), 2, clips, self._heads, frames, head_dim)
        self._token_cache = audio.states.new_empty(
            len(layers), 2, clips * width, self._heads, _FIRST_CAPACITY, head_dim
        )
        self._audio_bias, self._length = audio.attention_bias.clone(), 0
        for index, layer in enumerate(layers):
            self._store(self._audio_cache[index], layer.encoder_attn, audio.states)

    def step(self, tokens: Tensor) -> Tensor:
        states: Tensor = self._decoder.embed_tokens(tokens) + self._decoder.embed_positions.weight[self._length]
        if self._length == self._token_cache.shape[4]:
            self._token_cache = torch.cat([self._token_cache, torch.empty_like(self._token_cache)], 4)
        self._length += 1
        token_cache = self._token_cache[:, :, : tokens.numel(), :, : self._length]
        for layer, past, audio in zip(self._decoder.layers, token_cache, self._audio_cache, strict=True):
            normed = layer.self_attn_layer_norm(states).flatten(0, 1)[:, None]
            self._store(past[:, :, :, -1:], layer.self_attn, normed)
            states = states + self._attend(layer.self_attn, normed, past).view_as(states)
            normed = layer.encoder_attn_layer_norm(states)
            states = states + self._attend(layer.encoder_attn, normed, audio, self._audio_bias)
            states = states + _feed_forward(layer, states)
        return states

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self._output_projection(self._decoder.layer_norm(states))
        return logits.float()

    def keep(self, clips: Sequence[int], beams: Tensor) -> None:
        used = self._token_cache[:, :, :, :, : self._length]
        used[:, :, : len(beams)].copy_(used.index_select(2, beams))
        for index, clip in enumerate(clips):
            if index != clip:
                self._audio_cache[:, :, index].copy_(self._audio_cache[:, :, clip])
                self._audio_bias[index].copy_(self._audio_bias[clip])
        self._audio_cache = self._audio_cache[:, :, : len(clips)]
        self._audio_bias = self._audio_bias[: len(clips)]

    def _store(self, cache: Tensor, attention: Any, states: Tensor) -> None:
        cache[0].copy_(_split_heads(attention.k_proj(states), self._heads))
        cache[1].copy_(_split_heads(attention.v_proj(states), self._heads))

    def _attend(self, attention: Any, states: Tensor, cache: Tensor, bias: Tensor | None = None) -> Tensor:
        queries = _split_heads(attention.q_proj(states), self._heads)
        attended = scaled_dot_product_attention(queries, cache[0], cache[1], bias)
        merged: Tensor = attention.out_proj(_merge_heads(attended))
        return merged


class StockDecoder:
    """The model's own forward pass, in which each beam has a copy of the audio. Padding must not be pooled."""

    def __init__(self, model: Any, audio: Frames, width: int) -> None:
        self._model, self._audio = model, audio.states
        self._cache: Any = None

    def step(self, tokens: Tensor) -> Tensor:
        output, self._cache = forward_with_cache(
            self._model, self._cache, encoder_outputs=(self._audio,), decoder_input_ids=tokens.reshape(-1, 1)
        )
        logits: Tensor = output.logits.view(*tokens.shape, -1)
        return logits

    def logits(self, states: Tensor) -> Tensor:
        return states.float()

    def keep(self, clips: Sequence[int], beams: Tensor) -> None:
        self._cache.reorder_cache(beams)
        self._audio = self._audio.index_select(0, beams)


def forced_states(model: Any, audio: Frames, tokens: Tensor) -> Tensor:
    """The last states for (clips, tokens), in one pass. The model's own pass cannot mask the audio's padding."""
    decoder = model.get_decoder()
    states = decoder.embed_tokens(tokens) + decoder.embed_positions.weight[: tokens.shape[1]]

    def attend(module: Any, queries: Tensor, sources: Tensor, **masking: Any) -> Tensor:
        attended = scaled_dot_product_attention(*_projected(module, queries, sources), **masking)
        output: Tensor = module.out_proj(_merge_heads(attended))
        return output

    for layer in decoder.layers:
        normed = layer.self_attn_layer_norm(states)
        states = states + attend(layer.self_attn, normed, normed, is_causal=True)
        normed = layer.encoder_attn_layer_norm(states)
        states = states + attend(layer.encoder_attn, normed, audio.states, attn_mask=audio.attention_bias)
        states = states + _feed_forward(layer, states)
    outputs: Tensor = decoder.layer_norm(states)
    return outputs


def read_transcript(model: Any, audio: Frames, tokens: Tensor, first: int, frames: int) -> tuple[Tensor, Tensor]:
    """One pass over one clip's tokens, for a model that `SharedAudioDecoder` is right for.

    For each token from `first` on, it returns the next one's logits, and how much more than the others it attends to
    each of the first `frames`. All heads of the later layers count: a checkpoint's list of alignment heads, if it has
    one, gave worse times.
    """
    decoder, attention = model.get_decoder(), []
    states = decoder.embed_tokens(tokens[None]) + decoder.embed_positions.weight[: len(tokens)]
    for index, layer in enumerate(decoder.layers):
        normed = layer.self_attn_layer_norm(states)
        queries, keys, values = _projected(layer.self_attn, normed, normed)
        attended = scaled_dot_product_attention(queries, keys, values, is_causal=True)
        states = states + layer.self_attn.out_proj(_merge_heads(attended))
        queries, keys, values = _projected(layer.encoder_attn, layer.encoder_attn_layer_norm(states), audio.states)
        if index >= len(decoder.layers) // 2:
            scores = queries[0, :, first:].float() @ keys[0, :, :frames].float().mT / keys.shape[-1] ** 0.5
            weights = scores.softmax(-1)
            deviations, means = torch.std_mean(weights, 1, correction=0, keepdim=True)
            attention.append(((weights - means) / (deviations + 1e-9)).mean(0))
        attended = scaled_dot_product_attention(queries, keys, values, audio.attention_bias)
        states = states + layer.encoder_attn.out_proj(_merge_heads(attended))
        states = states + _feed_forward(layer, states)
    logits = model.get_output_embeddings()(decoder.layer_norm(states[0, first:]))
    return logits.float(), torch.stack(attention).mean(0)


def _projected(attention: Any, queries: Tensor, sources: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    heads = attention.num_heads
    keys, values = _split_heads(attention.k_proj(sources), heads), _split_heads(attention.v_proj(sources), heads)
    return _split_heads(attention.q_proj(queries), heads), keys, values


def _feed_forward(layer: Any, states: Tensor) -> Tensor:
    output: Tensor = layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(states))))
    return output


def _split_heads(states: Tensor, heads: int) -> Tensor:
    return torch.unflatten(states, -1, (heads, -1)).transpose(1, 2)


def _merge_heads(states: Tensor) -> Tensor:
    return states.transpose(1, 2).flatten(2)
