"""Samples as a file."""

import io
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import ArrayLike, NDArray

from arnlu.errors import ArnluError, AudioError, first_line
from arnlu.records.scratch import replacing

_MOST_CHANNELS = 8
_HIGHEST_RATE = 768_000


def wav_bytes(array: ArrayLike, rate: object) -> bytes:
    """A WAV file of floats from -1 to 1, or of 16- or 32-bit integers. Channels may be along either axis."""
    if not isinstance(rate, Real) or not 1000 <= float(rate) <= _HIGHEST_RATE or float(rate) % 1:
        raise AudioError(f'The samples have the "sampling_rate" {rate}.\nGive it in hertz, such as 16000.')
    samples = np.asarray(array)
    if samples.ndim == 2 and 0 < len(samples) < samples.shape[1]:
        samples = samples.T
    if samples.ndim == 0 or samples.shape[1:] not in [(), *((count + 1,) for count in range(_MOST_CHANNELS))]:
        raise AudioError(f"The samples have the shape {samples.shape}.\nGive one recording, of up to 8 channels.")
    if samples.dtype.kind == "f":
        samples, subtype = samples.astype(np.float32), "FLOAT"
    elif samples.dtype in (np.int16, np.int32):
        subtype = f"PCM_{8 * samples.itemsize}"
    else:
        raise AudioError(f"The samples are of the type {samples.dtype}.\nGive floats from -1 to 1, int16 or int32.")
    file = io.BytesIO()
    soundfile.write(file, samples, int(float(rate)), subtype, format="WAV")
    return file.getvalue()


def write_flac(path: Path, samples: NDArray[np.floating[Any]], rate: int) -> None:
    if not len(samples):  # a FLAC file of no length cannot be read back
        samples = np.zeros(rate // 10)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            soundfile.write(temporary, np.clip(samples, -1, 1), rate, "PCM_16", format="FLAC")
    except (OSError, soundfile.LibsndfileError) as error:
        raise ArnluError(f"Cannot write {path}: {first_line(error)}") from None
