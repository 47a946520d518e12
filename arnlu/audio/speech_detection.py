"""Finds speech with Silero's voice activity detector, a small network whose weights come in the silero-vad package."""

from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from arnlu.audio.reading import Samples

FRAME_SECONDS = 0.032
_RATE, _FRAME_SAMPLES, _CONTEXT_SAMPLES = 16000, 512, 64
_STATE_SHAPE = (1, 1, 128)
_PEAK, _FAINTEST_PEAK = 0.5, 1e-4
_POSSIBLE_SPEECH = 0.3  # below Silero's usual 0.5, since a lost word costs more than a kept pause
_MARGIN_FRAMES = 10


def speech_probs(samples: Samples, rate: int) -> NDArray[np.float32]:
    """The probability of speech in each `FRAME_SECONDS` of a clip. There is always at least one."""
    if rate != _RATE:
        samples = soxr.resample(samples, rate, _RATE)
    samples = samples * (_PEAK / np.abs(samples).max(initial=_FAINTEST_PEAK))  # or it would miss faint speech
    padded = np.pad(samples.astype(np.float32), (_CONTEXT_SAMPLES, _FRAME_SAMPLES))
    frames = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT_SAMPLES + _FRAME_SAMPLES)[::_FRAME_SAMPLES]
    state = np.zeros(_STATE_SHAPE, np.float32)
    (probs,) = _session().run(["speech_probs"], {"input": frames.copy(), "h": state, "c": state})
    return np.ravel(probs)


def kept_samples(samples: Samples, rate: int) -> NDArray[np.bool_]:
    """False in the middles of long pauses. A clip in which no speech is found is kept whole, to be on the safe side."""
    is_speech = speech_probs(samples, rate) > _POSSIBLE_SPEECH
    if not is_speech.any():
        return np.ones(len(samples), bool)
    is_near_speech = np.convolve(is_speech, np.ones(2 * _MARGIN_FRAMES + 1))[_MARGIN_FRAMES:-_MARGIN_FRAMES] > 0
    return is_near_speech.take((np.arange(len(samples)) / (FRAME_SECONDS * rate)).astype(int), mode="clip")


@cache
def _session() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # The package itself is not imported, since that loads torch and limits it to one thread.
    weights = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
