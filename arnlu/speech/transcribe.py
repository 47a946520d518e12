"""`arnlu.transcribe`: gives rows the `asr` of their `audio`."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from arnlu.audio.segments import Segment, segment_of
from arnlu.errors import AudioError, InputError, first_line
from arnlu.parallel.cluster import Cluster, connected
from arnlu.parallel.filesets import FileSet, Sources
from arnlu.records import Record, Row, Source, in_chunks, line_with, read_rows, replacing_asr, with_fields
from arnlu.records.files import FilePath, is_stream
from arnlu.speech.cache import TranscriptCache, open_cache
from arnlu.speech.hypotheses import asr_fields
from arnlu.speech.recogniser import Outcome, Recogniser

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
    """Copies of the rows, each with the `asr` of its `audio`. Fields that were made from an earlier `asr` are removed.

    A row with `agent_audio` and no `agent` gets that too.

    Args:
        rows: The path of a JSON Lines file, or dictionaries.
        asr: The recogniser, as `NAME[:SOURCE]`. If it gives probabilities, they go in `asr_scores`.
        language: A code such as "de". By default it is the model's own, or is detected once for each recording.
        nbest: The most hypotheses for a row. The best goes in `asr`, and the rest in `nbest`.
        device: Such as "cpu" or "cuda:1". By default, a GPU if there is one.
        keep_going: Give a row whose audio cannot be read an `asr_error`, instead of raising.

    Example:
        rows = arnlu.transcribe([{"audio": "order.wav"}], asr="whisper:openai/whisper-small", nbest=5)
        print(rows[0]["asr"], rows[0]["asr_scores"])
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
    """`transcribe` from files to files. The arguments that are not listed here are as for `transcribe`.

    Until every row is done, `OUTPUT.unfinished` holds the work so far, and a repeated call goes on from there.

    Args:
        source: A JSON Lines file, several of them, or a folder of them.
        output: A file; or a folder, if there are several sources.
        progress: Draw a progress bar on the terminal.
        ray: The address of a Ray cluster to work on.

    Example:
        summary = arnlu.transcribe_file("calls.jsonl", "transcribed.jsonl", language="en", keep_going=True)
        print(summary.rows, summary.failed)
    """
    recogniser = Recogniser(asr, language, nbest, device)
    files = FileSet(source, output)
    cache_path = None if is_stream(output) and not Path(output).is_dir() else Path(f"{Path(output)}.unfinished")
    with (
        connected(ray) as cluster,
        files.writer() as write,
        open_cache(cache_path, (asr, language, nbest)) if cache_path else nullcontext() as cache,
    ):
        job = Transcription(recogniser, cache, keep_going=keep_going, progress=progress, cluster=cluster)
        for row, new in job.fields(files.rows()):
            write(row.file, line_with(row.line, new))
    if cache_path and not job.summary.failed:
        cache_path.unlink(missing_ok=True)
    return job.summary


class Transcription:
    """One run of a recogniser over rows. A segment that several rows share is transcribed once."""

    def __init__(
        self,
        recogniser: Recogniser,
        cache: TranscriptCache | None = None,
        *,
        keep_going: bool = False,
        progress: bool = False,
        cluster: Cluster | None = None,
    ) -> None:
        self._recogniser, self._cache, self._cluster = recogniser, cache, cluster
        self._keep_going, self._progress = keep_going, progress
        self.summary = TranscriptionSummary()

    def fields(self, rows: Iterable[Row]) -> Iterator[tuple[Row, Record]]:
        """Each row with its new fields. None removes one that described an earlier `asr`."""
        # disable=None draws the bar on a terminal only.
        with tqdm(unit=" recordings", leave=False, disable=None if self._progress else True) as bar:
            for chunk in in_chunks(rows):
                wanted = [(row, self._segments(row)) for row in chunk]
                first_rows: dict[Segment, Row] = {}
                for row, segments in wanted:
                    for segment in segments.values() if isinstance(segments, dict) else ():
                        first_rows.setdefault(segment, row)
                outcomes: dict[Segment, Outcome] = {}
                for segment, outcome in self._outcomes(first_rows):
                    if isinstance(outcome, AudioError) and not self._keep_going:
                        raise first_rows[segment].error(str(outcome))
                    outcomes[segment] = outcome
                    bar.update()
                for row, segments in wanted:
                    self.summary.rows += 1
                    yield row, replacing_asr(self._new_fields(segments, outcomes))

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

    def _outcomes(self, segments: Iterable[Segment]) -> Iterator[tuple[Segment, Outcome]]:
        new = []
        for segment in segments:
            if self._cache and (earlier := self._cache.get(segment)):
                self.summary.resumed += 1
                yield segment, earlier
            else:
                new.append(segment)
        recogniser, cluster = self._recogniser, self._cluster
        for segment, outcome in recogniser.transcribe_on(cluster, new) if cluster else recogniser.transcribe(new):
            if self._cache and isinstance(outcome, list):
                self._cache.put(segment, outcome)
            yield segment, outcome

    def _new_fields(self, segments: dict[str, Segment] | InputError, outcomes: dict[Segment, Outcome]) -> Record:
        if isinstance(segments, InputError):
            return self._failure(segments)
        new: Record = {}
        for field, segment in segments.items():
            outcome = outcomes[segment]
            if isinstance(outcome, AudioError):
                return self._failure(outcome)
            if field == "asr":
                new |= asr_fields(outcome, with_nbest=self._recogniser.nbest > 1)
            else:
                new[field] = outcome[0].text
        return new

    def _failure(self, error: InputError) -> Record:
        self.summary.failed += 1
        return {"asr_error": first_line(error)}
