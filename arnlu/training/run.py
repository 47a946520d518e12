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
from arnlu.encoders.clips import ClipEncoder
from arnlu.errors import SettingsError
from arnlu.models.card import base_models, write_card
from arnlu.models.hub import trained_folder
from arnlu.models.manifest import Manifest, read_manifest, write_postprocessing
from arnlu.models.model import Model, Options, load
from arnlu.models.weights import build_encoder, load_task, save_task
from arnlu.ops.hardware import choose_device, dtype_for, precision_of
from arnlu.records import Record, Source
from arnlu.records.files import FilePath
from arnlu.tasks.base import Task
from arnlu.tasks.postprocessing.pipeline import Pipeline
from arnlu.training.allocator import limit_kernel_caches
from arnlu.training.cascade import open_cascade
from arnlu.training.checkpoint import Position
from arnlu.training.coverage import check_script_coverage
from arnlu.training.data import Data
from arnlu.training.folder import RunFolder
from arnlu.training.loop import Loop
from arnlu.training.monitoring import monitoring
from arnlu.training.optimiser import peak_rate
from arnlu.training.plan import default_epochs
from arnlu.training.settings import LoopSettings, Recipe, read_config, resolve
from arnlu.training.stepping import seed_torch
from arnlu.training.teaching import taught_examples
from arnlu.training.team import Team

