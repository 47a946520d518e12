"""One language of a bot, in the terms that all the services share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from arnlu.errors import InputError
from arnlu.formats.offsets import Offsets

OUT_OF_SCOPE = "out_of_scope"


class Mention(NamedTuple):
    """An entity in an example."""

    start: int
    end: int
    label: str
    type: str  # the name of an `EntityType`; several labels may share one
    role: str | None = None


class Example(NamedTuple):
    text: str
    intent: str
    mentions: Sequence[Mention] = ()
    split: str | None = None
    group: str | None = None


class Slot(NamedTuple):
    """A gap in a template."""

    label: str | None  # None if its words are no entity
    type: str
    role: str | None = None


@dataclass(eq=False)
class Choice:
    """Alternatives in a template. An optional part has an empty one."""

    alternatives: "list[list[Part]]"


Part = str | Slot | Choice


class Template(NamedTuple):
    source: str  # as the bot has it
    intent: str
    parts: Sequence[Part]


class Entry(NamedTuple):
    value: str
    forms: Sequence[str]  # how it is said, which need not include the value


@dataclass
class EntityType:
    entries: list[Entry] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)
    composites: list[list[Part]] = field(default_factory=list)  # values that are made of other types' values
    builtins: list[str] = field(default_factory=list)  # the service's own types that it takes, such as "AMAZON.Time"
    includes: list[str] = field(default_factory=list)  # types whose values are its values too
    children: dict[str, str] = field(default_factory=dict)  # types that lie inside it, and their labels there
    is_matched: bool = False  # whether the service finds it by its list and patterns, so that examples do not mark it


@dataclass
class Bot:
    language: str | None
    examples: list[Example] = field(default_factory=list)
    templates: list[Template] = field(default_factory=list)
    types: dict[str, EntityType] = field(default_factory=dict)
    intents: list[str] = field(default_factory=list)  # all that it declares, with examples or not
    slots: list[Slot] = field(default_factory=list)  # the same, where they are not named after their types

    def sources(self, name: str) -> dict[str, EntityType]:
        """A type, and all that it includes. One that the bot does not define is the service's own."""
        names = [name]
        sources: dict[str, EntityType] = {}
        for current in names:
            if current not in sources:
                sources[current] = self.types.get(current) or EntityType(builtins=[current])
                names += sources[current].includes
        return sources


def language_tag(code: str | None) -> str | None:
    """One spelling for all the services: "en-US" for "en_US" and "en-us"."""
    if not code:
        return None
    language, *others = code.replace("_", "-").split("-")
    return "-".join([language.lower(), *(part.upper() if len(part) == 2 else part for part in others)])


def checked_span(offsets: Offsets, start: int, end: int, label: str, text: str, file: str) -> tuple[int, int]:
    if span := offsets.span(start, end):
        return span
    raise InputError(
        f'{file}: in the example {text[:80]!r}, the entity "{label}" at {start} with length {end - start} '
        f"does not fit the text, which has {len(text)} characters.\nCorrect the label, and export the bot again."
    )
