"""One run of a recogniser over rows, which gives them the `asr` of their `audio`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tqdm import tqdm

from arnlu.audio.segments import Segment, segment_of
from arnlu.errors import AudioError, InputError, first_line
from arnlu.parallel.cluster import Cluster
from arnlu.records import Record, Row, in_chunks, replacing_asr, with_fields
from arnlu.speech.cache import TranscriptCache
from arnlu.speech.hypotheses import asr_fields
from arnlu.speech.recogniser import Outcome, Recogniser
from arnlu.values.bias import Bias
from arnlu.values.lists import lists_in_row

DEFAULT_BACKEND = "whisper"


@dataclass
class TranscriptionSummary:
    rows: int = 0
    failed: int = 0  # rows with an `asr_error`
    resumed: int = 0  # recordings that an earlier run had transcribed

    def __str__(self) -> str:
        earlier = f" An earlier run had done {self.resumed:,} of the recordings." if self.resumed else ""
        return f"Transcribed {self.rows - self.failed:,} rows.{earlier}"


class _Request(NamedTuple):
    segment: Segment
    bias: Bias | None


class Transcription:
    """A segment that several rows share is transcribed once. A row's `vocabulary` is added to any `bias`."""

    def __init__(
        self,
        recogniser: Recogniser,
        cache: TranscriptCache | None = None,
        *,
        bias: Bias | None = None,
        keep_going: bool = False,
        progress: bool = False,
        cluster: Cluster | None = None,
    ) -> None:
        self._recogniser, self._cache, self._cluster = recogniser, cache, cluster
        self._bias, self._keep_going, self._progress = bias, keep_going, progress
        self.summary = TranscriptionSummary()

    def fields(self, rows: Iterable[Row]) -> Iterator[tuple[Row, Record]]:
        """Each row with its new fields. None removes one that described an earlier `asr`."""
        # disable=None draws the bar on a terminal only.
        with tqdm(unit=" recordings", leave=False, disable=None if self._progress else True) as bar:
            for chunk in in_chunks(rows):
                wanted = [(row, self._requests(row)) for row in chunk]
                first_rows: dict[_Request, Row] = {}
                for row, requests in wanted:
                    for request in requests.values() if isinstance(requests, dict) else ():
                        first_rows.setdefault(request, row)
                outcomes: dict[_Request, Outcome] = {}
                for request, outcome in self._outcomes(first_rows):
                    if isinstance(outcome, AudioError) and not self._keep_going:
                        raise first_rows[request].error(str(outcome))
                    outcomes[request] = outcome
                    bar.update()
                for row, requests in wanted:
                    self.summary.rows += 1
                    yield row, replacing_asr(self._new_fields(requests, outcomes))

    def of_recorded(self, rows: Iterable[Row], *, replace: bool) -> Iterator[tuple[Row, Record]]:
        """Every row, transcribed if it has audio, and the fields that this changed. `replace` redoes an `asr`."""

        def is_due(row: Row) -> bool:
            return row.fields.get("audio") is not None and (replace or row.fields.get("asr") is None)

        for chunk in in_chunks(rows):
            transcribed = self.fields(filter(is_due, chunk))
            for row in chunk:
                new = next(transcribed)[1] if is_due(row) else {}
                yield row._replace(fields=with_fields(row.fields, new)), new

    def _requests(self, row: Row) -> dict[str, _Request] | InputError:
        """By the field that each one's text goes in. The agent does not speak as users do, and gets no bias."""
        try:
            requests = {"asr": _Request(segment_of(row), self._bias_of(row))}
            if row.fields.get("agent") is None and row.fields.get("agent_audio") is not None:
                requests["agent"] = _Request(segment_of(row, "agent_audio"), None)
        except InputError as error:
            if not self._keep_going:
                raise
            return error
        return requests

    def _bias_of(self, row: Row) -> Bias | None:
        if self._bias is None:
            return None
        return self._bias.with_names(lists_in_row(row, "vocabulary")) or None

    def _outcomes(self, requests: Iterable[_Request]) -> Iterator[tuple[_Request, Outcome]]:
        new: defaultdict[Bias | None, list[Segment]] = defaultdict(list)
        for request in requests:
            if self._cache and (earlier := self._cache.get(*request)):
                self.summary.resumed += 1
                yield request, earlier
            else:
                new[request.bias].append(request.segment)
        for bias, segment, outcome in self._recogniser.transcribe_all(new, self._cluster):
            if self._cache and isinstance(outcome, list):
                self._cache.put(segment, bias, outcome)
            yield _Request(segment, bias), outcome

    def _new_fields(self, requests: dict[str, _Request] | InputError, outcomes: dict[_Request, Outcome]) -> Record:
        if isinstance(requests, InputError):
            return self._failure(requests)
        new: Record = {}
        for field, request in requests.items():
            outcome = outcomes[request]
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
