"""`arnlu.json`: what a model folder holds. It is written last, so a folder that has one is complete."""

from pathlib import Path

import msgspec

from arnlu.errors import ModelError, first_line
from arnlu.records import Record
from arnlu.records.files import replacing

FORMAT_VERSION = 1
MANIFEST = "arnlu.json"


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    task: str  # plugin names, never import paths: opening a folder runs no code from it
    encoder: str
    task_settings: Record
    schema: Record  # what the task took from its data, such as the labels
    training: Record  # how the model was made; not needed to run it
    companions: dict[str, str] = {}  # the plugin of each further encoder, by its subfolder
    asr: str | None = None  # the recogniser of a cascade, for rows that have audio and no transcript of it
    distributions: dict[str, str] = {}  # of the plugins that are not built in, by "KIND NAME"
    export: Record | None = None  # only where the folder holds ONNX graphs


class _Versioned(msgspec.Struct):
    format_version: int


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / MANIFEST) as temporary:
        temporary.write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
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


def damaged(folder: Path, error: Exception) -> ModelError:
    return ModelError(
        f"The model in {folder} is damaged: {first_line(error).rstrip('.')}.\nCopy the whole folder again."
    )
