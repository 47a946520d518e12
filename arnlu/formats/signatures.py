"""Tells whose export a file is, so that one given with the wrong `--from` gets a message that names the right one."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from arnlu.errors import InputError
from arnlu.formats.archives import is_zip, open_zip
from arnlu.formats.base import Options, read_whole
from arnlu.records.files import display_name, open_input

_SIGNS = {  # keys in the file, or names in its zip, in lower case
    "luis": {"luis_schema_version", "startpos"},
    "clu": {"projectfileversion", "stringindextype", "offset"},
    "dialogflow": {"agent.json", "mlminconfidence", "fallbackintent", "istemplate"},
    "lex": {"botlocale.json", "sampleutterances", "dataprivacy"},
    "prodigy": {"_input_hash", "_task_hash", "_view_id"},
    "label-studio": {"annotation_id", "from_name", "completed_by", "total_annotations"},
    "doccano": {"annotation_approver", "start_offset", "cats", "comments", "all.jsonl", "admin.jsonl"},
}
_KEY = re.compile(r'"(\w+)"\s*:')
_BEGINNING = 1 << 16


def _likely_format(names: Iterable[str]) -> str | None:
    found = {name.lower() for name in names}
    return next((format for format, signs in _SIGNS.items() if signs & found), None)


def wrong_kind(place: str, kind: str, reason: str, names: Iterable[str] = ()) -> InputError:
    """The error for a file that is not `kind`. `names` are the keys or the files that it has instead."""
    if format := _likely_format(names):
        return InputError(f"{place}: not {kind}: {reason}.\nIt looks like a file for --from {format}.")
    return InputError(f"{place}: not {kind}: {reason}.\nIf another tool wrote it, name that with --from.")


def other_names(text: str, format: str) -> set[str]:
    """The keys at the beginning of some JSON, less those that are signs of `format`."""
    return {key.lower() for key in _KEY.findall(text, 0, _BEGINNING)} - _SIGNS[format]


def refuse_zip(path: str, kind: str) -> None:
    if is_zip(path):
        with open_zip(path) as tree:
            raise wrong_kind(path, kind, "it is a zip, and a JSON file is needed", (parts[-1] for parts in tree))


def not_a_tree(path: str, kind: str, format: str, advice: str = "") -> InputError:
    """The error for a single file, where the export is a tree of them."""
    with open_input(path) as stream:
        names = other_names(stream.read(_BEGINNING).decode(errors="replace"), format)
    reason = f"give the whole export, as its zip or the unpacked folder{advice}"
    return wrong_kind(display_name(path), kind, reason, names)


def read_export(path: str, options: Options, shape: Any, kind: str, format: str) -> Any:
    """`read_json` for an export of `format`, with a message that names another tool's."""
    refuse_zip(path, kind)

    def parse(text: str) -> Any:
        try:
            return msgspec.json.decode(text, type=shape)
        except msgspec.DecodeError as error:
            names = other_names(text, format)
            if not _likely_format(names):
                raise
            raise wrong_kind(display_name(path), kind, str(error).replace("`", '"'), names) from None

    return read_whole(path, options, kind, "strict", parse)
