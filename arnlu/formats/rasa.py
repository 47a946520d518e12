"""Rasa's NLU training data in YAML."""

import re
from collections.abc import Iterator

import msgspec
import yaml

from arnlu.formats.base import Format, Options, read_lines, record
from arnlu.formats.catalogues import leave_out
from arnlu.formats.markup import normalised, strip_markup
from arnlu.formats.rasa_lists import KINDS, LIST_FIELD, RasaList, with_catalogue
from arnlu.records import Record, Row
from arnlu.records.files import display_name

_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\(([^()]+)\)|(\{[^{}]+\})|(\[\s*\{[^\[\]]+\]))")


class _Annotation(msgspec.Struct):
    entity: str
    value: str | int | float | bool | None = None
    role: str | None = None
    group: str | int | None = None

    def fields(self) -> Record:
        fields = {"label": self.entity, "value": self.value, "role": self.role, "group": self.group}
        return {name: value for name, value in fields.items() if value is not None}


def _where(node: yaml.Node, file: str) -> Row:
    return Row({}, file, node.start_mark.line + 1)


def _pairs(node: yaml.Node) -> list[tuple[yaml.ScalarNode, yaml.Node]]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return [(key, value) for key, value in pairs if isinstance(key, yaml.ScalarNode)]


def _mapping(node: yaml.Node, file: str) -> dict[str, yaml.Node]:
    mapping = {}
    for key, value in _pairs(node):
        if key.value in mapping:
            raise _where(key, file).error(f'the entry has "{key.value}" twice.', 'Start each entry with "- ".')
        mapping[key.value] = value
    return mapping


def _example(where: Row, marked: str, intent: str) -> Row:
    def parse(match: re.Match[str]) -> tuple[str, list[Record]]:
        words, short_form, one_object, several_objects = match.groups()
        if short_form:
            label, _, synonym = short_form.partition(":")
            annotations = [_Annotation(label.strip(), synonym.strip() or None)]
        else:
            try:
                annotations = msgspec.json.decode(several_objects or f"[{one_object}]", type=list[_Annotation])
            except msgspec.DecodeError as error:
                raise where.error(f"the entity {match[0][:80]} is not valid: {error}.") from None
        return words, [annotation.fields() for annotation in annotations]

    text, entities = strip_markup(normalised(marked.strip()), _ENTITY, parse)
    return record(where, text=text, intent=intent, entities=entities)


def _block_examples(block: yaml.ScalarNode, file: str, options: Options) -> Iterator[tuple[Row, str]]:
    """The lines of one string, each after its dash."""
    is_literal = block.style == "|"
    may_be_folded = not is_literal and block.end_mark.line > block.start_mark.line
    for index, raw_line in enumerate(block.value.split("\n")):
        line = raw_line.strip()
        where = Row({}, file, block.start_mark.line + 2 + index) if is_literal else _where(block, file)
        if line.startswith("#"):
            options.notes["examples that are commented out, left out"] += 1
        elif line.startswith("-") and not (may_be_folded and " - " in line):
            yield where, line[1:]
        elif line:
            raise where.error("this is not an example.", 'Write "examples: |", then lines that start with "- ".')


def _examples(examples: yaml.Node | None, file: str, options: Options) -> Iterator[tuple[Row, str]]:
    if isinstance(examples, yaml.ScalarNode):
        yield from _block_examples(examples, file, options)
    elif isinstance(examples, yaml.SequenceNode):
        for example in examples.value:
            text = _mapping(example, file).get("text", example)
            if not isinstance(text, yaml.ScalarNode):
                raise _where(example, file).error('the example has no "text".')
            yield _where(example, file), text.value
    elif examples is not None:
        raise _where(examples, file).error("these are not examples.", 'Write "examples: |", then one on each line.')


def _list_rows(node: yaml.Node, kind: str, file: str, options: Options) -> Iterator[Row]:
    entry = _mapping(node, file)
    name = entry[kind]
    if not isinstance(name, yaml.ScalarNode) or not name.value.strip():
        raise _where(node, file).error(f'the entry needs a name after "{kind}:".')
    lines = (normalised(text).strip() for _, text in _examples(entry.get("examples"), file, options))
    if examples := list(filter(None, lines)):
        yield record(_where(node, file), **{LIST_FIELD: RasaList(kind, normalised(name.value).strip(), examples)})
    else:
        leave_out(kind, name.value, "it has no examples", options)


def _entry_rows(node: yaml.Node, file: str, options: Options) -> Iterator[Row]:
    entry = _mapping(node, file)
    intent = entry.get("intent")
    kinds = [kind for kind in KINDS if kind in entry]
    if len(kinds) + (intent is not None) > 1:
        raise _where(node, file).error(f'"{kinds[-1]}" is inside another entry.', 'Start each entry with "- ".')
    if kinds:
        yield from _list_rows(node, kinds[0], file, options)
        return
    has_unknown_keys = bool(entry.keys() - {"intent", "metadata"})  # perhaps a misspelt "examples"
    if not isinstance(intent, yaml.ScalarNode) or not intent.value or ("examples" not in entry and has_unknown_keys):
        raise _where(node, file).error('the entry needs an "intent" and its "examples".')
    examples = [(where, text) for where, text in _examples(entry.get("examples"), file, options) if text.strip()]
    if not examples:
        options.report_choice(f'Left out the intent "{intent.value}" at line {_where(node, file).number}: no examples.')
    for where, text in examples:
        yield _example(where, text, intent.value)


def read_rasa(path: str, options: Options) -> Iterator[Row]:
    file = display_name(path)
    source = "".join(line for _, line in read_lines(path, options))
    try:
        # As nodes, which know their lines and are all text: an intent named "no" stays one.
        documents = list(yaml.compose_all(source, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", None) or type(error).__name__
        remedy = "It has no-break spaces, which YAML does not take for spaces." if "\xa0" in source else ""
        raise Row({}, file, mark.line + 1 if mark else 1).error(f"not valid YAML: {problem}.", remedy) from None
    # Files that were pasted together have several, and a YAML loader would keep only the last.
    sections = [value for document in documents for key, value in _pairs(document) if key.value == "nlu"]
    options.notes['files with no "nlu" list, left out'] += not sections
    for section in sections:
        if isinstance(section, yaml.SequenceNode):
            for entry in section.value:
                yield from _entry_rows(entry, file, options)
        elif section.value:
            raise _where(section, file).error('"nlu" is not a list.', 'Start each entry with "- intent: ".')


RASA = Format(read_rasa, ("*.yml", "*.yaml"), combine=with_catalogue)
