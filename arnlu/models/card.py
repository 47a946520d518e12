"""`README.md` of a model folder: a model card, as the Hugging Face hub shows it."""

import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from huggingface_hub import EvalResult, ModelCardData

from arnlu import registry
from arnlu.models.hub import is_hub_id
from arnlu.models.manifest import Manifest
from arnlu.records import Record
from arnlu.tasks.predictor import Predictor

CARD = "README.md"

_WIDTH = 116
_PREDICTS = {"intent": "an intent", "entities": "entities", "state": "a dialogue's state", "transcript": "a transcript"}
_LABELS = {"labels": "Intents", "types": "Entity labels", "slots": "Slots"}  # by their keys in a schema
_INPUTS = {"gold": "gold text", "asr": "ASR text", "audio": "audio"}
_SCORES = {"accuracy": "accuracy", "value_f1": "value F1", "jga": "JGA", "word_accuracy": "word accuracy"}


def write_card(folder: Path, manifest: Manifest, pipeline: Predictor) -> None:
    """Describe a model or an export, from its manifest and from what its parts say of themselves.

    The card names no local file: no setting is copied into it, and an encoder's source only if that is a hub id.
    """
    headline = _headline(pipeline.predicts)
    sections = [
        f"---\n{_metadata(manifest, pipeline, headline).to_yaml()}\n---",
        *_introduction(manifest, pipeline),
        *_labels(manifest.schema),
        *_scores(manifest, headline),
        *_kept_text(manifest, pipeline),
    ]
    (folder / CARD).write_text("\n\n".join(sections) + "\n", encoding="utf-8")


def base_models(specs: Iterable[str]) -> list[str]:
    """The hub ids among the sources of encoders, given as `NAME[:SOURCE]`. Only training can tell them from paths."""
    sources = (
        source or getattr(registry.find("encoder", name), "default_source", None)
        for name, source in map(registry.split_spec, specs)
    )
    return [source.removeprefix("hf://").partition("@")[0] for source in sources if source and is_hub_id(source)]


def _metadata(manifest: Manifest, pipeline: Predictor, headline: str) -> ModelCardData:
    kind = _pipeline_tag(pipeline)
    results = [
        EvalResult(
            task_type=kind or "other",
            dataset_type="unknown",
            dataset_name=f"dev rows, {_INPUTS.get(stream, stream)}",
            dataset_config=stream,
            metric_type=headline.lower().replace(" ", "_"),
            metric_name=headline,
            metric_value=round(score, 4),
        )
        for stream, score in _dev_scores(manifest).items()
        if manifest.export is None
    ]
    return ModelCardData(
        library_name="arnlu",
        language=manifest.language,
        pipeline_tag=kind,
        tags=["arnlu", "spoken-language-understanding", *(["onnx"] if manifest.export else [])],
        base_model=manifest.training.get("base_models") or None,
        model_name=f"arnlu {manifest.task} model" if results else None,
        eval_results=results or None,
    )


def _pipeline_tag(pipeline: Predictor) -> str | None:
    """The hub's name for the task. It has none for state tracking."""
    if "entities" in pipeline.predicts:
        return "token-classification"
    if "intent" in pipeline.predicts:
        return "audio-classification" if pipeline.listens else "text-classification"
    return "automatic-speech-recognition" if "transcript" in pipeline.predicts else None


def _introduction(manifest: Manifest, pipeline: Predictor) -> Iterator[str]:
    answers = " and ".join(_PREDICTS.get(part, part) for part in pipeline.predicts)
    given = "audio" if pipeline.listens else "a transcript"
    yield f"# An arnlu {manifest.task} model"
    yield (
        f"This model reads {given} and predicts {answers}. It was trained with "
        f"`arnlu train --task {manifest.task}`, on the encoder `{manifest.encoder}`."
    )
    if manifest.export:
        yield f"This folder is its export to ONNX, in {manifest.export['precision']}, which runs without torch."
    yield "To use it, give this folder or its hub id as `MODEL`:"
    yield "```sh\narnlu predict MODEL rows.jsonl -o predicted.jsonl\narnlu serve MODEL\n```"


def _labels(schema: Record) -> Iterator[str]:
    kinds = {title: schema[key] for key, title in _LABELS.items() if schema.get(key)}
    if kinds:
        yield "## Labels"
    for title, labels in kinds.items():
        yield f"{title} ({len(labels):,}):"
        yield _as_text(labels)


def _as_text(labels: Iterable[object]) -> str:
    """JSON in a code block. No line can start with a fence, so no label can become markup."""
    lines = [""]
    for label in labels:
        quoted = json.dumps(label, ensure_ascii=not str(label).isprintable())
        if lines[-1] and len(lines[-1]) + len(quoted) > _WIDTH:
            lines.append("")
        lines[-1] += f"{quoted}, "
    return "```json\n[" + "\n ".join(map(str.rstrip, lines)).removesuffix(",") + "]\n```"


def _headline(predicts: Sequence[str]) -> str:
    """The name of the score that chose the epoch."""
    headlines = (registry.find("scorer", part).headline for part in predicts)
    names = [_SCORES.get(headline, headline) for headline in headlines]
    return names[0] if len(names) == 1 else f"mean of {' and '.join(names)}"


def _dev_scores(manifest: Manifest) -> dict[str, float]:
    training = manifest.training
    return next((epoch["dev"] for epoch in training.get("history", ()) if epoch["epoch"] == training["kept_epoch"]), {})


def _scores(manifest: Manifest, headline: str) -> Iterator[str]:
    yield "## Scores"
    if scores := _dev_scores(manifest):
        yield _paragraph(
            "These are the network's scores on the dev rows, in percent, before values were resolved. The same rows "
            "chose the epoch, and where they had no ASR text it may have been simulated. For a fair figure, run "
            "`arnlu evaluate` on rows that training never saw."
        )
        rows = [[_INPUTS.get(stream, stream), f"{100 * score:.1f}"] for stream, score in scores.items()]
        yield _table(["input", headline], rows)
    else:
        yield "Training scored no dev rows. To measure the model, run `arnlu evaluate` on rows that training never saw."
    if check := (manifest.export or {}).get("check"):
        yield (
            f"When it was exported, {check['same']:,} of {check['answers']:,} answers on {check['rows']:,} rows "
            "were the same as those of the model in torch."
        )
        if changes := check["scores"]:
            rows = [
                [_SCORES.get(name, name), f"{100 * change['model']:.1f}", f"{100 * change['export']:.1f}"]
                for name, change in changes.items()
            ]
            yield _table(["on those rows", "in torch", "exported"], rows)


def _kept_text(manifest: Manifest, pipeline: Predictor) -> Iterator[str]:
    yield "## What this folder holds of the training text"
    yield "Read this before you share the folder."
    statements = [
        "The weights were trained on the rows. A network can memorise what it reads, so some of that may be "
        "recoverable from them.",
        "`arnlu.json` has any labels listed above, and the settings of training. Those include the paths of any "
        "files or folders that settings named.",
        *pipeline.kept_text(),
    ]
    if plugin := manifest.distributions.get(f"task {manifest.task}"):
        statements.append(f"The task comes from the plugin `{plugin}`, which may keep more.")
    yield "\n".join(_paragraph(f"- {statement}", indent="  ") for statement in statements)


def _paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))
