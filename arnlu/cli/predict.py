from typing import Any

import click

import arnlu
from arnlu.cli.common import asr_option, outputs_option, ray_option, set_option, sources_argument


@click.command("predict")
@click.argument("model")
@sources_argument
@outputs_option
@asr_option
@set_option
@ray_option
def command(model: str, source: tuple[str, ...], output: str, ray: str | None, **options: Any) -> None:
    """Add a "prediction" to each row.

    The model reads "asr" where a row has it, else "text".
    """
    count = arnlu.load(model, **options).predict_file(source, output, ray=ray)
    click.echo(f"Predicted {count:,} rows.", err=True)
