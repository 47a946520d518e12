"""Room for a result that is still being written, which a killed run does not leave lying about."""

import fcntl
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

_LOCK = ".lock"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file to open and write, which takes the place of `path` only if the block succeeds.

    A writer that renames files of its own needs a `scratch_folder` instead.
    """
    target = path.resolve()  # write through a symbolic link, not over it
    with _temporary_file(target) as temporary:
        mode = (target if target.exists() else temporary).stat().st_mode
        temporary.chmod(mode | 0o200)  # a private file stays private while its successor is written
        yield temporary
        temporary.chmod(mode)


@contextmanager
def scratch_folder(target: Path) -> Iterator[Path]:
    """A hidden folder beside `target`, removed when the block ends. Rename the result out of it before then.

    If the process is killed outright, the next one to write `target` removes the folder.
    """
    for attempt in count():  # fixed names, so that no folder of a million clips has to be searched for leftovers
        folder = _partial_path(target, str(attempt))
        _remove_if_abandoned(folder)
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
            break
    try:
        with (folder / _LOCK).open("wb", buffering=0) as lock:
            # A lock file that is free and not empty has lost its owner. With no locks to be had, it stays empty.
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
                lock.write(b"in use\n")
            try:
                yield folder
            finally:
                lock.truncate(0)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_if_abandoned(folder: Path) -> None:
    if folder.is_symlink():
        return
    with suppress(OSError):  # there is none, or it is in use
        with (folder / _LOCK).open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not lock.read(1):
                return
            lock.truncate(0)  # so that no other process removes it too
        shutil.rmtree(folder)


def _partial_path(target: Path, tag: str) -> Path:
    return target.with_name(f".{target.name[:40]}.{zlib.crc32(os.fsencode(target.name)):08x}.{tag}.partial")


@contextmanager
def _temporary_file(target: Path) -> Iterator[Path]:
    """An empty file, which is renamed to `target` if the block succeeds."""
    descriptor = _open_unnamed(target.parent)
    if descriptor is None:
        with scratch_folder(target) as folder:
            temporary = folder / "output"
            temporary.touch()
            yield temporary
            temporary.replace(target)
        return
    unnamed, named = Path(f"/proc/self/fd/{descriptor}"), _partial_path(target, os.urandom(4).hex())
    try:
        yield unnamed
        os.link(unnamed, named, src_dir_fd=descriptor)  # without src_dir_fd, Python would link the link itself
        named.replace(target)
    finally:
        os.close(descriptor)
        named.unlink(missing_ok=True)


def _open_unnamed(folder: Path) -> int | None:
    """A file that vanishes with the process, however that ends. Most file systems on Linux have them."""
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None
