"""Marks the entities that a service finds by a list or a pattern, and that its examples therefore leave unmarked.

Left as they are, those examples would teach a model that the listed words are no entities.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from arnlu.errors import InputError
from arnlu.formats.bots.model import Bot, Mention
from arnlu.records.labels import label_key

# Scripts with no spaces are matched by the character: Thai, Lao, Burmese, Khmer, kana and Han.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+|\S")
_FOUND = ""  # the key, in a node of the trie, of the type whose words end there
_MOST_SECONDS = 1.0


class _Matcher:
    """Finds whole words in any case, with the longest match first."""

    def __init__(self, bot: Bot, labels: Mapping[str, str]) -> None:
        """`labels` gives the types to find, and the label of each."""
        self._labels = labels
        self._trie: dict[str, Any] = {}
        self._patterns: list[tuple[str, Any]] = []
        for name in labels:
            for source in bot.sources(name).values():
                for form in (form for entry in source.entries for form in entry.forms):
                    node = self._trie
                    for token in _TOKEN.findall(form):
                        node = node.setdefault(label_key(token), {})
                    node.setdefault(_FOUND, name)
                self._patterns += ((name, _compiled(pattern)) for pattern in source.patterns)

    def find(self, text: str, start: int, end: int, taken: Sequence[Mention]) -> list[Mention]:
        """The matches between two offsets that overlap neither one another nor those `taken`."""
        matches = [*self._listed(text, start, end), *self._matching_patterns(text, start, end)]
        if not matches:
            return []
        is_taken = bytearray(len(text))
        for mention in taken:
            is_taken[mention.start : mention.end] = b"\1" * (mention.end - mention.start)
        found = []
        for first, last, name in sorted(matches, key=lambda match: match[0] - match[1]):
            if 1 not in is_taken[first:last]:
                is_taken[first:last] = b"\1" * (last - first)
                found.append(Mention(first, last, self._labels[name], name))
        return found

    def _listed(self, text: str, start: int, end: int) -> Iterator[tuple[int, int, str]]:
        partial_matches: list[tuple[int, dict[str, Any]]] = []
        is_ascii = text.isascii()
        for token in _TOKEN.finditer(text, start, end):
            key = token[0].lower() if is_ascii else label_key(token[0])
            if not partial_matches and key not in self._trie:
                continue
            partial_matches.append((token.start(), self._trie))
            partial_matches = [(first, node[key]) for first, node in partial_matches if key in node]
            for first, node in partial_matches:
                if _FOUND in node:
                    yield first, token.end(), node[_FOUND]

    def _matching_patterns(self, text: str, start: int, end: int) -> Iterator[tuple[int, int, str]]:
        for name, pattern in self._patterns:
            try:
                matches = pattern.finditer(text, start, end, timeout=_MOST_SECONDS)
                yield from ((match.start(), match.end(), name) for match in matches if match[0].strip())
            except TimeoutError:
                raise InputError(
                    f'The pattern of "{name}" takes too long on the example {text[:80]!r}.\n'
                    "Rewrite it so that a text can match in only one way."
                ) from None


def _compiled(pattern: str) -> Any:
    import regex  # type: ignore[import-untyped]

    return regex.compile(rf"(?<![^\W{_UNSPACED}])(?:{pattern})(?![^\W{_UNSPACED}])", regex.IGNORECASE)


class ListMarker:
    def __init__(self, bot: Bot) -> None:
        matched = {name: name for name, entity_type in bot.types.items() if entity_type.is_matched}
        self._anywhere = _Matcher(bot, matched) if matched else None
        self._inside = {name: _Matcher(bot, parent.children) for name, parent in bot.types.items() if parent.children}

    def unmarked(self, text: str, mentions: Sequence[Mention]) -> list[Mention]:
        """Matches outside the marked entities, and those inside a composite that are its children."""
        found = self._anywhere.find(text, 0, len(text), mentions) if self._anywhere else []
        for parent in mentions if self._inside else ():
            if parent.type in self._inside:
                width = parent.end - parent.start
                others = [other for other in [*mentions, *found] if other.end - other.start < width]
                children = self._inside[parent.type].find(text, parent.start, parent.end, others)
                found += (child for child in children if child.end - child.start < width)
        return found
