"""Options and output that several commands share."""

import click
import msgspec

source_argument = click.argument("source", metavar="IN")
output_option = click.option("-o", "--output", required=True, metavar="OUT", help='Where the rows go; "-" for a pipe.')
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with scores as fractions.")
threads_option = click.option("--threads", type=click.IntRange(min=1), metavar="N", help="Default: all cores.")


def print_result(result: object, as_json: bool) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(result)).decode() if as_json else str(result))


def log_to_stderr() -> None:
    import logging  # the text commands log nothing, and start sooner without it

    class Echo(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            click.echo(record.getMessage(), err=True)

    logger = logging.getLogger("arnlu")
    logger.handlers, logger.propagate = [Echo()], False
    logger.setLevel(logging.INFO)
