"""Options and output that several commands share."""

import click
import msgspec

source_argument = click.argument("source", metavar="IN")
output_option = click.option("-o", "--output", required=True, metavar="OUT", help='Where the rows go; "-" for a pipe.')
sources_argument = click.argument("source", metavar="IN...", nargs=-1, required=True)
outputs_option = click.option(
    "-o", "--output", required=True, metavar="OUT", help='A file or "-"; a folder if IN is one, or is several files.'
)
ray_option = click.option("--ray", metavar="ADDRESS", help='Do the work on the Ray cluster at HOST:PORT, or "auto".')
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with scores as fractions.")
threads_option = click.option("--threads", type=click.IntRange(min=1), metavar="N", help="Default: all cores.")
report_option = click.option("--report", metavar="FILE.html", help="Also write a page; for FILE.json, its figures.")
asr_option = click.option("--asr", metavar="NAME[:SOURCE]", help='Transcribe rows that have "audio" on the way in.')
device_option = click.option(
    "--device", metavar="NAME", help="Where models run: cpu, cuda, cuda:1 or mps. Default: a GPU, if there is one."
)
language_option = click.option(
    "--language", metavar="CODE", help="Such as en, de or zh. Default: a model's own, or else it is detected."
)
normalise_option = click.option(
    "--normalise", is_flag=True, help="Compare state values in lower case, with one to nine as digits."
)


def as_pairs(_context: click.Context, option: click.Parameter, assignments: tuple[str, ...]) -> dict[str, str]:
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise click.UsageError(f'{option.opts[0]} takes {option.metavar}, not "{assignment}".')
        settings[key.strip()] = value.strip()
    return settings


set_option = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", callback=as_pairs, help="One setting. Repeatable."
)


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
