"""Runs an exported folder on ONNX Runtime. Tokens, windows and answers come from the code that torch models use."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from arnlu.models.manifest import Manifest, damaged
from arnlu.parallel.threads import map_in_order, thread_count
from arnlu.records import Record, Row
from arnlu.tasks.intent.decoding import gram_buckets, intent_answers, spelt
from arnlu.tasks.ner.decoding import EntityFinder, checked_threshold
from arnlu.tasks.predictor import Predictor
from arnlu.tokenization.batches import bounded_batches, in_order
from arnlu.tokenization.tokens import Framing, Indices, Window, Windower
from arnlu.tokenization.words import read_words, tokenise

Floats = NDArray[np.float32]

TOKENIZER = "tokenizer.json"
SPELLING = "spelling.safetensors"

_BATCH_CHARACTERS = 8000
_PASS_TOKENS = 256  # a pass's activations then stay in the processor's cache


class Contents(msgspec.Struct, frozen=True):
    """A manifest's `export`."""

    precision: str
    framing: Framing
    parts: list[str]  # besides the encoder: "intent", "spelling", "tags", "spans"
    check: Record = {}


class Graph:
    """One ONNX file, as a function of arrays."""

    def __init__(self, path: Path, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.add_session_config_entry("session.force_spinning_stop", "1")  # between runs, the cores are not ours
        self.session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        self._names = [each.name for each in self.session.get_inputs()]

    def __call__(self, *inputs: NDArray[Any]) -> Floats:
        output: Floats = self.session.run(None, dict(zip(self._names, inputs, strict=True)))[0]
        return output


def passes(windows: Sequence[Window]) -> Iterator[tuple[list[int], Indices]]:
    """Windows of one length, and their places. With no padding, a window's states do not depend on the others."""
    by_length = defaultdict(list)
    for place, window in enumerate(windows):
        by_length[len(window)].append(place)
    for length, places in by_length.items():
        count = -(-len(places) // max(1, _PASS_TOKENS // length))
        for own in (places[start::count] for start in range(count)):
            yield own, np.array([windows[place] for place in own], np.int64)


class _Encoder:
    """For an intent model, the graph gives a vector a window. For the others, it gives every token's state."""

    def __init__(self, graph: Graph, windower: Windower) -> None:
        self._graph, self.windower = graph, windower
        self.room, self.word_ids = windower.framing.room, windower.word_ids

    def pool(self, texts: Sequence[str]) -> Floats:
        windows = self.windower(texts)
        return _means(np.array(self._run(list(chain.from_iterable(windows)))), np.cumsum([0, *map(len, windows)]))

    def read(self, windows: Sequence[Sequence[int]]) -> tuple[Any, Any]:
        states = np.concatenate(self._run(list(map(self.windower.framed, windows))))
        starts, own = self.windower.own_tokens(windows)
        has_summary = self.windower.framing.before
        return states[starts] if has_summary else _means(states, np.append(starts, len(states))), states[own]

    def _run(self, windows: Sequence[Window]) -> list[Floats]:
        outputs: dict[int, Floats] = {}
        for places, ids in passes(windows):
            outputs.update(zip(places, self._graph(ids), strict=True))
        return [outputs[place] for place in range(len(windows))]


def _token_ids(tokenizer: Tokenizer, texts: list[str]) -> list[Window]:
    return [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]


def _means(vectors: Floats, bounds: Indices) -> Floats:
    if len(bounds) > len(vectors):
        return vectors
    return (np.add.reduceat(vectors, bounds[:-1]) / np.diff(bounds)[:, None]).astype(np.float32)


class ExportedTask(Predictor):
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._settings, self._schema = manifest.task_settings, manifest.schema
        asked = os.environ.get("OMP_NUM_THREADS", "")  # as torch does; Ray sets it for its workers
        self._threads = thread_count(int(asked) if asked.isdecimal() and int(asked) else None)
        try:
            contents = msgspec.convert(manifest.export, Contents)
            windower = Windower(partial(_token_ids, Tokenizer.from_file(str(folder / TOKENIZER))), contents.framing)
            # One batch is quickest with all the threads on it, and many with a thread each.
            self._encoders = {
                threads: _Encoder(Graph(folder / "encoder.onnx", threads), windower) for threads in {1, self._threads}
            }
            self._intent, tags, spans = (
                Graph(folder / f"{name}.onnx") if name in contents.parts else None
                for name in ("intent", "tags", "spans")
            )
            self._spelling = load_file(folder / SPELLING)["table"] if "spelling" in contents.parts else None
            self._finder = (
                EntityFinder(self._schema, self._settings["threshold"], tags, spans) if tags or spans else None
            )
            self._known = {*map(str, self._schema["labels"] if self._intent else ()), *self._schema.get("types", ())}
        except Exception as error:  # ONNX Runtime, tokenizers and safetensors share no base class
            raise damaged(folder, error) from None
        self.predicts = ("intent",) * bool(self._intent) + ("entities",) * bool(self._finder)

    def knows(self, label: str) -> bool:
        return label in self._known

    def adjust(self, key: str, value: Any) -> None:
        if key != "threshold" or not self._finder:
            return super().adjust(key, value)
        self._finder = self._finder._replace(threshold=checked_threshold(value))
        return None

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        texts = [row.model_input() for row in rows]
        batches = list(bounded_batches(dict.fromkeys(texts), lambda text: len(text) + 10, _BATCH_CHARACTERS))
        answer = partial(self._answers, self._encoders[1 if len(batches) > 1 else self._threads])
        return in_order(texts, zip(batches, map_in_order(answer, batches, self._threads), strict=True))

    def _answers(self, encoder: _Encoder, texts: Sequence[str]) -> list[Record]:
        if not self._finder:
            return self._intents(texts, encoder.pool(texts))
        as_written = self._settings["as_written"]
        sentences = tokenise(encoder, texts, as_written=as_written)
        words = read_words(encoder, sentences, self._settings["window"], np.ndarray.__getitem__)
        answers: Iterable[Record] = self._finder(texts, sentences, words)
        if self._intent:
            intents = self._intents(spelt(texts, as_written=as_written), _means(words.summaries, words.window_bounds))
            answers = map(dict.__or__, intents, answers)
        return list(answers)

    def _intents(self, texts: Sequence[str], vectors: Floats) -> list[Record]:
        assert self._intent
        if self._spelling is None:
            return intent_answers(self._intent(vectors), self._schema["labels"])
        rows, starts, norms = gram_buckets(texts, len(self._spelling))
        sums = np.array([self._spelling.take(own, 0).sum(0) for own in np.split(rows, starts[1:])])
        return intent_answers(self._intent(vectors, sums / norms), self._schema["labels"])
