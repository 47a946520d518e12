"""`arnlu.convert`: reads files of one format, joins a recogniser's output to them, and writes records."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import msgspec

from arnlu import registry
from arnlu.alignment.pairs import Entity, check_offsets
from arnlu.audio.segments import FIELDS as AUDIO_FIELDS
from arnlu.audio.segments import moved_audio
from arnlu.errors import InputError, SettingsError, unknown_name
from arnlu.formats.base import ConversionSummary, Format, Options, read_lines
from arnlu.formats.ids import file_names
from arnlu.formats.join import joined, one_row_per_recording
from arnlu.formats.writers import WRITERS
from arnlu.parallel.filesets import Sources, files_in, listed
from arnlu.records import Record, Row, with_fields
from arnlu.records.files import FilePath, display_name, open_output


def convert(sources: Sources, format: str, **options: Any) -> list[Record]:
    """Read files of another format as records.

    Args:
        sources: A file, a folder, or a list of either.
        format: A name that `arnlu convert --from` takes, such as "csv" or "rasa".
        **options: Those of `convert_file`.

    Returns:
        The records. Their audio paths start from the working directory.

    Example:
        rows = arnlu.convert("requests.csv", "csv", columns={"text": "What they said"})
    """
    return [dict(row.fields) for row in _converted(sources, "-", ConversionSummary(), format, **options)]


def convert_file(
    sources: Sources, output: FilePath, format: str = "jsonl", *, to: str | None = None, **options: Any
) -> ConversionSummary:
    """Read files of one format, and write their rows to one file.

    Args:
        sources: A file, a folder, or a list of either.
        output: The file to write, or "-" for standard output.
        format: A name that `arnlu convert --from` takes.
        to: "jsonl", "conll" or "csv". By default it is the one that `output` ends in, or else "jsonl".
        **options: The command's other options, which docs/formats.md describes: `encoding`, `hypotheses`,
            `hypotheses_format`, `matched_only`, `columns`, `markup`, `quotes`, `tags`, `audio_folder`, `split`,
            `language`, `turns`, `ids` and `without_ids`.

    Returns:
        How many rows were written, what the reader chose, and what it left out.

    Example:
        summary = arnlu.convert_file("nlu.yml", "rows.jsonl", "rasa")
        print(summary.rows)
    """
    to = to or (extension(output) if extension(output) in WRITERS else "jsonl")
    if to not in WRITERS:
        raise SettingsError(unknown_name("output format", to, WRITERS))
    summary = ConversionSummary()
    with open_output(output) as stream:
        stream.writelines(WRITERS[to](_converted(sources, output, summary, format, **options), summary.notes))
    return summary


def extension(path: FilePath) -> str:
    """In lower case, with no dot: "csv" for `A.CSV.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix[1:]


class _Labelled(msgspec.Struct):
    text: str | None = None
    entities: list[Entity] | None = None


def _converted(
    sources: Sources,
    output: FilePath,
    summary: ConversionSummary,
    format: str,
    *,
    hypotheses: Sources = (),
    hypotheses_format: str | None = None,
    matched_only: bool = False,
    split: str | None = None,
    language: str | None = None,
    ids: FilePath | None = None,
    without_ids: Sources = (),
    encoding: str = "utf-8",
    columns: Mapping[str, str] | None = None,
    markup: bool = True,
    quotes: bool = True,
    tags: Literal["raw", "seven"] = "raw",
    audio_folder: FilePath | None = None,
    turns: bool = False,
) -> Iterator[Row]:
    options = Options(
        encoding=encoding,
        columns=columns or {},
        markup=markup,
        quotes=quotes,
        tags=tags,
        audio_folder=Path(audio_folder) if audio_folder else None,
        notes=summary.notes,
        choices=summary.choices,
        is_joining=bool(hypotheses),
        turns=turns,
    )
    row_format: Format = registry.find("format", format)
    asr_format: Format = registry.find("format", hypotheses_format or format)
    id_lists = [*listed(ids or ()), *listed(without_ids)]
    files = _files(sources, row_format, output, [*id_lists, *listed(hypotheses)], options)
    asr_files = _files(hypotheses, asr_format, output, [*id_lists, *listed(sources)], options)
    if row_format.is_hypotheses and not asr_files:
        among_sources = {path for path in files if path != "-" and row_format.is_hypotheses(path, options)}
        if among_sources != set(files):
            asr_files = [path for path in files if path in among_sources]
            files = [path for path in files if path not in among_sources]
            asr_format = row_format

    rows = _read(files, row_format, options, output)
    if asr_files or audio_folder:
        rows = one_row_per_recording(rows, options)
    if asr_files:
        asr_rows = _read(asr_files, asr_format, replace(options, markup=False), output)
        rows = joined(rows, asr_rows, options, summary, matched_only=matched_only)
    if language:
        rows = _in_language(rows, language, options)
    if split or id_lists:
        wanted = _read_ids(ids, options) if ids else None
        rows = _selected(rows, split, wanted, _read_ids(without_ids, options), options)
    for row in rows:
        fields = row.fields
        if "entities" in fields or not isinstance(fields.get("text", ""), str):
            labels = row.parse(_Labelled)
            if labels.entities and labels.text is not None:
                check_offsets(row, labels.entities, "text", labels.text)
        summary.rows += 1
        yield row
    if not summary.rows:
        names = ", ".join(map(display_name, files[:3])) or "the input"
        reasons = summary.details() or [f"It is empty, or has nothing that --from {format} reads as a row."]
        raise InputError("\n".join([f"No rows came from {names}.", *reasons]))


def _files(
    sources: Sources, format: Format, output: FilePath, other_inputs: Sequence[FilePath], options: Options
) -> list[str]:
    """A folder stands for its files of this format, without the output and the command's other inputs."""
    files = []
    for source in map(str, listed(sources)):
        if source == "-" or not os.path.isdir(source):  # noqa: PTH112 (false for a name that is too long)
            files.append(source)
            continue
        found = files_in(Path(source), format.patterns, excluded=[output, *other_inputs])
        if not found:
            raise InputError(
                f"{source} is a folder with no {' or '.join(format.patterns)} in it to read.\n"
                "Name the files themselves, or give their format with --from."
            )
        holds_output = os.path.exists(output) and Path(source).resolve() in Path(output).resolve().parents  # noqa: PTH110
        options.report_choice(f"Read {len(found):,} files in {source}{', but not the output' if holds_output else ''}.")
        files += map(str, found)
    return files


def _read(paths: Sequence[str], format: Format, options: Options, output: FilePath) -> Iterator[Row]:
    """The files' rows, with audio paths that hold from `output`."""
    if format.named_after_files:
        options = replace(options, names=file_names(paths, options))
    rows: Iterable[Row] = chain.from_iterable(format.read(path, options) for path in paths)
    if format.combine:
        rows = format.combine(rows, options)
    audio, agent_audio = AUDIO_FIELDS
    for row in rows:
        fields = row.fields
        has_audio = audio in fields or agent_audio in fields
        changes = moved_audio(fields, Path(row.file or "").parent, output) if has_audio else None
        yield row._replace(fields=with_fields(fields, changes)) if changes else row


def _read_ids(paths: Sources, options: Options) -> set[str]:
    lines = (line for path in listed(paths) for _, line in read_lines(str(path), options))
    return {line.strip().removesuffix(".json") for line in lines}


def _in_language(rows: Iterable[Row], language: str, options: Options) -> Iterator[Row]:
    """Rows in "en-GB" and in "en" are kept for either code, and so are rows that name no language."""
    wanted = language.lower().replace("_", "-").split("-")
    for row in rows:
        subtags = str(row.fields.get("language") or language).lower().replace("_", "-").split("-")
        if subtags[: len(wanted)] == wanted[: len(subtags)]:
            yield row
        else:
            options.notes[f'rows whose "language" is not "{language}", left out'] += 1


def _selected(
    rows: Iterable[Row], split: str | None, wanted: set[str] | None, unwanted: set[str], options: Options
) -> Iterator[Row]:
    for row in rows:
        names = {str(row.fields[name]) for name in ("id", "dialogue", "group") if name in row.fields}
        if split and row.fields.get("split") != split:
            options.notes[f'rows whose "split" is not "{split}", left out'] += 1
        elif names & unwanted or (wanted is not None and not names & wanted):
            options.notes["rows that --ids or --without-ids rules out, left out"] += 1
        else:
            yield row
