"""How a bias gets from a model or a file to a backend."""

import json

import pytest
from helpers import read_rows, write_rows
from speech.sounds import ToneRecogniser, record

import arnlu
from arnlu.records.hypotheses import Hypothesis
from arnlu.testing import check_asr_backend

pytestmark = pytest.mark.usefixtures("tone_plugin")

NAMES = "Moorpark", "Zanzibar"


@pytest.fixture
def biased_backend(monkeypatch):
    """It hears "one" as whichever of some rivals the bias likes best."""
    transcribe = ToneRecogniser.transcribe

    def rescored(self, clips):
        results = []
        for text, _ in transcribe(self, clips):
            texts = list(dict.fromkeys([text, *(text.replace("one", name) for name in NAMES)]))
            if self.bias:
                texts.sort(key=lambda other: -self.bias.bonus(other) + 2 * (other != text))
            results.append([Hypothesis(other, 0.5**rank) for rank, other in enumerate(texts, 1)])
        return results

    monkeypatch.setattr(ToneRecogniser, "bias", None, raising=False)
    monkeypatch.setattr(ToneRecogniser, "use_bias", lambda self, bias: setattr(self, "bias", bias), raising=False)
    monkeypatch.setattr(ToneRecogniser, "transcribe", rescored)


@pytest.fixture
def clip(tmp_path):
    return {"audio": str(tmp_path / record(tmp_path / "a.wav", "two one"))}


def heard(rows):
    return [row["asr"] for row in rows]


def test_transcribe_takes_a_file_and_each_row_adds_its_own_vocabulary(biased_backend, clip, cli, tmp_path):
    (tmp_path / "names.txt").write_text("Ipswich\n")
    rows = [
        clip,
        clip | {"vocabulary": ["Zanzibar"]},
        clip | {"vocabulary": ["Moorpark"], "agent_audio": clip["audio"]},
    ]
    source, output = write_rows(tmp_path / "rows.jsonl", rows), tmp_path / "out.jsonl"
    cli("transcribe", source, "-o", output, "--asr", "tones", "--bias", tmp_path / "names.txt")
    assert heard(read_rows(output)) == ["two one", "two Zanzibar", "two Moorpark"]
    assert read_rows(output)[2]["agent"] == "two one"
    assert heard(arnlu.transcribe(rows, asr="tones")) == ["two one"] * 3


def test_an_unfinished_run_is_not_resumed_with_another_bias(biased_backend, clip, tmp_path):
    source, output = write_rows(tmp_path / "rows.jsonl", [clip, {"audio": "missing.wav"}]), tmp_path / "out.jsonl"
    for names, resumed in ((["Moorpark"], 0), (["Moorpark"], 1), (["Zanzibar"], 0)):
        assert arnlu.transcribe_file(source, output, asr="tones", bias=names, keep_going=True).resumed == resumed
        assert read_rows(output)[0]["asr"] == f"two {names[0]}"


def test_a_cascade_is_biased_in_training_and_after_it(biased_backend, clip, tiny_encoder, tmp_path):
    entities = [{"start": 4, "end": 12, "label": "town"}]
    rows = [clip | {"text": "two Moorpark", "entities": entities} for _ in range(12)]
    biases = []
    use_bias = ToneRecogniser.use_bias
    ToneRecogniser.use_bias = lambda self, bias: (biases.append(bias), use_bias(self, bias))
    folder = tmp_path / "model"
    model = arnlu.train(rows, folder, task="ner", encoder=tiny_encoder, asr="tones", epochs=1)
    assert biases[0].bonus("two Moorpark") > 5

    (answer,) = model.predict([clip])
    assert (answer["asr"], len(answer["nbest"]), len(answer["asr_scores"])) == ("two Moorpark", 2, 3)
    assert heard(arnlu.transcribe([clip], asr="tones", bias=folder)) == ["two Moorpark"]
    assert heard(arnlu.load(folder, settings={"bias": "false"}).predict([clip])) == ["two one"]

    (tmp_path / "towns.json").write_text(json.dumps({"town": ["Zanzibar"]}))
    listed = arnlu.load(folder, settings={"snap": tmp_path / "towns.json"})
    for changed in (listed, model.with_lists({"town": ["Zanzibar"]})):
        assert changed.pipeline.bias.bonus("two Zanzibar") > model.pipeline.bias.bonus("two Zanzibar") + 5

    arnlu.export(folder, tmp_path / "export")
    assert arnlu.load(tmp_path / "export").pipeline.bias == model.pipeline.bias


def test_a_backend_without_the_members_is_refused_only_when_asked(clip, model_folder, refused, tmp_path):
    source = write_rows(tmp_path / "rows.jsonl", [clip])
    command = "transcribe", source, "-o", tmp_path / "out.jsonl", "--asr", "tones"
    assert "cannot be biased" in refused(*command, "--bias", model_folder)
    assert "Leave --words out" in refused(*command, "--words")
    assert heard(arnlu.load(model_folder, asr="tones").predict([clip])) == ["two one"]


def test_the_check_catches_a_backend_that_invents_or_keeps_a_bias():
    class Inventing(ToneRecogniser):
        def use_bias(self, bias):
            self.suffix = " Quixotic Zamboni Works" if bias else ""

    class Keeping(ToneRecogniser):
        def use_bias(self, bias):
            self.suffix += " please" if bias else ""

    for backend, complaint in ((Inventing, "does not say it"), (Keeping, "as they were")):
        backend._text = lambda self, clip: "one"
        with pytest.raises(AssertionError, match=complaint):
            check_asr_backend(backend)
