"""`arnlu.export`: from a model folder to one that runs without torch, checked before it takes its place."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import msgspec
import torch
from safetensors.numpy import save_file
from tokenizers import Tokenizer

from arnlu import registry
from arnlu.encoders.internals.t5 import PackedT5
from arnlu.encoders.t5 import T5
from arnlu.encoders.text import TextEncoder
from arnlu.errors import ModelError, SettingsError
from arnlu.exporting.agreement import Agreement, compare
from arnlu.exporting.examples import example_rows
from arnlu.exporting.quantising import quantise, save
from arnlu.exporting.tracing import encoder_graph, trace
from arnlu.exporting.tracker import save_tracker
from arnlu.models.card import write_card
from arnlu.models.hub import model_folder
from arnlu.models.manifest import Manifest, read_manifest, write_manifest, write_postprocessing
from arnlu.models.model import Model, Options, load
from arnlu.models.onnx import TOKENIZER, Contents, equal_length_passes
from arnlu.models.weights import load_task
from arnlu.records import Row, Source, no_rows, read_rows
from arnlu.records.files import FilePath
from arnlu.records.scratch import scratch_folder
from arnlu.tasks.dst.task import DstTask
from arnlu.tasks.torch_runtime import NetworkTask
from arnlu.tokenization.tokens import Window

_MEASURED_TOKENS = 8000
_LEAST_AGREEMENT = {"fp32": 0.99, "int8": 0.95}


def export(
    model: Model | FilePath,
    out: FilePath,
    *,
    int8: bool = False,
    check: Source | None = None,
    min_agreement: float | None = None,
    language: str | None = None,
) -> Agreement:
    """Write a model that reads text to the folder `out` as ONNX, which `arnlu.load` opens without torch.

    The export must answer as the model does, or nothing is written.

    Args:
        model: A model, its folder or its hub id. A loaded model's settings and recogniser are saved with the export.
        out: A new or empty folder.
        int8: Do the network's matrix products in 8-bit integers. This needs `check`.
        check: Typical rows, on which the two are compared. By default, some made-up ones.
        min_agreement: The share of answers that must be the same. By default 0.99, or 0.95 for int8.
        language: A code such as "de", in place of the model's.

    Example:
        >>> print(arnlu.export("model", "fast", int8=True, check="test.jsonl"))
    """
    out, precision = Path(out), "int8" if int8 else "fp32"
    least = _LEAST_AGREEMENT[precision] if min_agreement is None else min_agreement
    if not 0 <= least <= 1:
        raise SettingsError(f"The least agreement must be from 0 to 1, not {least}.")
    if int8 and check is None:
        raise SettingsError(
            "--int8 needs --check ROWS: a few hundred rows or more, like those that the model will read."
        )
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise ModelError(f"{out} is not an empty folder.\nChoose another, or delete it first.")
    source = _on_cpu(model, language)
    task, encoder = _exportable(source)
    rows = example_rows(task) if check is None else list(read_rows(check))
    if check is not None and not rows:
        raise no_rows(check)
    try:
        out.resolve().parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(out.resolve()) as scratch:
            folder = scratch / "export"
            folder.mkdir()
            if isinstance(task, DstTask):
                contents = save_tracker(task, folder, precision)
            else:
                contents = _save_reader(task, folder, precision, rows, scratch)
            _save_tokenizer(encoder, folder)
            write_postprocessing(folder, source.pipeline.state())
            write_manifest(folder, _manifest(source, task, contents))
            agreement = compare(source.pipeline, load(folder).pipeline, rows, scored=check is not None)
            if agreement.share < least:
                remedy = "Leave out --int8, or lower --min-agreement." if int8 else "Use the model as it is."
                raise ModelError(f"{agreement}\nThat is under {least:.1%}, so nothing was written. {remedy}")
            contents = msgspec.structs.replace(contents, check=msgspec.to_builtins(agreement))
            manifest = _manifest(source, task, contents)
            write_card(folder, manifest, source.pipeline)
            write_manifest(folder, manifest)
            folder.replace(out.resolve())
    except OSError as error:
        raise ModelError(f"Cannot write to {out}: {error.strerror}.") from None
    return agreement


def _on_cpu(model: Model | FilePath, language: str | None) -> Model:
    """A copy that tracing may use, with a loaded model's options."""
    folder, options = (model.folder, model.options) if isinstance(model, Model) else (model_folder(model), Options())
    settings = tuple((key, value) for key, value in options.settings if key != "precision")
    options = options._replace(language=language or options.language, device=None, settings=settings)
    return Model(load_task(folder), read_manifest(folder), folder, options)


