"""A task in torch, to and from its folder: `head.safetensors`, `encoder/` and a subfolder for each companion."""

from pathlib import Path
from typing import Any

import msgspec
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from arnlu import registry
from arnlu.encoders.clips import ClipEncoder
from arnlu.errors import ModelError
from arnlu.models.manifest import Manifest, damaged, read_manifest, verify_checksums, write_manifest
from arnlu.tasks.base import Task

_HEAD = "head.safetensors"
_ENCODER = "encoder"


def build_encoder(name: str, source: str | None) -> Any:
    encoder = registry.build("encoder", name, source)
    return ClipEncoder(encoder) if encoder.modality == "audio" else encoder


def _head_weights(task: Task, manifest: Manifest) -> dict[str, Tensor]:
    elsewhere = {_ENCODER, *manifest.companions}
    return {name: weight for name, weight in task.state_dict().items() if name.partition(".")[0] not in elsewhere}


def save_task(task: Task, manifest: Manifest, folder: Path) -> None:
    for part in (_ENCODER, *manifest.companions):
        (folder / part).mkdir(exist_ok=True)
        getattr(task, part).save(folder / part)
    save_file(_head_weights(task, manifest), folder / _HEAD)
    write_manifest(folder, manifest)


def load_task(folder: Path) -> Task:
    """On the CPU, in eval mode."""
    manifest = read_manifest(folder)
    if manifest.export is not None:
        raise ModelError(f"{folder} holds an export, which can only predict.\nGive the folder that it was made from.")
    encoders = {_ENCODER: manifest.encoder, **manifest.companions}
    for kind, name in [("task", manifest.task), *(("encoder", name) for name in encoders.values())]:
        registry.offer(kind, name, manifest.distributions)
    task_class = registry.find("task", manifest.task)
    verify_checksums(folder, manifest)
    try:
        parts = {}
        for part, plugin in encoders.items():
            if not part.isidentifier() or not (folder / part).is_dir():  # or its path would be taken for a hub id
                raise FileNotFoundError(f"{part}/ is missing")
            parts[part] = build_encoder(plugin, str(folder / part))
        saved = msgspec.convert(manifest.task_settings, task_class.Settings)
        task: Task = task_class(parts.pop(_ENCODER), saved, manifest.schema, **parts)
        head = load_file(folder / _HEAD)
        shapes = {name: weight.shape for name, weight in _head_weights(task, manifest).items()}
        if shapes != {name: weight.shape for name, weight in head.items()}:
            raise ValueError(f"{_HEAD} does not match arnlu.json")
    except (OSError, ValueError, KeyError, SafetensorError, msgspec.ValidationError) as error:
        raise damaged(folder, error) from None
    task.load_state_dict(head, strict=False)
    return task.eval()
