from typing import Any

import click

from arnlu.cli.common import log_to_stderr, output_option, source_argument
from arnlu.speech.speak import DEFAULT_VOICE, speak_file


@click.command("speak")
@source_argument
@output_option
@click.option(
    "--tts",
    multiple=True,
    metavar="NAME[:SOURCE]",
    help=f"A voice. Repeat it for several, of which each group or dialogue gets one. Default: {DEFAULT_VOICE}.",
)
@click.option("--audio-folder", "folder", metavar="DIR", help="Default: out-audio, beside out.jsonl.")
@click.option("--agent", is_flag=True, help='Speak "agent" too, as "agent_audio".')
def command(source: str, output: str, **options: Any) -> None:
    """Synthesise each row's "audio" from its "text".

    Voices come from plugins, such as arnlu-piper. Audio that an earlier run made is used again.
    """
    log_to_stderr()
    click.echo(f"Spoke {speak_file(source, output, progress=True, **options):,} rows.", err=True)
