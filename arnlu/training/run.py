"""`arnlu.train`: from rows and settings to a model folder."""

import hashlib
import logging
import os
import time
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import torch

from arnlu import __version__, registry
from arnlu.errors import SettingsError
from arnlu.files import FilePath
from arnlu.hardware import default_device, has_fast_bf16
from arnlu.model import Manifest, Model, load, save
from arnlu.records import Record, Row, Source, no_rows, read_rows
from arnlu.tasks.base import Example, Task
from arnlu.training.folder import RunFolder
from arnlu.training.loop import Loop, seed_torch
from arnlu.training.optimiser import peak_rate
from arnlu.training.plan import default_epochs, hold_out
from arnlu.training.settings import LoopSettings, Recipe, read_config, resolve

_PATHS = {"train", "dev", "out", "descriptions"}

log = logging.getLogger(__name__)


class Data(NamedTuple):
    train: list[Example]
    dev: list[Example]
    dev_rows: list[Row]


def train(
    train: Source | None = None,
    out: FilePath | None = None,
    *,
    dev: Source | None = None,
    task: str | None = None,
    encoder: str | None = None,
    method: str | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    resume: bool = False,
    config: FilePath | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    started: float | None = None,
) -> Model:
    """Train a model on the rows of `train`, write it to the folder `out`, and return it.

    Named arguments override `settings`, which override the TOML file `config`, which overrides the method's preset.
    With no `dev`, some groups of `train` are held out to choose the best epoch. `minutes` counts from the call, or
    from `started`, a reading of `time.monotonic()`.
    """
    started = time.monotonic() if started is None else started
    named = {"train": train, "dev": dev, "out": out, "task": task, "encoder": encoder, "method": method}
    named |= {"epochs": epochs, "minutes": minutes, "seed": seed}  # type: ignore[dict-item]
    choices = {**_config_choices(config), **(settings or {})}
    choices |= {name: value for name, value in named.items() if value is not None}
    for name in ("train", "out"):
        if name not in choices:
            raise SettingsError(f"--{name} is missing.\nGive it as an option, or as {name} in the config file.")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise SettingsError("Training runs in one process.\nStart it without torchrun or accelerate launch.")
    sources, folder_path = (choices.pop("train"), choices.pop("dev", None)), Path(choices.pop("out"))

    recipe = resolve(choices)
    encoder_name, encoder_source = registry.split_spec(recipe.loop.encoder)
    encoder_class = registry.find("encoder", encoder_name)
    folder = RunFolder(folder_path, resume=resume)
    data = _read_data(*sources, recipe)
    schema = recipe.task_class.describe(data.train, recipe.task)
    device = default_device()
    identity = _identity(recipe, data, schema, device)
    folder.check_same_run(identity)
    if folder.finished:
        log.info(f"The run in {folder.path} has already finished.")
        return load(folder.path)

    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        seed_torch(recipe.loop.seed, 0)
        network: Task = recipe.task_class(encoder_class(encoder_source), recipe.task, schema).to(device)
        network.begin_training()
        settled = _settle(recipe.loop, network, data, device)
        log.info(
            f"Training {settled.task} ({settled.method} method, {settled.encoder}) on {len(data.train):,} rows, "
            f"with {len(data.dev):,} dev rows, on {device} in {settled.precision}."
        )
        if unseen := sorted({label for each in data.dev for label in each.labels if not network.knows(label)}):
            log.warning(
                f"No training row has these labels of the dev rows, so they count as misses: {', '.join(unseen)}."
            )
        with folder.claimed(identity):
            loop = Loop(network, data.train, data.dev_rows, settled, folder.checkpoint)
            end = loop.run(spent=time.monotonic() - started, progress=progress)
            network.end_training()
            account = {
                "run": identity,
                "settings": msgspec.to_builtins(settled),
                "kept_epoch": end.best_epoch or end.epoch,
                "seconds": round(end.seconds, 1),
                "history": msgspec.to_builtins(end.history),
                "versions": {"arnlu": __version__, **{name: version(name) for name in ("torch", "transformers")}},
            }
            manifest = Manifest(
                task=settled.task,
                encoder=encoder_name,
                task_settings=msgspec.to_builtins(recipe.task),
                schema=schema,
                training=account,
            )
            model = Model(network, manifest)
            save(model, folder.path)
    log.info(f"Wrote the model of epoch {account['kept_epoch']} to {folder.path}.")
    return model


def _config_choices(config: FilePath | None) -> Record:
    if config is None:
        return {}
    choices = read_config(config)
    for name in choices.keys() & _PATHS:  # a config file works from any directory
        choices[name] = str(Path(config).parent / str(choices[name]))
    return choices


def _read_labelled(source: Source, recipe: Recipe) -> tuple[list[Row], list[Example]]:
    rows = [row._replace(line=b"") for row in read_rows(source)]
    if not rows:
        raise no_rows(source)
    return rows, recipe.task_class.examples(rows, recipe.task)


def _read_data(train: Source, dev: Source | None, recipe: Recipe) -> Data:
    rows, examples = _read_labelled(train, recipe)

    def in_pieces(whole: Iterable[Example]) -> list[Example]:
        return [piece for example in whole for piece in recipe.task_class.pieces(example)]

    if dev is not None:
        dev_rows, dev_examples = _read_labelled(dev, recipe)
        for row in dev_rows:  # scoring reads it, and should not be the first to, an epoch from now
            row.group()
        return Data(in_pieces(examples), dev_examples, dev_rows)
    groups, labels = [row.group() for row in rows], [example.labels for example in examples]
    held = hold_out(groups, labels, recipe.loop.dev_share, recipe.loop.seed)
    if not held:
        log.info("There is no dev set, so every row trains and the last epoch is kept.")
    kept = in_pieces(example for index, example in enumerate(examples) if index not in held)
    return Data(kept, [examples[index] for index in sorted(held)], [rows[index] for index in sorted(held)])


def _identity(recipe: Recipe, data: Data, schema: Record, device: torch.device) -> Record:
    """What must stay the same for a resumed run to be the same run."""

    def fingerprint(value: object) -> str:
        return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]

    identity: Record = msgspec.to_builtins(recipe.loop) | msgspec.to_builtins(recipe.task)
    del identity["checkpoint_seconds"]
    identity |= {
        name: f"{len(rows)} rows, {fingerprint(rows)}" for name, rows in (("train", data.train), ("dev", data.dev))
    }
    return identity | {"schema": fingerprint(schema), "device": device.type}


def _settle(settings: LoopSettings, network: Task, data: Data, device: torch.device) -> LoopSettings:
    """The settings with every automatic choice made."""
    unbounded = settings.epochs is None and settings.minutes is None
    automatic_precision = "bf16" if has_fast_bf16(device) else "fp32"
    return msgspec.structs.replace(
        settings,
        epochs=default_epochs(len(data.train), settings.batch_size) if unbounded else settings.epochs,
        learning_rate=peak_rate(network, settings),
        precision=automatic_precision if settings.precision == "auto" else settings.precision,
    )
