import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import approximately, intent_rows, make_tiny_model, read_rows, slot_rows, write_rows

import arnlu
from arnlu.models.onnx import OnnxEncoder, OnnxRuntime
from arnlu.tasks.intent.task import IntentTask
from arnlu.tasks.ner import finder as entities

ROWS = slot_rows(60, seed=1)
ODD = ["", "?!", "Play İzmir 北京 radio song, for me!", " ".join(row["text"] for row in ROWS[:30])]


def trained(folder, family, rows, **options):
    source = make_tiny_model(folder / "source", family, initializer_range=0.1)
    settings = {"learning_rate": 3e-3, "batch_size": 16, "dev_share": 0, "precision": "fp32"}
    return arnlu.train(rows, folder / "model", encoder=f"hf:{source}", epochs=8, settings=settings, **options)


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    model = trained(tmp_path_factory.mktemp("joint"), "bert", slot_rows(300), task="joint")
    agreement = arnlu.export(model, model.folder.with_name("export"), check=ROWS)
    return model, model.folder.with_name("export"), agreement


def test_a_joint_export_answers_as_its_model_does(joint, monkeypatch):
    model, folder, agreement = joint
    wanted = model.predict(ROWS + ODD)
    assert sum(len(row["prediction"]["entities"]) for row in wanted) > 30
    assert arnlu.load(folder).predict(ROWS + ODD) == approximately(wanted)
    assert [arnlu.load(folder).predict([text])[0] for text in ODD] == approximately(wanted[-4:])
    assert agreement.share == 1 and agreement.answers > 80 and agreement.scores["accuracy"].export > 0.9
    assert arnlu.evaluate(folder, ROWS) == arnlu.evaluate(model, ROWS)
    monkeypatch.setattr(entities, "_SPANS_AT_ONCE", 7 * 30)  # spans then cross from one block of words to the next
    assert arnlu.load(folder).predict(ROWS + ODD) == approximately(wanted)


def test_the_threshold_can_still_be_set(joint):
    model, folder, _ = joint
    loose = [arnlu.load(each, settings={"threshold": "0.02"}).predict(ODD) for each in (model.folder, folder)]
    assert loose[1] == approximately(loose[0]) != model.predict(ODD)


@pytest.mark.parametrize(
    ("family", "task", "method"),
    [("roberta", "intent", "default"), ("gpt2", "ner", "tagger"), ("mpnet", "intent", "gold")],
)
def test_other_encoders_and_heads(family, task, method, cli, tmp_path):
    model = trained(tmp_path, family, slot_rows(60), task=task, method=method)
    assert "(100.0%)" in cli("export", model.folder, "-o", tmp_path / "export").stdout
    assert arnlu.load(tmp_path / "export").predict(ROWS + ODD) == approximately(model.predict(ROWS + ODD))


def test_an_export_runs_without_torch_or_its_model(joint, tmp_path):
    model, folder, _ = joint
    moved, source = shutil.copytree(folder, tmp_path / "my export"), write_rows(tmp_path / "in", ROWS)
    code = "import sys; sys.modules.update(torch=None, transformers=None); from arnlu.cli import main; main()"
    for command in (["predict", moved, source, "-o", tmp_path / "out"], ["evaluate", moved, source]):
        subprocess.run([sys.executable, "-c", code, *command], check=True, capture_output=True)
    assert read_rows(tmp_path / "out") == approximately(model.predict(ROWS))
    assert not any(str(model.folder.parent).encode() in path.read_bytes() for path in folder.glob("*.onnx"))


