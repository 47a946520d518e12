"""Samples as a file."""

from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from arnlu.errors import ArnluError, first_line
from arnlu.records.scratch import replacing


def write_flac(path: Path, samples: NDArray[np.floating[Any]], rate: int) -> None:
    if not len(samples):  # a FLAC file of no length cannot be read back
        samples = np.zeros(rate // 10)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            soundfile.write(temporary, np.clip(samples, -1, 1), rate, "PCM_16", format="FLAC")
    except (OSError, soundfile.LibsndfileError) as error:
        raise ArnluError(f"Cannot write {path}: {first_line(error)}") from None
