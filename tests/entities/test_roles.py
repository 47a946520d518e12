"""Roles are learnt and predicted beside the bare label."""

from itertools import permutations

import pytest
from helpers import marked_row, slot_rows

import arnlu
from arnlu.records import Row

QUICK = {"learning_rate": 5e-3, "head_learning_rate": 5e-3, "batch_size": 16, "noise": 0}
FRAMES = {  # and the role of each entity
    "play {%s} for {%s} {now}": ("source", "target"),
    "for {%s} play {%s} {now}": ("target", "source"),
    "wake {%s} me {%s} {now}": (None, "target"),
}


def role_rows():
    rows = []
    for frame, roles in FRAMES.items():
        for values in permutations(["song", "radio", "album", "timer"], 2):
            row = marked_row(frame % values, None) | {"intent": "music" if "play" in frame else "alarm"}
            for entity, role in zip(row["entities"], roles, strict=False):
                entity |= {"label": "thing", "role": role}
            rows.append(row)
    return rows


def meanings(entities):
    return [(entity["start"], entity["label"], entity.get("role")) for entity in entities]


def assert_roles_are_right(model):
    for row in model.predict(role_rows()):
        found = row["prediction"]["entities"]
        assert meanings(found) == meanings(row["entities"])
        assert "role" not in found[-1]


@pytest.fixture
def fit(tmp_path, tiny_encoder):
    def fit(rows, task="ner", epochs=30, **settings):
        arnlu.train(rows, tmp_path / "model", task=task, encoder=tiny_encoder, epochs=epochs, settings=QUICK | settings)
        return arnlu.load(tmp_path / "model")

    return fit


@pytest.mark.parametrize("finder", ["tagger", "binder"])
def test_every_finder_gives_roles(finder, fit):
    model = fit(role_rows(), finder=finder)
    assert_roles_are_right(model)
    assert list(model.manifest.schema["types"]) == ["L2", "thing"] and model.task.knows("thing")
    assert model.manifest.schema["roles"] == {"thing": [None, "source", "target"]}


def test_a_joint_model_and_its_export_give_roles(fit, tmp_path):
    assert_roles_are_right(fit(role_rows(), task="joint"))
    arnlu.export(tmp_path / "model", tmp_path / "export")
    export = arnlu.load(tmp_path / "export")
    assert_roles_are_right(export)
    assert export.predict([""])[0]["prediction"]["entities"] == []


def test_a_label_that_always_has_one_role_keeps_it_and_batches_with_no_choice_train(fit):
    rows = [*slot_rows(6), marked_row("play for me", None)]
    rows[0]["entities"][0] |= {"label": "rare", "role": 7}
    model = fit(rows, epochs=1, batch_size=1, threshold=0, nested=True)
    found = model.predict(["play song"])[0]["prediction"]["entities"]
    assert {entity.get("role") for entity in found if entity["label"] == "rare"} == {"7"}
    assert not any("role" in entity for entity in found if entity["label"] != "rare")


def test_a_model_with_no_roles_has_no_part_for_them(fit):
    model = fit(slot_rows(6), epochs=1)
    assert "roles" not in model.manifest.schema and set(model.task.heads()) == {"tags", "spans"}


def test_spans_under_the_threshold_are_runners_up_with_their_roles(fit):
    predictor = fit(role_rows(), threshold=0.9999999).task.predictor
    rows = role_rows()
    for row, raw in zip(rows, predictor.predict([Row(row, None, 1) for row in rows]), strict=True):
        scores = [span["score"] for span in raw["runners_up"]]
        assert not raw["entities"] and scores == sorted(scores, reverse=True) and len(scores) <= 12
        assert sorted(meanings(raw["runners_up"][:3])) == meanings(row["entities"])
