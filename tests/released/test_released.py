"""Folders that released versions wrote must open whole, and give the answers that they gave."""

import json
import tarfile
from pathlib import Path

import pytest

import arnlu

ARCHIVES = sorted(Path(__file__).parent.glob("*/*.tar.xz"))


def unpacked(archive, folder):
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    return json.loads((folder / "answers.json").read_text())


def assert_holds(new, old):
    """A prediction may gain fields. Scores differ in their last digits between processors."""
    if isinstance(old, dict):
        assert new.keys() >= old.keys()
        for key, value in old.items():
            if key == "state":
                assert new[key] == value
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == (pytest.approx(old, abs=2e-3) if isinstance(old, float) else old)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_gives_the_answers_that_it_gave(archive, tmp_path, monkeypatch):
    answered = unpacked(archive, tmp_path)
    monkeypatch.chdir(tmp_path)
    rows = [{name: value for name, value in row.items() if name != "prediction"} for row in answered]
    assert_holds(arnlu.load("model", device="cpu").predict(rows), answered)


@pytest.mark.parametrize("task", ["joint", "dst"])
def test_a_released_model_exports(task, tmp_path):
    answered = unpacked(Path(__file__).with_name("0.3.0") / f"{task}.tar.xz", tmp_path)
    arnlu.export(tmp_path / "model", tmp_path / "export")
    assert_holds(arnlu.load(tmp_path / "export").predict(answered), answered)


def test_a_tracker_that_listens_is_not_exported(refused, tmp_path):
    unpacked(Path(__file__).with_name("0.3.0") / "spoken-dst.tar.xz", tmp_path)
    assert "listens to audio, which cannot be exported" in refused("export", tmp_path / "model", "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_released_tracker_keeps_the_lists_that_it_was_trained_with(tmp_path):
    unpacked(Path(__file__).with_name("0.3.0") / "dst.tar.xz", tmp_path)
    path = tmp_path / "model/arnlu.json"
    manifest = json.loads(path.read_text())
    manifest["schema"]["snap"] = {"area": ["South"]}  # where `--set snap` put them
    path.write_text(json.dumps(manifest))
    assert arnlu.Tracker(tmp_path / "model").update("south") == {"area": "South"}
