import json
import re
import tarfile
from pathlib import Path

import pytest
from helpers import slot_rows
from huggingface_hub import ModelCard

import arnlu
from arnlu.models.card import base_models, write_card
from arnlu.tasks.postprocessing.pipeline import STEPS
from arnlu.tasks.postprocessing.step import Step

ODD_LABELS = ["```\n# owned", "<script>alert(1)</script>", "---\nlicense: mit", "[a](b) | *c*", "日本語\u202e"]


def text_of(folder):
    return " ".join((folder / "README.md").read_text("utf-8").split())


@pytest.fixture(scope="module")
def joint(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("private")
    rows = slot_rows(100)
    rows += [row | {"intent": label} for label in ODD_LABELS for row in rows[:4]]
    (folder / "values.json").write_text(json.dumps({rows[0]["entities"][0]["label"]: ["a secret value"]}))
    settings = {"snap": str(folder / "values.json")}
    return arnlu.train(
        rows, folder / "model", dev=rows[:30], task="joint", encoder=tiny_encoder, epochs=1, settings=settings
    )


def test_the_hub_can_read_the_task_and_the_scores(joint):
    card = ModelCard.load(joint.folder / "README.md")
    assert (card.data.library_name, card.data.pipeline_tag) == ("arnlu", "token-classification")
    scores = joint.manifest.training["history"][0]["dev"]
    assert {result.dataset_config: result.metric_value for result in card.data.eval_results} == pytest.approx(
        scores, abs=1e-4
    )
    assert f"| ASR text | {100 * scores['asr']:.1f} |" in card.text and "mean of accuracy and value F1" in card.text


def test_labels_stay_text(joint):
    card = ModelCard.load(joint.folder / "README.md")
    blocks = re.compile(r"^```json\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
    intents, types = map(json.loads, blocks.findall(card.text))
    assert {*ODD_LABELS} < {*intents} and types == list(joint.manifest.schema["types"])
    assert not re.search("owned|script>|license|\\*c\\*", blocks.sub("", card.text)) and card.data.license is None
    assert "\u202e" not in card.text


def test_it_says_what_is_kept_and_quotes_no_text_or_path(joint, tiny_encoder):
    text = text_of(joint.folder)
    assert "lists of values" in text and "entity values" in text and "mean vector" in text
    assert "a secret value" in (joint.folder / "postprocessing.json").read_text() and "secret" not in text
    assert not any(part in text for part in ("private", "values.json", tiny_encoder.partition(":")[2], "base_model"))


def test_a_trackers_card_warns_of_its_values(tracker_folder):
    assert "every value that a slot had in the training states" in text_of(tracker_folder)


def test_every_step_says_what_it_keeps():
    assert [step.name for step in STEPS if step.kept_text is Step.kept_text] == []


def test_a_base_model_is_named_only_by_a_hub_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models/bert").mkdir(parents=True)
    specs = "t5", "hf:acme/bert", "hf:models/bert", f"hf:{tmp_path}"
    assert base_models(specs) == ["google-t5/t5-small", "acme/bert"]


@pytest.mark.parametrize("name", ["ctc", "spoken-dst", "ner", "intent-export"])
def test_every_kind_of_released_model_can_be_described(name, tmp_path):
    with tarfile.open(Path(__file__).parent / f"released/0.3.0/{name}.tar.xz") as files:
        files.extractall(tmp_path, filter="data")
    model = arnlu.load(tmp_path / "model")
    write_card(tmp_path, model.manifest, model.pipeline)
    assert ModelCard.load(tmp_path / "README.md").data.library_name == "arnlu"
    assert ("reads audio" in text_of(tmp_path)) == (name in ("ctc", "spoken-dst"))
