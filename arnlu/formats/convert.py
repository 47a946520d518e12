"""`arnlu.convert`: reads files of one format, joins a recogniser's output to them, and writes records."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import msgspec

from arnlu import registry
from arnlu.alignment.pairs import Entity, check_offsets
from arnlu.audio.segments import FIELDS, moved_audio
from arnlu.errors import InputError, SettingsError, unknown_name
from arnlu.formats.base import Format, Options, in_audio_folder, read_lines
from arnlu.formats.writers import WRITERS
from arnlu.records import Label, Record, Row, with_fields
from arnlu.records.files import FilePath, display_name, open_output
from arnlu.terminal import printable

Paths = FilePath | Sequence[FilePath]

_HEARD = "asr", "nbest", "audio", "prediction"
_NAMED = 10


@dataclass
class ConversionSummary:
    rows: int = 0
    without_hypothesis: list[str] = field(default_factory=list)  # ids
    without_gold: list[str] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)  # what was left out or changed

    def __str__(self) -> str:
        lines = [
            f"Converted {self.rows:,} rows.",
            *(f"{count:,} {note}." for note, count in self.notes.items() if count),
        ]
        for ids, lacking in (
            (self.without_hypothesis, "rows have no hypothesis"),
            (self.without_gold, "hypotheses have no row"),
        ):
            if ids:
                more = f" and {len(ids) - _NAMED:,} more" * (len(ids) > _NAMED)
                lines.append(
                    f"{len(ids):,} {lacking}: {printable(', '.join(name[:80] for name in ids[:_NAMED]))}{more}."
                )
        return "\n".join(lines)


def convert(sources: Paths, format: str, **options: Any) -> list[Record]:
    """The files' rows as records, with audio paths from the working directory. The options are `convert_file`'s."""
    return [dict(row.fields) for row in _converted(sources, "-", ConversionSummary(), format, **options)]


def convert_file(
    sources: Paths, output: FilePath, format: str = "jsonl", *, to: str | None = None, **options: Any
) -> ConversionSummary:
    """Write the rows of some files, or of folders of them, to `output`.

    `to` is jsonl, conll or csv; by default, whichever `output`'s name says. The other options are those of
    `arnlu convert`, in docs/formats.md.
    """
    suffix = Path(Path(output).name.lower().removesuffix(".gz")).suffix[1:]
    to = to or (suffix if suffix in WRITERS else "jsonl")
    if to not in WRITERS:
        raise SettingsError(unknown_name("output format", to, WRITERS))
    summary = ConversionSummary()
    with open_output(output) as stream:
        stream.writelines(WRITERS[to](_converted(sources, output, summary, format, **options), summary.notes))
    return summary


class _Checked(msgspec.Struct):
    text: str | None = None
    entities: list[Entity] | None = None


def _converted(
    sources: Paths,
    output: FilePath,
    summary: ConversionSummary,
    format: str,
    *,
    hypotheses: Paths = (),
    hypotheses_format: str | None = None,
    matched_only: bool = False,
    split: str | None = None,
    ids: FilePath | None = None,
    without_ids: Paths = (),
    encoding: str = "utf-8",
    columns: Mapping[str, str] | None = None,
    markup: bool = True,
    quotes: bool = True,
    tags: Literal["raw", "seven"] = "raw",
    audio_folder: FilePath | None = None,
) -> Iterator[Row]:
    options = Options(
        encoding, columns or {}, markup, quotes, tags, Path(audio_folder) if audio_folder else None, summary.notes
    )
    kind, heard_kind = (registry.find("format", name) for name in (format, hypotheses_format or format))
    files, heard_files = _files(sources, kind), _files(hypotheses, heard_kind)
    if kind.is_hypotheses and not heard_files:
        own = [path for path in files if path != "-" and kind.is_hypotheses(path, options)]
        if len(own) < len(files):
            files, heard_files, heard_kind = [path for path in files if path not in {*own}], own, kind

    def read(paths: Sequence[str], kind: Format, options: Options) -> Iterator[Row]:
        for row in chain.from_iterable(kind.read(path, options) for path in paths):
            has_audio = not row.fields.keys().isdisjoint(FIELDS)
            changes = moved_audio(row.fields, Path(row.file or "").parent, output) if has_audio else None
            yield row._replace(fields=with_fields(row.fields, changes)) if changes else row

    rows = _by_recording(read(files, kind, options), options, always=bool(heard_files))
    if heard_files:
        rows = _joined(rows, read(heard_files, heard_kind, replace(options, markup=False)), summary, matched_only)
    wanted, unwanted = _listed([ids] if ids else [], options), _listed(without_ids, options)
    naming = ("id", "dialogue", "group") if ids or unwanted else ()
    for row in rows:
        names = {str(row.fields[name]) for name in naming if name in row.fields}
        if (split and row.fields.get("split") != split) or (ids and not names & wanted) or names & unwanted:
            summary.notes["rows that were not asked for, left out"] += 1
            continue
        labels = row.parse(_Checked)
        if labels.entities and labels.text is not None:
            check_offsets(row, labels.entities, "text", labels.text)
        summary.rows += 1
        yield row
    if not summary.rows:
        names = {display_name(path) for path in files[:3]}
        raise InputError(
            f"No rows came from {', '.join(names) or 'the input'}.\n{summary}".replace(
                "Converted 0 rows.", "Check --from."
            )
        )


def _as_list(paths: Paths) -> list[str]:
    return list(map(str, paths if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]))


def _files(sources: Paths, kind: Format) -> list[str]:
    files = []
    for source in _as_list(sources):
        if source == "-" or not Path(source).is_dir():
            files.append(source)
            continue
        found = {path for name in kind.patterns for end in ("", ".gz") for path in Path(source).rglob(name + end)}
        if not (own := sorted(str(path) for path in found if not path.name.startswith("._"))):  # macOS's companions
            raise InputError(f"{source} is a folder with no {' or '.join(kind.patterns)} in it.\nName the files.")
        files += own
    return files


def _listed(paths: Paths, options: Options) -> set[str]:
    return {line.strip().removesuffix(".json") for path in _as_list(paths) for _, line in read_lines(path, options)}


def _by_recording(rows: Iterable[Row], options: Options, *, always: bool) -> Iterator[Row]:
    """A sentence with several `recordings` is one row, until there is audio or ASR text to tell them apart."""
    for row in rows:
        recordings = row.fields.get("recordings")
        if not (recordings and isinstance(recordings, list) and (always or options.audio_folder)):
            yield row
            continue
        for name in map(str, recordings):
            own = {
                "id": name,
                "group": row.fields.get("id"),
                "audio": in_audio_folder(name, options),
                "recordings": None,
            }
            yield row._replace(fields=with_fields(row.fields, own))


class _Named(msgspec.Struct):
    id: Label


def _by_id(rows: Iterable[Row]) -> Iterator[tuple[str, Row]]:
    seen: dict[str, tuple[str | None, int]] = {}
    for row in rows:
        name = str(row.parse(_Named).id)
        if name in seen:
            raise row.error(
                f"{seen[name][0]}, line {seen[name][1]} has the same id.",
                "Files are joined by id, so each must be unique.",
            )
        seen[name] = row.file, row.number
        yield name, row


def _joined(
    rows: Iterable[Row], hypotheses: Iterable[Row], summary: ConversionSummary, matched_only: bool
) -> Iterator[Row]:
    heard = {}
    for name, row in _by_id(hypotheses):
        fields = {field: row.fields[field] for field in ("id", *_HEARD) if field in row.fields}
        heard[name] = row._replace(fields=fields | {"asr": row.model_input()})
    for name, row in _by_id(rows):
        if partner := heard.pop(name, None):
            stale = dict.fromkeys(("nbest", "asr_entities", "dropped"))
            yield row._replace(fields=with_fields(row.fields, stale | {**partner.fields, "id": row.fields["id"]}))
        else:
            summary.without_hypothesis.append(name)
            yield from [row] * (not matched_only)
    summary.without_gold += heard
    yield from () if matched_only else heard.values()
    if alone := len(summary.without_hypothesis) + len(heard):
        summary.notes[
            f"rows with no partner, {'left out' if matched_only else 'kept; --matched-only leaves them out'}"
        ] = alone
