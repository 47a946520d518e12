"""Rasa's NLU training data in YAML."""

import re
from collections.abc import Iterator

import msgspec
import yaml

from arnlu.formats.base import Format, Options, read_lines, record
from arnlu.formats.markup import unmarked
from arnlu.records import Record, Row
from arnlu.records.files import display_name

_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\(([^()]+)\)|(\{[^{}]+\})|(\[\s*\{[^\[\]]+\]))")


class _Annotation(msgspec.Struct):
    entity: str
    value: object = None
    role: str | None = None
    group: str | int | None = None


def _mapping(node: yaml.Node | None) -> dict[str, yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return {key.value: value for key, value in pairs if isinstance(key, yaml.ScalarNode)}


def _example(where: Row, marked: str, intent: str) -> Row:
    def read(found: re.Match[str]) -> tuple[str, list[Record]]:
        if found[2]:
            label, _, synonym = found[2].partition(":")
            annotations = [_Annotation(label, synonym or None)]
        else:
            try:
                annotations = msgspec.json.decode(found[4] or f"[{found[3]}]", type=list[_Annotation])
            except msgspec.DecodeError as error:
                raise where.error(f"the entity {found[0][:80]} is not valid: {error}.") from None
        fields = (
            {"label": each.entity, "value": each.value, "role": each.role, "group": each.group} for each in annotations
        )
        return found[1], [{name: value for name, value in own.items() if value is not None} for own in fields]

    text, entities = unmarked(marked.strip(), _ENTITY, read)
    return record(where, text=text, intent=intent, entities=entities)


def read_rasa(path: str, options: Options) -> Iterator[Row]:
    name = display_name(path)
    try:
        # As nodes, which know their lines and are all text: an intent named "no" stays one.
        root = yaml.compose("".join(line for _, line in read_lines(path, options)), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
        raise Row({}, name, line).error(
            f"not valid YAML: {getattr(error, 'problem', None) or type(error).__name__}."
        ) from None
    items = _mapping(root).get("nlu")
    if not isinstance(items, yaml.SequenceNode):
        options.notes['files with no "nlu" list, left out'] += 1
        return
    for item in items.value:
        entry, where = _mapping(item), Row({}, name, item.start_mark.line + 1)
        intent, examples = entry.get("intent"), entry.get("examples")
        if intent is None and entry.keys() & {"synonym", "regex", "lookup"}:
            options.notes["synonym, regex and lookup entries, left out"] += 1
        elif not isinstance(intent, yaml.ScalarNode) or examples is None or isinstance(examples, yaml.MappingNode):
            raise where.error('the entry needs an "intent" and its "examples".')
        elif isinstance(examples, yaml.ScalarNode):
            for number, line in enumerate(examples.value.split("\n"), examples.start_mark.line + 2):
                if line.strip() and (examples.style != "|" or not line.lstrip().startswith("-")):
                    raise Row({}, name, number).error(
                        "this is not an example.", 'Write "examples: |", then lines that start with "- ".'
                    )
                if line.strip():
                    yield _example(Row({}, name, number), line.lstrip()[1:], intent.value)
        else:
            for example in examples.value:
                text, where = _mapping(example).get("text", example), Row({}, name, example.start_mark.line + 1)
                if not isinstance(text, yaml.ScalarNode):
                    raise where.error('the example has no "text".')
                yield _example(where, text.value, intent.value)


RASA = Format(read_rasa, ("*.yml", "*.yaml"))
