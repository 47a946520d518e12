"""`arnlu.transcribe`: gives rows the `asr` of their `audio`."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from arnlu.audio.segments import Segment, segment_of
from arnlu.errors import AudioError, InputError
from arnlu.parallel.cluster import Cluster, connected
from arnlu.parallel.filesets import FileSet, Sources
from arnlu.records import Record, Row, Source, in_chunks, line_with, read_rows, with_fields
from arnlu.records.files import FilePath, is_stream
from arnlu.speech.cache import TranscriptCache, open_cache
from arnlu.speech.recogniser import Heard, Recogniser

DEFAULT_BACKEND = "whisper"


@dataclass
class TranscriptionSummary:
    rows: int = 0
    failed: int = 0  # rows with an `asr_error`
    resumed: int = 0  # recordings that an earlier run had transcribed

    def __str__(self) -> str:
        earlier = f" An earlier run had done {self.resumed:,} of the recordings." if self.resumed else ""
        return f"Transcribed {self.rows - self.failed:,} rows.{earlier}"


def transcribe(
    rows: Source,
    *,
    asr: str = DEFAULT_BACKEND,
    language: str | None = None,
    nbest: int = 1,
    device: str | None = None,
    keep_going: bool = False,
) -> list[Record]:
    """Copies of the rows with `asr`, and with `nbest - 1` further hypotheses in `nbest` where the backend has them.

    `asr` is `NAME[:SOURCE]`. A row with `agent_audio` and no `agent` gets that too. With `keep_going`, a row whose
    audio cannot be read gets `asr_error` instead of raising.
    """
    job = Transcription(Recogniser(asr, language, nbest, device), keep_going=keep_going)
    return [with_fields(row.fields, new) for row, new in job.fields(read_rows(rows))]


def transcribe_file(
    source: Sources,
    output: FilePath,
    *,
    asr: str = DEFAULT_BACKEND,
    language: str | None = None,
    nbest: int = 1,
    device: str | None = None,
    keep_going: bool = False,
    progress: bool = False,
    ray: str | None = None,
) -> TranscriptionSummary:
    """`transcribe` from one file to another, or from several or a folder of them to a folder.

    `ray` is the address of a cluster to work on.
    Until every row is done, `OUTPUT.unfinished` holds the work so far, and a repeated call goes on from there.
    """
    recogniser, files = Recogniser(asr, language, nbest, device), FileSet(source, output)
    path = None if is_stream(output) and not Path(output).is_dir() else Path(f"{Path(output)}.unfinished")
    with (
        connected(ray) as cluster,
        files.writer() as write,
        open_cache(path, (asr, language, nbest)) if path else nullcontext() as cache,
    ):
        job = Transcription(recogniser, cache, keep_going=keep_going, progress=progress, cluster=cluster)
        for row, new in job.fields(files.rows()):
            write(row.file, line_with(row.line, new))
    if path and not job.summary.failed:
        path.unlink(missing_ok=True)
    return job.summary


class Transcription:
    def __init__(
        self,
        recogniser: Recogniser,
        cache: TranscriptCache | None = None,
        *,
        keep_going: bool = False,
        progress: bool = False,
        cluster: Cluster | None = None,
    ) -> None:
        self._recogniser, self._cache, self._keep_going, self._progress = recogniser, cache, keep_going, progress
        self._cluster = cluster
        self.summary = TranscriptionSummary()

    def fields(self, rows: Iterable[Row]) -> Iterator[tuple[Row, Record]]:
        """Each row with its new fields. None removes one that described an earlier `asr`."""
        # disable=None draws the bar on a terminal only.
        with tqdm(unit=" recordings", leave=False, disable=None if self._progress else True) as bar:
            for chunk in in_chunks(rows):
                wanted = list(map(self._segments, chunk))
                owners = {
                    segment: row
                    for row, own in zip(chunk[::-1], wanted[::-1], strict=True)
                    if isinstance(own, dict)
                    for segment in own.values()
                }
                heard: dict[Segment, Heard] = {}
                for segment, result in self._hear(reversed(owners)):
                    if isinstance(result, AudioError) and not self._keep_going:
                        raise owners[segment].error(str(result))
                    heard[segment] = result
                    bar.update()
                for row, own in zip(chunk, wanted, strict=True):
                    yield row, self._new_fields(own, heard)

    def of_recorded(self, rows: Iterable[Row], *, replace: bool) -> Iterator[tuple[Row, Record]]:
        """Every row, transcribed if it has audio, and the fields that this changed. `replace` redoes an `asr`."""

        def is_due(row: Row) -> bool:
            return row.fields.get("audio") is not None and (replace or row.fields.get("asr") is None)

        for chunk in in_chunks(rows):
            transcribed = self.fields(filter(is_due, chunk))
            for row in chunk:
                new = next(transcribed)[1] if is_due(row) else {}
                yield row._replace(fields=with_fields(row.fields, new)), new

    def _segments(self, row: Row) -> dict[str, Segment] | InputError:
        """By the field that each one's text goes in."""
        try:
            segments = {"asr": segment_of(row)}
            if row.fields.get("agent") is None and row.fields.get("agent_audio") is not None:
                segments["agent"] = segment_of(row, "agent_audio")
        except InputError as error:
            if not self._keep_going:
                raise
            return error
        return segments

    def _hear(self, segments: Iterable[Segment]) -> Iterator[tuple[Segment, Heard]]:
        new = []
        for segment in segments:
            if self._cache and (earlier := self._cache.recall(segment)):
                self.summary.resumed += 1
                yield segment, earlier
            else:
                new.append(segment)
        results = self._recogniser.hear_on(self._cluster, new) if self._cluster else self._recogniser.hear(new)
        for segment, result in results:
            if self._cache and isinstance(result, list):
                self._cache.note(segment, result)
            yield segment, result

    def _new_fields(self, wanted: dict[str, Segment] | InputError, heard: dict[Segment, Heard]) -> Record:
        self.summary.rows += 1
        new: Record = dict.fromkeys(("asr", "nbest", "asr_error", "asr_entities", "dropped"))
        results = {field: heard[each] for field, each in wanted.items()} if isinstance(wanted, dict) else {"": wanted}
        texts = {}
        for field, result in results.items():
            if isinstance(result, InputError):
                self.summary.failed += 1
                return new | {"asr_error": str(result).partition("\n")[0]}
            texts[field] = result[0]
            if field == "asr" and self._recogniser.nbest > 1:
                texts["nbest"] = result[1:]  # type: ignore[assignment]
        return new | texts
