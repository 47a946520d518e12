"""Tokens with BIO tags: CoNLL's columns, and the Snips layout of parallel files."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, zip_longest
from pathlib import Path

from arnlu.formats.base import Format, Options, read_lines, record
from arnlu.formats.markup import from_tokens, spaces
from arnlu.records import Row
from arnlu.records.files import display_name

_TAG = re.compile(r"O|([BIESLUM])[-_](.+)")
_COLUMNS = re.compile(r"[ \t]+")  # not any white space: an ideographic space may be a token


def _spans(tags: Sequence[tuple[Row, str]]) -> Iterator[tuple[int, int, str]]:
    """BIO, IOB1, BIOES, BILOU and BMES alike: an entity goes on while its tag says so and keeps its label."""
    start, label = 0, None
    for place, (where, tag) in enumerate(tags):
        if not (found := _TAG.fullmatch(tag)):
            raise where.error(
                f'"{tag[:40]}" is not a tag.', "The last column must hold O, B-LABEL, I-LABEL or the like."
            )
        if label and (found[2] != label or found[1] in "BSU" or tags[place - 1][1][0] in "ELSU"):
            yield start, place - 1, label
            label = None
        if not label:
            start, label = place, found[2]
    if label:
        yield start, len(tags) - 1, label


def _is_unspaced(char: str) -> bool:
    return unicodedata.east_asian_width(char) in "WF" and not "가" <= char <= "힣"


def _gaps(tokens: Sequence[str]) -> list[str]:
    if all(len(token) == 1 for token in tokens) and any(map(_is_unspaced, tokens)):
        return [""] * len(tokens)  # tagged by character, so even digits and Latin letters have no spaces
    return ["", *(" " * (not (_is_unspaced(left[-1]) and _is_unspaced(right[0]))) for left, right in pairwise(tokens))]


def read_conll(path: str, options: Options) -> Iterator[Row]:
    name, document = display_name(path), None
    lines = ((Row({}, name, number), _COLUMNS.split(line.strip(" \t\n"))) for number, line in read_lines(path, options))
    for is_blank, block in groupby(lines, key=lambda line: line[1] == [""]):
        sentence: list[tuple[Row, list[str]]] = []
        for where, columns in () if is_blank else block:
            if columns[0] == "-DOCSTART-":
                document = f"{Path(name).name}:{where.number}"
            elif columns[0].startswith("#") and not sentence and not _TAG.fullmatch(columns[-1]):
                continue  # a comment
            elif len(columns) < 2:
                raise where.error("the line needs a token and a tag.", "Part them with a space or a tab.")
            else:
                sentence.append((where, columns))
        if sentence:
            tokens = [columns[0] for _, columns in sentence]
            text, entities = from_tokens(tokens, _spans([(where, own[-1]) for where, own in sentence]), _gaps(tokens))
            yield record(sentence[0][0], group=document, text=text, entities=entities)


def read_snips(path: str, options: Options) -> Iterator[Row]:
    """`seq.in`, with `seq.out` and perhaps `label` beside it."""
    tags, labels = (str(Path(path).with_name(name)) for name in ("seq.out", "label"))
    files = [path, tags, *([labels] if Path(labels).exists() else [])]
    columns = ((line.strip() for _, line in read_lines(file, options)) for file in files)
    for number, lines in enumerate(zip_longest(*columns, fillvalue=""), 1):
        where, tokens, own = Row({}, path, number), lines[0].split(), lines[1].split()
        if not any(lines):
            continue
        if len(tokens) != len(own) or not all(lines):
            cause = (
                f"it has {len(tokens)} tokens, and seq.out has {len(own)} tags."
                if all(lines)
                else "a file lacks this line."
            )
            raise where.error(cause, "seq.in, seq.out and label must agree line by line.")
        text, entities = from_tokens(tokens, _spans([(Row({}, tags, number), tag) for tag in own]), spaces(len(tokens)))
        yield record(where, id=str(number - 1), text=text, intent=lines[2] if lines[2:] else None, entities=entities)


CONLL = Format(read_conll, ("*.conll", "*.bio", "*.txt"))
SNIPS = Format(read_snips, ("seq.in",))
