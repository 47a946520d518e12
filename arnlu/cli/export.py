from typing import Any

import click

import arnlu
from arnlu.cli.common import json_option, language_option, print_result


@click.command("export")
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--int8", is_flag=True, help="Quantise the network: faster and smaller. It needs --check.")
@click.option("--check", metavar="ROWS", help="Typical rows, on which the export must answer as the model does.")
@click.option(
    "--min-agreement",
    type=float,
    metavar="0..1",
    help="The share of answers that must be the same. Default: 0.99, or 0.95 for int8.",
)
@language_option
@json_option
def command(model: str, output: str, as_json: bool, **options: Any) -> None:
    """Write a model that reads text as ONNX, to run without torch."""
    print_result(arnlu.export(model, output, **options), as_json)
