"""The forward pass of BERT-shaped models on packed tokens, with the weights of the transformers model.

It gives the stock model's states, but spends no work on padding, and none on last-layer states that nobody reads.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers.activations import GELUActivation

from arnlu.encoders.internals.checking import fast_or_stock
from arnlu.encoders.packing import Packing, TracedPacking, pack
from arnlu.ops.attention import fits, packed_attention
from arnlu.ops.dropout import dropout
from arnlu.ops.linear import gelu_feed_forward, linear
from arnlu.ops.padding import attention_bias
from arnlu.ops.residual_norm import residual_norm
from arnlu.tokenization.tokens import Window

_FAMILIES = "bert", "roberta", "xlm-roberta", "distilbert"


def text_pass(model: Any, sample: Window) -> "StockPass":
    """The quickest forward pass that is right for `model`. `sample` is any short input."""
    stock = StockPass(model)
    if not stock.is_bert:
        return stock
    batch = pack([sample, sample[:-1]], model.device)
    return fast_or_stock(model, lambda: PackedPass(model), stock, lambda forward: forward.token_states(*batch))


def first_position(model: Any) -> int:
    """RoBERTa and its kin number positions from just after the padding id."""
    padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    return 0 if padding is None else int(padding) + 1


class StockPass:
    """Any model's own `forward`, on a padded batch."""

    reads_lattices = False

    def __init__(self, model: Any) -> None:
        self._model, config = model, model.config
        self.pools_by_mean = False
        self.is_bert: bool = (
            config.model_type in _FAMILIES
            and not getattr(config, "is_decoder", False)
            and getattr(config, "position_embedding_type", "absolute") == "absolute"
        )

    def token_states(self, ids: Tensor, packing: Packing) -> Tensor:
        model = self._model.get_encoder() if self._model.config.is_encoder_decoder else self._model
        grid = packing.padded(ids).masked_fill(~packing.mask, getattr(self._model.config, "pad_token_id", None) or 0)
        return packing.unpadded(model(input_ids=grid, attention_mask=packing.mask.long()).last_hidden_state)

    def window_vectors(self, ids: Tensor, packing: Packing) -> Tensor:
        states = packing.padded(self.token_states(ids, packing))
        if self.is_bert and not self.pools_by_mean:
            return states[:, 0]
        if packing.bias is not None:
            probs = packing.bias[:, 0, 0, :, None].exp()  # [CLS] has no rivals
            return (states * probs).sum(1) / probs.sum(1)
        # Other models may have no [CLS], or may read from left to right.
        return states.sum(1) / packing.mask.sum(1, keepdim=True)

    def sparse_embeddings(self) -> list[nn.Embedding]:
        """Tables that are known to be only looked up."""
        return []


class Layer(NamedTuple):
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    attention_dropout: nn.Dropout
    out_proj: nn.Linear
    out_dropout: nn.Dropout | None
    attention_norm: nn.LayerNorm
    ffn_up: nn.Linear
    activation: nn.Module
    ffn_down: nn.Linear
    ffn_dropout: nn.Dropout
    ffn_norm: nn.LayerNorm


def _bert_layer(layer: Any) -> Layer:
    attention, attention_output = layer.attention.self, layer.attention.output
    return Layer(
        query=attention.query,
        key=attention.key,
        value=attention.value,
        attention_dropout=attention.dropout,
        out_proj=attention_output.dense,
        out_dropout=attention_output.dropout,
        attention_norm=attention_output.LayerNorm,
        ffn_up=layer.intermediate.dense,
        activation=layer.intermediate.intermediate_act_fn,
        ffn_down=layer.output.dense,
        ffn_dropout=layer.output.dropout,
        ffn_norm=layer.output.LayerNorm,
    )


def _distilbert_layer(layer: Any) -> Layer:
    return Layer(
        query=layer.attention.q_lin,
        key=layer.attention.k_lin,
        value=layer.attention.v_lin,
        attention_dropout=layer.attention.dropout,
        out_proj=layer.attention.out_lin,
        out_dropout=None,
        attention_norm=layer.sa_layer_norm,
        ffn_up=layer.ffn.lin1,
        activation=layer.ffn.activation,
        ffn_down=layer.ffn.lin2,
        ffn_dropout=layer.ffn.dropout,
        ffn_norm=layer.output_layer_norm,
    )


