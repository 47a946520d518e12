"""arnlu's own records, and Kaldi's `text`."""

from collections.abc import Iterator

from arnlu.errors import InputError
from arnlu.formats.base import Format, Options, read_json_lines, read_lines
from arnlu.records import Row
from arnlu.records.files import display_name


def read_records(path: str, options: Options) -> Iterator[Row]:
    """arnlu's own. This is the default format, so a file whose first line is no record may be of another."""
    rows = read_json_lines(path, options)
    try:
        first = next(rows, None)
    except InputError as error:
        if "JSON" not in str(error):
            raise
        raise InputError(f'{error}\nFor another format, give --from; "arnlu convert --help" lists them.') from None
    if first is not None:
        yield first
        yield from rows


def read_kaldi(path: str, options: Options) -> Iterator[Row]:
    file = display_name(path)
    for number, line in read_lines(path, options):
        if words := line.split():
            yield Row({"id": words[0], "text": " ".join(words[1:])}, file, number)


JSONL = Format(read_records, ("*.jsonl",))
KALDI = Format(read_kaldi, ("text",))
