"""A trained model, ready to predict. Nothing here imports torch until a folder needs it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, tee
from pathlib import Path
from typing import Any, NamedTuple

from arnlu import registry
from arnlu.errors import SettingsError
from arnlu.models.manifest import MANIFEST, Manifest, read_manifest
from arnlu.parallel.cluster import Cluster, connected
from arnlu.parallel.filesets import FileSet, Sources
from arnlu.records import Record, Row, line_with, read_rows, with_fields
from arnlu.records.files import FilePath
from arnlu.speech.recogniser import Recogniser
from arnlu.speech.transcribe import Transcription
from arnlu.tasks.predictor import Predictor

_CLIPS_A_TASK = 64
_TURNS_A_TASK = 512


class Model:
    """A trained model, from `arnlu.load` or `arnlu.train`."""

    def __init__(
        self,
        task: Predictor,
        manifest: Manifest,
        folder: Path,
        asr: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.task, self.manifest, self.folder = task, manifest, folder
        self._replaces_asr, self._settings = asr is not None, dict(settings or {})
        for key, value in self._settings.items():
            task.adjust(key, value)
        if asr and task.listens:
            raise SettingsError("This model listens for itself, and takes no recogniser.\nLeave out --asr.")
        if spec := asr or manifest.asr:
            registry.offer("ASR backend", registry.split_spec(spec)[0], manifest.distributions)
        self._recogniser = Recogniser(spec) if spec else None

    def predict(self, rows: FilePath | Iterable[Mapping[str, Any] | str]) -> list[Record]:
        """Copies of the rows, each with a `prediction`. A string among the rows stands for `{"text": string}`."""
        if not isinstance(rows, str | os.PathLike | Mapping):
            rows = ({"text": row} if isinstance(row, str) else row for row in rows)
        return [with_fields(row.fields, new) for row, new in self.new_fields(read_rows(rows))]

    def predict_file(self, source: Sources, output: FilePath, *, ray: str | None = None) -> int:
        """Stream predictions from one file to another, and return the number of rows.

        For several files or a folder of them, `output` is a folder. `ray` is the address of a cluster to work on.
        """
        files, count = FileSet(source, output), 0
        with connected(ray) as cluster, files.writer() as write:
            for row, new in self.new_fields(files.rows(), cluster):
                write(row.file, line_with(row.line, new))
                count += 1
        return count

    def heard(self, rows: Iterable[Row], cluster: Cluster | None = None) -> Iterator[tuple[Row, Record]]:
        """The rows as the model reads them, each with the fields that the cascade's recogniser gave it."""
        if self._recogniser is None:
            return ((row.reading("audio") if self.task.listens else row, {}) for row in rows)
        return Transcription(self._recogniser, cluster=cluster).of_recorded(rows, replace=self._replaces_asr)

    def new_fields(self, rows: Iterable[Row], cluster: Cluster | None = None) -> Iterator[tuple[Row, Record]]:
        """Each row, with its prediction and whatever `heard` gave it."""
        heard, transcripts = tee(self.heard(rows, cluster))
        chunks = self.task.chunks(row for row, _ in heard)
        predictions = self._remotely(chunks, cluster) if cluster else map(self.task.predict, chunks)
        for prediction, (row, new) in zip(chain.from_iterable(predictions), transcripts, strict=True):
            yield row, new | {"prediction": prediction}

    def _remotely(self, chunks: Iterable[list[Row]], cluster: Cluster) -> Iterator[list[Record]]:
        work = partial(_predict, Reference.to(self.folder, settings=self._settings))
        spread = partial(cluster.map, work, wants_gpu=self.manifest.export is None)
        if not self.task.sequential and not self.task.listens:
            yield from spread(chunks)
            return
        for chunk in chunks:  # too much for one worker
            parts: list[list[int]] = [[]]
            for places in self.task.separable(chunk):
                if len(parts[-1]) >= (_CLIPS_A_TASK if self.task.listens else _TURNS_A_TASK):
                    parts.append([])
                parts[-1] += places
            results = spread([chunk[place] for place in part] for part in parts)
            by_place = dict(zip(chain.from_iterable(parts), chain.from_iterable(results), strict=True))
            yield [by_place[place] for place in range(len(chunk))]


def load(folder: FilePath, *, asr: str | None = None, settings: Mapping[str, Any] | None = None) -> Model:
    """Open a model folder, or an export of one. This needs no network.

    With `asr`, a `NAME[:SOURCE]`, every row that has audio is transcribed on the way in. `settings` changes those
    that only prediction reads.
    """
    folder = Path(folder)
    manifest = read_manifest(folder)
    if manifest.export is not None:
        from arnlu.models.onnx import ExportedTask

        return Model(ExportedTask(folder, manifest), manifest, folder, asr, settings)
    from arnlu.models.weights import load_task
    from arnlu.ops.hardware import choose_device

    return Model(load_task(folder).to(choose_device()), manifest, folder, asr, settings)


class Reference(NamedTuple):
    """A model as it is sent to another process, which loads it once."""

    folder: str
    written: int  # a model that was trained anew in the same folder is another
    asr: str | None
    settings: tuple[tuple[str, Any], ...]

    @classmethod
    def to(cls, folder: FilePath, asr: str | None = None, settings: Mapping[str, Any] | None = None) -> "Reference":
        read_manifest(Path(folder))  # a wrong path is explained here, and not by each worker
        written = (Path(folder) / MANIFEST).stat().st_mtime_ns
        return cls(str(Path(folder).resolve()), written, asr, tuple((settings or {}).items()))


@lru_cache(maxsize=4)
def loaded(reference: Reference) -> Model:
    return load(reference.folder, asr=reference.asr, settings=dict(reference.settings))


def _predict(reference: Reference, rows: Sequence[Row]) -> list[Record]:
    return loaded(reference).task.predict(rows)
