from typing import Any

import click

from arnlu.cli.common import language_option, outputs_option, ray_option, sources_argument, threads_option
from arnlu.values.correction import correct_file


@click.command("correct")
@sources_argument
@outputs_option
@click.option(
    "--vocabulary", metavar="FILE", help="A glossary for all rows: one entry a line, or a .csv, .json or .toml file."
)
@language_option
@threads_option
@ray_option
def command(source: tuple[str, ...], output: str, **options: Any) -> None:
    """Mend misheard names and terms in ASR text.

    Rows need "asr". The words to look for come from --vocabulary, from each row's "vocabulary", or from both.
    A row that changes gains "corrections".
    """
    click.echo(str(correct_file(source, output, **options)), err=True)
