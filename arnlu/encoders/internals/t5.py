"""T5's encoder and decoder on packed vectors, with the weights of the transformers model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, scaled_dot_product_attention

from arnlu.encoders.internals.caching import forward_with_cache
from arnlu.encoders.internals.checking import fast_or_stock
from arnlu.encoders.packing import Packing
from arnlu.ops.dropout import dropout
from arnlu.ops.hardware import to_device
from arnlu.ops.linear import in_autocast_dtype, linear
from arnlu.ops.padding import attention_bias


def t5_pass(model: Any) -> "StockT5":
    """The quickest forward pass that is right for `model`."""
    vectors, lengths = model.get_input_embeddings().weight[:5].detach(), [3, 2]

    def probe(forward: StockT5) -> Tensor:
        decoder = forward.decoder(forward.encode(vectors, lengths, 0.0), lengths, 0.0)
        states: Tensor = decoder(vectors, lengths)
        return states

    return fast_or_stock(model, lambda: PackedT5(model), StockT5(model), probe)


def output_scale(config: Any) -> float:
    """What T5 multiplies its decoder's states by, before the output layer."""
    is_scaled = getattr(config, "scale_decoder_outputs", config.tie_word_embeddings)
    return float(config.d_model**-0.5) if is_scaled else 1.0


class StockT5:
    """The model's own `forward`, on padded batches. Any dropout at all is at the rate in the model's config."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def encode(self, vectors: Tensor, lengths: Sequence[int], dropout_rate: float) -> Tensor:
        packing, stack = Packing.of(lengths, vectors.device), self._model.get_encoder().train(dropout_rate > 0)
        output = stack(inputs_embeds=packing.padded(vectors), attention_mask=packing.mask)
        return packing.unpadded(output.last_hidden_state)

    def decoder(self, memory: Tensor, lengths: Sequence[int], dropout_rate: float) -> Any:
        stack = self._model.get_decoder().train(dropout_rate > 0)
        return _StockDecoder(stack, memory, Packing.of(lengths, memory.device))


class _StockDecoder:
    def __init__(self, stack: Any, memory: Tensor, packing: Packing) -> None:
        self._stack, self._memory, self._mask = stack, packing.padded(memory), packing.mask
        self._cache: Any = None

    def __call__(self, vectors: Tensor, lengths: Sequence[int]) -> Tensor:
        packing = Packing.of(lengths, vectors.device)
        output, self._cache = forward_with_cache(
            self._stack,
            self._cache,
            inputs_embeds=packing.padded(vectors),
            encoder_hidden_states=self._memory,
            encoder_attention_mask=self._mask,
        )
        return packing.unpadded(output.last_hidden_state)

    def keep(self, indices: Tensor) -> None:
        self._memory, self._mask = self._memory[indices], self._mask[indices]
        self._cache.batch_select_indices(indices)


class KeysValues(NamedTuple):
    keys: Tensor  # (sequences, heads, length, head_dim)
    values: Tensor

    def extended(self, later: "KeysValues") -> "KeysValues":
        return KeysValues(torch.cat([self.keys, later.keys], 2), torch.cat([self.values, later.values], 2))

    def take(self, indices: Tensor) -> "KeysValues":
        return KeysValues(self.keys.index_select(0, indices), self.values.index_select(0, indices))


class PackedT5(StockT5):
    """Only attention sees padding."""

    def encode(self, vectors: Tensor, lengths: Sequence[int], dropout_rate: float) -> Tensor:
        stack, packing = self._model.encoder, Packing.of(lengths, vectors.device)
        bias = position_bias(stack, max(lengths), max(lengths)) + attention_bias(packing.mask)
        return encoder_states(stack, vectors, packing, bias, dropout_rate)

    def decoder(self, memory: Tensor, lengths: Sequence[int], dropout_rate: float) -> Any:
        return _PackedDecoder(self._model.decoder, memory, Packing.of(lengths, memory.device), dropout_rate)


class _PackedDecoder:
    """Remembers what it has read, so it takes whole targets in one call, or one token of each in call after call."""

    def __init__(self, stack: Any, memory: Tensor, packing: Packing, dropout_rate: float) -> None:
        self._stack, self._dropout_rate = stack, dropout_rate
        self._memory = memory_keys_values(stack, memory, packing)
        self._memory_bias = attention_bias(packing.mask)
        self._cache: list[KeysValues] = []

    def __call__(self, vectors: Tensor, lengths: Sequence[int]) -> Tensor:
        packing, queries = Packing.of(lengths, vectors.device), max(lengths)
        keys = queries + (self._cache[0].keys.shape[2] if self._cache else 0)
        causal_bias = torch.full((queries, keys), -torch.inf, device=vectors.device).triu(keys - queries + 1)
        bias = position_bias(self._stack, queries, keys) + causal_bias
        states, self._cache = decoder_states(
            self._stack, vectors, packing, self._cache, bias, self._memory, self._memory_bias, self._dropout_rate
        )
        return states

    def keep(self, indices: Tensor) -> None:
        indices = to_device(indices, self._memory_bias.device)
        self._memory_bias = self._memory_bias.index_select(0, indices)
        self._memory = [layer.take(indices) for layer in self._memory]
        self._cache = [layer.take(indices) for layer in self._cache]


# An export is traced from the next three functions.


def encoder_states(stack: Any, vectors: Tensor, packing: Packing, bias: Tensor, dropout_rate: float = 0.0) -> Tensor:
    states, bias = dropout(vectors, dropout_rate), in_autocast_dtype(bias)
    for block in stack.block:
        self_attention, feed_forward = block.layer
        weights, normed = self_attention.SelfAttention, _layer_input(self_attention, states)
        attended = _attend(weights, normed, packing, _keys_values(weights, normed, packing), bias)
        states = states + dropout(attended, dropout_rate)
        states = states + dropout(_feed_forward(feed_forward, states), dropout_rate)
    return _norm(stack.final_layer_norm, states)


def memory_keys_values(stack: Any, memory: Tensor, packing: Packing) -> list[KeysValues]:
    """The encoder's states, as each layer of the decoder attends to them."""
    memory = in_autocast_dtype(memory)
    return [_keys_values(block.layer[1].EncDecAttention, memory, packing) for block in stack.block]


