from typing import Any

import click

from arnlu.cli.common import device_option, language_option, log_to_stderr, outputs_option, ray_option, sources_argument
from arnlu.models.transcribing import transcribe_file
from arnlu.speech.transcribe import DEFAULT_BACKEND


@click.command("transcribe")
@sources_argument
@outputs_option
@click.option(
    "--asr",
    default=DEFAULT_BACKEND,
    metavar="NAME[:SOURCE]",
    help="whisper (default) or ctc, with a hub id or folder if not their own.",
)
@language_option
@click.option("--nbest", type=int, default=1, metavar="N", help='Up to N hypotheses: "asr", and the rest in "nbest".')
@click.option(
    "--bias", metavar="MODEL_OR_FILE", help="What is likely to be said: a model, or a file of phrases or names."
)
@click.option("--words", is_flag=True, help='Write "asr_words", with the time and confidence of each word.')
@click.option("--keep-going", is_flag=True, help='Give a row whose audio is unreadable an "asr_error", and go on.')
@device_option
@ray_option
def command(source: tuple[str, ...], output: str, **options: Any) -> None:
    """Write each row's "asr" from its "audio".

    If it is interrupted, repeat the command: finished rows are not done again.
    """
    log_to_stderr()
    summary = transcribe_file(source, output, progress=True, **options)
    click.echo(str(summary), err=True)
    if summary.failed:
        raise click.ClickException(
            f'{summary.failed:,} of the {summary.rows:,} rows could not be read. Each has its cause in "asr_error".'
        )
