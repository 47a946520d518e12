import shutil
from collections.abc import Collection

import click

import arnlu
from arnlu.alignment.error_rates import wer
from arnlu.alignment.pairs import checked_pair
from arnlu.cli.common import json_option, language_option, print_result, report_option, sources_argument, threads_option
from arnlu.errors import InputError
from arnlu.records import read_rows
from arnlu.records.files import display_name
from arnlu.terminal import printable


@click.command("wer")
@sources_argument
@json_option
@click.option(
    "--normalise",
    "--normalize",
    is_flag=True,
    help="Ignore case, accents and punctuation, and compare numbers by what was said.",
)
@language_option
@click.option("--confusions", default=10, show_default=True, metavar="N", help="How many of the commonest to list.")
@click.option("--show", multiple=True, metavar="ID", help="Print this row's alignment instead. Repeatable.")
@click.option("--show-line", multiple=True, type=int, metavar="N", help="Likewise, by line number.")
@report_option
@threads_option
def command(
    source: tuple[str, ...],
    as_json: bool,
    normalise: bool,
    language: str | None,
    confusions: int,
    show: tuple[str, ...],
    show_line: tuple[int, ...],
    report: str | None,
    threads: int | None,
) -> None:
    """Word and character error rates of "asr" against "text".

    Given a file for each of several recognisers, it compares them, each with the first: on words, both normalised and
    as written, and on the values of entities. Rows are paired by "id", and the gold text may be in any file.
    """
    if len(source) > 1:
        if show or show_line:
            raise click.UsageError("--show and --show-line take one file.")
        print_result(arnlu.compare_recognisers(source, report=report, language=language, threads=threads), as_json)
    elif report:
        raise click.UsageError("--report compares recognisers, so it needs two files or more.")
    elif not show and not show_line:
        print_result(
            wer(source[0], normalise=normalise, language=language, confusions=confusions, threads=threads), as_json
        )
    elif as_json:
        raise click.UsageError("--show and --show-line print text, and do not go with --json.")
    else:
        _show(source[0], set(show), set(show_line), normalise, language)


def _show(source: str, ids: Collection[str], lines: Collection[int], normalise: bool, language: str | None) -> None:
    from arnlu.alignment.words import align_words  # needs numpy, which the rates do not

    unseen: set[str | int] = {*ids, *lines}
    for row in read_rows(source):
        name = str(row.fields.get("id", ""))
        if name in ids or row.number in lines:
            unseen -= {name, row.number}
            pair = checked_pair(row)
            aligned = align_words([pair.text], [pair.asr], normalise=normalise, language=language)
            click.echo(f"line {row.number}  {printable(name)}  WER {aligned.wer:.1%}")
            click.echo(aligned.view(0, shutil.get_terminal_size().columns) + "\n")
    if unseen:
        wanted = sorted(f'with id "{key}"' if isinstance(key, str) else f"on line {key}" for key in unseen)
        raise InputError(f"{display_name(source)} has no row {' or '.join(wanted)}.")