def decoder_states(
    stack: Any,
    vectors: Tensor,
    packing: Packing,
    past: Sequence[KeysValues],
    bias: Tensor,
    memory: Sequence[KeysValues],
    memory_bias: Tensor,
    dropout_rate: float = 0.0,
) -> tuple[Tensor, list[KeysValues]]:
    """The new tokens' states, and each layer's `past` with those tokens added."""
    states, cache = dropout(vectors, dropout_rate), []
    for depth, block in enumerate(stack.block):
        self_attention, cross_attention, feed_forward = block.layer
        weights, normed = self_attention.SelfAttention, _layer_input(self_attention, states)
        new = _keys_values(weights, normed, packing)
        cache.append(past[depth].extended(new) if past else new)
        states = states + dropout(_attend(weights, normed, packing, cache[depth], bias), dropout_rate)
        weights, normed = cross_attention.EncDecAttention, _layer_input(cross_attention, states)
        states = states + dropout(_attend(weights, normed, packing, memory[depth], memory_bias), dropout_rate)
        states = states + dropout(_feed_forward(feed_forward, states), dropout_rate)
    return _norm(stack.final_layer_norm, states), cache


def position_bias(stack: Any, queries: int, keys: int) -> Tensor:
    """For the last `queries` of `keys` positions. Only the first layer has the table, and all use it."""
    bias: Tensor = stack.block[0].layer[0].SelfAttention.compute_bias(queries, keys, past_seen_tokens=keys - queries)
    # It comes permuted, and CUDA's fused attention needs the keys' axis to be the innermost, even at a length of one.
    # With a gradient it would force the slow kind of attention, and it does not move at our rates.
    return bias.detach().clone(memory_format=torch.contiguous_format)


def _norm(layer: Any, states: Tensor) -> Tensor:
    return rms_norm(states.float(), layer.weight.shape, layer.weight, layer.variance_epsilon)


def _layer_input(layer: Any, states: Tensor) -> Tensor:
    return in_autocast_dtype(_norm(layer.layer_norm, states))


def _project(states: Tensor, layer: Any) -> Tensor:
    """At T5's sizes, arnlu's own products are faster than torch's only in fp32."""
    projected: Tensor = linear(states, layer) if states.dtype == torch.float32 else layer(states)
    return projected


def _feed_forward(layer: Any, states: Tensor) -> Tensor:
    net, normed = layer.DenseReluDense, _layer_input(layer, states)
    if hasattr(net, "wi"):
        inner = net.act(_project(normed, net.wi))
    else:
        inner = net.act(_project(normed, net.wi_0)) * _project(normed, net.wi_1)
    return _project(inner, net.wo)


def _split_heads(weights: Any, states: Tensor, packing: Packing) -> Tensor:
    return torch.unflatten(packing.padded(states), -1, (weights.n_heads, -1)).transpose(1, 2)


def _keys_values(weights: Any, states: Tensor, packing: Packing) -> KeysValues:
    return KeysValues(
        _split_heads(weights, _project(states, weights.k), packing),
        _split_heads(weights, _project(states, weights.v), packing),
    )


def _attend(weights: Any, states: Tensor, packing: Packing, attended_to: KeysValues, bias: Tensor) -> Tensor:
    queries = _split_heads(weights, _project(states, weights.q), packing)
    bias = bias.to(queries.dtype)
    if queries.is_cpu and queries.dtype == torch.bfloat16:  # there, the fused kernel takes four times as long
        attended = (queries @ attended_to.keys.mT + bias).softmax(-1) @ attended_to.values
    else:
        attended = scaled_dot_product_attention(queries, *attended_to, bias, scale=1.0)
    return _project(packing.unpadded(attended.transpose(1, 2).flatten(2)), weights.o)
