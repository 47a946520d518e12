"""The `arnlu` command. Each subcommand is a module of this package, imported only when it is run."""

import sys
from importlib import import_module
from typing import Any

import click

from arnlu import __version__
from arnlu.errors import ArnluError, needing_full_install

COMMANDS = (
    "demo",
    "convert",
    "transcribe",
    "correct",
    "noise",
    "speak",
    "align",
    "wer",
    "train",
    "predict",
    "score",
    "evaluate",
    "compare",
    "export",
    "serve",
    "info",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command: click.Command | None = (
            import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with needing_full_install("This command"):
                return super().invoke(ctx)
        except ArnluError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly, as `head` expects
        except OSError as error:  # such as a full disk behind standard output
            raise click.ClickException(f"{error.filename or 'Output'}: {error.strerror or error}.") from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            sys.exit(130)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="arnlu")
def main() -> None:
    """Language understanding that survives speech-recognition errors.

    Files are JSON Lines, plain or .gz; "-" is standard input or output.
    """
