import click

import arnlu
from arnlu.cli.common import json_option, language_option, normalise_option, print_result, source_argument


@click.command("score")
@source_argument
@json_option
@normalise_option
@language_option
def command(source: str, as_json: bool, normalise: bool, language: str | None) -> None:
    """Score rows that hold labels and a "prediction"."""
    print_result(arnlu.score(source, normalise=normalise, language=language), as_json)
