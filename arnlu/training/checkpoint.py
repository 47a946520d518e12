"""All that an unfinished run needs in order to go on, as one file that is replaced atomically."""

from pathlib import Path
from typing import NamedTuple

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from arnlu.errors import ModelError, first_line
from arnlu.records.scratch import scratch_folder

Weights = dict[str, Tensor]


class EpochReport(msgspec.Struct):
    epoch: int
    steps: int  # since the start of the run
    losses: dict[str, float]
    dev: dict[str, float]  # the headline score on "gold" and on "asr" text


class Position(msgspec.Struct):
    """How far a run has come."""

    epoch: int = 0
    batch: int = 0  # within the epoch
    steps: int = 0
    seconds: float = 0.0
    loss_sums: dict[str, float] = {}  # within the epoch
    history: list[EpochReport] = []
    best_epoch: int | None = None
    best_score: float = 0.0


class Checkpoint(NamedTuple):
    position: Position
    weights: Weights
    optimiser: Weights
    best: Weights


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    parts = {"weights": checkpoint.weights, "optimiser": checkpoint.optimiser, "best": checkpoint.best}
    tensors = {
        f"{part}:{name}": value.contiguous() for part, weights in parts.items() for name, value in weights.items()
    }
    with scratch_folder(path) as scratch:
        temporary = scratch / path.name
        save_file(tensors, temporary, {"position": msgspec.json.encode(checkpoint.position).decode()})
        temporary.replace(path)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with safe_open(path, "pt") as file:
            checkpoint = Checkpoint(msgspec.json.decode(file.metadata()["position"], type=Position), {}, {}, {})
            for key in file.keys():  # noqa: SIM118 (not a dictionary)
                part, _, name = key.partition(":")
                getattr(checkpoint, part)[name] = file.get_tensor(key).clone()  # the file is about to be replaced
    except (SafetensorError, msgspec.DecodeError) as error:
        raise ModelError(f"{path} is damaged: {first_line(error)}.\nDelete it to train from the start.") from None
    return checkpoint
