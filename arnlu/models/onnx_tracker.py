"""An exported tracker's network. The codec, the search and the predictor are those of the model in torch."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from arnlu.models.manifest import Manifest
from arnlu.models.onnx_graph import Graph, equal_length_groups
from arnlu.tasks.dst.codec import Codec, TurnInput
from arnlu.tasks.dst.doubts import doubt_features
from arnlu.tasks.dst.grammar import Decoded
from arnlu.tasks.dst.search import Candidates, StateSearch
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.runtime import Floats, Runtime
from arnlu.tokenization.tokens import Indices, Windower

ENCODER, DECODER, VECTORS = "encoder.onnx", "decoder.onnx", "vectors.safetensors"

# Attention then sums in the same order whatever else is in the batch, and int8 has no last digits to magnify.
_MEMORY_ROUNDING = 16


class WriterTokens(msgspec.Struct, frozen=True):
    """What the manifest says of the tracker's vocabulary."""

    vocabulary_size: int
    start_token: int
    end_token: int


class ExportedVocabulary:
    """`arnlu.tasks.dst.vocabulary.Vocabulary`."""

    def __init__(self, tokenizer: Tokenizer, windower: Windower, tokens: WriterTokens) -> None:
        self._tokenizer, self._windower = tokenizer, windower
        self.vocabulary_size = tokens.vocabulary_size
        self.start_token, self.end_token = tokens.start_token, tokens.end_token

    def word_ids(self, words: Sequence[str]) -> Sequence[Sequence[int]]:
        return self._windower.word_ids(words)

    def text_of(self, ids: Sequence[int]) -> str:
        text: str = self._tokenizer.decode(list(ids), skip_special_tokens=False)
        return text


class TrackerTables:
    """All of an exported tracker but its graphs, which are opened once for each number of threads."""

    def __init__(self, folder: Path, manifest: Manifest, vocabulary: ExportedVocabulary) -> None:
        self.codec = Codec(vocabulary, msgspec.convert(manifest.task_settings, DstSettings), manifest.schema)
        self.search = StateSearch(vocabulary, self.codec)
        tables = load_file(folder / VECTORS)
        self._input_vectors = tables["input"]
        self._output_vectors = tables.get("output", self._input_vectors)  # T5 has one table, and Flan-T5 two
        self._doubt_vectors = tables.get("doubts")

    def input_vectors(self, tokens: Sequence[int]) -> Floats:
        return self._input_vectors.take(tokens, 0).astype(np.float32, copy=False)

    def output_vectors(self, tokens: Sequence[int]) -> Floats:
        return self._output_vectors.take(tokens, 0).astype(np.float32, copy=False)

    def turn_vectors(self, turn: TurnInput) -> Floats:
        """As `Generator.input_vectors` gives them."""
        vectors = self.input_vectors(turn.source)
        if turn.weights and self._doubt_vectors is not None:
            vectors += doubt_features(turn.weights) @ self._doubt_vectors.astype(np.float32)
        return vectors


class OnnxWriter:
    """The encoder's graph gives what the decoder attends to, and the decoder's graph takes one step."""

    def __init__(self, folder: Path, tables: TrackerTables, threads: int) -> None:
        self._encoder, self._decoder = Graph(folder / ENCODER, threads), Graph(folder / DECODER, threads)
        self._tables = tables

    def write(self, inputs: Sequence[TurnInput], least_odds: float) -> list[Decoded]:
        sources = [turn.source for turn in inputs]
        lengths = list(map(len, sources))
        start = partial(_OnnxDecoder, self._decoder, self._tables, self._memory(inputs), lengths)
        return self._tables.search(start, sources, lengths, least_odds)

    def _memory(self, inputs: Sequence[TurnInput]) -> Floats:
        """Each layer's keys and values, padded, as (2 * layers, inputs, heads, length, head_dim)."""
        sources = [turn.source for turn in inputs]
        padded_length = -(-max(map(len, sources)) // _MEMORY_ROUNDING) * _MEMORY_ROUNDING
        memory: Floats | None = None
        for indices in equal_length_groups(sources):
            parts = self._encoder.all_outputs(np.stack([self._tables.turn_vectors(inputs[index]) for index in indices]))
            _, heads, length, head_dim = parts[0].shape
            if memory is None:
                memory = np.zeros((len(parts), len(inputs), heads, padded_length, head_dim), np.float32)
            for padded, part in zip(memory, parts, strict=True):
                padded[indices, :, :length] = part
        assert memory is not None
        return memory


class _OnnxDecoder:
    """`arnlu.tasks.dst.search.Decoder`. The known tokens' vectors and the marks' are in the graph."""

    def __init__(
        self, graph: Graph, tables: TrackerTables, memory: Floats, lengths: Sequence[int], candidates: Candidates
    ) -> None:
        self._graph, self._tables = graph, tables
        self._copied, self._is_barred = tables.output_vectors(candidates.copied), candidates.is_barred
        self._is_real = np.arange(memory.shape[3]) < np.array(lengths)[:, None]
        self._memory = list(memory)
        self._past = [part[:, :, :0] for part in self._memory]

    def step(self, tokens: Sequence[int]) -> list[list[float]]:
        given = self._tables.input_vectors(tokens), self._copied, self._is_barred, self._is_real
        best, *self._past = self._graph.all_outputs(*given, *self._memory, *self._past)
        rows: list[list[float]] = best.tolist()
        return rows

    def keep(self, indices: Indices) -> None:
        self._is_barred, self._is_real = self._is_barred[indices], self._is_real[indices]
        self._memory = [part[indices] for part in self._memory]
        self._past = [part[indices] for part in self._past]


def write(runtime: Runtime, inputs: Sequence[TurnInput], least_odds: float) -> list[tuple[Decoded, Floats | None]]:
    """`arnlu.tasks.dst.predictor.Write`, for a runtime whose encoder is an `OnnxWriter`. It hears no sounds."""
    return [(decoded, None) for decoded in runtime.encoder.write(inputs, least_odds)]
