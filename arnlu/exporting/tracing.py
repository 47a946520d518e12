"""ONNX graphs, traced from the code that the torch model runs."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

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
    def read(grid: Tensor) -> Tensor:
        ids, packing = grid.flatten(), TracedPacking.like(grid)
        if every_token:
            return packing.padded(encoder.forward_pass.token_states(ids, packing))
        return encoder.forward_pass.window_vectors(ids, packing)

    example = torch.tensor([encoder.windower.framed([0] * min(5, encoder.room))] * 2)
    return trace(HeadSpec(read, encoder, {"input_ids": (example, ("windows", "tokens"))}, "states"))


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
