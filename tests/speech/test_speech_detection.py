import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from speech.sounds import tones

from arnlu.audio.reading import read_samples
from arnlu.audio.segments import Segment
from arnlu.audio.speech_detection import kept_samples, speech_probs

SPEECH = Segment(str(Path(__file__).with_name("large_latte.opus")))  # by Piper's voice en_US-ljspeech-medium


@pytest.mark.parametrize(("rate", "gain", "noise"), [(16000, 1, 0), (16000, 0.002, 0), (16000, 1, 0.03), (8000, 1, 0)])
def test_long_pauses_are_left_out_and_all_speech_is_kept(rate, gain, noise):
    speech, pause = read_samples(SPEECH, rate), np.zeros(3 * rate, np.float32)
    clean = np.concatenate([pause, speech, pause, speech / 10, pause])
    hiss = np.random.default_rng(0).normal(0, noise / 10, len(clean))
    is_kept = kept_samples((gain * clean + hiss).astype(np.float32), rate)
    assert is_kept[np.abs(clean) > 0.005].all()
    assert is_kept.sum() < 2 * len(speech) + 2 * rate


@pytest.mark.parametrize("length", [0, 1, 512, 30000])
def test_a_clip_with_no_speech_is_kept_whole(length):
    for clip in (tones("one two three")[:length], np.zeros(length, np.float32)):
        assert speech_probs(clip, 16000).max() < 0.3
        assert kept_samples(clip, 16000).sum() == length


def test_the_detector_needs_no_torch():
    program = "import sys, numpy, arnlu.audio.speech_detection as s; s.speech_probs(numpy.ones(9), 16000)"
    subprocess.run([sys.executable, "-c", f"{program}; assert 'torch' not in sys.modules"], check=True)
