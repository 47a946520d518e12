"""One file of rows or many, read as one stream, and each written to a file of its own."""

import fnmatch
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

from arnlu.audio.segments import rows_output
from arnlu.errors import InputError, SettingsError
from arnlu.records import Row, read_rows
from arnlu.records.files import FilePath, display_name

Sources = FilePath | Sequence[FilePath]
"""A file, a folder of files, or several of either."""

_ENDINGS = ".jsonl", ".jsonl.gz"


def listed(source: Sources) -> list[FilePath]:
    return [source] if isinstance(source, str | os.PathLike) else list(source)


def files_in(folder: Path, patterns: Sequence[str], excluded: Iterable[FilePath] = ()) -> list[Path]:
    """The files at any depth whose names match in any case, perhaps with `.gz`, in order.

    Hidden files and folders are passed over, and so are the `excluded` ones, such as an earlier run's output.
    """
    globs = (pattern + ending for pattern in patterns for ending in ("", ".gz"))
    matches = re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)", re.IGNORECASE).match
    excluded_paths = {os.path.realpath(path) for path in excluded if path != "-"}

    def is_input(parent: str, name: str) -> bool:
        return not name.startswith(".") and os.path.realpath(Path(parent, name)) not in excluded_paths

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    files = []
    for parent, subfolders, names in os.walk(folder, onerror=refuse):
        subfolders[:] = [name for name in subfolders if is_input(parent, name)]
        files += [Path(parent, name) for name in names if matches(name) and is_input(parent, name)]
    return sorted(files)


class FileSet:
    """Input files, each paired with its output: the one output file, or a file of its name in the output folder."""

    def __init__(self, source: Sources, output: FilePath) -> None:
        given = listed(source)
        self._is_many = len(given) != 1 or os.path.isdir(given[0])  # noqa: PTH112 (false for a name that is too long)
        self._pairs = _in_folder(given, output) if self._is_many else [(given[0], output)]
        self.sources = [source for source, _ in self._pairs]
        self.outputs = [output for _, output in self._pairs]

    def rows(self) -> Iterator[Row]:
        return chain.from_iterable(map(read_rows, self.sources))

    @contextmanager
    def writer(self) -> Iterator[Callable[[str | None, bytes], None]]:
        """`write(file, lines)`, in the files' order. An output replaces the old file when the next one is begun."""
        waiting = deque(self._pairs)
        with ExitStack() as stack:

            def begin_next() -> tuple[str, Callable[[bytes], object]]:
                stack.close()
                source, output = waiting.popleft()
                if self._is_many:
                    Path(output).parent.mkdir(parents=True, exist_ok=True)
                return display_name(source), stack.enter_context(rows_output(source, output))

            current, write_lines = begin_next()

            def write(file: str | None, lines: bytes) -> None:
                nonlocal current, write_lines
                while file != current:
                    current, write_lines = begin_next()
                write_lines(lines)

            yield write
            while waiting:  # files with no rows
                begin_next()


def _in_folder(given: Sequence[FilePath], output: FilePath) -> list[tuple[FilePath, FilePath]]:
    folder = Path(output)
    if output == "-" or folder.name.lower().endswith(_ENDINGS) or (folder.exists() and not folder.is_dir()):
        many = f"{given[0]} is a directory" if len(given) == 1 else "There are several inputs"
        raise SettingsError(f"{many}, so the output must be a folder, not {output}.\nEach file keeps its name there.")
    sources: dict[Path, FilePath] = {}
    for path in map(Path, given):
        for source, name in _files_of(path, folder.resolve()):
            if folder / name in sources:
                raise SettingsError(f"{sources[folder / name]} and {source} would both be written to {folder / name}.")
            sources[folder / name] = source
    if not sources:
        raise InputError("No input file was given.")
    if len({Path(source).resolve() for source in sources.values()}) < len(sources):
        raise SettingsError("Some file is among the inputs twice.\nGive either it or its folder.")
    return [(source, target) for target, source in sources.items()]


def _files_of(path: Path, output: Path) -> list[tuple[Path, Path]]:
    """The files that `path` stands for, and the name of each in the output folder."""
    if not path.is_dir():
        if not path.exists():  # now, and not after hours on the others
            raise InputError(f"Cannot read {path}: No such file or directory.")
        return [(path, Path(path.name))]
    files = files_in(path, ["*.jsonl"], excluded=[output])
    if not files:
        raise InputError(f"{path} is a directory with no {' or '.join(_ENDINGS)} file.\nName the files themselves.")
    return [(file, file.relative_to(path)) for file in files]
