"""Tokens with BIO tags: CoNLL's columns, CoNLL-U, and the Snips layout of parallel files."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise, zip_longest
from pathlib import Path
from typing import NamedTuple

from arnlu.errors import SettingsError
from arnlu.formats.base import Format, Options, read_lines, record
from arnlu.formats.markup import from_tokens, is_unspaced, spaces, word_gaps
from arnlu.records import Row
from arnlu.records.files import display_name

_TAG = re.compile(r"O|([BIESLUM])[-_](.+)")
_BLANKS = re.compile(r"[ \t]+")  # not any white space: an ideographic space may be a token
_METADATA = re.compile(r"# *(\w[\w .-]*?) *[=:] (.*)")
_TOKEN_INDEX = re.compile(r"(\d{1,9})(?:([-.])(\d{1,9}))?")  # CoNLL-U also has 3-4 for a contraction, and 5.1
_TAG_IN_MISC = re.compile(r"(?:^|\|)(?i:ner?|name|entity)=(O|[BIESLUM][-_][^|]+)(?:\||$)")
_CONLLU_WIDTH = 10
_SAMPLE_SENTENCES = 200


class _Sentence(NamedTuple):
    lines: list[tuple[int, str]]  # one for each token, with its number
    metadata: dict[str, str]  # from comments such as "# intent = greet"
    document: str | None


class _Layout(NamedTuple):
    """How a file's lines are divided. Columns count from 0."""

    by_tabs: bool  # so that a token may hold spaces
    width: int
    is_indexed: bool  # the first column numbers the tokens
    is_conllu: bool
    token_column: int
    tag_column: int | None  # None for CoNLL-U with no entity tags


def _spans(tags: Sequence[str], file: str, lines: Sequence[int]) -> Iterator[tuple[int, int, str]]:
    """BIO, IOB1, BIOES, BILOU and BMES alike: an entity goes on while its tag says so and keeps its label."""
    start = 0
    label = None
    for index, tag in enumerate(tags):
        if not (match := _TAG.fullmatch(tag)):
            cause = f'"{tag[:40]}" is not a tag.'
            raise Row({}, file, lines[index]).error(cause, "Each token needs O, B-LABEL, I-LABEL or the like.")
        if label and (match[2] != label or match[1] in "BSU" or tags[index - 1][0] in "ELSU"):
            yield start, index - 1, label
            label = None
        if not label:
            start, label = index, match[2]
    if label:
        yield start, len(tags) - 1, label


def _sentences(path: str, options: Options) -> Iterator[_Sentence]:
    lines: list[tuple[int, str]] = []
    metadata: dict[str, str] = {}
    document = None
    for number, raw_line in chain(read_lines(path, options), [(0, "")]):
        line = raw_line.rstrip(" \t\n")
        starts_document = line.lstrip().startswith(("-DOCSTART-", "# newdoc"))
        if not line or starts_document:
            if lines:
                yield _Sentence(lines, metadata, document)
            lines, metadata = [], {}
            if starts_document:
                document = f"{Path(display_name(path)).name}:{number}"
        elif lines or not line.startswith("#"):
            lines.append((number, line))
        elif match := _METADATA.fullmatch(line):
            metadata[match[1]] = match[2].strip()
        elif any(map(_TAG.fullmatch, _BLANKS.split(line))):  # a hashtag, and no comment
            lines.append((number, line))


def _split(line: str, by_tabs: bool) -> list[str]:
    """A line's columns. The first is empty where the token is a space."""
    if by_tabs and "\t" in line:
        first, *rest = [cell.strip(" ") for cell in line.split("\t")]
        columns = [first, *filter(None, rest)]
    else:
        columns = _BLANKS.split(line)
    return columns[1:] if not columns[0] and len(columns) > 2 and not by_tabs else columns


def _counts_up(sentences: Sequence[Sequence[list[str]]], column: int) -> bool:
    """Whether a column numbers the tokens. A few faulty lines do not turn the numbers into words."""
    cells = [row[column] for sentence in sentences for row in sentence if column < len(row)]
    matches = [match for cell in cells if (match := _TOKEN_INDEX.fullmatch(cell))]
    indices = [int(match[1]) for match in matches if not match[2]]
    if not indices or len(matches) < 0.9 * len(cells):
        return False
    steps = sum(after == before + 1 for before, after in pairwise(indices))
    return 2 * steps >= len(indices) - len(sentences) and (min(indices) <= 1 or steps >= 3)


def _names_sentences(sentences: Sequence[Sequence[list[str]]], column: int) -> bool:
    """Whether a column is the same all through each sentence, as a sentence's or a document's id is."""
    has_long_one = any(len(sentence) > 2 for sentence in sentences)
    return has_long_one and all(len({row[column] for row in rows if column < len(row)}) <= 1 for rows in sentences)