def test_int8_is_close_and_does_not_depend_on_the_batch(joint, cli, tmp_path):
    model, folder, _ = joint
    check = write_rows(tmp_path / "check", [{"asr": row["asr"]} for row in slot_rows(200, seed=2)])
    figures = json.loads(
        cli("export", model.folder, "-o", tmp_path / "int8", "--int8", "--check", check, "--json").stdout
    )
    assert 0 < figures["largest_gap"] < 0.2 and figures["scores"] == {}
    sizes = [sum(path.stat().st_size for path in each.glob("encoder*")) for each in (tmp_path / "int8", folder)]
    assert sizes[0] < sizes[1]
    small = arnlu.load(tmp_path / "int8")
    assert small.predict(ROWS + ODD) == approximately([small.predict([row])[0] for row in ROWS + ODD])
    assert arnlu.evaluate(small, ROWS).asr["accuracy"].value > 0.9


def test_a_loaded_models_settings_and_recogniser_go_into_its_export(joint, tone_plugin, tmp_path):
    model = arnlu.load(joint[0].folder, asr="tones", settings={"threshold": 0.999})
    arnlu.export(model, tmp_path / "export", check=ROWS)
    export = arnlu.load(tmp_path / "export")
    assert export.predict(ROWS) == approximately(model.predict(ROWS)) != joint[0].predict(ROWS)
    assert export.manifest.asr == "tones"


class Louder(IntentTask):
    def losses(self, batch):
        return {name: 2 * loss for name, loss in super().losses(batch).items()}


class Chatty(IntentTask):
    def predict(self, rows):
        return [prediction | {"greeting": "hello"} for prediction in super().predict(rows)]


def test_a_plugins_task_exports_if_its_predictor_gives_its_answers(tiny_encoder, tmp_path):
    class Plugin:
        @arnlu.hookimpl
        def arnlu_tasks(self):
            return {"louder": f"{__name__}:Louder", "chatty": f"{__name__}:Chatty"}

    manager, plugin = arnlu.registry.plugin_manager(), Plugin()
    manager.register(plugin)
    try:
        louder, chatty = (
            arnlu.train(intent_rows(30), tmp_path / task, task=task, encoder=tiny_encoder, epochs=1)
            for task in ("louder", "chatty")
        )
        arnlu.export(louder, tmp_path / "export")
        with pytest.raises(arnlu.ArnluError, match="cannot be exported"):
            arnlu.export(chatty, tmp_path / "other")
    finally:
        manager.unregister(plugin)
    assert arnlu.load(tmp_path / "export").predict(["rain"]) == approximately(louder.predict(["rain"]))


def test_an_export_that_disagrees_is_not_written(model_folder, refused, tmp_path, monkeypatch):
    monkeypatch.setattr(OnnxEncoder, "window_vectors", lambda self, windows: np.ones((len(windows), 32), np.float32))
    monkeypatch.setattr(OnnxRuntime, "tables", lambda self: {"spelling": np.zeros((8, 3), np.float32)})
    assert "so nothing was written" in refused("export", model_folder, "-o", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_what_cannot_be_exported_is_explained(joint, model_folder, refused, tmp_path):
    out = ("-o", tmp_path / "out")
    assert "--int8 needs --check" in refused("export", model_folder, *out, "--int8")
    assert "is not an empty folder" in refused("export", model_folder, "-o", model_folder)
    assert "holds an export" in refused("export", joint[1], *out)
    assert "has no rows" in refused("export", model_folder, *out, "--check", write_rows(tmp_path / "none", []))
    assert "line 1" in refused("export", model_folder, *out, "--check", write_rows(tmp_path / "bad", [{"txt": "a"}]))
    train = write_rows(tmp_path / "train", intent_rows(9))
    assert "holds an export" in refused(
        "train", "--train", train, "--out", tmp_path / "m", "--encoder", f"hf:{joint[1]}"
    )


@pytest.mark.parametrize("name", ["encoder.onnx", "encoder.onnx.data", "spans.onnx", "tokenizer.json"])
def test_a_damaged_export_gives_one_message(name, joint, train_file, refused, tmp_path):
    (shutil.copytree(joint[1], tmp_path / "export") / name).write_text("cut short")
    assert "is damaged" in refused("predict", tmp_path / "export", train_file, "-o", "-")