def _exportable(model: Model) -> tuple[NetworkTask, TextEncoder]:
    task, manifest = model.task, model.manifest
    if task.listens:
        raise ModelError(
            f"{model.folder} holds a model that listens to audio, which cannot be exported.\n"
            "Use it as it is. Or train one on transcripts, export that, and give it a recogniser with --asr."
        )
    # A subclass with a `predict` of its own would answer otherwise than its predictor.
    has_predictor = isinstance(task, NetworkTask) and type(task).predict is NetworkTask.predict
    if not isinstance(task, NetworkTask) or not has_predictor or not (task.heads() or isinstance(task, DstTask)):
        raise ModelError(
            f"{model.folder} holds a model of --task {manifest.task}, which cannot be exported.\n"
            "Intent, ner, joint and dst models can, and a plugin's task that has a predictor and heads."
        )
    encoder = task.encoder
    if isinstance(task, DstTask) and not (isinstance(encoder, T5) and isinstance(encoder.t5_pass, PackedT5)):
        raise ModelError(
            f'A tracker on the encoder "{manifest.encoder}" cannot be exported: its layers are not those of T5.\n'
            "That takes the built-in encoder t5."
        )
    if not isinstance(encoder, TextEncoder) or not hasattr(encoder.tokenizer, "backend_tokenizer"):
        raise ModelError(
            f'The encoder "{manifest.encoder}" cannot be exported: its input cannot be prepared without it.\n'
            "That takes a built-in text encoder, or hf:SOURCE with a tokenizer.json."
        )
    return task, encoder


def _manifest(model: Model, task: NetworkTask, contents: Contents) -> Manifest:
    """With every setting as the predictor has it, since an export has no defaults."""
    recogniser, used = model.recogniser, [("predictor", contents.predictor)] if contents.predictor else []
    if recogniser:
        used.append(("ASR backend", registry.split_spec(recogniser.spec)[0]))
    return msgspec.structs.replace(
        model.manifest,
        task_settings=task.predictor.settings,
        asr=recogniser.spec if recogniser else None,
        language=model.language,
        distributions=model.manifest.distributions | registry.distributions_of(used),
        export=msgspec.to_builtins(contents),
    )


def _save_tokenizer(encoder: TextEncoder, folder: Path) -> None:
    tokenizer = Tokenizer.from_str(encoder.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.save(str(folder / TOKENIZER))


def _save_reader(task: NetworkTask, folder: Path, precision: str, rows: Sequence[Row], scratch: Path) -> Contents:
    """A model that has heads on an encoder."""
    encoder = cast(TextEncoder, task.encoder)
    graph = encoder_graph(encoder, every_token=task.predictor.reads_tokens)
    if precision == "int8":
        quantise(graph, (ids for _, ids in equal_length_passes(_sample(task, encoder, rows))), scratch)
    save(graph, folder / "encoder.onnx")
    parts = _save_heads_and_tables(task, folder)
    return Contents(precision, encoder.windower.framing, parts, predictor=task.predictor_name)


def _save_heads_and_tables(task: NetworkTask, folder: Path) -> list[str]:
    """Returns their names."""
    with torch.no_grad():
        heads, tables = task.heads(), task.runtime.tables()
    for name, head in heads.items():
        save(trace(head), folder / f"{name}.onnx", whole=True)
    for name, table in tables.items():
        save_file({"table": table}, folder / f"{name}.safetensors")
    return [*heads, *tables]


def _sample(task: NetworkTask, encoder: TextEncoder, rows: Sequence[Row]) -> list[Window]:
    """Windows as the model reads them, from half of the texts at most, so that the check has some new ones."""
    texts = list(dict.fromkeys(row.model_input() for row in rows))
    chosen = random.Random(0).sample(texts, min((len(texts) + 1) // 2, _MEASURED_TOKENS // 4))
    windows = task.predictor.windows(encoder, chosen)
    return windows[: max(1, len(windows) * _MEASURED_TOKENS // sum(map(len, windows)))]
