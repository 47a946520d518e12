"""Tasks whose predictions come from a torch-free predictor, and the runtime that feeds it from torch."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
import torch
from torch import Tensor, nn

from arnlu import registry
from arnlu.ops import padding
from arnlu.ops.hardware import batch_factor, computing, dtype_for, halving, to_device
from arnlu.protocols import Encoder
from arnlu.records import Record, Row
from arnlu.tasks.base import Task
from arnlu.tasks.inputs import Input
from arnlu.tasks.runtime import Floats, Head, Item, NetworkPredictor, Result, Runtime
from arnlu.tasks.settings import Precision, checked_setting
from arnlu.tokenization.batches import map_batched

ExampleInput = tuple[Tensor, tuple[str, ...]]
"""A tensor, and the names of its leading axes, whose sizes vary."""


class HeadSpec(NamedTuple):
    """A head, with all that is needed to trace it."""

    function: Callable[..., Tensor]
    module: nn.Module  # which holds its weights
    inputs: Mapping[str, ExampleInput]
    output: str


def example_states(axis: str, count: int, dim: int) -> ExampleInput:
    return torch.zeros(count, dim), (axis,)


def sentence_vectors(encoder: Encoder, inputs: Sequence[Input]) -> Tensor:
    batch = encoder.prepare(inputs)
    if hasattr(encoder, "pool"):
        pooled: Tensor = encoder.pool(batch)
        return pooled
    states, mask = encoder(batch)
    weights = mask.unsqueeze(-1).float()
    return (states * weights).sum(1) / weights.sum(1).clamp(min=1)


class NetworkTask(Task):
    """A task that leaves predicting to a `NetworkPredictor`. If it reads text, it can be exported."""

    predictor_name: ClassVar[str]
    """As the hook `arnlu_predictors` offers it. An export is run with the same one."""

    def __init__(self, encoder: Encoder, settings: Any, schema: Record) -> None:
        super().__init__(encoder, settings, schema)
        self.settings, self.schema = settings, schema
        self.runtime = TorchRuntime(self)

    @cached_property
    def predictor(self) -> NetworkPredictor:
        predictor_class: type[NetworkPredictor] = registry.find("predictor", self.predictor_name)
        return predictor_class(self.runtime, msgspec.to_builtins(self.settings), self.schema)

    @property
    def adjustable(self) -> tuple[str, ...]:  # type: ignore[override]
        return *self.predictor.adjustable, "precision"

    def heads(self) -> dict[str, HeadSpec]:
        return {}

    def tables(self) -> dict[str, Tensor]:
        return {}

    def train(self, mode: bool = True) -> Self:
        self.runtime.forget_tables()
        return super().train(mode)

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self.predictor.predict(rows)

    @contextmanager
    def predicting_in(self, precision: Precision) -> Iterator[None]:
        usual, self.runtime.precision = self.runtime.precision, precision
        try:
            yield
        finally:
            self.runtime.precision = usual

    def knows(self, label: str) -> bool:
        return self.predictor.knows(label)

    def kept_text(self) -> list[str]:
        return self.predictor.kept_text()

    def adjust(self, key: str, value: Any) -> None:
        if key == "precision":
            self.runtime.precision = checked_setting(key, value, Precision)
        else:
            self.predictor.adjust(key, value)


class TorchRuntime:
    take = staticmethod(padding.take)
    segment_means = staticmethod(padding.segment_means)

    def __init__(self, task: NetworkTask) -> None:
        self.task = task
        self.precision: Precision = "auto"
        self._tables: dict[str, Floats] | None = None

    @property
    def encoder(self) -> Encoder:
        return self.task.encoder

    @property
    def device(self) -> torch.device:
        return next(self.task.parameters()).device

    def sentence_vectors(self, inputs: Sequence[Input]) -> Tensor:
        return sentence_vectors(self.encoder, inputs)

    def heads(self) -> dict[str, Head]:
        with torch.autocast(self.device.type, enabled=False):
            return {name: partial(self._call, head.function) for name, head in self.task.heads().items()}

    def tables(self) -> dict[str, Floats]:
        if self._tables is None:
            self._tables = {name: table.detach().cpu().numpy() for name, table in self.task.tables().items()}
        return self._tables

    def forget_tables(self) -> None:
        """Training is about to change them, or has."""
        self._tables = None

    def map_batched(
        self,
        work: Callable[[Runtime, Sequence[Item]], Iterable[Result]],
        items: Sequence[Item],
        size: Callable[[Item], float],
        limit: float,
    ) -> list[Result]:
        def run_all(batches: Sequence[Sequence[Item]]) -> list[list[Result]]:
            return [halving(partial(work, self), batch) for batch in batches]

        with self._inference():
            return map_batched(run_all, items, size, limit * batch_factor(self.device))

    @contextmanager
    def _inference(self) -> Iterator[None]:
        """On the CPU, fp32 by default: the same rows then get the same answers on every processor."""
        device = self.device
        precision = "fp32" if self.precision == "auto" and device.type == "cpu" else self.precision
        dtype = dtype_for(precision, device, fp16_is_safe=self.task.fp16_is_safe())
        # In inference mode, autocast would convert the weights anew at each use.
        with torch.inference_mode() if dtype == torch.float32 else torch.no_grad(), computing(device, dtype):
            yield

    def _call(self, head: Callable[..., Tensor], *inputs: Any) -> Floats:
        """Heads are small, and their scores are compared with thresholds, so they run in fp32."""
        device = self.device
        with torch.autocast(device.type, enabled=False):
            return head(*(to_device(given, device) for given in inputs)).cpu().numpy()
