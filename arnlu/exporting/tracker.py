"""A text tracker's two graphs and its tables, as `arnlu.models.onnx_tracker` reads them."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, cast

import onnx_ir
import torch
from safetensors.numpy import save_file
from torch import Tensor

from arnlu.encoders.internals.t5 import (
    KeysValues,
    decoder_states,
    encoder_states,
    memory_keys_values,
    output_scale,
    position_bias,
)
from arnlu.encoders.packing import TracedPacking
from arnlu.encoders.t5 import T5
from arnlu.exporting.quantising import quantise_by_token, save
from arnlu.exporting.tracing import trace_function
from arnlu.models.onnx import Contents
from arnlu.models.onnx_tracker import DECODER, ENCODER, VECTORS, WriterTokens
from arnlu.ops.padding import attention_bias
from arnlu.tasks.dst.generator import best_value_and_marks
from arnlu.tasks.dst.task import DstTask


def save_tracker(task: DstTask, folder: Path, precision: str) -> Contents:
    t5, is_int8 = cast(T5, task.encoder), precision == "int8"
    for name, graph in (ENCODER, _encoder_graph(t5)), (DECODER, _decoder_graph(task, t5)):
        if is_int8:
            quantise_by_token(graph)
        save(graph, folder / name)
    dtype = torch.float16 if is_int8 else torch.float32
    save_file({name: table.to(dtype).numpy() for name, table in _vector_tables(task, t5).items()}, folder / VECTORS)
    tokens = WriterTokens(t5.vocabulary_size, t5.start_token, t5.end_token)
    return Contents(precision, t5.windower.framing, [], writer=tokens)


class _PositionBias:
    """By distance, from a table. T5 sorts distances with a logarithm, which another runtime may round otherwise."""

    def __init__(self, stack: Any) -> None:
        self._furthest = furthest = stack.config.relative_attention_max_distance
        self._table = position_bias(stack, 2 * furthest + 1, 2 * furthest + 1)[:, :, furthest].clone()

    def __call__(self, queries: int, keys: int) -> Tensor:
        """For the last `queries` of `keys` positions."""
        distances = torch.arange(keys) - torch.arange(keys - queries, keys)[:, None]
        columns = distances.clamp(-self._furthest, self._furthest) + self._furthest
        return torch.unflatten(self._table.index_select(2, columns.flatten()), 2, (queries, keys))


def _encoder_graph(t5: T5) -> onnx_ir.Model:
    """From the vectors of inputs of one length, to the keys and values that the decoder attends to."""
    model, bias = t5.model, _PositionBias(t5.model.encoder)

    def read(vectors: Tensor) -> list[Tensor]:
        packing, length = TracedPacking.like(vectors[:, :, 0]), vectors.shape[1]
        states = encoder_states(model.encoder, vectors.flatten(0, 1), packing, bias(length, length))
        return list(chain.from_iterable(memory_keys_values(model.decoder, states, packing)))

    inputs = {"vectors": (torch.zeros(2, 5, t5.dim), ("turns", "tokens"))}
    return trace_function(read, t5, inputs, _layer_names(t5, "memory"))


@torch.no_grad()
def _decoder_graph(task: DstTask, t5: T5) -> onnx_ir.Model:
    """One step, from each sequence's latest token to what `arnlu.tasks.dst.search.Decoder.step` gives."""
    config, generator, stack = t5.model.config, task.generator, t5.model.decoder
    bias, scale = _PositionBias(stack), output_scale(config)
    known = generator.vectors(task.codec.value_tokens, output=True).T.contiguous()
    marks = generator.vectors(generator.search.marks, output=True).T.contiguous()

    def step(vectors: Tensor, copied: Tensor, is_barred: Tensor, is_real: Tensor, *cache: Tensor) -> list[Tensor]:
        memory, past = _in_pairs(cache[: len(cache) // 2]), _in_pairs(cache[len(cache) // 2 :])
        packing, past_bias = TracedPacking.like(vectors[:, :1]), bias(1, past[0].keys.shape[2] + 1)
        states, present = decoder_states(stack, vectors, packing, past, past_bias, memory, attention_bias(is_real))
        scores = torch.cat([states @ known, (scale * states) @ copied.T, states @ marks], 1)
        return [best_value_and_marks(scores, is_barred, marks.shape[1]), *chain.from_iterable(present)]

    def cache(kind: str, length: int) -> dict[str, tuple[Tensor, tuple[str | None, ...]]]:
        shape, axes = (2, config.num_heads, length, config.d_kv), ("turns", None, f"{kind}_tokens")
        return {name: (torch.zeros(shape), axes) for name in _layer_names(t5, kind)}

    inputs: dict[str, tuple[Tensor, tuple[str | None, ...]]] = {
        "vectors": (torch.zeros(2, t5.dim), ("turns",)),
        "copied_vectors": (torch.zeros(3, t5.dim), ("copied",)),
        "is_barred": (torch.zeros(2, known.shape[1] + 3 + marks.shape[1]).bool(), ("turns", "candidates")),
        "is_real": (torch.ones(2, 7).bool(), ("turns", "memory_tokens")),
    }
    inputs |= cache("memory", 7) | cache("past", 5)
    return trace_function(step, t5, inputs, ["best", *_layer_names(t5, "present")])


@torch.no_grad()
def _vector_tables(task: DstTask, t5: T5) -> dict[str, Tensor]:
    """The input vectors of the vocabulary, the slots and doubts. Output vectors are there only where they differ."""
    tokens = range(max(t5.vocabulary_size, task.generator.search.marks[-1] + 1))
    tables = {"input": task.generator.vectors(tokens)}
    if (doubt_vectors := task.generator.doubt_vectors()) is not None:
        tables["doubts"] = doubt_vectors
    outputs = t5.model.get_output_embeddings().weight[: t5.vocabulary_size].detach()
    return tables if torch.equal(outputs, tables["input"][: len(outputs)]) else tables | {"output": outputs}


def _layer_names(t5: T5, kind: str) -> list[str]:
    return [f"{kind}.{depth}.{part}" for depth in range(len(t5.model.decoder.block)) for part in KeysValues._fields]


def _in_pairs(tensors: Sequence[Tensor]) -> list[KeysValues]:
    pairs: Iterable[tuple[Tensor, Tensor]] = zip(tensors[::2], tensors[1::2], strict=True)
    return [KeysValues(*pair) for pair in pairs]
