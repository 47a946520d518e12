from typing import Any

import click

import arnlu
from arnlu.cli.common import (
    asr_option,
    device_option,
    json_option,
    language_option,
    log_to_stderr,
    print_result,
    set_option,
)


@click.command("compare")
@click.argument("methods", metavar="METHOD...", nargs=-1, required=True)
@click.option("--train", required=True, metavar="FILE", help="Labelled rows.")
@click.option("--test", required=True, multiple=True, metavar="FILE", help="Rows to score the models on. Repeatable.")
@click.option("--dev", metavar="FILE", help="Rows for choosing the best epoch. Default: a tenth of --train, by group.")
@click.option("--out", required=True, metavar="DIR", help="A folder for all the models. Runs in it are reused.")
@click.option("--seeds", type=click.IntRange(min=1), default=3, metavar="N", help="Runs of each method. Default: 3.")
@click.option("--task", metavar="NAME", help="What to learn, as for train.")
@click.option("--encoder", metavar="NAME[:SOURCE]", help="The pretrained model to start from.")
@click.option("--epochs", type=int, metavar="N", help="For each run. Default: chosen from the number of rows.")
@click.option("--minutes", type=float, metavar="N", help="For each run. A slower method then takes fewer steps.")
@click.option("--score", "metrics", multiple=True, metavar="NAME[:LABEL]", help="Default: the headlines. Repeatable.")
@asr_option
@language_option
@device_option
@set_option
@json_option
def command(metrics: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Train several methods with several seeds, and compare their scores.

    A METHOD is a name, such as gold or default. It may have settings of its own: paper:margin=0.2,batch_size=16.
    Gains are over the first. If the command is stopped, repeat it to go on.
    """
    log_to_stderr()
    comparison = arnlu.compare(**options)
    print_result(comparison if as_json or not metrics else comparison.tables(metrics), as_json)
