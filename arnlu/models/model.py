"""A trained model, ready to predict. Nothing here imports torch until a folder needs it."""

import copy
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, tee
from pathlib import Path
from typing import Any, NamedTuple

from arnlu import registry
from arnlu.errors import SettingsError, needing_full_install
from arnlu.languages.codes import language_code
from arnlu.models.hub import model_folder
from arnlu.models.manifest import MANIFEST, Manifest, read_manifest, read_postprocessing
from arnlu.parallel.cluster import Cluster, connected
from arnlu.parallel.filesets import FileSet, Sources
from arnlu.records import Record, Row, line_with, read_rows, with_fields
from arnlu.records.files import FilePath
from arnlu.speech.recogniser import Recogniser
from arnlu.speech.transcribe import Transcription
from arnlu.tasks.postprocessing.pipeline import Pipeline
from arnlu.tasks.predictor import Predictor
from arnlu.values.bias import Bias
from arnlu.values.lists import Lists, encode_lists

_CLIPS_A_TASK = 64
_TURNS_A_TASK = 512
_CASCADE_HYPOTHESES = 5  # as many as Whisper's search has beams, so they cost next to nothing

log = logging.getLogger(__name__)


class Options(NamedTuple):
    """The arguments of `load`, besides the folder."""

    asr: str | None = None
    language: str | None = None
    device: str | None = None
    settings: tuple[tuple[str, Any], ...] = ()
    words: bool = False


class Model:
    """A trained model, from `arnlu.load` or `arnlu.train`.

    Example:
        >>> model = arnlu.load("model")
        >>> model.predict(["play some jazz"])[0]["prediction"]["intent"]
        'PlayMusic'
    """

    def __init__(self, task: Predictor, manifest: Manifest, folder: Path, options: Options | None = None) -> None:
        self.task, self.manifest, self.folder = task, manifest, folder
        self.options = options = options or Options()
        self.pipeline = Pipeline.of(task, manifest.schema, read_postprocessing(folder))
        """The task, followed by the work on its predictions."""
        for key, value in options.settings:
            self.pipeline.adjust(key, value)
        self.language = language_code(options.language) if options.language else manifest.language
        """A code such as "de". None for a model that does not know, which reads words as English."""
        if options.language:
            self.pipeline.notice("language", self.language)
        if options.asr and task.listens:
            raise SettingsError("This model listens for itself, and takes no recogniser.\nLeave out --asr.")
        self.recogniser: Recogniser | None = None
        if spec := options.asr or manifest.asr:
            registry.offer("ASR backend", registry.split_spec(spec)[0], manifest.distributions)
            self.recogniser = cascade_recogniser(spec, self.language, options.device, words=options.words)
        elif options.words:
            raise SettingsError("--words asks a recogniser for times, and there is none.\nAdd --asr, or leave it out.")

    def predict(self, rows: FilePath | Iterable[Mapping[str, Any] | str]) -> list[Record]:
        """Copies of the rows, each with a `prediction`. A row with an `asr_error` gets none.

        Args:
            rows: A JSON Lines file, or dictionaries. A string among them stands for `{"text": string}`.

        Example:
            >>> model.predict(["play some jazz", {"asr": "wake me at seven"}])
        """
        if not isinstance(rows, str | os.PathLike | Mapping):
            rows = ({"text": row} if isinstance(row, str) else row for row in rows)
        return [with_fields(row.fields, changes) for row, changes in self.new_fields(read_rows(rows))]

    def predict_file(self, source: Sources, output: FilePath, *, ray: str | None = None) -> int:
        """Stream predictions from one file to another, and return the number of rows that got one.

        Args:
            source: A JSON Lines file, several, or a folder of them.
            output: A file; for several sources or a folder, a folder.
            ray: The address of a Ray cluster to work on.

        Example:
            >>> model.predict_file("rows.jsonl", "predicted.jsonl")
        """
        files, predicted, failed = FileSet(source, output), 0, 0
        with connected(ray) as cluster, files.writer() as write:
            for row, changes in self.new_fields(files.rows(), cluster):
                write(row.file, line_with(row.line, changes))
                failed += row.asr_failed
                predicted += not row.asr_failed
        if failed:
            log.warning(f'{failed:,} rows have an "asr_error" and nothing to read, so they got no prediction.')
        return predicted

    def with_lists(self, lists: Lists) -> "Model":
        """Another model, as if `snap` had named a file of these lists. It shares this one's network and recogniser."""
        encoded = encode_lists(lists)
        model = copy.copy(self)
        model.options = self.options._replace(settings=tuple((dict(self.options.settings) | {"snap": encoded}).items()))
        model.pipeline = Pipeline.of(self.task, self.manifest.schema, self.pipeline.state())
        model.pipeline.adjust("snap", encoded)
        return model

    def prepare(self) -> None:
        """Build now whatever would be built on first use, so that the first row is as quick as the rest."""
        self.pipeline.prepare()
        if self.recogniser:
            self.recogniser.prepare()
        if bias := self._bias():
            bias.start()

    def heard(self, rows: Iterable[Row], cluster: Cluster | None = None) -> Iterator[tuple[Row, Record]]:
        """The rows as the model reads them, each with the fields that the cascade's recogniser gave it."""
        if self.recogniser is None:
            return ((row.reading("audio") if self.task.listens else row, {}) for row in rows)
        transcription = Transcription(self.recogniser, bias=self._bias(), cluster=cluster)
        return transcription.of_recorded(rows, replace=self.options.asr is not None)

    def new_fields(self, rows: Iterable[Row], cluster: Cluster | None = None) -> Iterator[tuple[Row, Record]]:
        """Each row, with its prediction and whatever `heard` gave it."""
        heard, transcripts = tee(self.heard(rows, cluster))
        chunks = self.pipeline.chunks(row for row, _ in heard)
        predictions = self._remotely(chunks, cluster) if cluster else map(self.pipeline.predict, chunks)
        for prediction, (row, changes) in zip(chain.from_iterable(predictions), transcripts, strict=True):
            yield row, changes | {"prediction": None if row.asr_failed else prediction}

    def _bias(self) -> Bias | None:
        return self.pipeline.bias if self.recogniser and self.recogniser.takes_bias else None

    def _remotely(self, chunks: Iterable[list[Row]], cluster: Cluster) -> Iterator[list[Record]]:
        work = partial(_predict, Reference.to(self.folder, self.options))
        wants_gpu = self.manifest.export is None and self.options.device != "cpu"
        spread = partial(cluster.map, work, wants_gpu=wants_gpu)
        if not self.task.sequential and not self.task.listens:
            yield from spread(chunks)
            return
        for chunk in chunks:  # too much for one worker
            parts: list[list[int]] = [[]]
            for indices in self.task.separable(chunk):
                if len(parts[-1]) >= (_CLIPS_A_TASK if self.task.listens else _TURNS_A_TASK):
                    parts.append([])
                parts[-1] += indices
            results = spread([chunk[index] for index in part] for part in parts)
            by_index = dict(zip(chain.from_iterable(parts), chain.from_iterable(results), strict=True))
            yield [by_index[index] for index in range(len(chunk))]


