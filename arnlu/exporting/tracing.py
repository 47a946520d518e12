"""ONNX graphs, traced from the code that the torch model runs."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import onnx_ir
import torch
from torch import Tensor, nn

from arnlu.encoders.text import TextEncoder
from arnlu.encoders.tokens import Full
from arnlu.errors import ModelError, first_line
from arnlu.tasks.base import Task
from arnlu.tasks.intent.head import IntentHead
from arnlu.tasks.ner.task import NerTask

_OPSET = 23  # the first with Attention

Input = tuple[Tensor, tuple[str, ...]]  # an example, and the names of its leading axes, whose sizes vary


class _Call(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.owner, self.function = owner, (function,)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function[0](*inputs)


def encoder_graph(encoder: TextEncoder, *, every_token: bool) -> onnx_ir.Model:
    def read(ids: Tensor) -> Tensor:
        batch = Full.of(ids)
        return batch.padded(encoder.token_states(batch)) if every_token else encoder.window_vectors(batch)

    example = torch.tensor([encoder.windower.framed([0] * min(5, encoder.room))] * 2)
    return _traced(encoder, read, "states", input_ids=(example, ("windows", "tokens")))


def head_graphs(task: Task) -> Iterator[tuple[str, onnx_ir.Model]]:
    def states(count: int, axis: str, size: int = task.encoder.dim) -> Input:
        return torch.zeros(count, size), (axis,)

    if isinstance(intent := getattr(task, "intent", None), IntentHead):
        spelling = {"spelling": states(2, "texts", len(intent.labels))} if intent.spelling else {}
        yield "intent", _traced(intent, intent, "chances", vectors=states(2, "texts"), **spelling)
    if isinstance(task, NerTask):
        with torch.no_grad():
            tags, spans = task.heads()
        if tags and task.tagger:
            yield "tags", _traced(task.tagger, tags, "log_chances", first=states(3, "words"))
        if spans and task.binder:
            inputs = {"first": states(3, "words"), "last": states(3, "words"), "summaries": states(2, "windows")}
            inputs |= {name: (torch.zeros(5, dtype=torch.long), ("spans",)) for name in ("starts", "ends", "windows")}
            yield "spans", _traced(task.binder, spans, "chances", **inputs)


def _traced(owner: nn.Module, function: Callable[..., Tensor], output: str, **inputs: Input) -> onnx_ir.Model:
    examples, axes = zip(*inputs.values(), strict=True)
    shapes = (tuple(dict(enumerate(own)) for own in axes),)
    try:
        with _quietly(), torch.no_grad():
            program: Any = torch.onnx.export(
                _Call(owner, function).eval(),
                examples,
                input_names=list(inputs),
                output_names=[output],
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
