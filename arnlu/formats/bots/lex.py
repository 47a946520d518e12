"""An Amazon Lex V2 bot or bot locale: a tree of JSON files below each `BotLocale.json`, in a zip or a folder."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from arnlu.formats.archives import Tree, is_zip, json_files_in, open_zip
from arnlu.formats.base import Options, read_json
from arnlu.formats.bots.model import OUT_OF_SCOPE, Bot, EntityType, Entry, Example, Part, Slot, Template, language_tag
from arnlu.formats.bots.patterns import without_anchors
from arnlu.formats.bots.rows import bot_format
from arnlu.formats.markup import normalised
from arnlu.formats.signatures import not_a_tree, wrong_kind

_KIND = "a Lex V2 bot"
_OF_V1 = ". A bot of Lex V1, which is one JSON file, must first be migrated to V2"
_SLOT = re.compile(r"\{\s*([^{}\s]+)\s*\}")


class _Struct(msgspec.Struct, rename="camel"):
    pass


class _Locale(_Struct):
    identifier: str | None = None


class _Utterance(_Struct):
    utterance: str


class _Intent(_Struct):
    name: str
    parent_intent_signature: str | None = None
    sample_utterances: list[_Utterance] | None = None


class _Elicitation(_Struct):
    sample_utterances: list[_Utterance] | None = None


class _Slot(_Struct):
    name: str
    slot_type_name: str | None = None
    slot_type_id: str | None = None
    value_elicitation_setting: _Elicitation | None = None


class _Value(_Struct):
    value: str


class _SlotValue(_Struct):
    sample_value: _Value
    synonyms: list[_Value] | None = None


class _RegexFilter(_Struct):
    pattern: str


class _Selection(_Struct):
    regex_filter: _RegexFilter | None = None


class _Composite(_Struct):
    sub_slots: list[_Slot] | None = None


class _SlotType(_Struct):
    name: str
    identifier: str | None = None
    slot_type_values: list[_SlotValue] | None = None
    parent_slot_type_signature: str | None = None
    value_selection_setting: _Selection | None = None
    composite_slot_type_setting: _Composite | None = None


class _Vocabulary(_Struct):
    custom_vocabulary_items: list[object] | None = None


def read_locales(path: str, options: Options) -> Iterator[Bot]:
    if Path(path).name.lower() in ("botlocale.json", "bot.json", "manifest.json"):
        yield from _locales(json_files_in(Path(path).parent), path, options)
    elif is_zip(path):
        with open_zip(path) as tree:
            yield from _locales(tree, path, options)
    else:
        raise not_a_tree(path, _KIND, "lex", _OF_V1)


def _locales(tree: Tree, path: str, options: Options) -> Iterator[Bot]:
    roots = [parts for parts in tree if parts[-1].lower() == "botlocale.json"]
    if not roots:
        raise wrong_kind(path, _KIND, f"it has no BotLocale.json{_OF_V1}", (parts[-1] for parts in tree))
    for root in roots:
        by_name: dict[str, Tree] = defaultdict(dict)
        for parts, file in tree.items():
            if parts[: len(root) - 1] == root[:-1]:
                by_name[parts[-1].lower()][parts[:-1]] = file
        locale = read_json(tree[root], options, _Locale, "a Lex bot locale")
        yield _bot(language_tag(locale.identifier), by_name, options)


def _bot(language: str | None, files: dict[str, Tree], options: Options) -> Bot:
    """`files` has those of each name, by their folders."""
    slot_types = [read_json(file, options, _SlotType, "a Lex slot type") for file in files["slottype.json"].values()]
    type_names = {slot_type.identifier: slot_type.name for slot_type in slot_types if slot_type.identifier}
    sub_slots = {slot_type.name: _sub_slots(slot_type, type_names) for slot_type in slot_types}
    bot = Bot(language, types={one.name: _entity_type(one, sub_slots[one.name]) for one in slot_types})

    slots: dict[tuple[str, ...], dict[str, Slot]] = defaultdict(dict)  # by the intent's folder, and name in lower case
    for folder, file in files["slot.json"].items():
        slot = read_json(file, options, _Slot, "a Lex slot")
        type_name = _type_name(slot, type_names)
        intent_slots = slots[folder[:-2]]
        intent_slots[slot.name.lower()] = Slot(slot.name, type_name)
        if not sub_slots.get(type_name):
            bot.slots.append(Slot(slot.name, type_name))
        intent_slots |= {f"{slot.name}.{child.label}".lower(): child for child in sub_slots.get(type_name, ())}
        replies = slot.value_elicitation_setting and slot.value_elicitation_setting.sample_utterances
        options.notes["sample replies to a slot's prompt, which start no intent, left out"] += len(replies or ())
    for folder, file in files["intent.json"].items():
        _add_intent(read_json(file, options, _Intent, "a Lex intent"), slots[folder], bot)
    for file in files["customvocabulary.json"].values():
        phrases = read_json(file, options, _Vocabulary, "a Lex custom vocabulary").custom_vocabulary_items
        options.notes["phrases of the custom vocabulary, which is for Lex's recogniser, left out"] += len(phrases or ())
    return bot


def _type_name(slot: _Slot, type_names: Mapping[str, str]) -> str:
    return slot.slot_type_name or type_names.get(slot.slot_type_id or "") or slot.slot_type_id or slot.name


def _sub_slots(slot_type: _SlotType, type_names: Mapping[str, str]) -> list[Slot]:
    composite = slot_type.composite_slot_type_setting or _Composite()
    return [Slot(slot.name, _type_name(slot, type_names)) for slot in composite.sub_slots or ()]


def _entity_type(slot_type: _SlotType, sub_slots: list[Slot]) -> EntityType:
    entity_type = EntityType()
    for listed in slot_type.slot_type_values or ():
        value = listed.sample_value.value
        entity_type.entries.append(Entry(value, [value, *(synonym.value for synonym in listed.synonyms or ())]))
    if regex_filter := (slot_type.value_selection_setting or _Selection()).regex_filter:
        entity_type.patterns.append(without_anchors(regex_filter.pattern))
    elif slot_type.parent_slot_type_signature:
        entity_type.builtins.append(slot_type.parent_slot_type_signature)
    if sub_slots:
        spaced: list[Part] = [part for slot in sub_slots for part in (" ", slot)]
        entity_type.composites.append(spaced[1:])
    return entity_type


def _add_intent(intent: _Intent, slots: Mapping[str, Slot], bot: Bot) -> None:
    name = OUT_OF_SCOPE if intent.parent_intent_signature == "AMAZON.FallbackIntent" else intent.name
    bot.intents.append(name)
    for sample in intent.sample_utterances or ():
        text = normalised(sample.utterance)
        pieces = _SLOT.split(text)
        if len(pieces) == 1:
            bot.examples.append(Example(text, name))
            continue
        parts: list[Part] = list(pieces)
        parts[1::2] = [slots.get(slot.lower(), Slot(slot, slot)) for slot in pieces[1::2]]
        bot.templates.append(Template(text, name, parts))


LEX = bot_format(read_locales, ("BotLocale.json", "*.zip"))
