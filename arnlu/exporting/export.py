"""`arnlu.export`: from a model folder to one that runs without torch, checked before it takes its place."""

import os
import random
import tempfile
from collections.abc import Sequence
from importlib.resources import files
from itertools import chain, islice
from pathlib import Path

import msgspec
from safetensors.numpy import save_file
from tokenizers import Tokenizer

from arnlu.encoders.text import TextEncoder
from arnlu.errors import ModelError, SettingsError
from arnlu.exporting.agreement import Agreement, compare
from arnlu.exporting.quantising import quantise, save
from arnlu.exporting.tracing import encoder_graph, head_graphs
from arnlu.models.manifest import Manifest, read_manifest, write_manifest
from arnlu.models.model import Model, load
from arnlu.models.onnx import SPELLING, TOKENIZER, Contents, passes
from arnlu.models.weights import load_task
from arnlu.records import Row, Source, no_rows, read_rows
from arnlu.records.files import FilePath
from arnlu.tasks.intent.task import IntentTask
from arnlu.tasks.joint import JointTask
from arnlu.tasks.ner.task import NerTask
from arnlu.tokenization.tokens import Window
from arnlu.tokenization.words import tokenise, windows

_MEASURED_TOKENS = 8000
_EXAMPLE_ROWS = 40
_LEAST_AGREEMENT = {"fp32": 0.99, "int8": 0.95}


def export(
    model: Model | FilePath,
    out: FilePath,
    *,
    int8: bool = False,
    check: Source | None = None,
    min_agreement: float | None = None,
) -> Agreement:
    """Write an intent, entity or joint model to the folder `out` as ONNX, which `arnlu.load` opens without torch.

    The export must answer as the model does on a share `min_agreement` of the rows `check`, or nothing is written.
    `int8` needs such rows, since it measures the encoder's values on some of them.
    """
    source, out, precision = (
        Path(model.folder if isinstance(model, Model) else model),
        Path(out),
        ("fp32", "int8")[int8],
    )
    least = _LEAST_AGREEMENT[precision] if min_agreement is None else min_agreement
    if not 0 <= least <= 1:
        raise SettingsError(f"The least agreement must be from 0 to 1, not {least}.")
    if int8 and check is None:
        raise SettingsError(
            "--int8 needs --check ROWS: a few hundred rows or more, like those that the model will read."
        )
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise ModelError(f"{out} is not an empty folder.\nChoose another, or delete it first.")
    manifest, task = read_manifest(source), load_task(source)
    if type(task) not in (IntentTask, NerTask, JointTask) or not isinstance(task, IntentTask | NerTask):
        raise ModelError(
            f"{source} holds a model of --task {manifest.task}.\nOnly intent, ner and joint models export."
        )
    encoder = task.encoder
    if not isinstance(encoder, TextEncoder) or not hasattr(encoder.tokenizer, "backend_tokenizer"):
        raise ModelError(
            f'The encoder "{manifest.encoder}" cannot be exported: its input cannot be prepared without it.\n'
            "That takes a built-in text encoder, or hf:SOURCE with a tokenizer.json."
        )
    rows = _example_rows() if check is None else list(read_rows(check))
    if check is not None and not rows:
        raise no_rows(check)
    texts = list(dict.fromkeys(row.model_input() for row in rows))

    try:
        out.resolve().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", ".", out.resolve().parent) as scratch:
            (folder := Path(scratch) / "export").mkdir()
            graph = encoder_graph(encoder, every_token=isinstance(task, NerTask))
            if int8:
                quantise(graph, (ids for _, ids in passes(_sample(task, encoder, texts))), Path(scratch))
            save(graph, folder / "encoder.onnx")
            contents = Contents(precision, encoder.windower.framing, _write_the_rest(task, encoder, folder))
            manifest = msgspec.structs.replace(manifest, task_settings=msgspec.to_builtins(_settings(task)))
            _describe(folder, manifest, contents)
            agreement = compare(task, load(folder).task, rows, scored=check is not None)
            if agreement.share < least:
                remedy = "Leave out --int8, or lower --min-agreement." if int8 else "Use the model as it is."
                raise ModelError(f"{agreement}\nThat is under {least:.1%}, so nothing was written. {remedy}")
            _describe(folder, manifest, msgspec.structs.replace(contents, check=msgspec.to_builtins(agreement)))
            os.replace(folder, out.resolve())  # noqa: PTH105
    except OSError as error:
        raise ModelError(f"Cannot write to {out}: {error.strerror}.") from None
    return agreement


def _settings(task: IntentTask | NerTask) -> object:
    """With those that an older folder lacks, since an export has no defaults."""
    return task.settings if isinstance(task, NerTask) else task.intent.settings


def _describe(folder: Path, manifest: Manifest, contents: Contents) -> None:
    write_manifest(folder, msgspec.structs.replace(manifest, export=msgspec.to_builtins(contents)))


def _write_the_rest(task: IntentTask | NerTask, encoder: TextEncoder, folder: Path) -> list[str]:
    tokenizer = Tokenizer.from_str(encoder.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.save(str(folder / TOKENIZER))
    parts = []
    for name, graph in head_graphs(task):
        save(graph, folder / f"{name}.onnx", whole=True)
        parts.append(name)
    if isinstance(task, IntentTask | JointTask) and task.intent.spelling:
        save_file({"table": task.intent.spelling.table.weight.detach().numpy()}, folder / SPELLING)
        parts.append("spelling")
    return parts


def _example_rows() -> list[Row]:
    """Some of the demo's texts, an empty one, and one of many windows."""
    texts = [row.model_input() for row in islice(read_rows(str(files("arnlu") / "demo/train.jsonl")), 0, None, 3)]
    return list(read_rows({"text": text} for text in (*texts[:_EXAMPLE_ROWS], "", " ".join(texts))))


def _sample(task: IntentTask | NerTask, encoder: TextEncoder, texts: Sequence[str]) -> list[Window]:
    """Windows as the model reads them, from half of the texts at most, so that the check has some new ones."""
    chosen = random.Random(0).sample(texts, min((len(texts) + 1) // 2, _MEASURED_TOKENS // 4))
    if isinstance(task, NerTask):
        size = min(task.settings.window, encoder.room)
        ids = (each.ids for each in tokenise(encoder, chosen, as_written=task.settings.as_written))
        every = [encoder.windower.framed(own[at.start : at.stop]) for own in ids for at, _ in windows(len(own), size)]
    else:
        every = list(chain.from_iterable(encoder.windower(chosen)))
    return every[: max(1, len(every) * _MEASURED_TOKENS // sum(map(len, every)))]
