"""`arnlu.train`: from rows and settings to a model folder."""

import hashlib
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import torch

from arnlu import __version__, registry
from arnlu.encoders.listener import Listener
from arnlu.errors import SettingsError
from arnlu.models.manifest import MANIFEST, Manifest
from arnlu.models.model import Model, load
from arnlu.models.weights import build_encoder, load_task, save_task
from arnlu.ops.hardware import has_fast_bf16
from arnlu.records import Record, Source
from arnlu.records.files import FilePath, is_file
from arnlu.speech.cache import open_cache
from arnlu.speech.recogniser import Recogniser
from arnlu.speech.transcribe import Transcription
from arnlu.tasks.base import Task
from arnlu.training.data import Data
from arnlu.training.folder import RunFolder
from arnlu.training.loop import Loop, seed_torch
from arnlu.training.optimiser import peak_rate
from arnlu.training.plan import default_epochs
from arnlu.training.settings import LoopSettings, Recipe, read_config, resolve
from arnlu.training.team import Team

_PATHS = {"train", "dev", "out", "noise_from"}

log = logging.getLogger(__name__)


def train(
    train: Source | None = None,
    out: FilePath | None = None,
    *,
    dev: Source | None = None,
    task: str | None = None,
    encoder: str | None = None,
    method: str | None = None,
    asr: str | None = None,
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
    from `started`, a reading of `time.monotonic()`. With `asr`, rows that have audio are transcribed first.
    """
    started = time.monotonic() if started is None else started
    named = {"train": train, "dev": dev, "out": out, "task": task, "encoder": encoder, "method": method, "asr": asr}
    named |= {"epochs": epochs, "minutes": minutes, "seed": seed}  # type: ignore[dict-item]
    choices = {**(settings or {}), **{name: value for name, value in named.items() if value is not None}}
    choices = _config_choices(config, choices.get("task")) | choices
    for name in ("train", "out"):
        if name not in choices:
            raise SettingsError(f"--{name} is missing.\nGive it as an option, or as {name} in the config file.")
    sources, folder_path = (choices.pop("train"), choices.pop("dev", None)), Path(choices.pop("out"))
    team = Team()
    with _logging(enabled=team.leads):
        recipe = resolve(choices)
        return _run(
            recipe, sources, RunFolder(folder_path, resume=resume, rank=team.rank), started, progress and team.leads
        )


def _run(
    recipe: Recipe, sources: tuple[Source, Source | None], folder: RunFolder, started: float, progress: bool
) -> Model:
    team = Team()
    specs = {"encoder": recipe.loop.encoder, **recipe.task_class.companions(recipe.task, recipe.modality)}
    plugins = {part: registry.split_spec(spec)[0] for part, spec in specs.items()}
    used = [("task", recipe.loop.task), *(("encoder", name) for name in plugins.values())]
    used += [("ASR backend", registry.split_spec(recipe.loop.asr)[0])] if recipe.loop.asr else []
    with _cascade(recipe.loop.asr, folder, progress) as cascade:
        data = Data(*sources, recipe, cascade)
    schema = recipe.task_class.describe(data.train, recipe.task)
    device = team.device
    identity = _identity(recipe, data, schema, device)
    folder.check_same_run(identity)
    is_finished, identities = team.agreed(folder.finished), team.gathered(identity)
    if differing := [key for key, value in identity.items() if any(other[key] != value for other in identities)]:
        raise SettingsError(f"The processes differ in {', '.join(differing)}.\nGive them the same files and options.")
    if is_finished:
        log.info(f"The run in {folder.path} has already finished.")
        folder.transcripts.unlink(missing_ok=True)
        return load(folder.path)

    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        seed_torch(recipe.loop.seed, 0)
        network = _build(recipe, specs, schema).to(device)
        network.begin_training()
        settled = _settle(recipe.loop, network, data, device)
        log.info(
            f"Training {settled.task} ({settled.method} method, {settled.encoder}) on {len(data.train):,} rows, "
            f"with {len(data.dev):,} dev rows, on {device} in {settled.precision}"
            + (f", as one of {team.size} processes." if team.size > 1 else ".")
        )
        if unseen := sorted({label for each in data.dev for label in each.labels if not network.knows(label)}):
            log.warning(
                f"No training row has these labels of the dev rows, so they count as misses: {', '.join(unseen)}."
            )
        with folder.claimed(identity):
            loop = Loop(network, data.epoch, data.dev_rows, settled, folder.checkpoint)
            end = loop.run(spent=time.monotonic() - started, progress=progress)
            network.end_training()
            if isinstance(network.encoder, Listener):
                network.encoder.end_training()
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
                encoder=plugins["encoder"],
                companions={part: name for part, name in plugins.items() if part != "encoder"},
                distributions=registry.distributions_of(used),
                task_settings=msgspec.to_builtins(recipe.task),
                schema=schema,
                training=account,
                asr=settled.asr,
            )
            if team.leads:
                save_task(network.eval(), manifest, folder.path)
    team.gathered(None)  # no process goes on until the folder is whole
    log.info(f"Wrote the model of epoch {account['kept_epoch']} to {folder.path}.")
    return Model(network.eval(), manifest, folder.path)


@contextmanager
def _logging(*, enabled: bool) -> Iterator[None]:
    """The processes of a team would all say the same."""
    logger = logging.getLogger("arnlu")
    level = logger.level
    logger.setLevel(level if enabled else logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _build(recipe: Recipe, specs: Mapping[str, str], schema: Record) -> Task:
    """A source that is one of arnlu's own model folders gives its encoder, and whatever else the task can use."""
    parts, earlier = {}, []
    for part, spec in specs.items():
        name, source = registry.split_spec(spec)
        if source and is_file(Path(source) / MANIFEST):
            earlier.append(load_task(Path(source)))
            source = str(Path(source) / (part if (Path(source) / part).is_dir() else "encoder"))
        parts[part] = build_encoder(name, source)
    encoder = parts.pop("encoder")
    if recipe.loop.freeze_encoder:
        encoder.requires_grad_(False)
    if isinstance(encoder, Listener):
        encoder.begin_training(frozen=recipe.loop.freeze_encoder, augment=recipe.loop.augment)
    network: Task = recipe.task_class(encoder, recipe.task, schema, **parts)
    for other in earlier:
        network.start_from(other)
    return network


@contextmanager
def _cascade(spec: str | None, folder: RunFolder, progress: bool) -> Iterator[Transcription | None]:
    if spec is None:
        yield None
        return
    recogniser = Recogniser(spec)
    with open_cache(folder.transcripts, spec) as journal:
        yield Transcription(recogniser, journal, progress=progress)


def _config_choices(config: FilePath | None, task: object) -> Record:
    if config is None:
        return {}
    choices = read_config(config)
    task_class = registry.find("task", str(task or choices.get("task", LoopSettings().task)))
    for name in choices.keys() & {*_PATHS, *task_class.file_settings}:  # a config file works from any directory
        choices[name] = str(Path(config).parent / str(choices[name]))
    return choices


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
