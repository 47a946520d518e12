"""A trained model and its folder: `arnlu.json`, `head.safetensors` and `encoder/`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import tee
from pathlib import Path
from typing import Any

import msgspec
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from arnlu import registry
from arnlu.asr.recogniser import Recogniser
from arnlu.asr.transcribe import Transcription
from arnlu.audio.segments import rows_output
from arnlu.encoders.listener import Listener
from arnlu.errors import ModelError, SettingsError, first_line
from arnlu.files import FilePath, replacing
from arnlu.hardware import default_device
from arnlu.records import Record, Row, Source, line_with, read_rows, with_fields
from arnlu.tasks.base import Task

FORMAT_VERSION = 1
MANIFEST = "arnlu.json"
_HEAD = "head.safetensors"
_ENCODER = "encoder"


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    task: str  # plugin names, never import paths: opening a folder runs no code from it
    encoder: str
    task_settings: Record
    schema: Record  # what the task took from its data, such as the labels
    training: Record  # how the model was made; not needed to run it
    companions: dict[str, str] = {}  # the plugin of each further encoder, by its subfolder
    asr: str | None = None  # the recogniser of a cascade, for rows that have audio and no transcript of it


class _Versioned(msgspec.Struct):
    format_version: int


class Model:
    """A trained model, from `arnlu.load` or `arnlu.train`."""

    def __init__(self, task: Task, manifest: Manifest, folder: Path, asr: str | None = None) -> None:
        self.task = task.eval()
        self.manifest, self.folder = manifest, folder
        self._replaces_asr = asr is not None
        if asr and task.encoder.modality == "audio":
            raise SettingsError("This model listens for itself, and takes no recogniser.\nLeave out --asr.")
        spec = asr or manifest.asr
        self._recogniser = Recogniser(spec) if spec else None

    def predict(self, rows: FilePath | Iterable[Mapping[str, Any] | str]) -> list[Record]:
        """Copies of the rows, each with a `prediction`. A string among the rows stands for `{"text": string}`."""
        if not isinstance(rows, str | os.PathLike | Mapping):
            rows = ({"text": row} if isinstance(row, str) else row for row in rows)
        return [with_fields(row.fields, new) for row, new in self._predictions(rows)]

    def predict_file(self, source: FilePath, output: FilePath) -> int:
        """Stream predictions from one file to another, and return the number of rows."""
        count = 0
        with rows_output(source, output) as write:
            for row, new in self._predictions(source):
                write(line_with(row.line, new))
                count += 1
        return count

    def heard(self, rows: Iterable[Row]) -> Iterator[tuple[Row, Record]]:
        """The rows as the model reads them, each with the fields that the cascade's recogniser gave it."""
        if self._recogniser is None:
            listens = self.task.encoder.modality == "audio"
            return ((row._replace(listens=True) if listens else row, {}) for row in rows)
        return Transcription(self._recogniser).of_recorded(rows, replace=self._replaces_asr)

    def _predictions(self, source: Source) -> Iterator[tuple[Row, Record]]:
        heard, transcripts = tee(self.heard(read_rows(source)))
        for chunk in self.task.chunks(row for row, _ in heard):
            for prediction, (row, new) in zip(self.task.predict(chunk), transcripts, strict=False):
                yield row, new | {"prediction": prediction}


def build_encoder(name: str, source: str | None) -> Any:
    encoder = registry.find("encoder", name)(source)
    return Listener(encoder) if encoder.modality == "audio" else encoder


def _head_weights(task: Task, manifest: Manifest) -> dict[str, Tensor]:
    elsewhere = {_ENCODER, *manifest.companions}
    return {name: weight for name, weight in task.state_dict().items() if name.partition(".")[0] not in elsewhere}


def save(model: Model) -> None:
    folder = model.folder
    for part in (_ENCODER, *model.manifest.companions):
        (folder / part).mkdir(exist_ok=True)
        getattr(model.task, part).save(folder / part)
    save_file(_head_weights(model.task, model.manifest), folder / _HEAD)
    # The manifest comes last: a folder that has one is complete.
    with replacing(folder / MANIFEST) as temporary:
        temporary.write_bytes(msgspec.json.format(msgspec.json.encode(model.manifest)) + b"\n")
        for weights in folder.rglob("*.safetensors"):  # safetensors makes its files private, whatever the umask
            weights.chmod(temporary.stat().st_mode)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise ModelError(
            f"{folder} is not a finished arnlu model: {cause}.\n"
            "Give the folder that `arnlu train --out` wrote. If that run was interrupted, finish it with --resume."
        )
    try:
        data = path.read_bytes()
        version = msgspec.json.decode(data, type=_Versioned).format_version
        if version != FORMAT_VERSION:
            raise ModelError(
                f"{folder} has format version {version}; this arnlu reads {FORMAT_VERSION}.\nUpgrade arnlu."
            )
        return msgspec.json.decode(data, type=Manifest)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise ModelError(f"Cannot read {path}: {first_line(error)}") from None


def load(folder: FilePath, *, asr: str | None = None, settings: Mapping[str, Any] | None = None) -> Model:
    """Open a model folder. This needs no network.

    With `asr`, a `NAME[:SOURCE]`, every row that has audio is transcribed on the way in. `settings` changes those
    that only prediction reads.
    """
    folder = Path(folder)
    manifest = read_manifest(folder)
    task_class = registry.find("task", manifest.task)
    try:
        parts = {}
        for part, plugin in {_ENCODER: manifest.encoder, **manifest.companions}.items():
            if not part.isidentifier() or not (folder / part).is_dir():  # or its path would be taken for a hub id
                raise FileNotFoundError(f"{part}/ is missing")
            parts[part] = build_encoder(plugin, str(folder / part))
        saved = msgspec.convert(manifest.task_settings, task_class.Settings)
        task: Task = task_class(parts.pop(_ENCODER), saved, manifest.schema, **parts)
        head = load_file(folder / _HEAD)
        shapes = {name: weight.shape for name, weight in _head_weights(task, manifest).items()}
        if shapes != {name: weight.shape for name, weight in head.items()}:
            raise ValueError(f"{_HEAD} does not match {MANIFEST}")
    except (OSError, ValueError, KeyError, SafetensorError, msgspec.ValidationError) as error:
        raise ModelError(
            f"The model in {folder} is damaged: {first_line(error)}.\nCopy the whole folder again."
        ) from None
    task.load_state_dict(head, strict=False)
    for key, value in (settings or {}).items():
        task.adjust(key, value)
    return Model(task.to(default_device()), manifest, folder, asr)