def _token_column(sentences: Sequence[Sequence[list[str]]], width: int) -> int:
    """The first that is no id or number."""
    for column in range(width - 2):
        if _counts_up(sentences, column):
            return column + 1
        if not _names_sentences(sentences, column):
            return column
    return width - 2


def _tag_column(rows: Sequence[list[str]], width: int, is_indexed: bool) -> int | None:
    """The last column that holds tags."""
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    tagged = [
        index for index, cells in enumerate(columns) if 2 * sum(map(bool, map(_TAG.fullmatch, cells))) > len(cells)
    ]
    if is_indexed and tagged[-2:] == [2, 3]:
        # As in GermEval, the last column may hold only entities that are nested in those of the one before.
        outer, inner = ({tag[2:] for tag in columns[index]} for index in (2, 3))
        if inner - {""} <= outer and columns[3].count("O") > columns[2].count("O"):
            return 2
    if width <= 4 and tagged and tagged[0] and not is_indexed and "O" in columns[-1]:
        return width - 1  # faulty entity tags are an error, and no reason to read the chunk tags before them
    return tagged[-1] if tagged else None


def _chosen_column(options: Options, name: str, width: int) -> int | None:
    given = options.columns.get(name)
    if given is not None and given not in map(str, range(1, width + 1)):
        raise SettingsError(f'For CoNLL, --column {name}= takes a number from 1 to {width}, not "{given}".')
    return None if given is None else int(given) - 1


def _layout(sample: Sequence[_Sentence], options: Options) -> _Layout:
    tabbed = [line for sentence in sample for _, line in sentence.lines if "\t" in line]
    # Where every line has a space before its first tab, the space parts two columns.
    by_tabs = bool(tabbed) and (len(tabbed) < 3 or not all(" " in line.split("\t")[0].strip() for line in tabbed))
    sentences = [[_split(line, by_tabs) for _, line in sentence.lines] for sentence in sample]
    rows = list(chain.from_iterable(sentences))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width = min(widths, key=lambda width: (-widths[width], width), default=2)
    is_indexed = width > 2 and options.columns.get("text") != "1" and _counts_up(sentences, 0)
    is_conllu = is_indexed and width >= _CONLLU_WIDTH

    tag_column = _chosen_column(options, "tags", width)
    if tag_column is None:
        tag_column = _tag_column(rows, width, is_indexed)
    if tag_column is None and not is_conllu:
        tag_column = width - 1
    token_column = _chosen_column(options, "text", width)
    if token_column is None:
        token_column = 1 if tag_column == 0 else _token_column(sentences, width)
    if width > 2 or token_column:
        tags = "any entity tags from MISC" if tag_column is None else f"the tags from column {tag_column + 1}"
        options.report_choice(f"Read the tokens from column {token_column + 1} of {width}, and {tags}.")
    return _Layout(by_tabs, width, is_indexed, is_conllu, token_column, tag_column)


def _token_rows(sentence: _Sentence, layout: _Layout, file: str) -> Iterator[tuple[int, list[str]]]:
    """Each line's number, and exactly `layout.width` columns."""
    rows = [(number, line, _split(line, layout.by_tabs)) for number, line in sentence.lines]
    has_plain_layout = layout.token_column == 0 and layout.tag_column == layout.width - 1
    for number, line, columns in rows:
        if len(columns) < layout.width == line.count("\t") + 1:  # some cell is blank
            columns[:] = [cell.strip(" ") for cell in line.split("\t")]
        extra = len(columns) - layout.width
        if len(columns) < 2:
            raise Row({}, file, number).error("the line needs a token and a tag.", "Part them with a space or a tab.")
        if extra > 0 and not (layout.by_tabs and "\t" in line):  # a token with spaces in it
            token = slice(layout.token_column, layout.token_column + extra + 1)
            columns[token] = [" ".join(columns[token])]
        elif extra == -1 and line[0] in " \t":  # a token that is a space
            columns.insert(0, "")
        elif extra and has_plain_layout and (layout.by_tabs or len({len(row) for _, _, row in rows}) == 1):
            columns[1:-1] = [""] * (layout.width - 2)  # nothing between the token and the tag is read
        elif extra:
            raise Row({}, file, number).error(
                f"the line has {len(columns)} columns, and most have {layout.width}.",
                "Give every line the same columns. If a token holds a space, part the columns with tabs.",
            )
        yield number, columns


