from typing import Any

import click

import arnlu
from arnlu.alignment.transfer import DEFAULT_MIN_SCORE, align_file
from arnlu.cli.common import (
    language_option,
    outputs_option,
    ray_option,
    report_option,
    sources_argument,
    threads_option,
)


@click.command("align")
@sources_argument
@outputs_option
@click.option(
    "--rule",
    type=click.Choice(list(DEFAULT_MIN_SCORE)),
    default="spoken",
    show_default=True,
    help="Compare what was said, or apply the AR-NLU paper's half-length test to what was written.",
)
@language_option
@click.option(
    "--min-score",
    type=float,
    metavar="0..1",
    help=f"Drop spans that score lower: higher keeps fewer, more surely. Default: {DEFAULT_MIN_SCORE['spoken']}.",
)
@threads_option
@report_option
@ray_option
def command(source: tuple[str, ...], output: str, report: str | None, **options: Any) -> None:
    """Move entity labels from gold text onto ASR text.

    Rows need "text", "asr" and "entities". Each gains "asr_entities" and "dropped".
    """
    summary = arnlu.align_report(source, output, report, **options) if report else align_file(source, output, **options)
    click.echo(str(summary), err=True)
