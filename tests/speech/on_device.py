"""The recognisers on an accelerator. test_devices.py runs this file on the stand-in, and gpu_check.sh on a GPU."""

import pytest
from devices.under_test import DEVICE, counting_waits
from speech.sounds import tones
from speech.tiny_models import make_ctc, make_whisper

from arnlu.speech import whisper
from arnlu.speech.ctc import Ctc
from arnlu.speech.whisper_decoding import TorchDecoding

CLIPS = [tones(text) for text in ("one two three", "seven", "zero five")]


def best_texts(backend):
    return [hypotheses[0].text for hypotheses in backend.transcribe(CLIPS)]


@pytest.fixture(autouse=True)
def in_fp32(monkeypatch):
    monkeypatch.setattr("arnlu.ops.hardware.has_fast_bf16", lambda device: False)


def test_whisper_waits_once_a_token(tmp_path, monkeypatch):
    folder = str(make_whisper(tmp_path))
    on_cpu, on_device = whisper.Whisper(folder), whisper.Whisper(folder)
    on_cpu.use_device("cpu")
    on_device.use_device(DEVICE)
    expected = best_texts(on_cpu)
    assert on_device._network._model.device.type == DEVICE
    steps, next_tokens = [], TorchDecoding.next_tokens
    monkeypatch.setattr(TorchDecoding, "next_tokens", lambda *args: steps.append(1) or next_tokens(*args))
    with counting_waits() as waits:
        assert best_texts(on_device) == expected
    assert len(waits) == len(steps) + 1, waits


def test_ctc_reads_the_device_once_a_batch(tmp_path):
    folder = str(make_ctc(tmp_path, "wav2vec2"))
    expected, on_device = best_texts(Ctc(folder, "cpu")), Ctc(folder, DEVICE)
    with counting_waits() as waits:
        assert best_texts(on_device) == expected
    assert len(waits) == 2, waits  # the other is transformers' check of the attention mask


def test_whisper_times_words_as_on_the_cpu(tmp_path):
    folder, times = str(make_whisper(tmp_path)), []
    for device in ("cpu", DEVICE):
        backend = whisper.Whisper(folder)
        backend.use_device(device)
        backend.time_words()
        times.append([word.time for word in backend.transcribe(CLIPS[:1])[0][0].words])
    assert times[0] == times[1] != []
