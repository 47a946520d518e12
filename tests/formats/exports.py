"""Helpers for the tests of bots' and annotation tools' exports."""

import io
import json
import zipfile

from helpers import read_rows

import arnlu


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return buffer.getvalue()


def json_lines(*objects):
    return "".join(json.dumps(fields) + "\n" for fields in objects)


def converted(source, format, **options):
    """The rows, and the summary as the command prints it."""
    output = source.parent / "converted.out"
    summary = arnlu.convert_file(source, output, format, **options)
    return read_rows(output), str(summary)


def marked(row):
    """Each entity's label and words, followed by its value and role if it has them."""
    return [
        (entity["label"], row["text"][entity["start"] : entity["end"]], *map(entity.get, extras(entity)))
        for entity in row["entities"]
    ]


def extras(entity):
    return [name for name in ("value", "role") if name in entity]
