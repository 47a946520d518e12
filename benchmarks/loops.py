"""arnlu's training loop on its own, as `arnlu.train` would set it up."""

from pathlib import Path

import msgspec
import torch

from arnlu.ops.hardware import choose_device, fastest_dtype, precision_of
from arnlu.records import read_rows
from arnlu.training.loop import Loop
from arnlu.training.settings import resolve

DEVICE = choose_device()
DTYPE = fastest_dtype(DEVICE, fp16_is_safe=False)


def synchronise():
    if DEVICE.type != "cpu":
        torch.accelerator.synchronize()


def training_loop(rows, choices, encoder, *companions, dtype=DTYPE):
    """A loop of one epoch that writes no checkpoint, and its examples. `choices` are the settings of `train`."""
    recipe = resolve(choices)
    rows = [row.reading("audio") if recipe.modality == "audio" else row for row in read_rows(rows)]
    examples = recipe.task_class.examples(rows, recipe.task)
    torch.manual_seed(0)
    task = recipe.task_class(encoder, recipe.task, recipe.task_class.describe(examples, recipe.task), *companions)
    task.to(DEVICE).begin_training()
    settings = msgspec.structs.replace(recipe.loop, epochs=1, precision=precision_of(dtype), checkpoint_seconds=1e9)
    return Loop(task.train(), lambda epoch: examples, [], settings, Path("no checkpoint")), examples
