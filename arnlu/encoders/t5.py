"""T5 as a text encoder that can also write: `arnlu.protocols.Writer`, on packed tokens with the stock weights."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, scaled_dot_product_attention
from transformers import AutoModelForSeq2SeqLM

from arnlu.encoders.text import TextEncoder
from arnlu.encoders.tokens import Packed, pack
from arnlu.errors import ModelError
from arnlu.ops.dropout import dropout

KeysValues = tuple[Tensor, ...]


class T5(TextEncoder):
    default_source = "google-t5/t5-small"
    model_class: ClassVar[Any] = AutoModelForSeq2SeqLM

    def __init__(self, source: str | None = None) -> None:
        super().__init__(source)
        config = self.model.config
        if config.model_type not in ("t5", "mt5"):
            raise ModelError(f'"{source}" is a {config.model_type} model.\nThe encoder "t5" takes T5, Flan-T5 and mT5.')
        self.start_token: int = config.decoder_start_token_id
        self.end_token: int = config.eos_token_id
        self.vocabulary_size: int = min(len(self.tokenizer), config.vocab_size)
        self.dropout = 0.0

    def text_of(self, ids: Sequence[int]) -> str:
        text: str = self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
        return text

    # The token tables stay as they are: their entries are about 20 in size, which no step of 1e-3 moves.
    def input_vectors(self, ids: Tensor) -> Tensor:
        table: Tensor = self.model.shared.weight
        return table.detach()[ids]

    def output_vectors(self, ids: Tensor) -> Tensor:
        table: Tensor = self.model.lm_head.weight
        is_scaled = getattr(self.model.config, "scale_decoder_outputs", self.model.config.tie_word_embeddings)
        return table.detach()[ids] * (float(self.dim**-0.5) if is_scaled else 1.0)

    def encode(self, vectors: Tensor, lengths: Sequence[int]) -> Tensor:
        stack, grid = self.model.encoder, _grid(lengths, vectors.device)
        bias = _position_bias(stack, max(lengths), max(lengths)) + _hidden(grid.mask)
        states = self._drop(vectors)
        for own, feed in (block.layer for block in stack.block):
            normed = _norm(own.layer_norm, states)
            seen = _keys_values(own.SelfAttention, normed, grid)
            states = self._feed(feed, states + self._drop(_attend(own.SelfAttention, normed, grid, seen, bias)))
        return _norm(stack.final_layer_norm, states)

    def decoder(self, memory: Tensor, lengths: Sequence[int]) -> "Decoder":
        return Decoder(self, memory, _grid(lengths, memory.device))

    def _feed(self, layer: Any, states: Tensor) -> Tensor:
        net, normed = layer.DenseReluDense, _norm(layer.layer_norm, states)
        inner = net.act(net.wi(normed)) if hasattr(net, "wi") else net.act(net.wi_0(normed)) * net.wi_1(normed)
        return states + self._drop(net.wo(inner))

    def _drop(self, states: Tensor) -> Tensor:
        return dropout(states, self.dropout * self.training)


class Decoder:
    """Remembers what it has read, so it takes whole targets in one call, or one token of each in call after call."""

    def __init__(self, owner: T5, memory: Tensor, grid: Packed) -> None:
        self._owner, self._stack = owner, owner.model.decoder
        self._memory = [_keys_values(block.layer[1].EncDecAttention, memory, grid) for block in self._stack.block]
        self._hidden = _hidden(grid.mask)
        self._past: list[KeysValues] = [() for _ in self._memory]

    def __call__(self, vectors: Tensor, lengths: Sequence[int]) -> Tensor:
        owner, grid = self._owner, _grid(lengths, vectors.device)
        new = max(lengths)
        total = new + (self._past[0][0].shape[2] if self._past[0] else 0)
        future = torch.full((new, total), -torch.inf, device=vectors.device).triu(total - new + 1)
        bias = _position_bias(self._stack, new, total) + future
        states = owner._drop(vectors)
        for depth, (own, cross, feed) in enumerate(block.layer for block in self._stack.block):
            normed = _norm(own.layer_norm, states)
            seen = _keys_values(own.SelfAttention, normed, grid)
            if self._past[depth]:
                seen = tuple(torch.cat(parts, 2) for parts in zip(self._past[depth], seen, strict=True))
            self._past[depth] = seen
            states = states + owner._drop(_attend(own.SelfAttention, normed, grid, seen, bias))
            normed = _norm(cross.layer_norm, states)
            states = states + owner._drop(
                _attend(cross.EncDecAttention, normed, grid, self._memory[depth], self._hidden)
            )
            states = owner._feed(feed, states)
        return _norm(self._stack.final_layer_norm, states)

    def keep(self, places: Tensor) -> None:
        self._hidden = self._hidden[places]
        self._memory, self._past = (
            [tuple(side[places] for side in layer) for layer in layers] for layers in (self._memory, self._past)
        )


def _grid(lengths: Sequence[int], device: torch.device) -> Packed:
    return pack([[0] * length for length in lengths], device)


def _hidden(mask: Tensor) -> Tensor:
    return torch.where(mask, 0.0, -torch.inf)[:, None, None, :]


def _position_bias(stack: Any, queries: int, keys: int) -> Tensor:
    """For the last `queries` of `keys` positions. Only the first layer has the table, and all use it."""
    bias: Tensor = stack.block[0].layer[0].SelfAttention.compute_bias(queries, keys, past_seen_tokens=keys - queries)
    return bias


def _norm(layer: Any, states: Tensor) -> Tensor:
    return rms_norm(states.float(), layer.weight.shape, layer.weight, layer.variance_epsilon)


def _heads(weights: Any, states: Tensor, grid: Packed) -> Tensor:
    return torch.unflatten(grid.padded(states), -1, (weights.n_heads, -1)).transpose(1, 2)


def _keys_values(weights: Any, states: Tensor, grid: Packed) -> KeysValues:
    return _heads(weights, weights.k(states), grid), _heads(weights, weights.v(states), grid)


def _attend(weights: Any, states: Tensor, grid: Packed, seen: KeysValues, bias: Tensor) -> Tensor:
    queries = _heads(weights, weights.q(states), grid)
    attended = scaled_dot_product_attention(queries, seen[0], seen[1], bias.to(queries.dtype), scale=1.0)
    merged: Tensor = weights.o(grid.unpadded(attended.transpose(1, 2).flatten(2)))
    return merged
