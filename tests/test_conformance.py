"""`arnlu.testing` passes the built-ins, and catches each mistake that it is there for."""

import numpy as np
import pytest
import torch
from dialogues.talks import dialogue_rows
from helpers import intent_rows, make_tiny_model, slot_rows
from speech.sounds import WORDS, ToneRecogniser, ToneVoice, record, tones
from speech.tiny_models import make_ctc, make_whisper

from arnlu.encoders.text import TextEncoder
from arnlu.tasks.intent.task import IntentTask
from arnlu.testing import check_asr_backend, check_encoder, check_task, check_tts_backend


@pytest.mark.parametrize("name", ["bert", "roberta", "distilbert", "minilm", "hf"])
def test_text_encoders(name, tmp_path):
    check_encoder(f"{name}:{make_tiny_model(tmp_path, {'minilm': 'bert', 'hf': 'gpt2'}.get(name, name))}")


def test_t5(tiny_t5):
    check_encoder("t5", tiny_t5)


@pytest.mark.parametrize(("name", "backend"), [("whisper", "whisper"), ("wav2vec2", "ctc"), ("wavlm", "ctc")])
def test_audio_encoders_and_recognisers(name, backend, tmp_path):
    folder = make_whisper(tmp_path) if name == "whisper" else make_ctc(tmp_path, name)
    check_encoder(f"{name}:{folder}")
    check_asr_backend(f"{backend}:{folder}")


def test_tasks(tiny_encoder, tiny_t5, tmp_path):
    check_task("intent", intent_rows(12), encoder=tiny_encoder)
    for task in ("ner", "joint"):
        check_task(task, slot_rows(12), encoder=tiny_encoder, settings={"threshold": 0.05})
    check_task("dst", dialogue_rows(4), encoder=f"t5:{tiny_t5}")
    clips = [{"audio": str(tmp_path / record(tmp_path / f"{word}.wav", word)), "text": word} for word in WORDS[:3]]
    check_task("ctc", clips, encoder=f"wav2vec2:{make_ctc(tmp_path / 'ear', 'wav2vec2')}")


class ReadsPadding(TextEncoder):
    def forward(self, batch):
        states, mask = super().forward(batch)
        return states + states.mean(1, keepdim=True), mask


class Truncates(TextEncoder):
    def prepare(self, inputs):
        return super().prepare([text[:500] for text in inputs])


class IntegerMask(TextEncoder):
    def forward(self, batch):
        states, mask = super().forward(batch)
        return states, mask.long()


class ForgetsAWeight(TextEncoder):
    def __init__(self, source):
        super().__init__(source)
        self.shift = torch.nn.Parameter(torch.randn(self.dim))

    def forward(self, batch):
        states, mask = super().forward(batch)
        return states + self.shift, mask


class Pickles(TextEncoder):
    def save(self, folder):
        torch.save({}, folder / "weights.pt")


class KeepsSpecialTokens(TextEncoder):
    def read(self, windows):
        summaries, states = super().read(windows)
        return summaries, torch.cat([summaries, states])


@pytest.mark.parametrize(
    ("encoder", "complaint"),
    [
        (ReadsPadding, "depend on the others"),
        (Truncates, "cut short"),
        (IntegerMask, "must be bool"),
        (ForgetsAWeight, "saved encoder gives other states"),
        (Pickles, "pickle"),
        (KeepsSpecialTokens, "no special token"),
    ],
)
def test_a_faulty_encoder_is_caught(encoder, complaint, tiny_encoder):
    with pytest.raises(AssertionError, match=complaint):
        check_encoder(encoder, tiny_encoder.removeprefix("hf:"))


def test_faulty_backends_are_caught():
    class Bare(ToneRecogniser):
        def transcribe(self, clips):
            return [own[0] for own in super().transcribe(clips)]

    class Counting(ToneRecogniser):
        def transcribe(self, clips):
            return [[str(len(clips))] for _ in clips]

    class Loud(ToneVoice):
        def speak(self, text):
            return np.full(len(text), 9000, np.float32)

    clips = [tones("one two"), tones("five")]
    check_asr_backend(ToneRecogniser, clips=clips)
    for backend, complaint in ((Bare, "a list of strings"), (Counting, "depends on the others")):
        with pytest.raises(AssertionError, match=complaint):
            check_asr_backend(backend, clips=clips)
    with pytest.raises(AssertionError, match="from -1 to 1"):
        check_tts_backend(Loud)


def test_a_task_that_reads_its_labels_is_caught(tiny_encoder, monkeypatch):
    monkeypatch.setattr(IntentTask, "predict", lambda _, rows: [{"intent": row.fields.get("intent")} for row in rows])
    with pytest.raises(AssertionError, match="labels are taken away"):
        check_task("intent", intent_rows(6), encoder=tiny_encoder)
