"""Makes examples from a bot's templates. The same bot always gives the same examples."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Generic, TypeVar

from arnlu.errors import InputError
from arnlu.formats.base import Options
from arnlu.formats.bots.builtin_types import FREE_TEXT, kind_of, kind_suggested_by, sample_values
from arnlu.formats.bots.model import Bot, Choice, Example, Mention, Part, Slot, Template
from arnlu.formats.bots.patterns import sample_matches

T = TypeVar("T")

ROWS_AN_INTENT = 60  # which its templates share
MOST_ROWS_A_TEMPLATE = 8
_SAMPLES_A_TYPE = 100
_DEEPEST_COMPOSITE = 5
_MOST_PARTS = 10_000  # of one sentence, which composites of composites could multiply without end


@dataclass
class _Phrase:
    """Words, and the entities in them."""

    text: str = ""
    mentions: list[Mention] = field(default_factory=list)

    def append(self, words: str) -> None:
        """A part that was left out leaves no second space."""
        self.text += words.lstrip(" ") if self.text[-1:] in ("", " ") else words


_Filler = _Phrase | list[Part]


class _Deck(Generic[T]):
    """Deals every item once, in a random order, before it deals any again."""

    def __init__(self, items: Sequence[T], random: Random) -> None:
        self._items = items
        self._random = random
        self._left: list[T] = []

    def deal(self) -> T:
        if not self._left:
            self._left = self._random.sample(self._items, len(self._items))
        return self._left.pop()


class _TemplateFiller:
    def __init__(self, bot: Bot, file: str, options: Options) -> None:
        self._bot = bot
        self._file = file
        self._options = options
        self._random = Random(0)
        self._labelled = _labelled_phrases(bot)
        self._fillers: dict[tuple[str, str | None], _Deck[_Filler]] = {}
        self._alternatives: dict[Choice, _Deck[list[Part]]] = {}
        self._parts_left = 0

    def examples(self, template: Template, count: int) -> list[Example]:
        """Up to `count`, all different."""
        examples: dict[str, Example] = {}
        for _ in range(count):
            self._parts_left = _MOST_PARTS
            phrase = _Phrase()
            self._write(template.parts, phrase, 0)
            if text := phrase.text.rstrip():
                examples.setdefault(text, Example(text, template.intent, phrase.mentions, group=template.source))
        return list(examples.values())

    def _write(self, parts: Sequence[Part], phrase: _Phrase, depth: int) -> None:
        self._parts_left -= len(parts)
        if self._parts_left < 0:
            raise InputError(
                f"{self._file}: a template is over the limit of {_MOST_PARTS:,} parts when it is filled. "
                f"It begins {phrase.text[:60]!r}.\nShorten it, or the composite entities in it."
            )
        for part in parts:
            if isinstance(part, str):
                phrase.append(part)
            elif isinstance(part, Slot):
                self._write_slot(part, phrase, depth)
            else:
                if part not in self._alternatives:
                    self._alternatives[part] = _Deck(part.alternatives, self._random)
                self._write(self._alternatives[part].deal(), phrase, depth)

    def _write_slot(self, slot: Slot, phrase: _Phrase, depth: int) -> None:
        if (slot.type, slot.label) not in self._fillers:
            self._fillers[slot.type, slot.label] = _Deck(self._fillers_of(slot), self._random)
        filler = self._fillers[slot.type, slot.label].deal()
        start = len(phrase.text)
        if isinstance(filler, _Phrase):
            phrase.append(filler.text)
            phrase.mentions += (_moved(mention, start) for mention in filler.mentions)
        elif depth < _DEEPEST_COMPOSITE:  # a composite may hold itself
            self._write(filler, phrase, depth + 1)
        end = len(phrase.text.rstrip())
        if slot.label and start < end:
            phrase.mentions.append(Mention(start, end, slot.label, slot.type, slot.role))

    def _fillers_of(self, slot: Slot) -> list[_Filler]:
        sources = self._bot.sources(slot.type).values()
        words: list[str] = []
        for source in sources:
            words += (form for entry in source.entries for form in entry.forms)
            for pattern in source.patterns:
                words += sample_matches(pattern, math.ceil(_SAMPLES_A_TYPE / len(source.patterns)), self._random)
            for kind in filter(None, map(kind_of, source.builtins)):
                words += sample_values(kind, self._bot.language, _SAMPLES_A_TYPE, self._random)
        phrases = {text: _Phrase(text) for text in words} | self._labelled.get(slot.type, {})
        fillers: list[_Filler] = [*phrases.values(), *(parts for source in sources for parts in source.composites)]
        return fillers or self._made_up(slot)

    def _made_up(self, slot: Slot) -> list[_Filler]:
        name = slot.label or slot.type
        kind = kind_suggested_by(name)
        values = "ordinary phrases" if kind == FREE_TEXT else f'values of the kind "{kind}"'
        self._options.report_choice(f'Filled "{name}" with {values}, since the bot has no list or example of it.')
        return list(map(_Phrase, sample_values(kind, self._bot.language, _SAMPLES_A_TYPE, self._random)))


def _moved(mention: Mention, distance: int) -> Mention:
    return mention._replace(start=mention.start + distance, end=mention.end + distance)


def _labelled_phrases(bot: Bot) -> dict[str, dict[str, _Phrase]]:
    """By type, the words that the examples mark, each with the entities inside it."""
    phrases: dict[str, dict[str, _Phrase]] = defaultdict(dict)
    for example in bot.examples:
        for outer in example.mentions:
            words = example.text[outer.start : outer.end]
            if words not in phrases[outer.type] and words == words.strip():
                inner = [_moved(other, -outer.start) for other in example.mentions if _is_inside(other, outer)]
                phrases[outer.type][words] = _Phrase(words, inner)
    return phrases


def _is_inside(inner: Mention, outer: Mention) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end and inner.end - inner.start < outer.end - outer.start


def _rows_for_alternatives(parts: Sequence[Part]) -> int:
    """How many rows it takes for each alternative to be used."""
    choices = (part for part in parts if isinstance(part, Choice))
    rows = (len(choice.alternatives) * max(map(_rows_for_alternatives, choice.alternatives)) for choice in choices)
    return max(rows, default=1)


def filled_examples(bot: Bot, file: str, options: Options) -> Iterator[Example]:
    if not bot.templates:
        return
    filler = _TemplateFiller(bot, file, options)
    templates_of = Counter(template.intent for template in bot.templates)
    for template in bot.templates:
        share = math.ceil(ROWS_AN_INTENT / templates_of[template.intent])
        count = min(MOST_ROWS_A_TEMPLATE, max(share, _rows_for_alternatives(template.parts)))
        examples = filler.examples(template, count)
        options.notes["templates, filled with values" if examples else "templates with no words, left out"] += 1
        options.notes["of the rows were made from those templates"] += len(examples)
        yield from examples
