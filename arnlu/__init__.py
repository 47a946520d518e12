"""Language understanding that survives speech-recognition errors."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.4.0"

# No data leaves the machine unless the user sets one of these. Each library reads its own when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime, which Piper and faster-whisper use too
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # huggingface_hub, transformers, hf_xet and kernels
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")  # datasets
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

if TYPE_CHECKING:
    from arnlu import batched as batched
    from arnlu import ops as ops
    from arnlu import testing as testing
    from arnlu.alignment.error_rates import wer as wer
    from arnlu.alignment.transfer import align as align
    from arnlu.alignment.transfer import align_file as align_file
    from arnlu.alignment.words import align_words as align_words
    from arnlu.errors import ArnluError as ArnluError
    from arnlu.evaluation.evaluate import evaluate as evaluate
    from arnlu.evaluation.metrics.score import score as score
    from arnlu.evaluation.recognisers.compare import compare_recognisers as compare_recognisers
    from arnlu.evaluation.reports.robustness import report as report
    from arnlu.evaluation.reports.transfer import align_report as align_report
    from arnlu.exporting.export import export as export
    from arnlu.formats.convert import convert as convert
    from arnlu.formats.convert import convert_file as convert_file
    from arnlu.models.model import Model as Model
    from arnlu.models.model import load as load
    from arnlu.models.tracker import Tracker as Tracker
    from arnlu.models.transcribing import transcribe as transcribe
    from arnlu.models.transcribing import transcribe_file as transcribe_file
    from arnlu.registry.hookspecs import hookimpl as hookimpl
    from arnlu.serving.server import serve as serve
    from arnlu.simulation.rows import noise as noise
    from arnlu.simulation.rows import noise_file as noise_file
    from arnlu.speech.speak import speak as speak
    from arnlu.speech.speak import speak_file as speak_file
    from arnlu.training.compare import compare as compare
    from arnlu.training.run import train as train
    from arnlu.values.catalogue import Catalogue as Catalogue
    from arnlu.values.correction import correct as correct
    from arnlu.values.correction import correct_file as correct_file
else:
    # Names load on first use, so that `import arnlu` and the text tools never pay for torch.
    _HOMES = {
        "ArnluError": "errors",
        "Catalogue": "values.catalogue",
        "Model": "models.model",
        "Tracker": "models.tracker",
        "align": "alignment.transfer",
        "align_file": "alignment.transfer",
        "align_report": "evaluation.reports.transfer",
        "align_words": "alignment.words",
        "compare": "training.compare",
        "compare_recognisers": "evaluation.recognisers.compare",
        "convert": "formats.convert",
        "convert_file": "formats.convert",
        "correct": "values.correction",
        "correct_file": "values.correction",
        "evaluate": "evaluation.evaluate",
        "export": "exporting.export",
        "hookimpl": "registry.hookspecs",
        "load": "models.model",
        "noise": "simulation.rows",
        "noise_file": "simulation.rows",
        "report": "evaluation.reports.robustness",
        "score": "evaluation.metrics.score",
        "serve": "serving.server",
        "speak": "speech.speak",
        "speak_file": "speech.speak",
        "train": "training.run",
        "transcribe": "models.transcribing",
        "transcribe_file": "models.transcribing",
        "wer": "alignment.error_rates",
    }
    _MODULES = "batched", "ops", "testing"
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES and name not in _MODULES:
            raise AttributeError(f"module 'arnlu' has no attribute {name!r}")
        from arnlu.errors import needing_full_install

        with needing_full_install(f"arnlu.{name}"):
            if name in _MODULES:
                return import_module(f"arnlu.{name}")
            return getattr(import_module(f"arnlu.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted([*globals(), *_HOMES, *_MODULES])
