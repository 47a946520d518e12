"""A file's lines for reading twice, even from a pipe, without holding them in memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from tempfile import SpooledTemporaryFile

from arnlu.records.files import Block, FilePath, is_stream, read_blocks

_MOST_BYTES_IN_MEMORY = 8 << 20


@contextmanager
def rereadable(path: FilePath) -> Iterator[Callable[[], Iterator[Block]]]:
    """A function that reads the blocks from the start. A pipe is first copied to a temporary file with no name."""
    if not is_stream(path):
        yield partial(read_blocks, path)
        return
    with SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as copy:
        sizes = [(block.first_line, copy.write(block.data)) for block in read_blocks(path)]

        def blocks() -> Iterator[Block]:
            copy.seek(0)
            return (Block(first_line, copy.read(size)) for first_line, size in sizes)

        yield blocks
