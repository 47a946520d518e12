from typing import Any

import click

import arnlu
from arnlu.cli.common import asr_option, output_option, set_option, source_argument


@click.command("predict")
@click.argument("model")
@source_argument
@output_option
@asr_option
@set_option
def command(model: str, source: str, output: str, **options: Any) -> None:
    """Add a "prediction" to each row.

    The model reads "asr" where a row has it, else "text".
    """
    click.echo(f"Predicted {arnlu.load(model, **options).predict_file(source, output):,} rows.", err=True)
