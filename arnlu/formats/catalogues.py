"""A bot's values, synonyms and patterns, gathered by label for the `catalogue` field of a row."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from arnlu.formats.base import Options
from arnlu.records import Record
from arnlu.records.labels import label_key


@dataclass
class LabelList:
    """All that the files say of one label. Words are looked up by `label_key`, since bots ignore their case."""

    labelled: set[str] = field(default_factory=set)  # its entities' words and values
    listed: dict[str, str] = field(default_factory=dict)
    synonyms: dict[str, tuple[str, str]] = field(default_factory=dict)  # the words, and their value
    patterns: list[str] = field(default_factory=list)

    def has_any(self, keys: set[str]) -> bool:
        return any(key in self.labelled or key in self.listed for key in keys)

    def add_values(self, values: Iterable[str]) -> None:
        self.listed.update((label_key(value), value) for value in values)

    def add_synonym(self, words: str, value: str, options: Options) -> None:
        """Words that are given several values stand for the last, as in Rasa."""
        key = label_key(words)
        if key in self.synonyms and self.synonyms[key][1] != value:
            options.notes["synonyms that were given another value later, which holds"] += 1
        self.synonyms[key] = words, value

    def value_of(self, words: str) -> str | None:
        key = label_key(words)
        return self.synonyms[key][1] if key in self.synonyms else self.listed.get(key)

    def entries(self) -> Sequence[str | Record]:
        synonyms = defaultdict(list)
        for words, value in self.synonyms.values():
            synonyms[value].append(words)
        # A lookup lists the synonyms too, so that Rasa finds them.
        taken = self.synonyms.keys() | map(label_key, synonyms)
        plain = [value for key, value in self.listed.items() if key not in taken]
        if not synonyms and not self.patterns:
            return plain
        return [  # all as objects, since Arrow cannot load a list that has strings too
            *({"value": value} for value in plain),
            *({"value": value, "synonyms": words} for value, words in synonyms.items()),
            *({"pattern": pattern} for pattern in dict.fromkeys(self.patterns)),
        ]


def as_catalogue(labels: Mapping[str, LabelList]) -> Record:
    return {name: entries for name, label in labels.items() if (entries := label.entries())}


def valid_patterns(name: str, patterns: Iterable[str], options: Options) -> Iterator[str]:
    """Those that a model can use. The others are reported."""
    for pattern in patterns:
        import regex  # type: ignore[import-untyped]  # the models' engine, which most bots start sooner without

        try:
            regex.compile(pattern)
        except (regex.error, OverflowError, RecursionError) as error:
            leave_out("regex", name, f"{pattern[:80]} is not valid: {error}", options)
        else:
            yield pattern


def leave_out(kind: str, name: str, reason: str, options: Options) -> None:
    options.notes["synonym, regex and lookup entries that cannot be used, left out"] += 1
    options.report_choice(f'Left out the {kind} "{name}": {reason}.')
