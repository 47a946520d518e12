import time
from typing import Any

import click

import arnlu
from arnlu.cli.common import asr_option, device_option, language_option, log_to_stderr, set_option
from arnlu.terminal import format_table

_BUILT_IN = {
    "task": {
        "intent": "one label for each request (the default)",
        "ner": "entities or slots",
        "joint": "an intent and its slots together",
        "dst": "the state of a dialogue, turn by turn",
        "ctc": "a speech recogniser of your own",
    },
    "encoder": {
        "minilm": "small and quick, for English (the default)",
        "bert": "BERT-base",
        "roberta": "RoBERTa-base",
        "distilbert": "DistilBERT",
        "hf": "any other text encoder, as hf:HUB_ID or hf:FOLDER",
        "t5": "T5, which can write states (the default for dst)",
        "whisper": "listens to the audio",
        "wav2vec2": "listens to the audio (the default for ctc)",
        "wavlm": "listens to the audio",
    },
}


class _ListsPlugins(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from arnlu import registry  # only help pays for finding the plugins

        for kind, built_in in _BUILT_IN.items():
            installed = {name: f"from {offers[0].distribution}" for name, offers in registry.offers(kind).items()}
            with formatter.section(f"{kind.capitalize()}s"):
                formatter.write_dl(list((built_in | installed | built_in).items()))


@click.command("train", cls=_ListsPlugins)
@click.option("--task", metavar="NAME", help="What to learn. The tasks are listed below.")
@click.option("--encoder", metavar="NAME[:SOURCE]", help="The pretrained model to start from, also listed below.")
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
@language_option
@device_option
@set_option
@click.option("--list-settings", is_flag=True, help="Show what --set takes for this task and method, and stop.")
def command(list_settings: bool, **options: Any) -> None:
    """Train a model that holds up under ASR errors."""
    started = time.monotonic()  # before torch is imported, which counts against --minutes
    if list_settings:
        from arnlu.training.settings import settings_table

        chosen = {name: options[name] for name in ("task", "encoder", "method") if options[name]}
        click.echo(format_table(settings_table(options["settings"] | chosen), text_columns=3))
        return
    log_to_stderr()
    arnlu.train(**options, started=started)
