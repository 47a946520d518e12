import platform
from importlib.metadata import version
from importlib.util import find_spec

import click

import arnlu
from arnlu import _core
from arnlu.terminal import format_table


@click.command("info")
def command() -> None:
    """Versions, plugins, and which kernels are in use and why."""
    from arnlu import registry

    rows = [["arnlu", arnlu.__version__], ["python", platform.python_version()]]
    rows += _torch_rows() if find_spec("torch") else [["torch", "not installed, so only exports and text tools run"]]
    for kind in registry.HOOKS:
        names = [
            name if offer.distribution == "arnlu" else f"{name} [{offer.distribution}]"
            for name, offers in sorted(registry.offers(kind).items())
            for offer in offers
        ]
        rows.append([f"{kind}s", ", ".join(names) or "none"])
    click.echo(format_table(rows, text_columns=2))


def _torch_rows() -> list[list[str]]:
    import torch

    from arnlu.ops.hardware import choose_device, fastest_dtype, precision_of

    device = choose_device()
    rows = [[name, version(name)] for name in ("torch", "transformers")]
    rows.append(["training", f"on {device}, in {precision_of(fastest_dtype(device, fp16_is_safe=True))}"])
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    others = [] if device.type in ("cpu", "cuda") else [str(device)]
    rows += [[f"losses on {name}", arnlu.ops.describe_path(name)] for name in ("cpu", *gpus, *others)]
    if not gpus:
        built = f"the kernels were built with nvcc {_core.CUDA_BUILD}" if _core.CUDA_BUILD else "built without CUDA"
        rows.append(["losses on cuda", f"not in use: torch sees no GPU ({built})"])
    return rows
