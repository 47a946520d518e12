"""`arnlu.json`: what a model folder holds. It is written last, so a folder that has one is complete."""

from pathlib import Path

import msgspec
from isal.isal_zlib import crc32

from arnlu.errors import ModelError, first_line
from arnlu.records import Record
from arnlu.records.scratch import replacing

FORMAT_VERSION = 1
MANIFEST = "arnlu.json"
POSTPROCESSING = "postprocessing.json"

# Besides those in the encoders' subfolders.
_MODEL_FILES = "*.safetensors", "*.onnx", "*.onnx.data", "tokenizer.json", POSTPROCESSING
_CHECKSUM_BLOCK_BYTES = 256 << 10  # stays in the processor's cache


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    task: str  # plugin names, never import paths: opening a folder runs no code from it
    encoder: str
    task_settings: Record
    schema: Record  # what the task took from its data, such as the labels
    training: Record  # how the model was made; not needed to run it
    companions: dict[str, str] = {}  # the plugin of each further encoder, by its subfolder
    asr: str | None = None  # the recogniser of a cascade, for rows that have audio and no transcript of it
    language: str | None = None  # None if the text did not tell, and in older folders: words are then read as English
    distributions: dict[str, str] = {}  # of the plugins that are not built in, by "KIND NAME"
    export: Record | None = None  # only where the folder holds ONNX graphs
    checksums: dict[str, str] = {}  # the CRC-32 of each file, by its path in the folder; 0.3.0 wrote none


class _Versioned(msgspec.Struct):
    format_version: int


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Finish a model folder. The checksums are taken here, so every other file must be complete."""
    checksums = {path.relative_to(folder).as_posix(): _checksum(path) for path in model_files(folder, manifest)}
    manifest = msgspec.structs.replace(manifest, checksums=checksums)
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


def write_postprocessing(folder: Path, steps: dict[str, Record]) -> None:
    """What each step of the stage after the predictor has learnt, by the step's name."""
    with replacing(folder / POSTPROCESSING) as temporary:
        temporary.write_bytes(msgspec.json.encode(steps) + b"\n")


def read_postprocessing(folder: Path) -> dict[str, Record]:
    path = folder / POSTPROCESSING
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Record]) if path.exists() else {}
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise damaged(folder, error) from None


def model_files(folder: Path, manifest: Manifest) -> list[Path]:
    """The files that the model is loaded from, but for its manifest. A user's notes and logs are not among them."""
    patterns = [*_MODEL_FILES, *(f"{part}/**/*" for part in ("encoder", *manifest.companions) if part.isidentifier())]
    paths = (path for pattern in patterns for path in folder.glob(pattern))
    return sorted(path for path in paths if path.is_file() and not path.name.startswith("."))


def verify_checksums(folder: Path, manifest: Manifest) -> None:
    """Refuse a folder whose files are not as they were saved. Damaged weights often load, and then answer wrongly."""
    try:
        for name, checksum in manifest.checksums.items():
            path = folder / name
            if not path.is_file():
                missing = name if path.parent.is_dir() else f"{Path(name).parent}/"
                raise FileNotFoundError(f"{missing} is missing")
            if _checksum(path) != checksum:
                raise ValueError(f"{name} has changed since it was saved, and does not match its checksum")
    except (OSError, ValueError) as error:
        raise damaged(folder, error) from None


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(_CHECKSUM_BLOCK_BYTES):
            checksum = crc32(block, checksum)
    return f"{checksum:08x}"


def damaged(folder: Path, error: Exception) -> ModelError:
    return ModelError(
        f"The model in {folder} is damaged: {first_line(error).rstrip('.')}.\nCopy the whole folder again."
    )
