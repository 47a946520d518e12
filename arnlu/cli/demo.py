import tempfile
from pathlib import Path

import click

from arnlu.cli.common import device_option, log_to_stderr


@click.command("demo")
@click.option("--encoder", default="minilm", show_default=True, metavar="NAME[:SOURCE]")
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="Keep the files and models in this new folder."
)
@device_option
def command(encoder: str, out: Path | None, device: str | None) -> None:
    """Run the whole chain on the bundled example."""
    from arnlu.demo.chain import run_demo

    log_to_stderr()
    with tempfile.TemporaryDirectory(prefix="arnlu-demo-") as scratch:
        click.echo(run_demo(out or Path(scratch), encoder, device))
