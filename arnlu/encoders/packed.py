"""The forward pass of BERT-shaped models on packed tokens, with the weights of the transformers model.

It gives the stock model's states, but spends no work on padding, and none on last-layer states that nobody reads.
"""

from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from arnlu.encoders.tokens import Full, Packed
from arnlu.ops.attention import fits, packed_attention
from arnlu.ops.dropout import dropout


class Layer(NamedTuple):
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    attention_dropout: nn.Dropout
    merge: nn.Linear
    merge_dropout: nn.Dropout | None
    merge_norm: nn.LayerNorm
    expand: nn.Linear
    activation: nn.Module
    contract: nn.Linear
    contract_dropout: nn.Dropout
    contract_norm: nn.LayerNorm


def _bert_layer(layer: Any) -> Layer:
    heads, merge, expand, contract = attrgetter("attention.self", "attention.output", "intermediate", "output")(layer)
    return Layer(
        *(heads.query, heads.key, heads.value, heads.dropout),
        *(merge.dense, merge.dropout, merge.LayerNorm),
        *(expand.dense, expand.intermediate_act_fn),
        *(contract.dense, contract.dropout, contract.LayerNorm),
    )


def _distilbert_layer(layer: Any) -> Layer:
    heads, feed = layer.attention, layer.ffn
    return Layer(
        *(heads.q_lin, heads.k_lin, heads.v_lin, heads.dropout),
        *(heads.out_lin, None, layer.sa_layer_norm),
        *(feed.lin1, feed.activation),
        *(feed.lin2, feed.dropout, layer.output_layer_norm),
    )


def first_position(model: Any) -> int:
    """RoBERTa and its kin number positions from just after the padding id."""
    padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    return 0 if padding is None else int(padding) + 1


class PackedTransformer:
    @staticmethod
    def supports(config: Any) -> bool:
        return (
            config.model_type in ("bert", "roberta", "xlm-roberta", "distilbert")
            and not getattr(config, "is_decoder", False)
            and getattr(config, "position_embedding_type", "absolute") == "absolute"
        )

    def __init__(self, model: Any) -> None:
        self._model = model
        self._heads: int = model.config.num_attention_heads
        if model.config.model_type == "distilbert":
            self._layers = [_distilbert_layer(layer) for layer in model.transformer.layer]
        else:
            self._layers = [_bert_layer(layer) for layer in model.encoder.layer]

    def __call__(self, batch: Packed, *, first_only: bool = False) -> Tensor:
        """A state for every token or, with `first_only`, for the first token of each window."""
        states = self._embed(batch)
        for layer in self._layers:
            keys, values = layer.key(states), layer.value(states)
            if one_a_window := first_only and layer is self._layers[-1]:
                states = states.index_select(0, batch.bounds[:-1])
            attended = self._attend(layer.query(states), keys, values, batch, layer, one_a_window=one_a_window)
            states = layer.merge_norm(states + _drop(layer.merge(attended), layer.merge_dropout))
            update = layer.contract(layer.activation(layer.expand(states)))
            states = layer.contract_norm(states + _drop(update, layer.contract_dropout))
        return states

    def _embed(self, batch: Packed) -> Tensor:
        tables = self._model.embeddings
        states = tables.word_embeddings(batch.ids)
        states = states + tables.position_embeddings(batch.positions + first_position(self._model))
        if hasattr(tables, "token_type_embeddings"):
            states = states + tables.token_type_embeddings.weight[0]
        return _drop(tables.LayerNorm(states), tables.dropout)

    def _attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, batch: Packed, layer: Layer, *, one_a_window: bool
    ) -> Tensor:
        rate = _rate(layer.attention_dropout)
        if 0 < rate < 1 and fits(keys, self._heads, batch.mask.shape[1]):
            return packed_attention(queries, keys, values, batch.bounds, self._heads, rate)
        grids = queries[:, None] if one_a_window else batch.padded(queries), batch.padded(keys), batch.padded(values)
        if isinstance(batch, Full):  # ONNX's own operator, which needs no transposes round it
            attended = torch.onnx.ops.attention(*grids, q_num_heads=self._heads, kv_num_heads=self._heads)[0]
            return attended.flatten(0, 1)
        q, k, v = (grid.unflatten(-1, (self._heads, -1)).transpose(1, 2) for grid in grids)
        visible = batch.mask[:, None, None, :]
        if rate and q.is_cpu:  # with dropout, torch's CPU attention is these same steps, but with its slow masks
            scores = (q * q.shape[-1] ** -0.5) @ k.mT
            attended = dropout(scores.add_(torch.where(visible, 0.0, -torch.inf)).softmax(-1), rate) @ v
        else:
            attended = scaled_dot_product_attention(q, k, v, visible, rate)
        attended = attended.transpose(1, 2).flatten(2)
        return attended[:, 0] if one_a_window else batch.unpadded(attended)


def _rate(layer: nn.Dropout | None) -> float:
    return layer.p if layer is not None and layer.training else 0.0


def _drop(states: Tensor, layer: nn.Dropout | None) -> Tensor:
    return dropout(states, _rate(layer))
