from contextlib import closing
from typing import Any

import click

import arnlu
from arnlu.cli.common import asr_option, device_option, language_option, log_to_stderr, set_option


@click.command("serve")
@click.argument("model")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Default: 127.0.0.1. Any other needs a token.")
@click.option(
    "--port", default=8000, type=click.IntRange(0, 65535), metavar="N", help="Default: 8000; 0 for a free one."
)
@click.option(
    "--workers", type=click.IntRange(1, 64), metavar="N", help="Processes for an export. Default: one a core, up to 4."
)
@asr_option
@click.option("--words", is_flag=True, help='Have the recogniser time its words, so that each entity gets its "time".')
@language_option
@device_option
@set_option
def command(model: str, host: str, port: int, workers: int | None, **options: Any) -> None:
    """Answer HTTP requests with a model.

    POST /predict takes {"rows": [...]} or audio, and POST /model/parse answers as Rasa does. If the variable
    ARNLU_TOKEN is set, clients must send it as "Authorization: Bearer TOKEN".
    """
    from arnlu.serving.server import Server  # `arnlu --help` imports this module, and FastAPI is slow to load

    log_to_stderr()
    with closing(Server(host, port)) as server:
        server.run(arnlu.load(model, **options), workers)
