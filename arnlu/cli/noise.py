from typing import Any

import click

from arnlu.cli.common import language_option, output_option, source_argument
from arnlu.simulation.rows import DEFAULT_WER, noise_file


@click.command("noise")
@source_argument
@output_option
@click.option("--wer", type=float, metavar="0..1", help=f"Default: that of --learn-from, or else {DEFAULT_WER}.")
@click.option("--learn-from", metavar="PAIRS", help='Rows with "text" and "asr", whose errors are imitated.')
@click.option(
    "--restyle",
    type=float,
    metavar="0..1",
    help="The share of rows whose case, punctuation and numbers take the other form, on top of --wer. "
    "Default: as many as add one point.",
)
@click.option("--nbest", type=int, default=1, metavar="N", help='Up to N hypotheses: "asr", and the rest in "nbest".')
@language_option
@click.option("--seed", type=int, default=0, show_default=True, metavar="N")
def command(source: str, output: str, **options: Any) -> None:
    """Simulate recognition errors in clean text.

    Each row's "asr" is written anew from its "text", and its entities are carried along.
    """
    click.echo(str(noise_file(source, output, **options)), err=True)
