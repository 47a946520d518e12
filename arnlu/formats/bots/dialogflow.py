"""A Dialogflow ES agent: `agent.json`, with `intents/` and `entities/` beside it, in a zip or a folder."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

import msgspec

from arnlu.errors import InputError
from arnlu.formats.archives import Tree, is_zip, json_files_in, open_zip
from arnlu.formats.base import Options, read_json
from arnlu.formats.bots.model import (
    OUT_OF_SCOPE,
    Bot,
    EntityType,
    Entry,
    Example,
    Mention,
    Part,
    Slot,
    Template,
    language_tag,
)
from arnlu.formats.bots.patterns import without_anchors
from arnlu.formats.bots.rows import bot_format
from arnlu.formats.markup import normalised
from arnlu.formats.signatures import not_a_tree, wrong_kind

_KIND = "a Dialogflow ES agent"
_IN_LANGUAGE = re.compile(r"(.*)_(?:usersays|entries)_([a-z]{2,3}(?:-\w+)?)\.json", re.IGNORECASE)
_REFERENCE = re.compile(r"(?<![a-zA-Z0-9.])@((?:sys\.)?[\w-]+)(?::([\w-]+))?", re.ASCII)  # @type or @type:alias
_IGNORED = "sys.ignore"
_FOLDERS = ("intents",), ("entities",)


class _Agent(msgspec.Struct):
    language: str | None = None


class _Chunk(msgspec.Struct, gc=False):
    text: str = ""
    alias: str | None = None
    meta: str | None = None


class _Phrase(msgspec.Struct, rename="camel", gc=False):
    data: list[_Chunk]
    is_template: bool = False


class _Intent(msgspec.Struct, rename="camel"):
    name: str
    fallback_intent: bool = False
    priority: int = 0  # below 0 if it is turned off
    user_says: list[_Phrase] = []  # where old exports have them
    templates: list[str] = []  # all that the oldest have; in later ones they only repeat the phrases

    def phrases(self) -> list[_Phrase]:
        return self.user_says or [_Phrase([_Chunk(template)], is_template=True) for template in self.templates]


class _Entry(msgspec.Struct, gc=False):
    value: str
    synonyms: list[str | None] | None = None


class _Entity(msgspec.Struct, rename="camel"):
    name: str
    is_regexp: bool = False
    entries: list[_Entry] = []  # where the oldest exports have them


def read_agents(path: str, options: Options) -> Iterator[Bot]:
    if Path(path).name.lower() in ("agent.json", "package.json"):
        yield from _agents(json_files_in(Path(path).parent), path, options)
    elif is_zip(path):
        with open_zip(path) as tree:
            yield from _agents(tree, path, options)
    else:
        raise not_a_tree(path, _KIND, "dialogflow")


def _agents(tree: Tree, path: str, options: Options) -> Iterator[Bot]:
    if any("trainingPhrases" in parts for parts in tree):
        raise InputError(f"{path}: this is a Dialogflow CX agent, and only those of Dialogflow ES can be read.")
    roots = [parts for parts in tree if parts[-1].lower() == "agent.json" and parts[-2:-1] not in _FOLDERS]
    if not roots:
        raise wrong_kind(path, _KIND, "it has no agent.json", (parts[-1] for parts in tree))
    for root in roots:
        language = read_json(tree[root], options, _Agent, _KIND).language
        intents, entities = (
            {parts[-1]: file for parts, file in tree.items() if parts[:-1] == root[:-1] + folder} for folder in _FOLDERS
        )
        yield from _bots(language_tag(language), intents, entities, options)


def _by_definition(files: dict[str, str]) -> Iterator[tuple[str, dict[str | None, str]]]:
    """The file that defines each intent or entity, and those that have its words in each language."""
    definitions = {}
    translations: dict[str, dict[str | None, str]] = defaultdict(dict)
    for name, file in files.items():
        if match := _IN_LANGUAGE.fullmatch(name):
            translations[match[1]][language_tag(match[2])] = file
        elif name.lower().endswith(".json"):
            definitions[name[: -len(".json")]] = file
    for stem, by_language in translations.items():
        if stem not in definitions:
            file = next(iter(by_language.values()))
            raise InputError(f'{file} has no "{stem}.json" beside it to say whose it is.\nGive the whole export.')
    return ((file, translations[stem]) for stem, file in definitions.items())


def _bots(default: str | None, intents: dict[str, str], entities: dict[str, str], options: Options) -> list[Bot]:
    bots = {default: Bot(default)}
    names = []
    for file, translations in _by_definition(intents):
        intent = read_json(file, options, _Intent, "a Dialogflow intent")
        name = OUT_OF_SCOPE if intent.fallback_intent else intent.name
        if intent.priority < 0:
            options.report_choice(f'Left out the intent "{intent.name}", whose priority is Ignore.')
            continue
        names.append(name)
        _add_phrases(intent.user_says if translations else intent.phrases(), name, bots[default])
        for language, translation in translations.items():
            phrases = read_json(translation, options, list[_Phrase], "a Dialogflow intent's training phrases")
            _add_phrases(phrases, name, bots.setdefault(language, Bot(language)))
    defined = [
        (read_json(file, options, _Entity, "a Dialogflow entity"), translations)
        for file, translations in _by_definition(entities)
    ]
    type_names = {entity.name for entity, _ in defined}
    for entity, translations in defined:
        for language, bot in bots.items():
            # A locale such as en-GB has only what it adds to its root language.
            root = language and language.partition("-")[0]
            entries = list(entity.entries)
            for translation in filter(None, map(translations.get, dict.fromkeys([root, language]))):
                entries += read_json(translation, options, list[_Entry], "a Dialogflow entity's entries")
            bot.types[entity.name] = _entity_type(entity, entries, type_names)
    for bot in bots.values():
        bot.intents = names
    return list(bots.values())


def _add_phrases(phrases: Sequence[_Phrase], intent: str, bot: Bot) -> None:
    for phrase in phrases:
        text = ""
        mentions = []
        for chunk in phrase.data:
            words = chunk.text if chunk.text.isascii() else normalised(chunk.text)
            if (chunk.meta or chunk.alias) and words.strip():
                type_name = (chunk.meta or chunk.alias or "").removeprefix("@")
                if type_name != _IGNORED:
                    start, end = len(text) + len(words) - len(words.lstrip()), len(text) + len(words.rstrip())
                    mentions.append(Mention(start, end, chunk.alias or type_name.removeprefix("sys."), type_name))
            text += words
        if phrase.is_template and _REFERENCE.search(text):
            bot.templates.append(Template(text, intent, _parts(text)))
        else:
            bot.examples.append(Example(text, intent, mentions))


def _parts(template: str) -> list[Part]:
    pieces = _REFERENCE.split(template)
    parts: list[Part] = [pieces[0]]
    for type_name, alias, following in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        label = None if type_name == _IGNORED else alias or type_name.removeprefix("sys.")
        parts += [Slot(label, type_name), following]
    return parts


def _entity_type(entity: _Entity, entries: Sequence[_Entry], type_names: Set[str]) -> EntityType:
    entity_type = EntityType(builtins=[entity.name] if entity.name.startswith("sys.") else [])
    for entry in entries:
        if entity.is_regexp:
            entity_type.patterns.append(without_anchors(entry.value))
        elif "@" in entry.value and _has_reference(entry.value, type_names):
            _add_composite(entry.value.strip(), entity_type)
        else:
            entity_type.entries.append(Entry(entry.value, list(filter(None, entry.synonyms or ()))))
    return entity_type


def _has_reference(value: str, type_names: Set[str]) -> bool:
    """A value such as "@home" is just that, unless an entity has the name."""
    return any(name in type_names or name.startswith("sys.") for name, _ in _REFERENCE.findall(value))


def _add_composite(value: str, entity_type: EntityType) -> None:
    if match := _REFERENCE.fullmatch(value):
        entity_type.includes.append(match[1])
        return
    parts = _parts(value)
    for part in parts:
        if isinstance(part, Slot) and part.label:
            has_other_label = entity_type.children.get(part.type, part.label) != part.label
            entity_type.children[part.type] = part.type if has_other_label else part.label
    # Training phrases mark only the whole, so children are found in the same way in all the rows.
    entity_type.composites.append([Slot(None, part.type) if isinstance(part, Slot) else part for part in parts])


DIALOGFLOW = bot_format(read_agents, ("agent.json", "*.zip"))
