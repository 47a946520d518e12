"""Runs any backend on recordings of any length, in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import NamedTuple

from arnlu import registry
from arnlu.audio.pauses import cut_at_pauses, is_silent
from arnlu.audio.reading import Samples, read_blocks
from arnlu.audio.segments import Segment
from arnlu.errors import AudioError, PluginError, SettingsError
from arnlu.parallel.cluster import Cluster
from arnlu.protocols import AsrBackend

MOST_HYPOTHESES = 20
_WINDOW_SECONDS = 30.0
_POOL_SECONDS = 600  # read ahead, so that clips of like length can share a batch
_BATCH_SECONDS = 120
_BATCH_CLIPS = 16
_CLIPS_A_TASK = 16

Heard = list[str] | AudioError
"""Hypotheses, best first; or why there are none."""


class _Recording:
    def __init__(self, segment: Segment) -> None:
        self.segment = segment
        self.windows: list[list[str]] = []  # each one's hypotheses
        self.awaited = 1  # windows not yet transcribed, and one for the rest of the file


class _Window(NamedTuple):
    recording: _Recording
    place: int
    samples: Samples


class Recogniser:
    def __init__(self, spec: str, language: str | None = None, nbest: int = 1, device: str | None = None) -> None:
        if not 1 <= nbest <= MOST_HYPOTHESES:
            raise SettingsError(f"nbest must be from 1 to {MOST_HYPOTHESES}, not {nbest}.")
        self.spec, self.language, self.nbest, self.device = spec, language, nbest, device
        self._name, self._source = registry.split_spec(spec)
        registry.offer("ASR backend", self._name)
        if language and not hasattr(registry.find("ASR backend", self._name), "configure"):
            raise SettingsError(
                f'The backend "{self._name}" has no choice of language.\nChoose a model for yours: {self._name}:MODEL.'
            )
        if device and not hasattr(registry.find("ASR backend", self._name), "use_device"):
            raise SettingsError(f'The backend "{self._name}" has no choice of device.\nLeave --device out.')

    @cached_property
    def _backend(self) -> AsrBackend:
        """Loaded on first use: a run that has only to be finished never needs it."""
        backend: AsrBackend = registry.find("ASR backend", self._name)(self._source)
        if self.device and hasattr(backend, "use_device"):
            backend.use_device(self.device)
        if hasattr(backend, "configure"):
            backend.configure(language=self.language, nbest=self.nbest)
        return backend

    def hear(self, segments: Iterable[Segment]) -> Iterator[tuple[Segment, Heard]]:
        """Each segment's result as soon as it is known, which is not in their order."""
        pool: list[_Window] = []
        pooled = 0
        for segment in segments:
            recording, rate = _Recording(segment), self._backend.sample_rate
            seconds = getattr(self._backend, "max_seconds", _WINDOW_SECONDS)
            try:
                for samples in cut_at_pauses(read_blocks(segment, rate), rate, seconds):
                    if not is_silent(samples, rate):
                        pool.append(_Window(recording, len(recording.windows), samples))
                        recording.windows.append([])
                        recording.awaited += 1
                        pooled += len(samples) + rate
                    if pooled >= _POOL_SECONDS * rate:
                        yield from self._drain(pool)
                        pool, pooled = [], 0
            except AudioError as error:
                yield segment, error
            else:
                yield from self._one_less(recording)
        yield from self._drain(pool)

    def hear_on(self, cluster: Cluster, segments: Sequence[Segment]) -> Iterator[tuple[Segment, Heard]]:
        parts = (segments[start : start + _CLIPS_A_TASK] for start in range(0, len(segments), _CLIPS_A_TASK))
        work = partial(_hear, self.spec, self.language, self.nbest, self.device)
        return chain.from_iterable(cluster.map(work, parts, wants_gpu=self.device != "cpu"))

    def _drain(self, pool: list[_Window]) -> Iterator[tuple[Segment, Heard]]:
        pool.sort(key=lambda window: -len(window.samples))
        while pool:
            count = min(_BATCH_CLIPS, max(1, _BATCH_SECONDS * self._backend.sample_rate // len(pool[0].samples)))
            batch, pool = pool[:count], pool[count:]
            results = self._backend.transcribe([window.samples for window in batch])
            if len(results) != len(batch) or not all(isinstance(each, list) for each in results):
                raise PluginError(f'The backend "{self._name}" must return a list of hypotheses for each clip.')
            for window, hypotheses in zip(batch, results, strict=True):
                window.recording.windows[window.place] = hypotheses
                yield from self._one_less(window.recording)

    def _one_less(self, recording: _Recording) -> Iterator[tuple[Segment, Heard]]:
        recording.awaited -= 1
        if not recording.awaited:
            yield recording.segment, joined(recording.windows)[: self.nbest]


shared_recogniser = lru_cache(maxsize=2)(Recogniser)
"""One for the process, however many batches it is sent."""


def _hear(
    spec: str, language: str | None, nbest: int, device: str | None, segments: Sequence[Segment]
) -> list[tuple[Segment, Heard]]:
    return list(shared_recogniser(spec, language, nbest, device).hear(segments))


def joined(windows: list[list[str]]) -> list[str]:
    """Consecutive windows' hypotheses as those of the whole: the best of each, then the second best, and so on."""
    ranks = range(max([1, *map(len, windows)]))
    texts = ([own[rank if rank < len(own) else 0].strip() for own in windows if own] for rank in ranks)
    return list(dict.fromkeys(" ".join(filter(None, parts)) for parts in texts))
