"""The loop's settings, and how a method's preset and the user's choices combine."""

import tomllib
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, cast

import msgspec
from msgspec import Meta, inspect

from arnlu import registry
from arnlu.errors import SettingsError, unknown_name
from arnlu.languages.codes import language_code
from arnlu.records import Row
from arnlu.records.files import FilePath
from arnlu.tasks.settings import Fraction, Precision, Share
from arnlu.training.language import language_settings

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
NonNegative = Annotated[float, Meta(ge=0, le=1e9)]


class LoopSettings(msgspec.Struct, frozen=True):
    """Documented in docs/training.md. None means that the value is chosen from the data or the encoder."""

    task: str = "intent"
    encoder: str = "minilm"
    method: str = "default"
    epochs: Count | None = None
    minutes: Positive | None = None
    seed: Annotated[int, Meta(ge=0)] = 0
    batch_size: Annotated[int, Meta(ge=1, le=4096)] = 32
    parts: Count | None = None
    learning_rate: Positive | None = None
    head_learning_rate: Positive = 1e-3
    warmup: Share = 0.1
    weight_decay: NonNegative = 0.01
    max_grad_norm: Positive = 1.0
    precision: Precision = "auto"
    device: str | None = None
    dev_share: Share = 0.1
    checkpoint_seconds: NonNegative | None = None
    freeze_encoder: bool = False
    augment: bool = False
    dev_rows: Count | None = None
    asr: str | None = None
    language: str | None = None
    bias: bool = True
    noise: Fraction = 0.2
    noise_from: str | None = None
    restyle: Fraction = 0.1
    teacher: str | None = None
    snap: str | None = None
    ask_again: Share | None = None
    log_to: Literal["tensorboard", "wandb"] | None = None


class Recipe(NamedTuple):
    task_class: Any
    loop: LoopSettings
    task: Any  # an instance of task_class.Settings
    modality: str = "text"  # the encoder's
    choices: Mapping[str, Any] = {}  # the user's


def read_config(path: FilePath) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise SettingsError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def resolve(choices: Mapping[str, Any]) -> Recipe:
    """The defaults, overridden by the method's preset, overridden by `choices`."""
    named = _convert(choices, LoopSettings)
    task_class = registry.find("task", named.task)
    if named.method not in task_class.methods:
        raise SettingsError(unknown_name(f"{named.task} method", named.method, task_class.methods))
    known = (*LoopSettings.__struct_fields__, *task_class.Settings.__struct_fields__)
    for key in choices:
        if key not in known:
            raise SettingsError(unknown_name("setting", key, known))
    values = {**task_class.methods[named.method], **choices}
    encoder_name, _ = registry.split_spec(_convert(values, LoopSettings).encoder)
    modality = getattr(registry.find("encoder", encoder_name), "modality", "text")
    if modality == "audio":
        values |= {**task_class.audio_methods.get(named.method, {}), **choices}
    loop = _convert(values, LoopSettings)
    if modality == "audio" and loop.asr:
        raise SettingsError(
            f'--asr transcribes for a text encoder, and "{encoder_name}" listens for itself.\nLeave one out.'
        )
    if loop.snap and {"entities", "state"}.isdisjoint(task_class.predicts):
        raise SettingsError(
            f"snap gives lists of values, and --task {loop.task} predicts no values.\n"
            "Leave it out, or train with --task joint, ner or dst."
        )
    if loop.log_to and not find_spec(loop.log_to):
        raise SettingsError(f"log_to needs the package {loop.log_to}.\nInstall it with `pip install {loop.log_to}`.")
    if loop.language:
        loop = msgspec.structs.replace(loop, language=language_code(loop.language))
    return Recipe(task_class, loop, _convert(values, task_class.Settings), modality, choices)


def suited_to(recipe: Recipe, rows: Sequence[Row]) -> Recipe:
    """With what is chosen from the training rows: their language, and such things as a method for a small set."""
    default_encoder = None if "encoder" in recipe.choices else recipe.loop.encoder
    recipe = resolve({**recipe.choices, **language_settings(rows, recipe.loop.language, default_encoder)})
    suited = recipe.task_class.settings_for(rows, msgspec.to_builtins(recipe.loop), recipe.choices.keys())
    if not suited:
        return recipe
    return resolve({**suited, **recipe.choices, "method": suited.get("method", recipe.loop.method)})


def settings_table(choices: Mapping[str, Any]) -> list[list[str]]:
    """Each setting, its value under these choices, and the values that it takes."""
    recipe = resolve(choices)
    table = [["setting", "value", "takes"]]
    for settings in (recipe.loop, recipe.task):
        shape = cast(inspect.StructType, inspect.type_info(type(settings)))
        for field in shape.fields:
            value = getattr(settings, field.name)
            shown = "(not set)" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
            if field.name == "method":
                table.append([field.name, shown, ", ".join(recipe.task_class.methods)])
            else:
                table.append([field.name, shown, _in_words(field.type)])
    return table


def _in_words(kind: inspect.Type) -> str:
    if isinstance(kind, inspect.UnionType):
        return " or ".join(_in_words(part) for part in kind.types if not isinstance(part, inspect.NoneType))
    if isinstance(kind, inspect.LiteralType):
        return ", ".join(map(str, kind.values))
    if not isinstance(kind, inspect.IntType | inspect.FloatType):
        return "true or false" if isinstance(kind, inspect.BoolType) else "text"
    bounds = {"from": kind.ge, "over": kind.gt, "to": kind.le, "to under": kind.lt}
    limits = (f" {word} {bound:g}" for word, bound in bounds.items() if bound is not None and bound < 1e6)
    return ("a whole number" if isinstance(kind, inspect.IntType) else "a number") + "".join(limits)


def _convert(values: Mapping[str, Any], shape: type[msgspec.Struct]) -> Any:
    try:
        return msgspec.convert(values, shape, strict=False)  # not strict: `--set` gives every value as a string
    except msgspec.ValidationError as error:
        complaint, _, key = str(error).replace("`", "").partition(" - at $.")
        setting = f"The setting {key} cannot be {values[key]!r}" if key in values else "The settings conflict"
        raise SettingsError(f"{setting}: {complaint}.\n`arnlu train --list-settings` shows them all.") from None
