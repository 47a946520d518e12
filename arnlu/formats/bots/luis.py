"""A LUIS app as JSON, in schema versions 2 to 7, or a batch of its test utterances."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from arnlu.errors import InputError
from arnlu.formats.base import Options
from arnlu.formats.bots.model import (
    OUT_OF_SCOPE,
    Bot,
    Choice,
    EntityType,
    Entry,
    Example,
    Mention,
    Part,
    Slot,
    Template,
    checked_span,
    language_tag,
)
from arnlu.formats.bots.rows import bot_format
from arnlu.formats.markup import is_unspaced, normalised
from arnlu.formats.offsets import Offsets
from arnlu.formats.signatures import read_export
from arnlu.records.files import display_name

_PATTERN_TOKEN = re.compile(r"\\(.)|\{([^{}]+)\}|([][()|^])|([^][()|^\\{]+|.)", re.DOTALL)
_CLOSING = {"(": ")", "[": "]"}
_DEEPEST_GROUP = 10  # LUIS allows 3


class _Struct(msgspec.Struct, rename="camel"):
    pass


class _Label(_Struct):
    entity: str
    start_pos: int
    end_pos: int  # inclusive
    role: str | None = None
    children: "list[_Label] | None" = None


class _Utterance(_Struct):
    text: str
    intent: str
    entities: list[_Label] | None = None


class _Named(_Struct):
    name: str


class _Feature(_Struct):
    model_name: str | None = None


class _Learned(_Named):
    children: "list[_Learned | str] | None" = None
    instance_of: str | None = None
    features: list[_Feature] | None = None


class _SubList(_Struct):
    canonical_form: str
    synonyms: list[str] | None = msgspec.field(default=None, name="list")


class _ClosedList(_Named):
    sub_lists: list[_SubList] | None = None


class _Regex(_Named):
    regex_pattern: str


class _PatternAny(_Named):
    explicit_list: list[str] | None = None


class _Pattern(_Struct):
    pattern: str
    intent: str


class _App(_Struct):
    utterances: list[_Utterance]
    version: str = msgspec.field(default="", name="luis_schema_version")
    culture: str | None = None
    intents: list[_Named] | None = None
    entities: list[_Learned] | None = None
    hierarchicals: list[_Named] | None = None
    composites: list[_Learned] | None = None
    closed_lists: list[_ClosedList] | None = None
    regex_entities: list[_Regex] | None = msgspec.field(default=None, name="regex_entities")
    pattern_any_entities: list[_PatternAny] | None = None
    prebuilt_entities: list[_Named] | None = None
    old_prebuilt_entities: list[str] | None = msgspec.field(default=None, name="bing_entities")
    patterns: list[_Pattern] | None = None
    phraselists: list[_Named] | None = None
    old_phraselists: list[_Named] | None = msgspec.field(default=None, name="model_features")


def read_app(path: str, options: Options) -> Iterator[Bot]:
    file = display_name(path)
    app = read_export(path, options, _App | list[_Utterance], "a LUIS app", "luis")
    if isinstance(app, list):
        app = _App(app)
    if app.version.startswith(("0.", "1.")):
        raise InputError(f"{file}: LUIS's schema {app.version} counts words, and only versions from 2 can be read.")
    bot = Bot(
        language_tag(app.culture), types=_entity_types(app), intents=[_intent(one.name) for one in app.intents or ()]
    )
    for utterance in app.utterances:
        mentions = []
        if utterance.entities:
            mentions = list(_mentions(utterance.entities, utterance.text, Offsets(utterance.text, utf16=True), file))
        bot.examples.append(Example(utterance.text, _intent(utterance.intent), mentions))
    for pattern in app.patterns or ():
        try:
            parts = _parts(normalised(pattern.pattern))
        except ValueError as error:
            options.report_choice(f"Left out the pattern {pattern.pattern[:80]!r}: {error}.")
        else:
            bot.templates.append(Template(pattern.pattern, _intent(pattern.intent), parts))
    if names := [phrase_list.name for phrase_list in app.phraselists or app.old_phraselists or ()]:
        options.report_choice(f"Left out the phrase lists, which are hints and not values: {', '.join(names)}.")
    yield bot


def _intent(name: str) -> str:
    return OUT_OF_SCOPE if name == "None" else name


def _mentions(labels: Sequence[_Label], text: str, offsets: Offsets, file: str) -> Iterator[Mention]:
    for label in labels:
        name, _, child = label.entity.partition("::")  # a hierarchical entity's children are its roles
        start, end = checked_span(offsets, label.start_pos, label.end_pos + 1, label.entity, text, file)
        yield Mention(start, end, name, name, label.role or child or None)
        if label.children:
            yield from _mentions(label.children, text, offsets, file)


def _entity_types(app: _App) -> dict[str, EntityType]:
    types = {hierarchical.name: EntityType() for hierarchical in app.hierarchicals or ()}
    for closed in app.closed_lists or ():
        entries = [
            Entry(one.canonical_form, [one.canonical_form, *(one.synonyms or ())]) for one in closed.sub_lists or ()
        ]
        types[closed.name] = EntityType(entries, is_matched=True)
    for regex in app.regex_entities or ():
        types[regex.name] = EntityType(patterns=[regex.regex_pattern], is_matched=True)
    for any_words in app.pattern_any_entities or ():
        types[any_words.name] = EntityType([Entry(words, [words]) for words in any_words.explicit_list or ()])
    for name in [*(prebuilt.name for prebuilt in app.prebuilt_entities or ()), *(app.old_prebuilt_entities or ())]:
        types[name] = EntityType(builtins=[name])
    for entity in app.entities or ():
        _add_learned(entity, types)
    for composite in app.composites or ():
        children = [child if isinstance(child, str) else child.name for child in composite.children or ()]
        types[composite.name] = EntityType(includes=children if len(children) == 1 else [])
        types[composite.name].children = {child: child for child in children}
    return types


def _add_learned(entity: _Learned, types: dict[str, EntityType]) -> None:
    """An entity with no children takes the values of the lists and regexes that are its features."""
    entity_type = types.setdefault(entity.name, EntityType())
    children = [child for child in entity.children or () if not isinstance(child, str)]
    if not children:
        models = [entity.instance_of, *(feature.model_name for feature in entity.features or ())]
        entity_type.includes += (model for model in models if model and model in types)
    for child in children:
        _add_learned(child, types)


def _parts(pattern: str) -> list[Part]:
    """Reads {entity}, {entity:role}, [optional words] and (one | another). Unpaired brackets are a ValueError."""
    whole = Choice([[]])
    open_groups = [("", whole)]
    for escaped, entity, sign, words in _PATTERN_TOKEN.findall(pattern):
        closing, group = open_groups[-1]
        parts = group.alternatives[-1]
        if entity:
            name, *role = re.split("::?", entity.strip(), maxsplit=1)
            parts.append(Slot(name, name, *role))
        elif not sign:
            # LUIS matches by the word, so "[this]is" is two.
            follows_group = (
                parts and isinstance(parts[-1], Choice) and words[:1].isalnum() and not is_unspaced(words[0])
            )
            parts.append(f" {words}" if follows_group else escaped or words)
        elif sign == "|":
            group.alternatives.append([])
        elif sign in _CLOSING:
            if len(open_groups) > _DEEPEST_GROUP:
                raise ValueError("its brackets are nested too deeply")
            parts.append(inner := Choice([[]]))
            open_groups.append((_CLOSING[sign], inner))
        elif sign == closing:
            open_groups.pop()
            if sign == "]":
                group.alternatives.append([])
        elif sign != "^":
            raise ValueError(f'its "{sign}" closes nothing')
    if len(open_groups) > 1:
        raise ValueError(f'it lacks a "{open_groups[-1][0]}"')
    return [whole]


LUIS = bot_format(read_app, ("*.json",))
