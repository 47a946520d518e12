"""The hooks that plugins implement. Each returns `{name: "module:Class"}`, so discovery imports nothing heavy."""

from collections.abc import Mapping

import pluggy

hookspec = pluggy.HookspecMarker("arnlu")
hookimpl = pluggy.HookimplMarker("arnlu")


@hookspec
def arnlu_encoders() -> Mapping[str, str]:
    """Classes shaped like `arnlu.protocols.Encoder`, by the name that `--encoder` takes."""
    raise NotImplementedError


@hookspec
def arnlu_tasks() -> Mapping[str, str]:
    """Subclasses of `arnlu.tasks.base.Task`, by the name that `--task` takes."""
    raise NotImplementedError


@hookspec
def arnlu_predictors() -> Mapping[str, str]:
    """Subclasses of `arnlu.tasks.runtime.NetworkPredictor`, by a task's `predictor_name`. Exports run with these."""
    raise NotImplementedError


@hookspec
def arnlu_scorers() -> Mapping[str, str]:
    """Classes shaped like `arnlu.protocols.Scorer`, by the key of `prediction` that they score."""
    raise NotImplementedError


@hookspec
def arnlu_asr_backends() -> Mapping[str, str]:
    """Classes shaped like `arnlu.protocols.AsrBackend`, by the name that `--asr` takes."""
    raise NotImplementedError


@hookspec
def arnlu_tts_backends() -> Mapping[str, str]:
    """Classes shaped like `arnlu.protocols.TtsBackend`, by the name that `--tts` takes."""
    raise NotImplementedError


@hookspec
def arnlu_formats() -> Mapping[str, str]:
    """Instances of `arnlu.formats.Format`, by the name that `convert --from` takes."""
    raise NotImplementedError
