from itertools import combinations, pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from speech.sounds import tones
from speech.tiny_models import DE, END, NO_TIMESTAMPS, START, TRANSCRIBE, make_whisper
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

from arnlu.audio import speech_detection
from arnlu.encoders.internals import whisper_padding
from arnlu.ops import hardware
from arnlu.speech.whisper_network import Reading, WhisperNetwork
from arnlu.speech.whisper_words import monotonic_edges, timed_words

PROMPT = [START, DE, TRANSCRIBE, NO_TIMESTAMPS]


def total(scores, edges):
    return sum(row[start:end].sum() for row, (start, end) in zip(scores, pairwise(edges), strict=True))


@pytest.mark.parametrize("shape", [(1, 4), (3, 3), (3, 9), (5, 8)])
def test_the_warping_is_the_best_of_all(shape):
    scores = np.random.default_rng(0).normal(size=shape)
    every = ((0, *cuts, shape[1]) for cuts in combinations(range(1, shape[1]), shape[0] - 1))
    assert tuple(monotonic_edges(scores)) == max(every, key=lambda edges: total(scores, edges))


def words_of(pieces, frames, seconds, monkeypatch, pause=slice(0)):
    """Each piece of UTF-8, and then the end, attends to its number of frames, and has a probability of a half."""
    attention = np.eye(len(frames)).repeat(frames, 1)
    reading = Reading(np.full(len(pieces), 0.5), attention, speech_detection.FRAME_SECONDS)
    probs = np.ones(sum(frames))
    probs[pause] = 0
    monkeypatch.setattr(speech_detection, "speech_probs", lambda clip, rate: probs)

    def text_of(tokens):
        return b"".join(pieces[token] for token in tokens).decode(errors="replace").strip()

    network, tokens = SimpleNamespace(read=lambda *_: reading, sample_rate=1000), range(len(pieces))
    words = timed_words(network, np.zeros(int(seconds * 1000)), PROMPT, tokens, text_of)
    return [(text_of(tokens)[word.start : word.end], word.time, word.confidence) for word in words]


def test_a_word_has_its_tokens_frames_without_pauses_or_punctuation(monkeypatch):
    words = words_of([b" Hi", b",", b" Ol", b"eg", b"."], [10, 5, 15, 10, 5, 5], 2, monkeypatch, slice(12, 20))
    assert words == [("Hi", (0, 0.32), 0.5), ("Oleg", (0.64, 1.28), 0.25)]


def test_a_character_may_take_several_tokens_and_a_token_several_words(monkeypatch):
    pieces = ["你好".encode(), "鑫".encode()[:2], "鑫".encode()[2:], b" ", "é".encode()[:1], "é".encode()[1:]]
    assert words_of(pieces, [10] * 7, 3, monkeypatch) == [
        ("你", (0, 0.32), 0.5),
        ("好", (0, 0.32), 0.5),
        ("鑫", (0.32, 0.96), 0.25),
        ("é", (1.28, 1.92), 0.25),
    ]


def test_more_tokens_than_frames_stay_within_the_clip(monkeypatch):
    words = words_of([b" a", b" b", b" c"], [1, 0, 1, 0], 0.05, monkeypatch)
    assert [time for _, time, _ in words] == [(0, 0.032), (0.032, 0.05), (0.05, 0.05)]
    assert words_of([b"."], [1, 1], 1, monkeypatch) == []


@torch.inference_mode()
def test_a_reading_has_the_stock_models_probabilities_and_attention(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "has_fast_bf16", lambda device: False)
    monkeypatch.setattr(whisper_padding, "_LONGEST_RUN", 1)
    model = WhisperForConditionalGeneration.from_pretrained(make_whisper(tmp_path), attn_implementation="eager")
    clip, tokens, features = tones("one two"), [3, 9, 4, 4, 17], WhisperFeatureExtractor()
    reading = WhisperNetwork(model, features).read(clip, PROMPT, tokens)
    mel = features(clip, sampling_rate=16000, return_tensors="pt").input_features
    stock = model(mel, decoder_input_ids=torch.tensor([PROMPT + tokens]), output_attentions=True)
    probs = stock.logits[0, 3:-1, 1 : END + 1].softmax(1)[range(len(tokens)), np.subtract(tokens, 1)]
    np.testing.assert_allclose(reading.probs, probs, rtol=0.02)
    weights = stock.cross_attentions[1][0, :, 3:, :70]
    weights = weights / weights.sum(2, keepdim=True)
    standardised = (weights - weights.mean(1, keepdim=True)) / (weights.std(1, correction=0, keepdim=True) + 1e-9)
    np.testing.assert_allclose(reading.attention, standardised.mean(0), atol=0.02)
