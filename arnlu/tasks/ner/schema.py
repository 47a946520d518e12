"""What an entity model takes from its training data: types, roles, the widest span, and whether entities nest."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from arnlu.alignment.mentions import word_spans
from arnlu.errors import InputError, SettingsError, unknown_name
from arnlu.records import Record
from arnlu.tasks.label_words import label_in_words
from arnlu.tasks.ner.examples import Pair, Stream, widths
from arnlu.tasks.ner.settings import NerSettings
from arnlu.tasks.settings import read_setting_file

_USUAL_WIDTH = 30
_NULL_MARGIN = 6.0  # the log odds against any one span's being an entity of any one type, before any training
_NESTED_SHARE = 0.005  # fewer overlaps than this are taken for slips in labelling

log = logging.getLogger(__name__)


def describe_entities(pairs: Sequence[Pair], settings: NerSettings) -> Record:
    streams = [stream for pair in pairs for stream in pair if stream.mentions]
    if not streams:
        raise InputError('No training row has an entity.\nLabel some in "entities", or train with --task intent.')
    types = sorted({mention.label for stream in streams for mention in stream.mentions})
    gold = [pair.gold for pair in pairs if pair.gold.mentions]
    overlapping = sum(map(_overlapping, gold))
    nested = settings.nested
    if nested is None:
        common = overlapping > _NESTED_SHARE * sum(len(stream.mentions) for stream in gold)
        nested = common and settings.finder != "tagger"
    if overlapping:
        output = "will nest entities too" if nested else "will be flat; BINDER nests them with --set nested=true"
        log.info(f"{overlapping:,} training entities overlap an earlier one. Predictions {output}.")
    if partial := sum(map(_inside_words, gold)):
        log.info(f"{partial:,} training entities start or end inside a word. They are learnt as whole words.")
    if wordless := sum(widths(stream.text, stream.mentions).count(0) for stream in gold):
        log.warning(f"{wordless:,} training entities hold only punctuation or space, and cannot be learnt.")
    widest = max(max(widths(stream.text, stream.mentions)) for stream in streams)
    schema = {
        "types": dict(zip(types, _descriptions(types, settings.descriptions), strict=True)),
        "max_width": settings.max_width or max(_USUAL_WIDTH, widest),
        "nested": nested,
        "null_margin": _NULL_MARGIN,
    }
    roles = _roles(streams)
    return schema | {"roles": roles} if roles else schema


def _roles(streams: Sequence[Stream]) -> dict[str, list[str | None]]:
    """For each type that has roles, those that it has. None comes first if it also occurs without one."""
    roles = defaultdict(set)
    for stream in streams:
        for mention in stream.mentions:
            roles[mention.label].add(mention.role)
    return {label: sorted(roles[label], key=lambda role: role or "") for label in sorted(roles) if any(roles[label])}


def _overlapping(stream: Stream) -> int:
    count = reach = 0
    for start, end, _ in sorted({mention[:3] for mention in stream.mentions}):
        count += start < reach
        reach = max(reach, end)
    return count


def _inside_words(stream: Stream) -> int:
    inside = {offset for start, end in word_spans(stream.text) for offset in range(start + 1, end)}
    return sum(mention.start in inside or mention.end in inside for mention in stream.mentions)


def _descriptions(types: Sequence[str], path: str | None) -> list[str]:
    example = 'Write lines like PERSON = "the name of a person" in UTF-8, or a JSON object in a .json file.'
    given = read_setting_file(Path(path), dict[str, str], "descriptions", example) if path else {}
    if given and not given.keys() & types:
        raise SettingsError(f"{path}: {unknown_name('entity type', next(iter(given)), types)}")
    if unused := sorted(given.keys() - types):
        log.info(f"{path} describes types that no training row has: {', '.join(unused)}.")
    return [given.get(label) or label_in_words(label) for label in types]
