"""Runs any backend on recordings of any length, in bounded memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache, partial

from arnlu import registry
from arnlu.audio.segments import Segment
from arnlu.errors import AudioError, PluginError, SettingsError
from arnlu.parallel.cluster import Cluster
from arnlu.protocols import AsrBackend
from arnlu.records.hypotheses import Hypothesis
from arnlu.speech.hypotheses import as_hypotheses, delayed, joined
from arnlu.speech.windows import Pool, Recording, Window, read_pools
from arnlu.values.bias import Bias

MOST_HYPOTHESES = 20
_WINDOW_SECONDS = 30.0
_POOL_SECONDS = 600  # read at once, so that clips of like length can share a batch
_GPU_POOL_SHARE = 0.25  # of the growth of a batch, since two pools are in the host's memory at a time
_BATCH_SECONDS = 120
_BATCH_CLIPS = 16
_CLIPS_A_TASK = 16

Outcome = list[Hypothesis] | AudioError
"""A recording's hypotheses, best first; or why there are none."""


class Recogniser:
    """`spec` is `NAME[:SOURCE]`. A choice that the backend cannot take is refused.

    Without `needs_language`, a backend that cannot be told the language hears whichever it does by itself.
    """

    def __init__(
        self,
        spec: str,
        language: str | None = None,
        nbest: int = 1,
        device: str | None = None,
        words: bool = False,
        needs_language: bool = True,
    ) -> None:
        if not 1 <= nbest <= MOST_HYPOTHESES:
            raise SettingsError(f"nbest must be from 1 to {MOST_HYPOTHESES}, not {nbest}.")
        self.spec, self.language, self.nbest, self.device, self.words = spec, language, nbest, device, words
        self._needs_language = needs_language
        self._name, self._source = registry.split_spec(spec)
        registry.offer("ASR backend", self._name)
        if language and needs_language:
            self.require("configure", "has no choice of language", f"Choose a model for yours: {self._name}:MODEL.")
        if device:
            self.require("use_device", "has no choice of device", "Leave --device out.")
        if words:
            self.require("time_words", "cannot be asked for the times of words", "Leave --words out.")

    @property
    def choices(self) -> tuple[str, str | None, int, bool]:
        """Those that a transcript depends on."""
        return self.spec, self.language, self.nbest, self.words

    @property
    def takes_bias(self) -> bool:
        return hasattr(registry.find("ASR backend", self._name), "use_bias")

    def require(self, member: str, lack: str, remedy: str) -> None:
        """Refuse a backend that does not have one of the optional members."""
        if not hasattr(registry.find("ASR backend", self._name), member):
            raise SettingsError(f'The backend "{self._name}" {lack}.\n{remedy}')

    @cached_property
    def _backend(self) -> AsrBackend:
        """Loaded on first use: a run that has only to be finished never needs it."""
        backend: AsrBackend = registry.build("ASR backend", self._name, self._source)
        if self.device and hasattr(backend, "use_device"):
            backend.use_device(self.device)
        if hasattr(backend, "configure"):
            try:
                backend.configure(language=self.language, nbest=self.nbest)
            except SettingsError:
                if self._needs_language:
                    raise
                backend.configure(language=None, nbest=self.nbest)
        if self.words and hasattr(backend, "time_words"):
            backend.time_words()
        return backend

    def prepare(self) -> None:
        """Load the backend now."""
        _ = self._backend

    @property
    def _batch_factor(self) -> int:
        return getattr(self._backend, "batch_factor", 1)

    def transcribe(self, segments: Sequence[Segment], bias: Bias | None = None) -> Iterator[tuple[Segment, Outcome]]:
        """Each segment's outcome as soon as it is known, which is not in their order."""
        if not segments:
            return
        window_seconds = getattr(self._backend, "max_seconds", _WINDOW_SECONDS)
        pool_seconds = _POOL_SECONDS * max(1, _GPU_POOL_SHARE * self._batch_factor)
        for pool in _read_ahead(read_pools(segments, self._backend.sample_rate, window_seconds, pool_seconds)):
            yield from pool.failed
            for window in pool.windows:
                window.recording.pending += 1
            yield from self._count_down(pool.ended)
            for batch in self._batches(pool.windows):
                self._transcribe_batch(batch, bias)
                yield from self._count_down(window.recording for window in batch)

    def transcribe_all(
        self, by_bias: Mapping[Bias | None, Sequence[Segment]], cluster: Cluster | None
    ) -> Iterator[tuple[Bias | None, Segment, Outcome]]:
        """`transcribe` for segments that have different biases, here or on a cluster."""
        if cluster is None:
            return ((bias, *found) for bias, segments in by_bias.items() for found in self.transcribe(segments, bias))
        tasks = [
            (bias, segments[start : start + _CLIPS_A_TASK])
            for bias, segments in by_bias.items()
            for start in range(0, len(segments), _CLIPS_A_TASK)
        ]
        choices = self.spec, self.language, self.nbest, self.device, self.words, self._needs_language
        work = partial(_transcribe_on_worker, choices)
        results = cluster.map(work, tasks, wants_gpu=self.device != "cpu")
        return ((bias, *found) for (bias, _), outcomes in zip(tasks, results, strict=True) for found in outcomes)

    def _batches(self, windows: list[Window]) -> Iterator[list[Window]]:
        """Of like length. Each must be transcribed before the next is asked for."""
        most_clips = _BATCH_CLIPS * self._batch_factor
        most_samples = _BATCH_SECONDS * self._batch_factor * self._backend.sample_rate
        while windows:
            ready, windows = self._split_off_waiting(windows)
            ready.sort(key=lambda window: -len(window.samples))
            while ready:
                count = min(most_clips, max(1, most_samples // len(ready[0].samples)))
                yield ready[:count]
                del ready[:count]

    def _split_off_waiting(self, windows: list[Window]) -> tuple[list[Window], list[Window]]:
        """A recording's first window with speech settles its language, so the later ones wait for that."""
        if self.language or not hasattr(self._backend, "transcribe_in"):
            return list(windows), []
        ready: list[Window] = []
        waiting: list[Window] = []
        undecided: set[Recording] = set()
        for window in windows:
            (waiting if window.recording in undecided else ready).append(window)
            if window.recording.language is None:
                undecided.add(window.recording)
        return ready, waiting

    def _transcribe_batch(self, batch: Sequence[Window], bias: Bias | None) -> None:
        if hasattr(self._backend, "use_bias"):
            self._backend.use_bias(bias)
        clips = [window.samples for window in batch]
        languages = [window.recording.language for window in batch]
        if hasattr(self._backend, "transcribe_in"):
            results, languages = self._backend.transcribe_in(clips, languages)
        else:
            results = self._backend.transcribe(clips)
        try:
            if len(results) != len(batch):
                raise ValueError("a list of hypotheses for each clip")
            checked = list(map(as_hypotheses, results))
        except ValueError as error:
            raise PluginError(f'The backend "{self._name}" must return {error}.') from None
        for (recording, start, _), hypotheses, language in zip(batch, checked, languages, strict=True):
            recording.hypotheses[start] = [delayed(hypothesis, start) for hypothesis in hypotheses]
            if hypotheses and hypotheses[0].text.strip():
                recording.language = language

    def _count_down(self, recordings: Iterable[Recording]) -> Iterator[tuple[Segment, Outcome]]:
        """Each has one thing less pending. Those that have none left are finished."""
        for recording in recordings:
            recording.pending -= 1
            if not recording.pending:
                windows = [recording.hypotheses[start] for start in sorted(recording.hypotheses)]
                yield recording.segment, joined(windows)[: self.nbest]


shared_recogniser = lru_cache(maxsize=2)(Recogniser)
"""One for the process, however many batches it is sent."""


def _transcribe_on_worker(
    choices: tuple[str, str | None, int, str | None, bool, bool], task: tuple[Bias | None, Sequence[Segment]]
) -> list[tuple[Segment, Outcome]]:
    bias, segments = task
    return list(shared_recogniser(*choices).transcribe(segments, bias))


def _read_ahead(pools: Iterator[Pool]) -> Iterator[Pool]:
    """The same pools, each decoded on another thread while the model works on the one before."""
    with ThreadPoolExecutor(1) as reader:
        upcoming = reader.submit(next, pools, None)
        while (pool := upcoming.result()) is not None:
            upcoming = reader.submit(next, pools, None)
            yield pool
