"""Lists of values that come over HTTP."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from arnlu.models.model import Model
from arnlu.records import Row
from arnlu.serving.limits import too_large


class ListChecker:
    """Looks at lists before they are parsed, since parsing compiles their regular expressions.

    Those are programs: fifteen characters can take gigabytes to compile, which no timeout stops. So a request may
    only repeat one that the server was started with.
    """

    def __init__(self, model: Model) -> None:
        self._pipeline = model.pipeline

    def count(self, row: Row, field: str, most_entries: int) -> int:
        """The number of values and synonyms. A wrong shape is left for the parser to explain."""
        count = 0
        for entry in _entries(row.fields.get(field)):
            count += 1
            if isinstance(entry, dict):
                if isinstance(synonyms := entry.get("synonyms"), list):
                    count += len(synonyms)
                if isinstance(pattern := entry.get("pattern"), str) and pattern not in self._known_patterns:
                    raise row.error(
                        f'"{field}" has a pattern that the server was not started with.',
                        "A request cannot bring a regular expression. Put it in the file of --set snap.",
                    )
            if count > most_entries:
                raise too_large(f'{row.place()}: "{field}"', f"{most_entries:,} values and synonyms", _REMEDY)
        return count

    @cached_property
    def _known_patterns(self) -> set[str]:
        saved = self._pipeline.state().get("resolver", {})
        entries = chain(_entries(saved.get("snap")), _entries(saved.get("catalogue")))
        return {entry["pattern"] for entry in entries if isinstance(entry, dict) and "pattern" in entry}


_REMEDY = "Give a longer list to the server when it starts, with --set snap=FILE."


def _entries(document: object) -> Iterator[object]:
    for entries in document.values() if isinstance(document, dict) else [document]:
        if isinstance(entries, list | tuple):
            yield from entries
