"""`arnlu.Tracker`: saved and restored, and given audio that is in memory."""

import json

import numpy as np
import pytest
from dialogues.talks import dialogue_rows
from serving.clients import wav
from speech.sounds import tones

import arnlu
from arnlu.models import tracker as tracker_module


def seen(tracker):
    return tracker.state, tracker.confidence, tracker.understood, tracker.changes, tracker.save()


@pytest.mark.parametrize("history", [0, 1, 4])
def test_a_restored_tracker_goes_on_as_if_it_had_never_stopped(tracker_folder, history):
    model = arnlu.load(tracker_folder)
    predictor = model.task.predictor
    predictor.turn_settings = type(predictor.turn_settings)(history=history)
    rows = [row | {"dialogue": 0, "turn": turn} for turn, row in enumerate(dialogue_rows(3, seed=2))]
    steady = arnlu.Tracker(model)
    for row, expected in zip(rows, model.predict(rows), strict=True):
        restored = arnlu.Tracker(model)
        restored.restore(json.loads(json.dumps(steady.save())))
        assert seen(restored) == seen(steady)
        restored.update(row["asr"], agent=row["agent"])
        steady.update(row["asr"], agent=row["agent"])
        assert seen(restored) == seen(steady)
        assert steady.state == expected["prediction"]["state"]
        assert steady.confidence == expected["prediction"]["confidence"]
    assert len(steady.save()["history"]) == history


def test_what_the_application_sets_is_saved(tracker_folder):
    tracker = arnlu.Tracker(tracker_folder)
    tracker.state["food"] = "greek"
    saved = tracker.save()
    tracker.reset()
    tracker.restore(saved)
    assert tracker.update("south") == {"food": "greek", "area": "south"}
    with pytest.raises(arnlu.ArnluError, match="not a saved tracker"):
        tracker.restore({"food": "greek"})


def test_a_turn_takes_a_rows_lists(tracker_folder):
    model = arnlu.load(tracker_folder)
    fields = {"nbest": ["east"], "asr_scores": [0.6, 0.4], "vocabulary": {"area": ["South", "East"]}}
    (row,) = model.predict([{"dialogue": 0, "turn": 0, "asr": "south", **fields}])
    tracker = arnlu.Tracker(model)
    assert tracker.update("south", **fields) == row["prediction"]["state"] == {"area": "South"}
    assert tracker.confidence == row["prediction"]["confidence"]
    with pytest.raises(TypeError, match='Did you mean "nbest"'):
        tracker.update("south", n_best=["east"])


@pytest.mark.usefixtures("tone_plugin")
def test_audio_may_be_bytes_or_an_array(tracker_folder, monkeypatch):
    heard, take_turns = [], tracker_module.take_turns

    def noted(task, pipeline, rows):
        heard.append(rows[0][0].fields["asr"])
        return take_turns(task, pipeline, rows)

    monkeypatch.setattr(tracker_module, "take_turns", noted)
    tracker, samples = arnlu.Tracker(arnlu.load(tracker_folder, asr="tones")), tones("one five", 44100)
    stereo = np.stack([samples, samples])
    for array in (samples, samples.astype(float), (samples * 32767).astype(np.int16), stereo, stereo.T, samples[None]):
        tracker.update(audio=array, sampling_rate=44100)
    for content in (wav("one five"), bytearray(wav("one five")), {"bytes": wav("one five"), "path": None}):
        tracker.update(audio=content)
    assert heard == ["one five"] * 9

    for arguments, cause in [
        ({"audio": samples}, "sampling_rate"),
        ({"audio": samples.tobytes(), "sampling_rate": 44100}, "frombuffer"),
        ({"audio": samples.astype(np.int64), "sampling_rate": 44100}, "int64"),
        ({"audio": np.zeros((20, 100)), "sampling_rate": 44100}, "shape"),
        ({"audio": samples * np.nan, "sampling_rate": 44100}, "not numbers"),
        ({"audio": wav("one")[:3000]}, "cut short"),
    ]:
        with pytest.raises(arnlu.ArnluError, match=cause):
            tracker.update(**arguments)