def _surface_rows(rows: Iterable[tuple[int, list[str]]], layout: _Layout, file: str) -> Iterator[tuple[int, list[str]]]:
    """The tokens as they are written: a contraction once, with its parts' tags, and no word that is only implied."""
    numbered = iter(rows)
    for number, columns in numbered:
        if not (index := _TOKEN_INDEX.fullmatch(columns[0])):
            raise Row({}, file, number).error(f'"{columns[0][:40]}" is not a token\'s number, as on the lines above.')
        if index[2] == "-":
            parts = [part for _, part in islice(numbered, max(int(index[3]) - int(index[1]) + 1, 0))]
            entity_tags = [tag for part in parts if (tag := _tag_of(part, layout)) not in ("O", None)]
            if layout.tag_column is not None:
                columns[layout.tag_column] = entity_tags[0] if entity_tags else "O"
            elif entity_tags:
                columns[_CONLLU_WIDTH - 1] += f"|NE={entity_tags[0]}"
        if index[2] != ".":
            yield number, columns


def _tag_of(columns: Sequence[str], layout: _Layout) -> str:
    if layout.tag_column is not None:
        return columns[layout.tag_column]
    match = _TAG_IN_MISC.search(columns[_CONLLU_WIDTH - 1])
    return match[1] if match else "O"


def _gaps_in(text: str, tokens: Sequence[str]) -> list[str] | None:
    """The white space before each token in `text`, or None if the text is not made of these tokens."""
    gaps = []
    end = 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0 or text[end:start].strip():
            return None
        gaps.append(text[end:start])
        end = start + len(token)
    return gaps if end == len(text) else None


def _gaps(tokens: Sequence[str], rows: Sequence[list[str]], sentence: _Sentence, layout: _Layout) -> list[str]:
    if gaps := _gaps_in(sentence.metadata.get("text", ""), tokens):
        return gaps
    if layout.is_conllu:
        return ["", *("" if "SpaceAfter=No" in row[_CONLLU_WIDTH - 1] else " " for row in rows[:-1])]
    if all(len(token) == 1 for token in tokens) and any(map(is_unspaced, tokens)):
        return [""] * len(tokens)  # tagged by character, so even digits and Latin letters have no spaces
    return word_gaps(tokens)


def read_conll(path: str, options: Options) -> Iterator[Row]:
    file = display_name(path)
    sentences = _sentences(path, options)
    sample = list(islice(sentences, _SAMPLE_SENTENCES))
    layout = _layout(sample, options)
    is_labelled = layout.tag_column is not None
    if not is_labelled:  # a sentence with no tag has no entities only if another sentence has some
        sample += sentences
        misc = (line.rpartition("\t")[2] for sentence in sample for _, line in sentence.lines)
        is_labelled = any(map(_TAG_IN_MISC.search, misc))
    for sentence in chain(sample, sentences):
        numbered = _token_rows(sentence, layout, file)
        lines, rows = [], []
        for number, columns in _surface_rows(numbered, layout, file) if layout.is_indexed else numbered:
            if columns[layout.token_column]:
                lines.append(number)
                rows.append(columns)
            else:
                options.notes["blank tokens, left out"] += 1
        if not rows:
            continue
        tokens = [row[layout.token_column] for row in rows]
        spans = _spans([_tag_of(row, layout) for row in rows], file, lines)
        text, entities = from_tokens(tokens, spans, _gaps(tokens, rows, sentence, layout))
        yield record(
            Row({}, file, lines[0]),
            id=sentence.metadata.get("sent_id"),
            group=sentence.document,
            text=text,
            intent=sentence.metadata.get("intent"),
            entities=entities if is_labelled else None,
        )


def read_snips(path: str, options: Options) -> Iterator[Row]:
    """`seq.in`, with `seq.out` and perhaps `label` beside it."""
    tags_path = str(Path(path).with_name("seq.out"))
    labels_path = str(Path(path).with_name("label"))
    files = [path, tags_path, labels_path] if Path(labels_path).exists() else [path, tags_path]
    columns = ((line.strip() for _, line in read_lines(file, options)) for file in files)
    for number, lines in enumerate(zip_longest(*columns, fillvalue=""), 1):
        if not any(lines):
            continue
        where = Row({}, path, number)
        remedy = "seq.in, seq.out and label must agree line by line."
        if not all(lines):
            raise where.error("a file lacks this line.", remedy)
        tokens, tags = lines[0].split(), lines[1].split()
        if len(tokens) != len(tags):
            raise where.error(f"it has {len(tokens)} tokens, and seq.out has {len(tags)} tags.", remedy)
        text, entities = from_tokens(tokens, _spans(tags, tags_path, [number] * len(tags)), spaces(len(tokens)))
        intent = lines[2] if len(lines) > 2 else None
        yield record(where, id=str(number - 1), text=text, intent=intent, entities=entities)


CONLL = Format(read_conll, ("*.conll", "*.conllu", "*.bio", "*.iob", "*.iob2", "*.txt"))
SNIPS = Format(read_snips, ("seq.in",))
