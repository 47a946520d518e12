"""A bot's examples and templates as rows, with its lists in the first row's `catalogue`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, groupby

from arnlu.formats.base import Format, Options
from arnlu.formats.bots.filling import filled_examples
from arnlu.formats.bots.matching import ListMarker
from arnlu.formats.bots.model import OUT_OF_SCOPE, Bot, Entry, Example, Mention
from arnlu.formats.catalogues import LabelList, as_catalogue, leave_out, valid_patterns
from arnlu.formats.gathering import without_cycle_collection
from arnlu.formats.markup import normalised
from arnlu.records import Record, Row
from arnlu.records.files import display_name
from arnlu.records.labels import LabelSpellings, label_key

_LONGEST_ENTRY = 256  # that a model takes


def bot_format(read_bots: Callable[[str, Options], Iterable[Bot]], patterns: tuple[str, ...]) -> Format:
    def read(path: str, options: Options) -> Iterator[Row]:
        spellings = LabelSpellings()
        with without_cycle_collection():
            bots = read_bots(path, options)
            return iter([row for bot in bots for row in _rows(bot, display_name(path), spellings, options)])

    return Format(read, patterns, combine=_without_copies)


def _without_copies(rows: Iterable[Row], options: Options) -> Iterator[Row]:
    """A folder often holds both a zip and what was unpacked from it."""
    seen: list[list[object]] = []
    languages = {}
    for (file, language), grouped in groupby(rows, lambda row: (row.file, row.fields.get("language"))):
        bot_rows = list(grouped)
        contents: list[object] = [row.fields for row in bot_rows]
        if contents in seen:
            options.report_choice(f"Left out {file}, which is a copy of a bot that was read already.")
            continue
        seen.append(contents)
        languages[language] = True
        yield from bot_rows
    if len(named := list(filter(None, languages))) > 1:
        options.report_choice(f"The bot has the languages {', '.join(named)}. --language keeps only one.")


def _rows(bot: Bot, file: str, spellings: LabelSpellings, options: Options) -> Iterator[Row]:
    _tidy_types(bot, options)
    examples = _marked_examples(bot, file, options)
    used = dict.fromkeys((mention.label, mention.type) for example in examples for mention in example.mentions)
    unused = _unused_labels(bot, used)
    lists = _label_lists(bot, [*used, *unused], spellings, options)
    _report(bot, examples, {label for label, _ in unused} - {label for label, _ in used}, options)
    catalogue = as_catalogue(lists)
    for number, (text, intent, mentions, split, group) in enumerate(examples, 1):
        entities = [_entity(mention, text, spellings[mention.label], lists) for mention in mentions]
        fields: Record = {"text": text, "intent": intent, "entities": entities}
        if bot.language:
            fields["language"] = bot.language
        if split:
            fields["split"] = split
        if group:
            fields["group"] = group
        if catalogue and split != "test":
            which = " for training" if split else ""
            options.report_choice(f'The first row{which} has the lists for {", ".join(catalogue)}, in "catalogue".')
            fields["catalogue"], catalogue = catalogue, {}
        yield Row(fields, file, number)


def _tidy_types(bot: Bot, options: Options) -> None:
    """Leaves them with only the entries and patterns that a model can use."""
    for name, entity_type in bot.types.items():
        entity_type.patterns = list(valid_patterns(name, filter(None, entity_type.patterns), options))
        entries = []
        for value, forms in entity_type.entries:
            words = [tidy for form in (value, *forms) if (tidy := normalised(form).strip())]
            if any(len(form) > _LONGEST_ENTRY for form in words):
                leave_out("entry", words[0][:40], f"it is over {_LONGEST_ENTRY} characters long", options)
            elif words:
                entries.append(Entry(words[0], words[1:] or words))
        entity_type.entries = entries


def _marked_examples(bot: Bot, file: str, options: Options) -> list[Example]:
    marker = ListMarker(bot)
    examples = []
    marked_count = 0
    for example in chain(bot.examples, filled_examples(bot, file, options)):
        if not example.text.strip():
            options.notes["examples with no words, left out"] += 1
            continue
        unmarked = marker.unmarked(example.text, example.mentions)
        marked_count += len(unmarked)
        if unmarked or len(example.mentions) > 1:
            mentions = sorted([*example.mentions, *unmarked], key=lambda mention: (mention.start, -mention.end))
            example = example._replace(mentions=mentions)
        examples.append(example)
    options.notes["entities that the bot finds by a list or a regex, marked in its examples"] += marked_count
    return examples


def _unused_labels(bot: Bot, used: Collection[tuple[str, str]]) -> list[tuple[str, str]]:
    """Each label, with its type, that the bot declares and no example has. Its list is kept for rows to come."""
    slots = [(slot.label, slot.type) for slot in bot.slots if slot.label and (slot.label, slot.type) not in used]
    reached = {name for _, type_name in [*used, *slots] for name in bot.sources(type_name)}
    return slots + [(name, name) for name in bot.types if name not in reached]


def _label_lists(
    bot: Bot, labels: Iterable[tuple[str, str]], spellings: LabelSpellings, options: Options
) -> dict[str, LabelList]:
    """Each label has the values of every type that it is used with."""
    lists: dict[str, LabelList] = defaultdict(LabelList)
    added = set()
    for spelt, type_name in labels:
        label = spellings[spelt]
        if label != spelt:
            options.report_choice(f'Wrote the label "{spelt}" as "{label}", since a model has one spelling of each.')
        for name, source in bot.sources(type_name).items():
            if (label, name) not in added:
                added.add((label, name))
                lists[label].patterns += source.patterns
                _add_entries(source.entries, lists[label], options)
    return lists


def _add_entries(entries: Sequence[Entry], label_list: LabelList, options: Options) -> None:
    label_list.add_values(entry.value for entry in entries)
    for value, forms in entries:
        for form in forms:
            key = label_key(form)
            if key not in label_list.listed:
                label_list.add_synonym(form, value, options)
            elif key != label_key(value):
                options.notes["synonyms that are also a value of their list, read as that value"] += 1


def _entity(mention: Mention, text: str, label: str, lists: dict[str, LabelList]) -> Record:
    entity: Record = {"start": mention.start, "end": mention.end, "label": label}
    words = text[mention.start : mention.end]
    value = lists[label].value_of(words)
    if value is not None and value != words:
        entity["value"] = value
    if mention.role:
        entity["role"] = mention.role
    return entity


def _report(bot: Bot, examples: Sequence[Example], unused_labels: Collection[str], options: Options) -> None:
    language = f" in {bot.language}" if bot.language else ""
    intents = {example.intent for example in examples}
    if unused := [name for name in bot.intents if name not in intents and name != OUT_OF_SCOPE]:
        options.report_choice(f"Left out the intents that have no examples{language}: {', '.join(unused)}.")
    if unused_labels:
        names = ", ".join(sorted(unused_labels))
        options.report_choice(f"No example{language} marks these entities, so a model will not learn them: {names}.")
    out_of_scope = sum(example.intent == OUT_OF_SCOPE for example in examples)
    options.notes[f'examples of the fallback intent, given the intent "{OUT_OF_SCOPE}"'] += out_of_scope
    if any(example.split == "test" for example in examples):
        options.report_choice('Some rows have "split": "test". To keep them apart, give --split train or --split test.')
