"""Runs an exported folder on ONNX Runtime, under the same predictor as the torch model's."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from arnlu import registry
from arnlu.models.manifest import Manifest, damaged, verify_checksums
from arnlu.models.onnx_graph import Graph, equal_length_groups
from arnlu.models.onnx_tracker import ExportedVocabulary, OnnxWriter, TrackerTables, WriterTokens, write
from arnlu.parallel.threads import map_in_order, thread_count
from arnlu.records import Record
from arnlu.tasks.dst.predictor import StatePredictor
from arnlu.tasks.runtime import Floats, Head, Item, NetworkPredictor, Result, Runtime
from arnlu.tokenization.batches import map_batched
from arnlu.tokenization.lattices import has_lattices, layout_of
from arnlu.tokenization.reader import WindowReader
from arnlu.tokenization.tokens import Framing, Indices, Window, Windower

TOKENIZER = "tokenizer.json"


class Contents(msgspec.Struct, frozen=True):
    """A manifest's `export`."""

    precision: str
    framing: Framing
    parts: list[str]  # besides the encoder: each head, as NAME.onnx, and each table, as NAME.safetensors
    check: Record = {}
    predictor: str | None = None  # by default, that of the task's name
    writer: WriterTokens | None = None  # only a tracker has one


def equal_length_passes(windows: Sequence[Window]) -> Iterator[tuple[list[int], Indices]]:
    """Windows of one length, and their indices."""
    for indices in equal_length_groups(windows):
        yield indices, np.array([windows[index] for index in indices], np.int64)


class OnnxEncoder(WindowReader[Floats]):
    """The graph gives either a vector for each window or every token's state, whichever its predictor reads."""

    def __init__(self, graph: Graph, windower: Windower) -> None:
        self._graph, self.windower = graph, windower
        self.reads_lattices = "attention_bias" in graph.optional_names

    def window_vectors(self, windows: Sequence[Window]) -> Floats:
        return np.array(self._run(windows))

    def token_states(self, windows: Sequence[Window]) -> Floats:
        return np.concatenate(self._run(windows))

    @staticmethod
    def take(values: Floats, indices: Indices) -> Floats:
        return values[indices]

    @staticmethod
    def segment_means(values: Floats, bounds: Indices, weights: Floats | None = None) -> Floats:
        if len(bounds) > len(values):
            return values
        if weights is not None:
            totals = np.add.reduceat(weights, bounds[:-1])[:, None]
            return (np.add.reduceat(values * weights[:, None], bounds[:-1]) / totals).astype(np.float32)
        return (np.add.reduceat(values, bounds[:-1]) / np.diff(bounds)[:, None]).astype(np.float32)

    def _run(self, windows: Sequence[Window]) -> list[Floats]:
        outputs: dict[int, Floats] = {}
        for indices, ids in equal_length_passes(windows):
            optional = {}
            if has_lattices(batch := [windows[index] for index in indices]):
                positions, bias = layout_of(batch)
                optional = {"position_shifts": positions - np.arange(ids.shape[1]), "attention_bias": bias}
            outputs.update(zip(indices, self._graph(ids, **optional), strict=True))
        return [outputs[index] for index in range(len(windows))]


class OnnxRuntime:
    """One batch is quickest with all the threads on it, and many batches with a thread each."""

    take = staticmethod(OnnxEncoder.take)
    segment_means = staticmethod(OnnxEncoder.segment_means)

    def __init__(self, encoder: Any, heads: dict[str, Head], tables: dict[str, Floats]) -> None:
        """`encoder` is an `OnnxEncoder`, or a tracker's `OnnxWriter`."""
        self.encoder, self._heads, self._tables = encoder, heads, tables
        self._threads, self._single_threaded = 1, self

    def with_threads(self, threads: int, encoder: Any) -> "OnnxRuntime":
        """`encoder` runs on that many threads, and this runtime's on one."""
        runtime = OnnxRuntime(encoder, self._heads, self._tables)
        runtime._threads, runtime._single_threaded = threads, self
        return runtime

    def sentence_vectors(self, inputs: Sequence[str]) -> Floats:
        vectors: Floats = self.encoder.pool(self.encoder.windower(inputs))
        return vectors

    def heads(self) -> dict[str, Head]:
        return self._heads

    def tables(self) -> dict[str, Floats]:
        return self._tables

    def map_batched(
        self,
        work: Callable[[Runtime, Sequence[Item]], Iterable[Result]],
        items: Sequence[Item],
        size: Callable[[Item], float],
        limit: float,
    ) -> list[Result]:
        def run_all(batches: Sequence[Sequence[Item]]) -> Iterable[Iterable[Result]]:
            runtime = self._single_threaded if len(batches) > 1 else self
            return map_in_order(lambda batch: list(work(runtime, batch)), batches, self._threads)

        return map_batched(run_all, items, size, limit)


def load_export(folder: Path, manifest: Manifest) -> NetworkPredictor:
    verify_checksums(folder, manifest)
    try:
        contents = msgspec.convert(manifest.export, Contents)
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        windower = Windower(partial(_token_ids, tokenizer), contents.framing)
        if contents.writer:
            return _tracker(folder, manifest, ExportedVocabulary(tokenizer, windower, contents.writer))
        runtime = _runtime(folder, contents, windower)
    except Exception as error:  # ONNX Runtime, tokenizers and safetensors share no base class
        raise damaged(folder, error) from None
    name = contents.predictor or manifest.task
    registry.offer("predictor", name, manifest.distributions)
    predictor: NetworkPredictor = registry.find("predictor", name)(runtime, manifest.task_settings, manifest.schema)
    return predictor


def _runtime(folder: Path, contents: Contents, windower: Windower) -> OnnxRuntime:
    heads: dict[str, Head] = {}
    tables = {}
    for name in contents.parts:
        if (table := folder / f"{name}.safetensors").is_file():
            tables[name] = load_file(table)["table"]
        else:
            heads[name] = Graph(folder / f"{name}.onnx")
    return _threaded(lambda threads: OnnxEncoder(Graph(folder / "encoder.onnx", threads), windower), heads, tables)


def _tracker(folder: Path, manifest: Manifest, vocabulary: ExportedVocabulary) -> StatePredictor:
    tables = TrackerTables(folder, manifest, vocabulary)
    runtime = _threaded(partial(OnnxWriter, folder, tables), {}, {})
    return StatePredictor(runtime, manifest.task_settings, manifest.schema, tables.codec, write)


def _threaded(encoder_on: Callable[[int], Any], heads: dict[str, Head], tables: dict[str, Floats]) -> OnnxRuntime:
    """`encoder_on` opens the encoder for a number of threads."""
    asked = os.environ.get("OMP_NUM_THREADS", "")  # as torch does; Ray sets it for its workers
    threads = thread_count(int(asked) if asked.isdecimal() and int(asked) else None)
    runtime = OnnxRuntime(encoder_on(1), heads, tables)
    return runtime if threads == 1 else runtime.with_threads(threads, encoder_on(threads))


def _token_ids(tokenizer: Tokenizer, texts: list[str]) -> list[Window]:
    return [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
