import os
import shlex
from pathlib import Path
from typing import Any

import click

from arnlu.cli.common import as_pairs
from arnlu.formats.convert import convert_file, extension
from arnlu.formats.writers import WRITERS
from arnlu.records.files import is_file, open_input, stem

_FORMAT_BY_EXTENSION = {
    **{name: name for name in ("csv", "tsv", "ctm", "srt", "vtt")},
    **dict.fromkeys(("yml", "yaml"), "rasa"),
    **dict.fromkeys(("conll", "conllu", "bio", "iob", "iob2"), "conll"),
    "hd5": "dstc11",
}
_BYTES_LOOKED_AT = 4000


def _likely_format(source: str) -> str | None:
    if extension(source) != "json" or not is_file(source):
        return _FORMAT_BY_EXTENSION.get(extension(source))
    from arnlu.formats.recognisers.signatures import likely_formats  # the other formats start sooner without it

    with open_input(source) as stream:
        start = stream.read(_BYTES_LOOKED_AT).decode(errors="replace")
    may_be_records = any(f'"{field}"' in start for field in ("asr", "intent", "audio", "audio_filepath", "label"))
    return None if may_be_records else next(iter(likely_formats(start)), None)


def _check_complete(sources: tuple[str, ...], output: str | None, format: str | None) -> None:
    """Where --from or -o is missing, say what to type."""
    likely_format = None if format else _likely_format(sources[0])
    missing = []
    if not format and likely_format:
        missing.append("--from to name the format")
    if not output:
        missing.append("-o to name the output")
        if len(sources) > 1 and not os.path.exists(sources[-1]):  # noqa: PTH110 (it was meant as the output)
            sources, output = sources[:-1], sources[-1]
        else:
            output = f"{stem(sources[0]).strip('-.') or 'rows'}.jsonl"
            if os.path.exists(output):  # noqa: PTH110
                output = f"{Path(output).stem}-converted.jsonl"
    if missing:
        format = format or likely_format
        words = ["arnlu", "convert", *(["--from", format] if format else []), *sources, "-o", str(output)]
        raise click.ClickException(f"convert needs {', and '.join(missing)}. For example:\n    {shlex.join(words)}")


@click.command("convert")
@click.argument("sources", metavar="SRC...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="OUT", help='Where the rows go; "-" for a pipe.  [required]')
@click.option("--from", "format", metavar="FORMAT", help="Default: jsonl, which is arnlu's own records.")
@click.option("--to", type=click.Choice(list(WRITERS)), help="Default: as OUT's name says, else jsonl.")
@click.option("--encoding", default="utf-8", show_default=True, metavar="NAME")
@click.option("--hypotheses", multiple=True, metavar="FILE", help='A recogniser\'s output, joined by id as "asr".')
@click.option("--hypotheses-from", "hypotheses_format", metavar="FORMAT", help="Default: that of --from.")
@click.option("--matched-only", is_flag=True, help="Leave out rows and hypotheses that have no partner.")
@click.option("--turns", is_flag=True, help="For a recogniser's files: a row for each speaker's turn.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=HEADER",
    callback=as_pairs,
    help="Which column of a table holds a field. For conll: text=NUMBER or tags=NUMBER. "
    "For label-studio: text=KEY, audio=KEY or intent=NAME.",
)
@click.option("--markup/--no-markup", default=True, help="Whether [label : value] in a table's text is an entity.")
@click.option("--quotes/--no-quotes", default=True, help="Whether quotes in a table enclose cells.")
@click.option("--tags", type=click.Choice(["raw", "seven"]), default="raw", help="For slue. Default: raw.")
@click.option("--audio-folder", metavar="DIR", help="Where a corpus's recordings are; for .hd5, where they go.")
@click.option("--split", metavar="NAME", help='Only the rows whose "split" is this.')
@click.option("--language", metavar="CODE", help="Only the rows in this language, such as de or en-GB.")
@click.option("--ids", metavar="FILE", help="Only the rows, groups or dialogues that it lists, one a line.")
@click.option("--without-ids", multiple=True, metavar="FILE", help="None of those that it lists.")
def command(sources: tuple[str, ...], output: str, format: str | None, **options: Any) -> None:
    """Turn other files into records, or records into CoNLL or CSV.

    A source is a file, or a folder of them. The formats:

    \b
    everyday      csv, tsv, conll, snips, kaldi, nemo, jsonl
    recognisers   amazon, assemblyai, azure, deepgram, google, openai, revai,
                  speechmatics, vosk, whisper, ctm, srt, vtt
    bots          rasa, dialogflow, lex, luis, clu
    annotation    doccano, prodigy, label-studio
    corpora       slurp, massive, slue, multiwoz, spokenwoz, dstc11, dstc2
    """
    _check_complete(sources, output, format)
    summary = convert_file(sources, output, format or "jsonl", **options)
    if not format and extension(sources[0]) == "json":
        summary.choices.append("Read the input as arnlu's own records. If it is another tool's JSON, give --from.")
    click.echo(str(summary), err=True)