_PATHS = {"train", "dev", "out", "noise_from", "snap"}
_TEACHER_SHARE = 0.25  # of `minutes`, in a run that trains its own teacher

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
    language: str | None = None,
    device: str | None = None,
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

    Args:
        train: Labelled rows, as a JSON Lines file or as dictionaries.
        out: A new or empty folder for the model.
        dev: Rows that choose the best epoch. By default, some groups of `train` are held out.
        task: "intent" (the default), "ner", "joint", "dst", "ctc" or a plugin's.
        encoder: `NAME[:SOURCE]`, such as "minilm" or "hf:FacebookAI/xlm-roberta-base".
        method: A preset of the task's settings, such as "default", "paper" or "gold".
        asr: A recogniser, as `NAME[:SOURCE]`. Rows that have audio are transcribed with it first.
        language: The model's, such as "de". By default, it is told from the text.
        device: "cpu", "cuda", "cuda:1" or "mps". By default, a GPU if there is one.
        epochs: By default, chosen from the number of rows.
        minutes: A time to fit the whole run into.
        seed: For every random choice. The default is 0.
        resume: Continue the run in `out` from its last checkpoint.
        config: A TOML file of settings.
        settings: Any others, as `arnlu train --list-settings` shows them.
        progress: Whether to draw a progress bar on a terminal.
        started: The reading of `time.monotonic()` that `minutes` counts from, if not this call.

    Example:
        >>> model = arnlu.train("train.jsonl", "model", task="joint", minutes=10, settings={"batch_size": 16})
    """
    started = time.monotonic() if started is None else started
    named: Record = {"train": train, "dev": dev, "out": out, "task": task, "encoder": encoder, "method": method}
    named |= {"asr": asr, "language": language, "device": device, "epochs": epochs, "minutes": minutes, "seed": seed}
    choices = {**(settings or {}), **{name: value for name, value in named.items() if value is not None}}
    choices = _config_choices(config, choices.get("task")) | choices
    for name in ("train", "out"):
        if name not in choices:
            raise SettingsError(f"--{name} is missing.\nGive it as an option, or as {name} in the config file.")
    sources = choices.pop("train"), choices.pop("dev", None)
    folder_path = Path(choices.pop("out"))
    recipe = resolve(choices)
    limit_kernel_caches()
    chosen_device, team = choose_device(recipe.loop.device), Team()
    if team.size > 1 and ":" in (recipe.loop.device or ""):
        raise SettingsError("Each process needs a GPU of its own.\nLeave out --device, or set CUDA_VISIBLE_DEVICES.")
    with _logging(enabled=team.leads):
        folder = RunFolder(folder_path, resume=resume, rank=team.rank)
        shows_progress = progress and team.leads
        with open_cascade(recipe, folder.transcripts, shows_progress) as cascade:
            data = Data(*sources, recipe, cascade)
        return _run(data.recipe, data, folder, chosen_device, started, shows_progress, teaches=bool(data.unlabelled))


def _run(
    recipe: Recipe,
    data: Data,
    folder: RunFolder,
    device: torch.device,
    started: float,
    progress: bool,
    *,
    teaches: bool,
) -> Model:
    team = Team()
    specs = {"encoder": recipe.loop.encoder, **recipe.task_class.companions(recipe.task, recipe.modality)}
    schema = recipe.task_class.describe(data.train, recipe.task)
    data.match_lists(schema)
    identity = _identity(recipe, data, schema, device)
    folder.check_same_run(identity)
    is_finished, identities = team.broadcast(folder.finished), team.all_gather(identity)
    if differing := [key for key, value in identity.items() if any(other[key] != value for other in identities)]:
        raise SettingsError(f"The processes differ in {', '.join(differing)}.\nGive them the same files and options.")
    if is_finished:
        log.info(f"The run in {folder.path} has already finished.")
        folder.transcripts.unlink(missing_ok=True)
        return load(folder.path, device=recipe.loop.device)

    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        seed_torch(recipe.loop.seed, 0)
        network = _build(recipe, specs, schema)
        check_script_coverage(network.encoder, data)
        network.to(device).begin_training()
        settled = _settle(recipe.loop, network, data, device)
        _announce(settled, network, data, device, team)
        with network.predicting_in(settled.precision):
            cross_validation = network.prime(data.heard_rows)
        with folder.claimed(identity):
            if teaches:
                teacher = _teacher(recipe, data, folder, device, started, progress)
                if settled.minutes and not settled.teacher:  # it counts after a resume too
                    started = min(started, time.monotonic() - 60 * _TEACHER_SHARE * settled.minutes)
                data.add_taught(taught_examples(teacher, network, data.unlabelled, recipe, settled.precision))
                del teacher  # it may be large
            with monitoring(settled.log_to if team.leads else None, folder, identity) as monitor:
                loop = Loop(network, data.epoch, data.dev_rows, settled, folder.checkpoint, monitor)
                end = loop.run(spent=time.monotonic() - started, progress=progress, quiet=bool(cross_validation))
            network.end_training()
            if isinstance(network.encoder, ClipEncoder):
                network.encoder.end_training()
            manifest = _manifest(recipe, settled, specs, schema, identity, end)
            pipeline = Pipeline.of(network.eval(), schema, {})
            if team.leads:
                settings = manifest.training["settings"] | manifest.task_settings
                with network.predicting_in(settled.precision):
                    pipeline.fit(data.train_rows, data.dev_rows, settings, data.lists, cross_validation)
                write_postprocessing(folder.path, pipeline.state())
                write_card(folder.path, manifest, pipeline)
                save_task(network, manifest, folder.path)
    team.all_gather(None)  # no process goes on until the folder is whole
    log.info(f"Wrote the model of epoch {manifest.training['kept_epoch']} to {folder.path}.")
    return Model(network, read_manifest(folder.path), folder.path, Options(device=recipe.loop.device))


def _teacher(
    recipe: Recipe, data: Data, folder: RunFolder, device: torch.device, started: float, progress: bool
) -> Model:
    """The model that the user named, or else one that is trained now on the labelled rows."""
    loop = recipe.loop
    if loop.teacher:
        return load(loop.teacher, device=loop.device)
    log.info(f'{len(data.unlabelled):,} more rows have "asr" and no labels, so a first model is trained to label them.')
    first = msgspec.structs.replace(loop, minutes=loop.minutes and _TEACHER_SHARE * loop.minutes, log_to=None)
    first_folder = RunFolder(folder.teacher, resume=True, rank=Team().rank)
    return _run(recipe._replace(loop=first), data, first_folder, device, started, progress, teaches=False)


def _announce(settings: LoopSettings, network: Task, data: Data, device: torch.device, team: Team) -> None:
    log.info(
        f"Training {settings.task} ({settings.method} method, {settings.encoder}) on {len(data.train):,} rows, "
        f"with {len(data.dev):,} dev rows, on {device} in {settings.precision}"
        + (f", as one of {team.size} processes." if team.size > 1 else ".")
    )
    dev_labels = {label for example in data.dev for label in example.labels}
    if unseen := sorted(label for label in dev_labels if not network.knows(label)):
        log.warning(f"No training row has these labels of the dev rows, so they count as misses: {', '.join(unseen)}.")


def _manifest(
    recipe: Recipe, settled: LoopSettings, specs: Mapping[str, str], schema: Record, identity: Record, end: Position
) -> Manifest:
    plugins = {part: registry.split_spec(spec)[0] for part, spec in specs.items()}
    used = [("task", settled.task), *(("encoder", name) for name in plugins.values())]
    if settled.asr:
        used.append(("ASR backend", registry.split_spec(settled.asr)[0]))
    return Manifest(
        task=settled.task,
        encoder=plugins["encoder"],
        companions={part: name for part, name in plugins.items() if part != "encoder"},
        distributions=registry.distributions_of(used),
        task_settings=msgspec.to_builtins(recipe.task),
        schema=schema,
        asr=settled.asr,
        language=settled.language,
        training={
            "run": identity,
            "base_models": base_models(specs.values()),
            "settings": msgspec.to_builtins(settled),
            "kept_epoch": end.best_epoch or end.epoch,
            "seconds": round(end.seconds, 1),
            "history": msgspec.to_builtins(end.history),
            "versions": {"arnlu": __version__, **{name: version(name) for name in ("torch", "transformers")}},
        },
    )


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
        if trained := trained_folder(source):
            earlier.append(load_task(trained))
            source = str(trained / (part if (trained / part).is_dir() else "encoder"))
        parts[part] = build_encoder(name, source)
    encoder = parts.pop("encoder")
    if recipe.loop.freeze_encoder:
        encoder.requires_grad_(False)
    if isinstance(encoder, ClipEncoder):
        encoder.begin_training(frozen=recipe.loop.freeze_encoder, augment=recipe.loop.augment)
    network: Task = recipe.task_class(encoder, recipe.task, schema, **parts)
    for other in earlier:
        network.start_from(other)
    return network


def _config_choices(config: FilePath | None, task: object) -> Record:
    if config is None:
        return {}
    choices = read_config(config)
    task_class = registry.find("task", str(task or choices.get("task", LoopSettings().task)))
    for name in choices.keys() & {*_PATHS, *task_class.file_settings}:  # a config file works from any directory
        choices[name] = str(Path(config).parent / str(choices[name]))
    if (Path(config).parent / str(choices.get("teacher"))).is_dir():  # otherwise it is a hub id
        choices["teacher"] = str(Path(config).parent / choices["teacher"])
    return choices


def _identity(recipe: Recipe, data: Data, schema: Record, device: torch.device) -> Record:
    """What must stay the same for a resumed run to be the same run."""

    def fingerprint(value: object) -> str:
        return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]

    identity: Record = msgspec.to_builtins(recipe.loop) | msgspec.to_builtins(recipe.task)
    del identity["checkpoint_seconds"], identity["log_to"]
    identity |= {
        name: f"{len(rows)} rows, {fingerprint(rows)}" for name, rows in (("train", data.train), ("dev", data.dev))
    }
    if data.unlabelled:
        identity["unlabelled"] = f"{len(data.unlabelled)} rows, {fingerprint([row.fields for row in data.unlabelled])}"
    if any(data.lists):
        identity["lists"] = fingerprint([list(lists.items()) for lists in data.lists])
    return identity | {"schema": fingerprint(schema), "device": device.type}


def _settle(settings: LoopSettings, network: Task, data: Data, device: torch.device) -> LoopSettings:
    """The settings with every automatic choice made."""
    unbounded = settings.epochs is None and settings.minutes is None
    return msgspec.structs.replace(
        settings,
        epochs=default_epochs(len(data.train), settings.batch_size) if unbounded else settings.epochs,
        learning_rate=peak_rate(network, settings),
        precision=precision_of(dtype_for(settings.precision, device, fp16_is_safe=network.fp16_is_safe())),
    )
