import click

import arnlu
from arnlu.cli.common import output_option, source_argument


@click.command("predict")
@click.argument("model")
@source_argument
@output_option
def command(model: str, source: str, output: str) -> None:
    """Add a "prediction" to each row.

    The model reads "asr" where a row has it, else "text".
    """
    click.echo(f"Predicted {arnlu.load(model).predict_file(source, output):,} rows.", err=True)
