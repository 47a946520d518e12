"""Where a model is: in a local folder, or in a repository on the Hugging Face hub."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from arnlu.errors import ModelError, first_line
from arnlu.models.manifest import MANIFEST, model_files, read_manifest
from arnlu.records.files import FilePath, is_file

_SCHEME = "hf://"
_NAME = r"\w(?:[\w.-]*\w)?"
_ID = re.compile(rf"(?P<repository>(?P<owner>{_NAME})/{_NAME})(?:@(?P<revision>{_NAME}(?:/{_NAME})*))?", re.ASCII)

# Formats that hold only data. "*.model" is a SentencePiece vocabulary.
_DATA_FILES = ["*.json", "*.safetensors", "*.onnx", "*.onnx.data", "*.txt", "*.model", "*.jinja", "README.md"]
# These can send transformers to any other file for its weights, and it would read that as a pickle.
_REDIRECTS = ["*.index.json", "*adapter_config.json"]


def model_folder(model: FilePath) -> Path:
    """The folder that `model` names. If it is a hub id, the model is fetched into the hub's cache first.

    Args:
        model: A folder, or a hub id as `OWNER/NAME[@REVISION]`. A `Path` is always a folder.

    Example:
        >>> model_folder("acme/bank-intents@v2")
    """
    if not (hub_id := _hub_id(model)):
        return Path(model)
    return _download(hub_id, _download_manifest(hub_id))


def trained_folder(source: str | None) -> Path | None:
    """For the `SOURCE` of an encoder or a recogniser: its folder if arnlu trained it, and None if it is any other."""
    if not source:
        return None
    if not (hub_id := _hub_id(source)):
        return Path(source) if is_file(Path(source) / MANIFEST) else None
    from huggingface_hub import try_to_load_from_cache

    if isinstance(try_to_load_from_cache(hub_id["repository"], "config.json"), str):  # a model of transformers
        return None
    try:
        folder = _download_manifest(hub_id)
    except ModelError:  # if it cannot be had at all, loading it says why
        return None
    return _download(hub_id, folder)


def is_hub_id(name: FilePath) -> bool:
    """Whether `name` would be looked for on the hub."""
    return _hub_id(name) is not None


def hub_name(folder: Path) -> str | None:
    """`OWNER/NAME`, if the folder is in the hub's cache, where its own name is that of a commit."""
    kind, _, repository = folder.parent.parent.name.partition("--")
    return repository.replace("--", "/") if kind == "models" and folder.parent.name == "snapshots" else None


def _hub_id(name: FilePath) -> re.Match[str] | None:
    """If there is a folder "runs" here, "runs/modle" is a mistyped path, and the hub must not hear of it."""
    if not isinstance(name, str):
        return None
    if name.startswith(_SCHEME):
        if hub_id := _ID.fullmatch(name.removeprefix(_SCHEME)):
            return hub_id
        raise ModelError(f'"{name}" is not a hub id.\nWrite {_SCHEME}OWNER/NAME, and @REVISION if you want one.')
    hub_id = _ID.fullmatch(name)
    return hub_id if hub_id and not os.path.lexists(hub_id["owner"]) else None


def _download_manifest(hub_id: re.Match[str]) -> Path:
    """The manifest comes first, so that another library's model is refused before its gigabytes are fetched."""
    from huggingface_hub import hf_hub_download  # only hub ids pay for this import

    try:
        return Path(hf_hub_download(hub_id["repository"], MANIFEST, revision=hub_id["revision"])).parent
    except Exception as error:  # the client's errors and its HTTP library's share no base class
        raise _cannot_fetch(hub_id, error) from None


def _download(hub_id: re.Match[str], folder: Path) -> Path:
    """The other files of the commit whose manifest is in `folder`."""
    from huggingface_hub import snapshot_download

    manifest = read_manifest(folder)
    _check_only_data(hub_id, manifest.checksums)
    if not manifest.checksums or not all(is_file(folder / name) for name in manifest.checksums):
        try:
            snapshot_download(
                hub_id["repository"], revision=folder.name, allow_patterns=_DATA_FILES, ignore_patterns=_REDIRECTS
            )
        except Exception as error:
            raise _cannot_fetch(hub_id, error) from None
    # Another program may have put the repository's other files in the cache.
    _check_only_data(hub_id, (path.relative_to(folder).as_posix() for path in model_files(folder, manifest)))
    return folder


def _check_only_data(hub_id: re.Match[str], names: Iterable[str]) -> None:
    def is_any(name: str, patterns: Iterable[str]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    for name in names:
        if is_any(name, _REDIRECTS) or not is_any(name, _DATA_FILES):
            raise ModelError(
                f'The hub model "{hub_id[0]}" has the file {name!r}, which could hold code, so it was not opened.\n'
                "If you trust it, download it to a folder yourself, and give that folder."
            )


def _cannot_fetch(hub_id: re.Match[str], error: Exception) -> ModelError:
    from huggingface_hub import errors

    remedy = "For a folder, check the path. For a hub model, check the name and the network."
    if isinstance(error, errors.LocalEntryNotFoundError):
        cause = "the hub cannot be reached, and the model is not in its cache"
    elif isinstance(error, errors.GatedRepoError):
        cause, remedy = "the hub has it behind a gate", "Ask for access on its page, and log in with `hf auth login`."
    elif isinstance(error, errors.RepositoryNotFoundError):
        cause = "the hub has no such model"
        remedy = "Check the path or the name. For a private model, log in with `hf auth login`, or set HF_TOKEN."
    elif isinstance(error, errors.RevisionNotFoundError):
        cause, remedy = "the hub model has no such revision", "After @, give one of its branches, tags or commits."
    elif isinstance(error, errors.EntryNotFoundError):
        cause = f"the hub model has no {MANIFEST}, so arnlu did not make it"
        remedy = f"To train on it, give it as the encoder: --encoder hf:{hub_id['repository']}"
    else:
        cause = f"the hub failed with: {first_line(error).rstrip('.')}"
    return ModelError(f'Cannot open the model "{hub_id[0]}": there is no such folder, and {cause}.\n{remedy}')
