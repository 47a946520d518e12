import time
from typing import Any

import click

import arnlu
from arnlu.cli.common import asr_option, log_to_stderr, set_option


@click.command("train")
@click.option(
    "--task", metavar="NAME", help="intent (default), ner, joint for intent and slots, or dst for dialogue state."
)
@click.option(
    "--encoder",
    metavar="NAME[:SOURCE]",
    help="minilm (default), bert, roberta, distilbert, hf:ID_OR_FOLDER, or for dst t5.",
)
@click.option("--train", metavar="FILE", help="Labelled rows.")
@click.option("--dev", metavar="FILE", help="Rows for choosing the best epoch. Default: a tenth of --train, by group.")
@click.option("--out", metavar="DIR", help="A new or empty folder for the model.")
@click.option("--method", metavar="NAME", help="default, paper, the baselines gold, asr and both, or a task's own.")
@click.option("--epochs", type=int, metavar="N", help="Default: chosen from the number of rows.")
@click.option("--minutes", type=float, metavar="N", help="Fit the whole run, decay included, into this time.")
@click.option("--seed", type=int, metavar="N", help="Default: 0.")
@click.option("--resume", is_flag=True, help="Continue the run in --out from its last checkpoint.")
@click.option("--config", metavar="FILE.toml", help="Settings, and any of the options above.")
@asr_option
@set_option
def command(**options: Any) -> None:
    """Train a model that holds up under ASR errors."""
    started = time.monotonic()  # before torch is imported, which counts against --minutes
    log_to_stderr()
    arnlu.train(**options, started=started)