def load(
    folder: FilePath,
    *,
    asr: str | None = None,
    words: bool = False,
    language: str | None = None,
    device: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Model:
    """Open a model or an export, from a folder or from the Hugging Face hub. A folder needs no network.

    Args:
        folder: What `train` or `export` wrote, or a hub id as `OWNER/NAME[@REVISION]`.
        asr: A recogniser, as `NAME[:SOURCE]`. Every row that has audio is then transcribed on the way in,
            with a bias to the model's phrases and lists unless the setting `bias` is false.
        words: Have the recogniser write `asr_words`, so that each entity gets its `time`. That makes it slower.
        language: A code such as "de", in place of the model's: values are read in it, and the recogniser hears it.
        device: "cpu", "cuda", "cuda:1" or "mps". By default, a GPU if there is one. An export runs on the CPU.
        settings: New values for the settings that only prediction reads.

    Example:
        >>> model = arnlu.load("model", device="cpu", settings={"threshold": 0.7})
    """
    return open_model(model_folder(folder), Options(asr, language, device, tuple((settings or {}).items()), words))


def as_model(model: Model | FilePath, device: str | None) -> Model:
    """For functions that take a model or its folder."""
    if not isinstance(model, Model):
        return load(model, device=device)
    if device not in (None, model.options.device):
        raise SettingsError("The model is already loaded.\nGive the device to arnlu.load.")
    return model


def open_model(folder: Path, options: Options) -> Model:
    manifest = read_manifest(folder)
    if manifest.export is not None:
        from arnlu.models.onnx import load_export

        if options.device not in (None, "auto", "cpu") and not (options.asr or manifest.asr):
            raise SettingsError(
                f"An export runs on the CPU.\nFor {options.device}, give the model that it was made from."
            )
        return Model(load_export(folder, manifest), manifest, folder, options)
    with needing_full_install(f"{folder} is not an export, so it"):
        from arnlu.models.weights import load_task
        from arnlu.ops.hardware import choose_device

    device = choose_device(options.device)
    return Model(load_task(folder).to(device), manifest, folder, options)


def cascade_recogniser(spec: str, language: str | None, device: str | None, *, words: bool = False) -> Recogniser:
    """The language and the device are the text model's too, so a recogniser that has no choice of them is no fault."""
    has_choice = device is not None and hasattr(
        registry.find("ASR backend", registry.split_spec(spec)[0]), "use_device"
    )
    return Recogniser(spec, language, _CASCADE_HYPOTHESES, device if has_choice else None, words, needs_language=False)


class Reference(NamedTuple):
    """A model as it is sent to another process, which loads it once."""

    folder: str
    written: int  # a model that was trained anew in the same folder is another
    options: Options

    @classmethod
    def to(cls, folder: FilePath, options: Options) -> "Reference":
        path = model_folder(folder)
        read_manifest(path)  # a wrong path is explained here, and not by each worker
        return cls(str(path.resolve()), (path / MANIFEST).stat().st_mtime_ns, options)


@lru_cache(maxsize=4)
def loaded(reference: Reference) -> Model:
    return open_model(Path(reference.folder), reference.options)


def _predict(reference: Reference, rows: Sequence[Row]) -> list[Record]:
    return loaded(reference).pipeline.predict(rows)
