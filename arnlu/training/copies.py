"""Finds rows that say the same, which must not be on both sides of a dev split."""

import re
import unicodedata
from collections.abc import Hashable, Sequence

from arnlu.records import Row
from arnlu.records.dialogues import in_dialogues

_NOT_SPOKEN = re.compile(r"[\W_]+")


def copy_keys(rows: Sequence[Row], *, sequential: bool) -> list[Hashable]:
    """A key for each row, equal for copies. Case, punctuation and space make no difference.

    A tracker reads a turn in its dialogue, so there only whole dialogues are copies: most share a "yes".
    """
    keys: list[Hashable] = [_content(row) for row in rows]
    if sequential:
        for turns in in_dialogues(rows):
            dialogue = repr([(_bare(str(rows[index].fields.get("agent") or "")), keys[index]) for index in turns])
            for index in turns:
                keys[index] = dialogue
    return keys


def linked_groups(groups: Sequence[Hashable], keys: Sequence[Hashable]) -> list[Hashable]:
    """Each row's group, once groups that hold copies of one another's rows have been joined (by union-find)."""
    parents = {group: group for group in groups}

    def root(group: Hashable) -> Hashable:
        while parents[group] != group:
            parents[group] = parents[parents[group]]
            group = parents[group]
        return group

    first_group: dict[Hashable, Hashable] = {}
    for group, key in zip(groups, keys, strict=True):
        earlier = root(first_group.setdefault(key, group))
        parents[root(group)] = earlier
    return list(map(root, groups))


def _content(row: Row) -> Hashable:
    for name in ("text",) if row.listens else ("text", "asr"):
        if isinstance(transcript := row.fields.get(name), str):
            return _bare(transcript)
    return "audio", repr(row.fields.get("audio", row.number))


def _bare(text: str) -> str:
    return _NOT_SPOKEN.sub("", unicodedata.normalize("NFKC", text).casefold()) or text.strip()
