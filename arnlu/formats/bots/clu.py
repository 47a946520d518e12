"""A project of Azure's conversational language understanding (CLU), or a file of its utterances."""

from collections.abc import Iterator

import msgspec

from arnlu.errors import InputError
from arnlu.formats.base import Options
from arnlu.formats.bots.model import OUT_OF_SCOPE, Bot, EntityType, Entry, Example, Mention, checked_span, language_tag
from arnlu.formats.bots.rows import bot_format
from arnlu.formats.offsets import Offsets
from arnlu.formats.signatures import read_export
from arnlu.records.files import display_name

_IS_UTF16 = {"utf16codeunit": True, "unicodecodepoint": False}


class _Struct(msgspec.Struct, rename="camel"):
    pass


class _Category(_Struct):
    category: str


class _Label(_Category):
    offset: int
    length: int


class _Utterance(_Struct):
    text: str
    intent: str
    language: str | None = None
    dataset: str | None = None
    entities: list[_Label] | None = None


class _Synonyms(_Struct):
    values: list[str]
    language: str | None = None


class _Sublist(_Struct):
    list_key: str
    synonyms: list[_Synonyms] | None = None


class _List(_Struct):
    sublists: list[_Sublist] | None = None


class _Expression(_Struct):
    regex_pattern: str
    language: str | None = None


class _Regex(_Struct):
    expressions: list[_Expression] | None = None


class _Entity(_Category):
    listed: _List | None = msgspec.field(default=None, name="list")
    prebuilts: list[_Category] | None = None
    regex: _Regex | None = None


class _Assets(_Struct):
    utterances: list[_Utterance]
    intents: list[_Category] | None = None
    entities: list[_Entity] | None = None


class _Metadata(_Struct):
    language: str | None = None


class _Project(_Struct):
    assets: _Assets
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    string_index_type: str = "Utf16CodeUnit"


def read_project(path: str, options: Options) -> Iterator[Bot]:
    file = display_name(path)
    project = read_export(path, options, _Project | list[_Utterance], "a CLU project", "clu")
    if isinstance(project, list):
        project = _Project(_Assets(project))
    utf16 = _IS_UTF16.get(project.string_index_type.lower())
    if utf16 is None:
        raise InputError(
            f'{file}: its offsets are of the type "{project.string_index_type}", which cannot be read.\n'
            "Export it with stringIndexType=Utf16CodeUnit."
        )
    assets = project.assets
    has_splits = any(utterance.dataset for utterance in assets.utterances)
    examples: dict[str, list[Example]] = {}
    for utterance in assets.utterances:
        split = (utterance.dataset or "train").lower() if has_splits else None
        example = Example(utterance.text, _intent(utterance.intent), _mentions(utterance, utf16, file), split)
        examples.setdefault((utterance.language or project.metadata.language or "").lower(), []).append(example)
    learned = {label.category for utterance in assets.utterances for label in utterance.entities or ()}
    intents = [_intent(intent.category) for intent in assets.intents or ()]
    for language, in_language in examples.items():
        others = examples.keys() - {language, ""}
        types = {one.category: _entity_type(one, others, one.category in learned) for one in assets.entities or ()}
        yield Bot(language_tag(language), in_language, types=types, intents=intents)


def _intent(name: str) -> str:
    return OUT_OF_SCOPE if name == "None" else name


def _mentions(utterance: _Utterance, utf16: bool, file: str) -> list[Mention]:
    text = utterance.text
    offsets = Offsets(text, utf16=utf16, is_certain=True)
    mentions = []
    for label in utterance.entities or ():
        start, end = checked_span(offsets, label.offset, label.offset + label.length, label.category, text, file)
        mentions.append(Mention(start, end, label.category, label.category))
    return mentions


def _entity_type(entity: _Entity, other_languages: set[str], is_learned: bool) -> EntityType:
    """With the words and patterns of every language, except those that have rows of their own to carry them."""
    entity_type = EntityType(builtins=[prebuilt.category for prebuilt in entity.prebuilts or ()])
    entity_type.is_matched = not is_learned
    for sublist in (entity.listed or _List()).sublists or ():
        synonyms = (one for one in sublist.synonyms or () if (one.language or "").lower() not in other_languages)
        entity_type.entries.append(Entry(sublist.list_key, [words for one in synonyms for words in one.values]))
    for expression in (entity.regex or _Regex()).expressions or ():
        if (expression.language or "").lower() not in other_languages:
            entity_type.patterns.append(expression.regex_pattern)
    return entity_type


CLU = bot_format(read_project, ("*.json",))
