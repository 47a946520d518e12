"""The three plugins, installed. Piper speaks, faster-whisper listens, and HuBERT learns."""

import pytest
import soundfile
import soxr
from ctranslate2.converters import TransformersConverter
from speech.sounds import record
from speech.tiny_models import make_ctc

import arnlu
from arnlu.testing import check_asr_backend, check_encoder, check_tts_backend

TEXTS = ["What is the weather going to be like this morning?", "Please turn on the lights in the kitchen."]


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    return arnlu.speak([{"text": text} for text in TEXTS], tmp_path_factory.mktemp("audio"), tts="piper")


def test_piper():
    check_tts_backend("piper")
    with pytest.raises(arnlu.ArnluError, match="Cannot load the Piper voice"):
        check_tts_backend("piper:no such voice")


def test_faster_whisper(spoken, tmp_path):
    converter = TransformersConverter("openai/whisper-tiny", copy_files=["tokenizer.json", "preprocessor_config.json"])
    asr = f"faster-whisper:{converter.convert(str(tmp_path / 'tiny'))}"
    assert arnlu.wer(arnlu.transcribe(spoken, asr=asr, language="en"), normalise=True).wer < 0.3
    check_asr_backend(
        asr, clips=[soxr.resample(*soundfile.read(row["audio"], dtype="float32"), 16000) for row in spoken]
    )
    with pytest.raises(arnlu.ArnluError, match='no language "xx"'):
        arnlu.transcribe(spoken, asr=asr, language="xx")
    with pytest.raises(arnlu.ArnluError, match="Cannot load"):
        arnlu.transcribe(spoken, asr=f"faster-whisper:{tmp_path}")


def test_training_through_hubert(tmp_path):
    encoder = f"hubert:{make_ctc(tmp_path / 'hubert', 'hubert', initializer_range=0.1, layerdrop=0.0)}"
    check_encoder(encoder)
    rows = [
        {"audio": str(tmp_path / record(tmp_path / f"{word}{count}.wav", f"{word} " * count)), "intent": word}
        for word in ("zero", "seven")
        for count in (1, 2, 3, 4)
    ]
    arnlu.train(rows, tmp_path / "model", encoder=encoder, epochs=30, settings={"learning_rate": 3e-3})
    model = arnlu.load(tmp_path / "model")
    assert model.manifest.distributions == {"encoder hubert": "arnlu-hubert"}
    assert arnlu.evaluate(model, rows).audio["accuracy"].value == 1
