import json
import shutil
import subprocess
import sys

import pytest
from dialogues.talks import dialogue_rows, make_t5
from helpers import approximately, read_rows, write_rows

import arnlu
from arnlu.models.onnx_tracker import TrackerTables

ODD_TEXTS = ["", "; = ;", "</s> <unk>", "北京 Café=Ñ", "zebra " * 60 + "south"]
ROWS = dialogue_rows(25, seed=1) + [
    {"dialogue": "odd", "turn": turn, "text": text, "state": {}} for turn, text in enumerate(ODD_TEXTS)
]
LISTED = {"asr": "thank", "nbest": ["thai", "greek"], "asr_scores": [0.4, 0.35, 0.25]}
ROWS += [{"dialogue": "listed", "turn": 0, "text": "thai", "state": {"food": "thai"}, **LISTED}]


def live(model, rows):
    tracker = arnlu.Tracker(model)
    return [[tracker.update(row["text"]), tracker.confidence, tracker.changes] for row in rows]


def test_it_answers_as_its_model_does(tracker_folder, tracker_export):
    model, export = arnlu.load(tracker_folder), arnlu.load(tracker_export)
    wanted = model.predict(ROWS)
    assert sum(len(row["prediction"]["changes"]) for row in wanted) > 25
    assert export.predict(ROWS) == approximately(wanted)
    assert live(export, ROWS[-12:]) == approximately(live(model, ROWS[-12:]))
    check = export.manifest.export["check"]
    assert check["same"] == check["answers"] == check["rows"] and check["scores"]["jga"]["export"] > 0.8
    assert export.manifest.task_settings["reads"] == "nbest"
    ours, theirs = (arnlu.evaluate(tracker, ROWS).asr for tracker in (export, model))
    assert ours["jga"] == theirs["jga"]


def test_its_settings_can_still_be_changed(tracker_export, tmp_path):
    rows = [{"dialogue": "a", "turn": 0, "text": "south"}]
    (tmp_path / "values.json").write_text(json.dumps({"area": ["South"]}))
    states = [
        arnlu.load(tracker_export, settings=settings).predict(rows)[0]["prediction"]["state"]
        for settings in ({}, {"least_odds": 1e6}, {"snap": str(tmp_path / "values.json")})
    ]
    assert states == [{"area": "south"}, {}, {"area": "South"}]


def test_it_runs_without_torch_on_several_threads(tracker_folder, tracker_export, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    code = "import sys; sys.modules.update(torch=None, transformers=None); from arnlu.cli import main; main()"
    command = ["predict", tracker_export, write_rows(tmp_path / "in", ROWS), "-o", tmp_path / "out"]
    subprocess.run([sys.executable, "-c", code, *command], check=True, capture_output=True)
    assert read_rows(tmp_path / "out") == approximately(arnlu.load(tracker_folder).predict(ROWS))


def test_int8_is_close_and_does_not_depend_on_the_batch(tracker_folder, tracker_export, tmp_path):
    agreement = arnlu.export(tracker_folder, tmp_path / "int8", int8=True, check=ROWS)
    assert 0 < agreement.largest_gap < 0.2
    for name in ("encoder.onnx.data", "decoder.onnx.data", "vectors.safetensors"):
        assert (tmp_path / "int8" / name).stat().st_size < 0.8 * (tracker_export / name).stat().st_size
    small = arnlu.load(tmp_path / "int8")
    names = dict.fromkeys(row["dialogue"] for row in ROWS)
    apart = [answer for name in names for answer in small.predict([row for row in ROWS if row["dialogue"] == name])]
    assert small.predict(ROWS) == approximately(apart)


def test_whole_states_with_spelled_slots_on_a_flan_t5(tmp_path):
    """It is barely trained, so it writes long values from all over its vocabulary."""
    t5 = make_t5(tmp_path / "t5", feed_forward_proj="gated-gelu", tie_word_embeddings=False)
    options = {"task": "dst", "encoder": f"t5:{t5}", "method": "paper", "epochs": 1, "settings": {"dev_share": 0}}
    model = arnlu.train(dialogue_rows(10), tmp_path / "model", **options)
    assert arnlu.export(model, tmp_path / "export").share == 1
    rows = [row for row in ROWS if row["dialogue"] in {last["dialogue"] for last in ROWS[-12:]}]
    assert arnlu.load(tmp_path / "export").predict(rows) == approximately(model.predict(rows))


def test_one_that_disagrees_is_not_written(tracker_folder, refused, tmp_path, monkeypatch):
    vectors = TrackerTables.turn_vectors
    monkeypatch.setattr(TrackerTables, "turn_vectors", lambda tables, turn: 0 * vectors(tables, turn))
    assert "so nothing was written" in refused("export", tracker_folder, "-o", tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["decoder.onnx", "decoder.onnx.data", "vectors.safetensors"])
def test_a_damaged_one_gives_one_message(name, tracker_export, refused, tmp_path):
    (shutil.copytree(tracker_export, tmp_path / "export") / name).write_text("cut short")
    assert "is damaged" in refused("predict", tmp_path / "export", write_rows(tmp_path / "in", ROWS), "-o", "-")
