import copy

import numpy as np
import pytest
import torch
from speech.sounds import record, tones
from speech.tiny_models import make_ctc, make_whisper
from torch.testing import assert_close
from transformers import WhisperModel

from arnlu import registry
from arnlu.audio.augmentation import augmented, with_noise
from arnlu.audio.clips import Clip
from arnlu.audio.segments import Segment
from arnlu.encoders.audio import Whisper
from arnlu.encoders.clips import ClipEncoder
from arnlu.encoders.internals import wav2vec2, whisper_encoder
from arnlu.ops.padding import unpadded


def noisy(samples):
    return samples + np.random.default_rng(0).normal(0, 0.01, len(samples)).astype(np.float32)


@torch.no_grad()
def states(encoder, clips):
    return unpadded(*encoder(encoder.prepare(clips)))


@pytest.fixture(scope="module", params=["whisper", "wav2vec2", "wavlm"])
def encoder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    make_whisper(folder) if request.param == "whisper" else make_ctc(folder, request.param)
    return registry.find("encoder", request.param)(str(folder)).eval()


def test_at_thirty_seconds_whisper_equals_the_stock_encoder(tmp_path):
    folder = str(make_whisper(tmp_path))
    ours, clip = Whisper(folder).eval(), noisy(np.resize(tones("one five two"), 30 * 16000))
    mel = ours.feature_extractor(clip, sampling_rate=16000, return_tensors="pt").input_features
    assert_close(states(ours, [clip])[0], WhisperModel.from_pretrained(folder).encoder(mel).last_hidden_state[0])
    assert not ours.model.embed_positions.weight.requires_grad


def test_the_stock_pass_can_stand_in(encoder):
    clips = [noisy(tones("one two")), noisy(tones("five"))]
    is_whisper = isinstance(encoder, Whisper)
    assert encoder.forward_pass is (whisper_encoder.unpadded_states if is_whisper else wav2vec2._batched_states)
    stock = copy.copy(encoder)
    stock.forward_pass = whisper_encoder.stock_states if is_whisper else wav2vec2._stock_states
    for ours, theirs in zip(states(encoder, clips), states(stock, clips), strict=True):
        assert ours.shape == theirs.shape and theirs.isfinite().all()
        if not is_whisper:  # whose stock pass also reads 30 s of padding
            assert_close(ours, theirs, atol=2e-4, rtol=1e-3)


def test_a_clip_has_its_true_length_and_does_not_depend_on_its_batch(encoder):
    clips = [
        noisy(tones("one two three")),
        noisy(tones("six")) / 50,
        np.zeros(0, np.float32),
        noisy(tones("one " * 100)),
    ]
    together = states(encoder, clips)
    for clip, own in zip(clips, together, strict=True):
        assert len(own) == pytest.approx(len(clip) / 320, abs=8)
        assert_close(own, states(encoder, [clip])[0], atol=2e-4, rtol=1e-3)


def test_the_end_of_a_long_clip_is_heard(encoder):
    first, second = states(encoder, [noisy(tones("one " * 99 + last)) for last in ("two", "seven")])
    assert_close(first[:500], second[:500], atol=2e-4, rtol=1e-3)
    assert (first[-40:] - second[-40:]).abs().max() > 0.01


def test_it_saves_and_loads(encoder, tmp_path):
    encoder.save(tmp_path)
    clips = [noisy(tones("one two"))]
    assert_close(states(type(encoder)(str(tmp_path)).eval(), clips), states(encoder, clips))


def test_a_frozen_encoder_hears_each_clip_once(encoder, tmp_path, monkeypatch):
    clips = [Clip((Segment(str(tmp_path / record(tmp_path / f"{word}.wav", word))),), 0.7) for word in ("one", "two")]
    listener, calls = ClipEncoder(encoder), []
    expected = states(listener, clips)
    listener.begin_training(frozen=True, augment=False)
    encode = encoder.clip_states
    monkeypatch.setattr(encoder, "clip_states", lambda clips: calls.extend(clips) or encode(clips))
    for _ in range(3):
        assert_close(states(listener, [*clips, clips[0]]), [*expected, expected[0]], atol=2e-4, rtol=1e-3)
    assert len(calls) == 2


def test_augmentation_changes_speed_and_loses_bands_and_stretches():
    hiss = np.random.default_rng(0).normal(0, 0.1, 48000).astype(np.float32)
    results = [augmented(hiss, 16000, np.random.default_rng(seed)) for seed in range(20)]
    assert {round(48000 / len(each), 2) for each in results} == {0.95, 1, 1.05}
    assert 0 < max((each == 0).mean() for each in results) < 0.15
    bands = [np.abs(np.fft.rfft(each[:40000]))[:18000].reshape(-1, 200).mean(1) for each in results]
    assert sum(each.min() < 0.2 * np.median(each) for each in bands) >= 5


def test_augmentation_adds_noise_at_a_bounded_level_and_narrows_the_band():
    tone = np.sin(np.arange(32000) * 0.4).astype(np.float32) * (np.arange(32000) < 8000)
    noises = [with_noise(tone, 16000, np.random.default_rng(seed)) - tone for seed in range(20)]
    decibels = [10 * np.log10(0.5 / np.square(noise).reshape(-1, 2000).mean(1).max()) for noise in noises]
    assert 2.9 < min(decibels) < 10 < 18 < max(decibels) < 25.1
    hiss = np.random.default_rng(0).normal(0, 0.1, 48000).astype(np.float32)
    spectra = [np.abs(np.fft.rfft(augmented(hiss, 16000, np.random.default_rng(seed)), 40000)) for seed in range(40)]
    assert 2 <= sum(spectrum[10000:].mean() < 0.05 * spectrum[1000:8000].mean() for spectrum in spectra) <= 12
    assert not with_noise(np.zeros(8000, np.float32), 16000, np.random.default_rng(0)).any()


@pytest.mark.parametrize(("room", "encodings"), [(1 << 30, 2), (0, 3)])
def test_a_frozen_encoder_keeps_augmented_versions_while_it_has_room(encoder, tmp_path, monkeypatch, room, encodings):
    clip = Clip((Segment(str(tmp_path / record(tmp_path / "clip.wav", "one two"))),), 1.4)
    listener, calls, encode = ClipEncoder(encoder), [], encoder.clip_states
    listener.begin_training(frozen=True, augment=True)
    monkeypatch.setattr("arnlu.encoders.clips._MOST_AUGMENTED_BYTES", room)
    monkeypatch.setattr(encoder, "clip_states", lambda clips: calls.extend(clips) or encode(clips))
    versions = []
    for step in (0, 1, 16):
        listener.begin_step((0, 5, step))
        versions.append(states(listener, [clip])[0])
    assert torch.equal(versions[0], versions[2]) and not torch.equal(versions[0], versions[1])
    assert len(calls) == encodings
