"""A model's language: how it is chosen, saved and used."""

import json
import logging

import pytest
import torch

import arnlu
from arnlu.encoders.text import Multilingual
from arnlu.errors import SettingsError
from arnlu.exporting import quantising
from arnlu.languages.detection import detect_language
from arnlu.models.model import cascade_recogniser
from arnlu.records import read_rows
from arnlu.simulation.non_speech import is_non_speech
from arnlu.tasks.postprocessing.negatives import negative_texts
from arnlu.training.language import language_settings

ENGLISH = ["what is the weather like tomorrow", "please turn off the light in the kitchen", "wake me up at seven"]
GERMAN = ["wie wird das Wetter morgen in Berlin", "mach bitte das Licht in der Küche aus", "weck mich um sieben Uhr"]
CHINESE = ["(noise)明天天气怎么样", "(unknown)(side)", "请把厨房的灯关掉"]


@pytest.mark.parametrize(
    ("texts", "named", "expected"),
    [
        (ENGLISH, None, {"language": "en"}),
        (GERMAN, None, {"language": "de", "encoder": "multilingual"}),
        (CHINESE, None, {"language": "zh", "encoder": "multilingual"}),
        (ENGLISH, "fr-CA", {"language": "fr", "encoder": "multilingual"}),
        (CHINESE, "en", {"language": "en", "encoder": "multilingual"}),
        (["ok", "xq 7"], None, {}),
    ],
)
def test_the_text_chooses_the_language_and_the_encoder(texts, named, expected):
    rows = list(read_rows({"text": text} for text in texts))
    assert language_settings(rows, named, "minilm") == expected
    assert "encoder" not in language_settings(rows, named, None)


def test_some_rows_of_another_language_are_enough_for_the_multilingual_encoder():
    rows = list(read_rows({"text": text} for text in ENGLISH * 12 + GERMAN * 3))
    assert language_settings(rows, None, "minilm")["encoder"] == "multilingual"


def test_the_detector_takes_any_characters():
    unusual = "".join(map(chr, (*range(0x3000), *range(0xD7F0, 0xE010), *range(0xFD00, 0x10010), 0x1FFFE, 0x2FFFE)))
    for start in range(0, len(unusual), 400):
        detect_language([unusual[start : start + 400]])
    assert detect_language([f"\x00{text}\ufffe\ud800" for text in GERMAN]) == "de"


def test_a_german_model_keeps_its_language_and_writes_its_numbers(tiny_encoder, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Multilingual, "default_source", tiny_encoder.removeprefix("hf:"))
    monkeypatch.setattr(quantising, "_LARGEST_FLOAT_TABLE", 0)
    opening = "stell bitte die heizung im wohnzimmer auf "
    entity = {"start": len(opening), "end": len(opening) + 2, "label": "grad"}
    rows = [{"text": f"{opening}{degrees}", "entities": [entity]} for degrees in range(10, 30)]
    with caplog.at_level(logging.INFO, "arnlu"):
        model = arnlu.train(rows, tmp_path / "model", task="ner", epochs=1)
    assert 'The language is "de"' in caplog.text
    assert (model.manifest.encoder, model.language) == ("multilingual", "de")
    tables = (encoder.model.get_input_embeddings().weight for encoder in (model.task.encoder, Multilingual()))
    assert torch.equal(*tables)

    def value(model):
        found = {"start": 0, "end": 7, "label": "grad", "text": "fünfzig", "score": 1.0}
        (prediction,) = model.pipeline.postprocess(list(read_rows([{"asr": "fünfzig"}])), [{"entities": [found]}])
        return prediction["entities"][0]["value"]

    arnlu.export(model, tmp_path / "fast", int8=True, check=rows, min_agreement=0)
    exported = arnlu.load(tmp_path / "fast")
    assert (exported.language, value(exported)) == ("de", "50")
    assert b"int8.table0.bytes" in (tmp_path / "fast/encoder.onnx").read_bytes()
    assert value(arnlu.load(tmp_path / "fast", language="en")) == "fünfzig"
    assert arnlu.load(tmp_path / "fast", asr="whisper").recogniser.language == "de"

    manifest = json.loads((tmp_path / "fast/arnlu.json").read_bytes())
    (tmp_path / "fast/arnlu.json").write_text(json.dumps(manifest | {"language": None}))
    assert arnlu.load(tmp_path / "fast", asr="whisper").recogniser.language is None


def test_a_recogniser_that_has_no_choice_of_language_still_serves_a_cascade(monkeypatch):
    told = []

    class OneLanguage:
        def configure(self, *, language, nbest):
            told.append(language)
            if language:
                raise SettingsError("no choice")

    monkeypatch.setattr(arnlu.registry, "build", lambda *_: OneLanguage())
    cascade_recogniser("ctc", "de", None).prepare()
    assert told == ["de", None]


def test_rejection_is_calibrated_in_the_language_of_the_rows():
    assert "was fressen Igel" in negative_texts(GERMAN)
    assert "what do hedgehogs eat" not in negative_texts(GERMAN)
    assert "que mangent les hérissons" in negative_texts(["ok"], "fr")


@pytest.mark.parametrize(
    "text", ["Vielen Dank fürs Zuschauen!", "¡Gracias por ver el vídeo!", "Sous-titrage ST' 501", "谢谢观看", "嗯，啊"]
)
def test_what_whisper_writes_over_silence_is_no_request(text):
    assert is_non_speech(text)
