"""What a task's predictor needs from whatever runs the network: torch, or ONNX Runtime."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from arnlu.records import Record
from arnlu.records.hypotheses import Hypotheses
from arnlu.tasks.inputs import Input, size_of
from arnlu.tasks.predictor import Predictor
from arnlu.tokenization.reader import WindowReader
from arnlu.tokenization.tokens import Indices, Window

Item = TypeVar("Item")
Result = TypeVar("Result")

Floats = NDArray[np.float32]
Head = Callable[..., Floats]
"""From the runtime's states, or arrays, to an array on the host."""

_BATCH_CHARACTERS = 8000
_SPECIAL_CHARACTERS = 10  # what the special tokens count as, which even an empty text has


class Runtime(Protocol):
    """States stay in the runtime's own form, as tensors on a device or as arrays, until a head reads them."""

    @property
    def encoder(self) -> Any: ...

    def sentence_vectors(self, inputs: Sequence[Any]) -> Any:
        """One vector for each text or clip."""

    def take(self, values: Any, indices: Indices) -> Any: ...

    def segment_means(self, values: Any, bounds: Indices) -> Any: ...

    def heads(self) -> Mapping[str, Head]:
        """The layers on top of the encoder, by name."""

    def tables(self) -> Mapping[str, Floats]:
        """Large tables that are only looked up, by name."""

    def map_batched(
        self,
        work: Callable[["Runtime", Sequence[Item]], Iterable[Result]],
        items: Sequence[Item],
        size: Callable[[Item], float],
        limit: float,
    ) -> list[Result]:
        """A result for each item. `limit` suits a CPU. `work` must use the runtime that it is given with each batch."""


class NetworkPredictor(Predictor):
    """A task's predictor. It never imports torch, so a model and its export answer with the same code."""

    reads_tokens = False
    """Whether it reads every token's state, and not sentence vectors. An export's encoder gives one or the other."""

    def __init__(self, runtime: Runtime, settings: Record, schema: Record) -> None:
        self.runtime, self.settings, self.schema = runtime, dict(settings), schema

    def windows(self, encoder: WindowReader[Any], texts: Sequence[str]) -> list[Window]:
        """What the encoder is given for these texts. Quantising measures its values on them."""
        return list(chain.from_iterable(encoder.windower(texts)))

    def answer_distinct(
        self, answer: Callable[[Runtime, Sequence[Any]], Iterable[Record]], inputs: Sequence[Input | Hypotheses]
    ) -> list[Record]:
        """Each input's own copy of its answer. Inputs that are equal are read once."""
        distinct = list(dict.fromkeys(inputs))
        results = self.runtime.map_batched(answer, distinct, _padded_size, _BATCH_CHARACTERS)
        answers = dict(zip(distinct, results, strict=True))
        return [_copy(answers[given]) for given in inputs]


def _padded_size(given: Input | Hypotheses) -> int:
    return size_of(given) + _SPECIAL_CHARACTERS


def _copy(answer: Record) -> Record:
    return {key: list(map(dict, value)) if isinstance(value, list) else value for key, value in answer.items()}
