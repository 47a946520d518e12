from typing import Any

import click
import msgspec

import arnlu
from arnlu.cli.common import (
    asr_option,
    device_option,
    json_option,
    language_option,
    normalise_option,
    print_result,
    report_option,
    set_option,
    sources_argument,
)


@click.command("evaluate")
@click.argument("model")
@sources_argument
@json_option
@report_option
@click.option("--compare", multiple=True, metavar="MODEL", help="Another model for the report. Repeatable.")
@normalise_option
@asr_option
@language_option
@device_option
@set_option
def command(
    model: str,
    source: tuple[str, ...],
    as_json: bool,
    report: str | None,
    compare: tuple[str, ...],
    normalise: bool,
    **options: Any,
) -> None:
    """Score a model on gold text and on ASR text, side by side.

    Given a file for each of several recognisers, it compares them, each with the first. Rows are paired by "id".
    """
    if len(source) > 1:
        if compare:
            raise click.UsageError(
                "--compare compares models, and several files compare recognisers. Do one at a time."
            )
        loaded = arnlu.load(model, **options)
        comparison = arnlu.compare_recognisers(
            source, loaded, report=report, normalise=normalise, language=options["language"]
        )
        print_result(comparison, as_json)
        return
    if compare and not report:
        raise click.UsageError("--compare needs --report, which is where the comparison goes.")
    first = arnlu.load(model, **options)
    if not report:
        print_result(arnlu.evaluate(first, source[0], normalise=normalise), as_json)
        return
    figures = arnlu.report([first, *compare], source[0], report, normalise=normalise, device=options["device"])
    evaluation = figures.models[0].evaluation
    print_result(msgspec.structs.asdict(evaluation) | {"report": figures} if as_json else evaluation, as_json)
