from typing import Any

import click

from arnlu.cli.common import as_pairs, output_option
from arnlu.formats.convert import convert_file
from arnlu.formats.writers import WRITERS


@click.command("convert")
@click.argument("sources", metavar="SRC...", nargs=-1, required=True)
@output_option
@click.option("--from", "format", default="jsonl", metavar="FORMAT", help="Default: arnlu's own records.")
@click.option("--to", type=click.Choice(list(WRITERS)), help="Default: as OUT's name says, else jsonl.")
@click.option("--encoding", default="utf-8", show_default=True, metavar="NAME")
@click.option("--hypotheses", multiple=True, metavar="FILE", help='A recogniser\'s output, joined by id as "asr".')
@click.option("--hypotheses-from", "hypotheses_format", metavar="FORMAT", help="Default: that of --from.")
@click.option("--matched-only", is_flag=True, help="Leave out rows and hypotheses that have no partner.")
@click.option("--column", "columns", multiple=True, metavar="FIELD=HEADER", callback=as_pairs, help="For csv and tsv.")
@click.option("--markup/--no-markup", default=True, help="Whether [label : value] in a table's text is an entity.")
@click.option("--quotes/--no-quotes", default=True, help="Whether quotes in a table enclose cells.")
@click.option("--tags", type=click.Choice(["raw", "seven"]), default="raw", help="For slue. Default: raw.")
@click.option("--audio-folder", metavar="DIR", help="Where a corpus's recordings are; for .hd5, where they go.")
@click.option("--split", metavar="NAME", help='Only the rows whose "split" is this.')
@click.option("--ids", metavar="FILE", help="Only the rows, groups or dialogues that it lists, one a line.")
@click.option("--without-ids", multiple=True, metavar="FILE", help="None of those that it lists.")
def command(**options: Any) -> None:
    """Turn other files into records, or records into CoNLL or CSV.

    A source is a file, or a folder of them. The formats: csv, tsv, conll, snips, rasa, nemo, kaldi, ctm, whisper,
    amazon, slurp, massive, slue, multiwoz, spokenwoz, dstc11, dstc2 and jsonl.
    """
    click.echo(str(convert_file(**options)), err=True)
