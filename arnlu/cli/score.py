import click

import arnlu
from arnlu.cli.common import json_option, normalise_option, print_result, source_argument


@click.command("score")
@source_argument
@json_option
@normalise_option
def command(source: str, as_json: bool, normalise: bool) -> None:
    """Score rows that hold labels and a "prediction"."""
    print_result(arnlu.score(source, normalise=normalise), as_json)
