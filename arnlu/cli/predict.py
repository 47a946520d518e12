import json
import os
import shlex
from pathlib import Path
from typing import Any

import click

import arnlu
from arnlu.cli.common import (
    asr_option,
    device_option,
    language_option,
    log_to_stderr,
    ray_option,
    set_option,
    sources_argument,
)


@click.command("predict")
@click.argument("model")
@sources_argument
@click.option("-o", "--output", metavar="OUT", help='A file or "-"; a folder if IN is one, or is several files.')
@asr_option
@click.option("--words", is_flag=True, help='Have the recogniser time its words, so that each entity gets its "time".')
@language_option
@device_option
@set_option
@ray_option
def command(model: str, source: tuple[str, ...], output: str | None, ray: str | None, **options: Any) -> None:
    """Add a "prediction" to each row.

    The model reads "asr" where a row has it, else "text".
    """
    if not any(map(_could_be_a_file, source)):
        row = json.dumps({"text": " ".join(source)}, ensure_ascii=False)
        raise click.ClickException(
            f"There is no file named {shlex.quote(source[0])}: predict reads files of rows.\n"
            f"For one sentence, type: echo {shlex.quote(row)} | arnlu predict {shlex.quote(model)} - -o -"
        )
    if output is None:
        raise click.UsageError("Say where the rows should go: add -o FILE, or -o - to print them.")
    log_to_stderr()
    count = arnlu.load(model, **options).predict_file(source, output, ray=ray)
    click.echo(f"Predicted {count:,} rows.", err=True)


def _could_be_a_file(argument: str) -> bool:
    """A mistyped path is explained where it is opened."""
    is_path = " " not in argument and ("/" in argument or len(Path(argument).suffix) > 1)
    return argument == "-" or is_path or os.path.lexists(argument)
