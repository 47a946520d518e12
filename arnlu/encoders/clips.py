"""Hands an audio encoder the samples of clips, so that a task treats a clip as it does a text."""

import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from arnlu.audio.augmentation import augmented
from arnlu.audio.clips import Clip
from arnlu.audio.reading import Samples
from arnlu.ops.hardware import to_device
from arnlu.ops.padding import padded, unpadded

Seed = tuple[int, ...]
_Version = tuple[Clip, Seed | None]  # a clip, and the seed of its augmentation if it has any

_READER_THREADS = 8
_FROZEN_VERSIONS = 16  # of a clip that is augmented. A long run then encodes each once, and not at every use
_MOST_AUGMENTED_BYTES = 4 << 30  # in the cache


@cache
def _readers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_READER_THREADS, "arnlu-audio")


class _StateCache:
    """States in a temporary file: an hour of audio has hundreds of megabytes, and the system caches what fits."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the cache)
        weakref.finalize(self, self._file.close)
        self._entries: dict[_Version, tuple[int, torch.Size]] = {}

    def __contains__(self, version: _Version) -> bool:
        return version in self._entries

    def put(self, version: _Version, states: Tensor) -> None:
        """Once it is large it takes no more augmented clips, of which a large set seldom repeats one."""
        _, seed = version
        end = self._file.seek(0, 2)
        if seed is None or end < _MOST_AUGMENTED_BYTES:
            self._entries[version] = end, states.shape
            self._file.write(states.numpy().tobytes())

    def get(self, version: _Version) -> Tensor:
        offset, shape = self._entries[version]
        states = np.empty(shape, np.float32)
        self._file.seek(offset)
        self._file.readinto(states.data)
        return torch.from_numpy(states)


class ClipEncoder(nn.Module):
    """Reads and augments clips, ahead of time beside a GPU. A frozen encoder's states are computed once."""

    modality = "audio"

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder, self.dim = encoder, encoder.dim
        self.sample_rate: int = getattr(encoder, "sample_rate", 16000)
        self.fp16_is_safe: bool = getattr(encoder, "fp16_is_safe", False)
        self._has_host_stage = hasattr(encoder, "windows_of")  # a plugin's `prepare` may use the device
        self._augments = False
        self._cache: _StateCache | None = None
        self._step_seed: Seed = ()
        self._prefetched: dict[Seed, dict[Clip, Future[Any]]] = {}

    def begin_training(self, *, frozen: bool, augment: bool) -> None:
        self._augments = augment
        self._cache = _StateCache() if frozen else None

    def end_training(self) -> None:
        self._augments, self._cache, self._prefetched = False, None, {}

    def begin_step(self, seed: Seed) -> None:
        """A clip's augmentation depends on this seed and on the clip alone, so it can be made at any time."""
        self._step_seed = seed
        self._prefetched = {step: clips for step, clips in self._prefetched.items() if step >= seed}

    def prefetch(self, clips: Iterable[Clip], seed: Seed) -> None:
        """Start the host's work on clips that the step with this seed will read. The CPU has no core to spare."""
        if self._device.type != "cpu":
            version_seed = self._version_seed(seed)
            uncached = (clip for clip in dict.fromkeys(clips) if (clip, version_seed) not in (self._cache or ()))
            self._prefetched[seed] = {clip: _readers().submit(self._read, clip, version_seed) for clip in uncached}

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        learns = self._cache is None and any(weight.requires_grad for weight in self.encoder.parameters())
        self.encoder.train(mode and learns)
        return self

    def prepare(self, inputs: Sequence[Clip]) -> Sequence[Clip]:
        return inputs

    def forward(self, clips: Sequence[Clip]) -> tuple[Tensor, Tensor]:
        return padded(self.clip_states(clips))

    def clip_states(self, clips: Sequence[Clip]) -> list[Tensor]:
        """Each clip's (frames, dim) states."""
        seed = self._version_seed(self._step_seed) if self.training else None
        if self._cache is None:
            return self._encode(self._read_all(clips, seed))
        uncached = [clip for clip in dict.fromkeys(clips) if (clip, seed) not in self._cache]
        fresh = self._fill(self._cache, uncached, seed) if uncached else {}
        states = (fresh[clip] if clip in fresh else self._cache.get((clip, seed)) for clip in clips)
        return [to_device(clip_states, self._device) for clip_states in states]

    def sample_states(self, clips: Sequence[Samples]) -> list[Tensor]:
        """Likewise, from samples that are already in memory."""
        return self._encode(list(map(self._host_stage, clips)))

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)

    @property
    def _device(self) -> torch.device:
        device: torch.device = next(self.encoder.parameters()).device
        return device

    def _version_seed(self, step_seed: Seed) -> Seed | None:
        """What a step's clips are augmented with. A step's seed ends with its number."""
        if not self._augments:
            return None
        return step_seed if self._cache is None else (*step_seed[:-1], sum(step_seed[-1:]) % _FROZEN_VERSIONS)

    def _fill(self, cache: _StateCache, clips: Sequence[Clip], seed: Seed | None) -> dict[Clip, Tensor]:
        inputs = self._read_all(clips, seed)
        # On the CPU each is encoded alone, so that a resumed run caches the same bits.
        batches = [[given] for given in inputs] if self._device.type == "cpu" else [inputs]
        with torch.random.fork_rng([]):  # the encoder's own draws must not depend on what is cached already
            states = [clip_states for batch in batches for clip_states in self._encode(batch)]
        on_host = torch.cat(states).float().cpu().split(list(map(len, states)))
        fresh = dict(zip(clips, on_host, strict=True))
        for clip, clip_states in fresh.items():
            cache.put((clip, seed), clip_states)
        return fresh

    def _read_all(self, clips: Sequence[Clip], seed: Seed | None) -> list[Any]:
        ready = self._prefetched.get(self._step_seed, {}) if self.training else {}
        mapper: Callable[..., Iterable[Any]] = map if self._device.type == "cpu" else _readers().map
        return list(mapper(lambda clip: ready[clip].result() if clip in ready else self._read(clip, seed), clips))

    def _read(self, clip: Clip, seed: Seed | None) -> Any:
        samples = clip.samples(self.sample_rate)
        if seed is not None:
            random = np.random.default_rng([*seed, zlib.crc32(samples.tobytes())])
            samples = augmented(samples, self.sample_rate, random)
        return self._host_stage(samples)

    def _host_stage(self, samples: Samples) -> Any:
        return self.encoder.windows_of(samples) if self._has_host_stage else samples

    def _encode(self, inputs: Sequence[Any]) -> list[Tensor]:
        if not self._has_host_stage:
            return unpadded(*self.encoder(self.encoder.prepare(inputs)))
        states: list[Tensor] = self.encoder.clip_states(inputs)
        return states
