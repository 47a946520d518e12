from typing import Any

import click

import arnlu
from arnlu.cli.common import asr_option, json_option, normalise_option, print_result, set_option, source_argument


@click.command("evaluate")
@click.argument("model")
@source_argument
@json_option
@normalise_option
@asr_option
@set_option
def command(model: str, source: str, as_json: bool, normalise: bool, **options: Any) -> None:
    """Score a model on gold text and on ASR text, side by side."""
    print_result(arnlu.evaluate(arnlu.load(model, **options), source, normalise=normalise), as_json)
