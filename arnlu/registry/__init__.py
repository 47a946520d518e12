"""Finds plugins through the `arnlu` entry-point group, and imports a class only when it is asked for."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, NamedTuple

import pluggy

from arnlu.errors import InstallError, PluginError, first_line, needing_full_install, unknown_name
from arnlu.registry import builtin, hookspecs
from arnlu.terminal import printable

HOOKS = {
    "encoder": "arnlu_encoders",
    "task": "arnlu_tasks",
    "predictor": "arnlu_predictors",
    "scorer": "arnlu_scorers",
    "ASR backend": "arnlu_asr_backends",
    "format": "arnlu_formats",
    "TTS backend": "arnlu_tts_backends",
}

_OWN_PLUGINS = {
    "encoder hubert": "arnlu-hubert",
    "ASR backend faster-whisper": "arnlu-faster-whisper",
    "TTS backend piper": "arnlu-piper",
}
_HUB_KERNELS = "USE_HUB_KERNELS"

log = logging.getLogger(__name__)


class Offer(NamedTuple):
    target: str  # "module:Class"
    distribution: str


def _report_broken(plugin: str, error: Exception) -> None:
    log.warning("The plugin %s is broken and was left out: %s", plugin, first_line(error))


@cache
def plugin_manager() -> pluggy.PluginManager:
    """The installed plugins. Call `register` on it to add one that is not installed."""
    manager = pluggy.PluginManager("arnlu")
    manager.add_hookspecs(hookspecs)
    manager.register(builtin, "arnlu")
    for entry in entry_points(group="arnlu"):
        name = f"{entry.dist.name} ({entry.name})" if entry.dist else entry.name
        try:
            manager.register(entry.load(), name)
        except Exception as error:  # someone else's code can raise anything, and must not stop other commands
            _report_broken(name, error)
    return manager


def offers(kind: str) -> dict[str, list[Offer]]:
    found = defaultdict(list)
    # One implementation at a time, since calling the hook would not say which plugin gave which answer.
    for implementation in getattr(plugin_manager().hook, HOOKS[kind]).get_hookimpls():
        try:
            for name, target in implementation.function().items():
                found[name].append(Offer(target, implementation.plugin_name))
        except Exception as error:
            _report_broken(implementation.plugin_name, error)
    return dict(found)


def offer(kind: str, name: str, distributions: Mapping[str, str] | None = None) -> Offer:
    """The one plugin that offers `name`. `distributions` is a model's note of where its plugins came from."""
    available = offers(kind)
    if name not in available:
        remedy = "Others come from installed plugins."
        if origin := (distributions or {}).get(f"{kind} {name}"):
            remedy = f'The model was trained with that of the distribution "{printable(origin)}": install it.'
        elif plugin := _OWN_PLUGINS.get(f"{kind} {name}"):
            remedy = f"Install it from arnlu's repository: pip install ./plugins/{plugin}"
        elif kind == "encoder" and "/" in name:
            remedy = f'For a hub model or a folder, write "hf:{name}".'
        raise PluginError(f"{unknown_name(kind, name, available)} {remedy}")
    only, *rivals = available[name]
    if rivals:
        sources = " and ".join(offered.distribution for offered in available[name])
        raise PluginError(f'The {kind} "{name}" is offered by {sources}.\nUninstall all but one.')
    return only


def find(kind: str, name: str) -> Any:
    """The class that one plugin offers under `name`."""
    target, distribution = offer(kind, name)
    try:
        with needing_full_install(f'The {kind} "{name}"') if distribution == "arnlu" else nullcontext():
            return resolve_name(target)
    except InstallError:
        raise
    except Exception as error:
        raise PluginError(f'The {kind} "{name}" from {distribution} fails to load: {first_line(error)}') from error


def build(kind: str, name: str, source: str | None) -> Any:
    """An instance of a plugin's model.

    By default, transformers swaps a model's layers for kernels that it fetches from the hub, and runs. That is
    switched off while any model loads, whoever's code loads it.
    """
    model_class = find(kind, name)
    with without_hub_kernels():
        return model_class(source)


@contextmanager
def without_hub_kernels() -> Iterator[None]:
    earlier = os.environ.get(_HUB_KERNELS)
    os.environ[_HUB_KERNELS] = "NO"
    try:
        yield
    finally:
        if earlier is None:
            os.environ.pop(_HUB_KERNELS, None)
        else:
            os.environ[_HUB_KERNELS] = earlier


def distributions_of(plugins: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For a model's manifest: where each (kind, name) comes from, unless it is built in."""
    origins = {f"{kind} {name}": offer(kind, name).distribution.partition(" (")[0] for kind, name in plugins}
    return {plugin: origin for plugin, origin in origins.items() if origin != "arnlu"}


def split_spec(spec: str) -> tuple[str, str | None]:
    """`NAME[:SOURCE]` as its two parts."""
    name, _, source = spec.partition(":")
    return name, source or None
