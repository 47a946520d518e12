"""Learning from unlabelled ASR text."""

import logging

import pytest
from helpers import intent_rows, slot_rows, write_rows

import arnlu
from arnlu.errors import InputError, ModelError, SettingsError
from arnlu.training import loop
from arnlu.training.teaching import epoch_share

QUICK = {"learning_rate": 3e-3, "batch_size": 16, "noise": 0, "dev_share": 0}


def clean(rows):
    return [{name: value for name, value in row.items() if name != "asr"} for row in rows]


def unlabelled(rows):
    return [{"asr": row["asr"]} for row in rows]


def steps(model):
    return model.manifest.training["history"][-1]["steps"]


def test_a_student_learns_the_errors_that_only_its_teacher_knew(model_folder, tiny_encoder, tmp_path):
    rows, test = clean(intent_rows(48)), intent_rows(90, seed=1)
    options = {"encoder": tiny_encoder, "method": "full", "epochs": 6}
    alone = arnlu.train(rows, tmp_path / "alone", settings=QUICK, **options)
    rows += unlabelled(intent_rows(200, seed=2))
    taught = arnlu.train(rows, tmp_path / "taught", settings=QUICK | {"teacher": str(model_folder)}, **options)
    before, after = (arnlu.evaluate(model, test).asr["accuracy"].value for model in (alone, taught))
    assert before < 0.85 < 0.9 < after
    assert steps(taught) == 3 * steps(alone)


def test_a_run_trains_its_own_teacher_and_resumes_to_the_same_weights(tiny_encoder, tmp_path, monkeypatch, caplog):
    rows = clean(slot_rows(32)) + unlabelled(slot_rows(40, seed=1))
    settings = QUICK | {"task": "ner", "encoder": tiny_encoder, "epochs": 2}
    whole = arnlu.train(rows, tmp_path / "whole", settings=settings)
    assert steps(whole) == 2 * 5
    assert not (whole.folder / "unfinished").exists()

    step = loop.Loop.step

    def stop_the_student(self, *arguments):
        if "teacher" not in self.checkpoint.parts:
            raise KeyboardInterrupt
        return step(self, *arguments)

    out = tmp_path / "stopped"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.Loop, "step", stop_the_student)
        arnlu.train(rows, out, settings=settings)
    with pytest.raises(ModelError, match="holds an unfinished run"):
        arnlu.train(rows, out, settings=settings)
    with pytest.raises(ModelError, match="unlabelled was 40 rows"):
        arnlu.train(rows[:-1], out, settings=settings, resume=True)
    with caplog.at_level(logging.INFO, "arnlu"):
        arnlu.train(rows, out, settings=settings, resume=True)
    assert "teacher has already finished" in caplog.text
    assert (out / "head.safetensors").read_bytes() == (whole.folder / "head.safetensors").read_bytes()


def test_what_the_teacher_rejects_or_names_otherwise_is_left_out(model_folder, tiny_encoder, tmp_path, caplog):
    rows = [row for row in clean(intent_rows(12)) if row["intent"] != "alarm"]
    rows += [*unlabelled(intent_rows(9)), {"asr": ""}, {"asr": "uh"}]
    settings = QUICK | {"teacher": str(model_folder), "batch_size": 1}
    with caplog.at_level(logging.INFO, "arnlu"):
        model = arnlu.train(rows, tmp_path, encoder=tiny_encoder, method="full", epochs=1, settings=settings)
    assert "understood 9 of the 11 unlabelled rows" in caplog.text
    assert "3 unlabelled rows are left out" in caplog.text
    assert (model.manifest.schema["labels"], steps(model)) == (["music", "weather"], 8 + 6)


def test_each_taught_row_has_its_turn_before_any_has_a_second():
    epochs = [epoch_share(range(10), 2, 0, epoch) for epoch in range(3)]
    assert list(map(len, epochs)) == [4, 4, 4]
    assert sorted([*epochs[0], *epochs[1], *epochs[2][:2]]) == list(range(10))
    assert epoch_share([], 2, 0, 0) == []


def test_mistakes_with_a_teacher_are_explained(model_folder, tiny_encoder, tmp_path):
    def train(rows, **settings):
        source = write_rows(tmp_path / "rows.jsonl", rows)
        arnlu.train(source, tmp_path / "model", encoder=tiny_encoder, settings=settings)

    rows, heard, teacher = slot_rows(6), unlabelled(slot_rows(3)), str(model_folder)
    with pytest.raises(SettingsError, match="nothing to label"):
        train(rows, teacher=teacher)
    with pytest.raises(InputError, match="line 1: the row has no labels, and nor has any other"):
        train(heard, teacher=teacher)
    with pytest.raises(InputError, match='line 7: the row has no "intent"'):
        train([*rows, {"text": "play", "asr": "pay"}])
    with pytest.raises(InputError, match="line 7"):
        train([*rows, {"asr": 5}])
    with pytest.raises(SettingsError, match="must read text and predict intent and entities"):
        train(rows + heard, teacher=teacher, task="joint")
    with pytest.raises(SettingsError, match="Only intent, ner and joint"):
        train(rows + heard, teacher=teacher, task="dst")
