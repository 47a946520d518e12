"""Rasa's synonyms, lookup tables and regexes, as the `catalogue` field of a row.

A catalogue is by label. Rasa's lists are not tied to one, so the examples of all the files decide whom each serves.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from arnlu.formats.base import Options
from arnlu.formats.catalogues import LabelList, as_catalogue, leave_out, valid_patterns
from arnlu.records import Row
from arnlu.records.labels import as_text, label_key

KINDS = "synonym", "lookup", "regex"
_ANY_LABEL = ""
LIST_FIELD = "rasa_list"
"""Holds a `RasaList`, in a row that is only on its way to `with_catalogue`."""


class RasaList(NamedTuple):
    kind: str
    name: str  # of a synonym, the value that its examples stand for
    examples: list[str]


def with_catalogue(rows: Iterable[Row], options: Options) -> list[Row]:
    """The examples among `rows`. The first one is given the lists that were among them."""
    examples: list[Row] = []
    lists: list[RasaList] = []
    for row in rows:
        if LIST_FIELD in row.fields:
            lists.append(row.fields[LIST_FIELD])
        else:
            examples.append(row)
    labels = _from_examples(examples, options)
    _add_lookups(_merged(lists, "lookup"), labels, options)
    _add_regexes(_merged(lists, "regex"), labels, options)
    _add_synonyms(_merged(lists, "synonym"), labels, options)
    if catalogue := as_catalogue(labels):
        examples[0] = examples[0]._replace(fields={**examples[0].fields, "catalogue": catalogue})
        names = ", ".join(name or "any label" for name in catalogue)
        options.report_choice(f'The first row has the lists for {names}, in "catalogue".')
    return examples


def _from_examples(examples: Sequence[Row], options: Options) -> dict[str, LabelList]:
    """To Rasa, an entity with a `value` is a synonym like any other."""
    labels: dict[str, LabelList] = defaultdict(LabelList)
    for row in examples:
        for entity in row.fields["entities"]:
            words = row.fields["text"][entity["start"] : entity["end"]].strip()
            value = as_text(entity.get("value")) or words
            label = labels[entity["label"]]
            label.labelled |= {label_key(words), label_key(value)}
            if words and value != words:
                label.add_synonym(words, value, options)
    return dict(labels)


def _add_lookups(lookups: dict[str, list[str]], labels: dict[str, LabelList], options: Options) -> None:
    for name, examples in lookups.items():
        if label := _label_named(name, labels) or _label_listed(name, examples, labels, options):
            label.add_values(examples)
        else:
            leave_out("lookup", name, "no example has an entity of that name", options)


def _add_regexes(regexes: dict[str, list[str]], labels: dict[str, LabelList], options: Options) -> None:
    for name, patterns in regexes.items():
        if label := _label_named(name, labels):
            label.patterns += valid_patterns(name, patterns, options)
        else:
            leave_out("regex", name, "no example has an entity of that name", options)


def _add_synonyms(synonyms: dict[str, list[str]], labels: dict[str, LabelList], options: Options) -> None:
    named = list(labels.values())
    for value, examples in synonyms.items():
        keys = set(map(label_key, [value, *examples]))
        served = [label for label in named if label.has_any(keys)]
        if not named:
            leave_out("synonym", value, "no example has an entity", options)
        elif not served:
            served = [labels.setdefault(_ANY_LABEL, LabelList())]
        for label, words in product(served, examples):
            label.add_synonym(words, value, options)


def _merged(lists: Sequence[RasaList], kind: str) -> dict[str, list[str]]:
    """The examples by name, since a list may be continued further on or in another file."""
    examples: dict[str, list[str]] = defaultdict(list)
    for rasa_list in lists:
        if rasa_list.kind == kind:
            examples[rasa_list.name] += rasa_list.examples
    return {name: list(dict.fromkeys(listed)) for name, listed in examples.items()}


def _label_named(name: str, labels: dict[str, LabelList]) -> LabelList | None:
    in_any_case = (label for other, label in labels.items() if label_key(other) == label_key(name))
    return labels.get(name) or next(in_any_case, None)


def _label_listed(
    name: str, examples: Sequence[str], labels: dict[str, LabelList], options: Options
) -> LabelList | None:
    """The one label, if any, most of whose entities are in a lookup: "city", for a lookup named "cities"."""
    keys = set(map(label_key, examples))
    served = [other for other, label in labels.items() if 2 * len(label.labelled & keys) > len(label.labelled)]
    if len(served) != 1:
        return None
    options.report_choice(f'Took the lookup "{name}" for a list of "{served[0]}", since it has most of its examples.')
    return labels[served[0]]