class PackedPass(StockPass):
    reads_lattices = True

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._heads: int = model.config.num_attention_heads
        if model.config.model_type == "distilbert":
            self._layers = [_distilbert_layer(layer) for layer in model.transformer.layer]
        else:
            self._layers = [_bert_layer(layer) for layer in model.encoder.layer]

    def token_states(self, ids: Tensor, packing: Packing) -> Tensor:
        return self._forward(ids, packing, cls_only=False)

    def window_vectors(self, ids: Tensor, packing: Packing) -> Tensor:
        if self.pools_by_mean:
            return super().window_vectors(ids, packing)
        return self._forward(ids, packing, cls_only=True)

    def sparse_embeddings(self) -> list[nn.Embedding]:
        return [self._model.embeddings.word_embeddings]

    def _forward(self, ids: Tensor, packing: Packing, *, cls_only: bool) -> Tensor:
        states = self._embed(ids, packing)
        for layer in self._layers:
            queries_cls = cls_only and layer is self._layers[-1]
            context = states
            if queries_cls:
                states = states.index_select(0, packing.bounds[:-1])
            queries = linear(states, layer.query)
            # A GPU is held up by the number of operations, and an export has its linear layers put into 8 bits.
            if queries_cls and states.is_cpu and not isinstance(packing, TracedPacking):
                attended = self._attend_from_cls(queries, context, packing, layer)
            else:
                keys, values = linear(context, layer.key), linear(context, layer.value)
                attended = self._attend(queries, keys, values, packing, layer, queries_cls=queries_cls)
            update = linear(attended, layer.out_proj)
            states = residual_norm(update, states, layer.attention_norm, _rate(layer.out_dropout))
            states = residual_norm(_feed_forward(states, layer), states, layer.ffn_norm, _rate(layer.ffn_dropout))
        return states

    def _embed(self, ids: Tensor, packing: Packing) -> Tensor:
        tables = self._model.embeddings
        states = tables.word_embeddings(ids)
        states = states + tables.position_embeddings(packing.positions + first_position(self._model))
        if hasattr(tables, "token_type_embeddings"):
            states = states + tables.token_type_embeddings.weight[0]
        return _drop(tables.LayerNorm(states), tables.dropout)

    def _attend_from_cls(self, queries: Tensor, context: Tensor, packing: Packing, layer: Layer) -> Tensor:
        """Attention with one query a window, for which no token's key or value has to be made.

        q · (K x) is (Kᵀ q) · x, and the weighted sum of V x is V times that of x. The key's bias adds the same to all
        of a query's scores, so it drops out.
        """
        key_weights, value_weights = (part.weight.unflatten(0, (self._heads, -1)) for part in (layer.key, layer.value))
        queries = queries.unflatten(1, (self._heads, -1)) * key_weights.shape[1] ** -0.5
        folded = (queries.transpose(0, 1) @ key_weights).transpose(0, 1)  # (windows, heads, dim)
        grid = packing.padded(context)
        bias = attention_bias(packing.mask)[:, 0] if packing.bias is None else packing.bias[:, 0, :1]
        probs = _drop((folded @ grid.mT).add_(bias).softmax(-1), layer.attention_dropout)  # (windows, heads, tokens)
        attended: Tensor = (value_weights @ (probs @ grid).permute(1, 2, 0)).permute(2, 0, 1)
        kept = probs.sum(-1, keepdim=True)  # after dropout, it is not 1
        return (attended + kept * layer.value.bias.view(self._heads, -1)).flatten(1)

    def _attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, packing: Packing, layer: Layer, *, queries_cls: bool
    ) -> Tensor:
        rate = _rate(layer.attention_dropout)
        bias = packing.bias[:, :, :1] if queries_cls and packing.bias is not None else packing.bias
        if bias is None and 0 < rate < 1 and fits(keys, self._heads, packing.mask.shape[1]):
            return packed_attention(queries, keys, values, packing.bounds, self._heads, rate)
        query_grid = queries[:, None] if queries_cls else packing.padded(queries)
        grids = query_grid, packing.padded(keys), packing.padded(values)
        if isinstance(packing, TracedPacking):  # ONNX's own operator, which needs no transposes round it
            attended = torch.onnx.ops.attention(*grids, bias, q_num_heads=self._heads, kv_num_heads=self._heads)[0]
            return attended.flatten(0, 1)
        q, k, v = (grid.unflatten(-1, (self._heads, -1)).transpose(1, 2) for grid in grids)
        if rate and q.is_cpu:  # with dropout, torch's CPU attention is these same steps, but with its slow masks
            scores = (q * q.shape[-1] ** -0.5) @ k.mT
            attended = (
                dropout(scores.add_(attention_bias(packing.mask) if bias is None else bias).softmax(-1), rate) @ v
            )
        else:
            mask = packing.mask[:, None, None, :] if bias is None else bias.to(q.dtype)
            attended = scaled_dot_product_attention(q, k, v, mask, rate)
        attended = attended.transpose(1, 2).flatten(2)
        return attended[:, 0] if queries_cls else packing.unpadded(attended)


def _feed_forward(states: Tensor, layer: Layer) -> Tensor:
    if isinstance(layer.activation, GELUActivation):
        return gelu_feed_forward(states, layer.ffn_up, layer.ffn_down)
    return linear(layer.activation(linear(states, layer.ffn_up)), layer.ffn_down)


def _rate(layer: nn.Dropout | None) -> float:
    return layer.p if layer is not None and layer.training else 0.0


def _drop(states: Tensor, layer: nn.Dropout | None) -> Tensor:
    return dropout(states, _rate(layer))
