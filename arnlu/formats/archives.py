"""Exports that are a tree of files: a zip, which is read where it is, or the folder that it was unpacked into."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from arnlu.errors import InputError, first_line
from arnlu.parallel.filesets import files_in
from arnlu.records.files import PackedFile, display_name, is_file, open_input

Tree = dict[tuple[str, ...], str]
"""In order of name, each file's folders and name, and a path for `read_json` or `read_lines`."""

MAX_UNPACKED_BYTES = 1 << 30
MAX_FILES = 200_000

_UNPACK_IT = "Unpack it, and give the folder."
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError


def is_zip(path: str) -> bool:
    return path.lower().endswith(".zip") or (is_file(path) and zipfile.is_zipfile(path))


def json_files_in(folder: Path) -> Tree:
    return {file.relative_to(folder).parts: str(file) for file in files_in(folder, ["*.json"])}


@contextmanager
def open_zip(path: str) -> Iterator[Tree]:
    """The files in a zip, less the hidden ones that macOS adds."""
    name = display_name(path)
    with open_input(path) as stream:
        try:
            archive = zipfile.ZipFile(stream)
        except _DAMAGE as error:
            raise InputError(f"{name}: not a complete zip file ({first_line(error)}).\nExport it again.") from None
        members = archive.infolist()
        if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            limit = f"{MAX_FILES:,} files and {MAX_UNPACKED_BYTES >> 30} GiB unpacked"
            raise InputError(f"{name} is over the limit for a zip, which is {limit}.\n{_UNPACK_IT}")
        tree: Tree = {}
        for member in members:
            # Some of Windows' tools write backslashes.
            parts = tuple(part for part in member.filename.replace("\\", "/").split("/") if part not in ("", "."))
            is_hidden = any(part.startswith(".") or part == "__MACOSX" for part in parts)
            if parts and not is_hidden and not member.is_dir():
                packed = PackedFile("/".join([name, *parts]))
                packed.open = partial(_unpacked, archive, member, str(packed))
                tree[parts] = packed
        yield dict(sorted(tree.items()))


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> BinaryIO:
    is_encrypted = member.flag_bits & 1
    if is_encrypted:
        raise InputError(f"{name} needs a password.\n{_UNPACK_IT}")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile cannot bound the others
        raise InputError(f"{name} is compressed with another method than Deflate.\n{_UNPACK_IT}")
    try:
        with archive.open(member) as stream:
            return io.BytesIO(stream.read(member.file_size))  # never more than the size that was checked
    except _DAMAGE as error:
        raise InputError(f"{name} is damaged ({first_line(error)}).\nExport it again.") from None
