"""ONNX graphs, traced from the code that the torch model runs."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import onnx_ir
import torch
from torch import Tensor, nn

from arnlu.encoders.packing import TracedPacking
from arnlu.encoders.text import TextEncoder
from arnlu.errors import ModelError, first_line
from arnlu.tasks.torch_runtime import HeadSpec

_OPSET = 23  # the first with Attention


class _Call(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.owner = owner
        self.function = partial(function)  # or a function that is a module would be registered twice

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def encoder_graph(encoder: TextEncoder, *, every_token: bool) -> onnx_ir.Model:
    """It reads `input_ids`. If the encoder reads lattices, two further inputs are optional."""

    def read(grid: Tensor, *layout: Tensor) -> Tensor:
        ids, packing = grid.flatten(), TracedPacking.like(grid, *layout)
        if every_token:
            return packing.padded(encoder.forward_pass.token_states(ids, packing))
        return encoder.forward_pass.window_vectors(ids, packing)

    example = torch.tensor([encoder.windower.framed([0] * min(5, encoder.room))] * 2)
    inputs: dict[str, tuple[Tensor, tuple[str | None, ...]]] = {"input_ids": (example, ("windows", "tokens"))}
    if encoder.reads_lattices:
        count, length = example.shape
        inputs["position_shifts"] = torch.zeros_like(example), ("windows", "tokens")
        inputs["attention_bias"] = torch.zeros(count, length, length), ("windows", "tokens", "tokens")
    model = trace_function(read, encoder, inputs, ["states"])
    for index in range(1, len(inputs)):
        _make_optional(model.graph, index)
    return model


def _make_optional(graph: onnx_ir.Graph, index: int) -> None:
    """An input that has an initializer may be left out. This one is a single zero, expanded to fit `input_ids`."""
    traced = graph.inputs[index]
    assert traced.shape is not None
    assert traced.dtype is not None
    name, rank = traced.name, len(traced.shape)
    given = onnx_ir.val(name, traced.dtype, [f"{name}_{axis}" for axis in range(rank)])
    given.const_value = onnx_ir.tensor(np.zeros((1,) * rank, traced.dtype.numpy()), name=name)
    axes = onnx_ir.node("Constant", [], {"value_ints": [0] + [1] * (rank - 1)})
    ids_shape = onnx_ir.node("Shape", [graph.inputs[0]])
    shape = onnx_ir.node("Gather", [ids_shape.outputs[0], axes.outputs[0]])
    expanded = onnx_ir.node("Expand", [given, shape.outputs[0]])
    nodes = [axes, ids_shape, shape, expanded]
    for node in nodes:
        node.name = node.outputs[0].name = f"{name}.{node.op_type}"
    graph.insert_before(graph[0], nodes)
    traced.replace_all_uses_with(expanded.outputs[0])
    graph.inputs[index] = given
    graph.register_initializer(given)


def trace(head: HeadSpec) -> onnx_ir.Model:
    return trace_function(head.function, head.module, head.inputs, [head.output])


def trace_function(
    function: Callable[..., Any],
    owner: nn.Module,
    inputs: Mapping[str, tuple[Tensor, tuple[str | None, ...]]],
    outputs: Sequence[str],
) -> onnx_ir.Model:
    """`owner` holds the weights. Each input has an example, and a name for each leading axis whose size varies."""
    examples, axes = zip(*inputs.values(), strict=True)
    shapes = (tuple({axis: name for axis, name in enumerate(names) if name} for names in axes),)
    try:
        with _quietly(), torch.no_grad():
            program: Any = torch.onnx.export(
                _Call(owner, function).eval(),
                examples,
                input_names=list(inputs),
                output_names=list(outputs),
                dynamic_shapes=shapes,
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise ModelError(f"torch cannot write this model as ONNX: {first_line(error.__cause__ or error)}") from error
    model: onnx_ir.Model = program.model
    for node in model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this installation
    return model


@contextmanager
def _quietly() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
