import click

import arnlu
from arnlu.cli.common import json_option, print_result, source_argument


@click.command("evaluate")
@click.argument("model")
@source_argument
@json_option
def command(model: str, source: str, as_json: bool) -> None:
    """Score a model on gold text and on ASR text, side by side."""
    print_result(arnlu.evaluate(model, source), as_json)
