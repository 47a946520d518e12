"""One ONNX file on ONNX Runtime, and how inputs are grouped for it."""

from collections.abc import Iterator, Sequence, Sized
from itertools import groupby
from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from arnlu.tasks.runtime import Floats
from arnlu.tokenization.batches import bounded_batches

_PASS_TOKENS = 256  # a pass's activations then stay in the processor's cache


class Graph:
    """One ONNX file, as a function of arrays."""

    def __init__(self, path: Path, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.add_session_config_entry("session.force_spinning_stop", "1")  # between runs, the cores are not ours
        self.session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        self._names = [graph_input.name for graph_input in self.session.get_inputs()]
        self.optional_names = [graph_input.name for graph_input in self.session.get_overridable_initializers()]

    def __call__(self, *inputs: NDArray[Any], **optional: NDArray[Any]) -> Floats:
        return self.all_outputs(*inputs, **optional)[0]

    def all_outputs(self, *inputs: NDArray[Any], **optional: NDArray[Any]) -> list[Floats]:
        outputs: list[Floats] = self.session.run(None, dict(zip(self._names, inputs, strict=True)) | optional)
        return outputs


def equal_length_groups(sequences: Sequence[Sized]) -> Iterator[list[int]]:
    """The indices of sequences that can be read in one pass. With no padding, none depends on the others."""

    def length(index: int) -> int:
        return len(sequences[index])

    for _, same_length in groupby(sorted(range(len(sequences)), key=length), length):
        yield from bounded_batches(same_length, length, _PASS_TOKENS, keep_order=True)
