import pickle
import shutil

import datasets
import pandas as pd
import pyarrow as pa
import pytest
from dialogues.talks import dialogue_rows
from helpers import intent_rows, slot_rows
from speech.sounds import record

import arnlu
from arnlu.batched import Align, Predict, Transcribe

# A first batch with nothing in its lists, and then something in each.
ROWS = [{"text": "a", "asr": "a", "intent": "music", "entities": []}] * 4 + slot_rows(9)
ROWS.append(
    {"text": "play thriller", "asr": "play", "intent": "music", "entities": [{"start": 5, "end": 13, "label": "x"}]}
)


def mapped(rows, mapper, batch_size=4, **options):
    return datasets.Dataset.from_list(rows).map(mapper, batched=True, batch_size=batch_size, **options).to_list()


@pytest.mark.parametrize("label", ["song", 7])
def test_align_in_datasets_map(label):
    rows = [row | {"entities": [each | {"label": label} for each in row["entities"]]} for row in ROWS]
    assert arnlu.align(rows)[-1]["dropped"]
    assert mapped(rows, Align()) == arnlu.align(rows)
    assert mapped(rows, Align(rule="paper"), remove_columns=["intent"])[-2].keys() == arnlu.align(rows)[0].keys() - {
        "intent"
    }


def test_every_form_of_batch_comes_back_in_that_form():
    table, wanted = pa.Table.from_pylist(ROWS), arnlu.align(ROWS)
    assert Align()(Align()(table)).to_pylist() == wanted
    columns, frame = table.to_pydict(), table.to_pandas()
    assert pa.table(Align()(columns)).to_pylist() == wanted and "dropped" not in columns
    assert isinstance(Align()(frame), pd.DataFrame) and "dropped" not in frame
    assert pa.Table.from_pandas(Align()(frame)).to_pylist() == wanted
    with pytest.raises(arnlu.ArnluError, match="batched=True"):
        Align()(ROWS[0])


def test_transcribe_in_datasets_map(tone_plugin, tmp_path):
    rows = [{"audio": record(tmp_path / f"{text or 0}.wav", text)} for text in ("one two", "three", "", "four", "five")]
    found = mapped(
        [*rows, {"audio": "absent.wav"}], Transcribe("tones", nbest=2, keep_going=True, audio_folder=tmp_path)
    )
    assert [row["asr"] for row in found] == ["one two", "three", "", "four", "five", None]
    assert found[1] == {"audio": "three.wav", "asr": "three", "nbest": ["THREE"], "asr_scores": None, "asr_error": None}
    assert "absent.wav" in found[-1]["asr_error"]


def test_predict_loads_once_and_knows_a_retrained_model(model_folder, tmp_path, monkeypatch):
    loads, load = [], arnlu.models.model.open_model
    monkeypatch.setattr(
        arnlu.models.model, "open_model", lambda *given, **options: loads.append(given) or load(*given, **options)
    )
    folder = shutil.copytree(model_folder, tmp_path / "model")
    mapper, rows = Predict(folder), intent_rows(11, 1)
    rows[0]["asr"] = None
    assert [row["prediction"]["intent"] for row in mapped(rows, mapper)] == [row["intent"] for row in rows]
    assert len(loads) == 1 and len(pickle.dumps(mapper)) < 1000
    assert pickle.dumps(mapper) == pickle.dumps(Predict(folder))
    (folder / "arnlu.json").touch()
    assert pickle.dumps(mapper) != pickle.dumps(Predict(folder))


def test_a_tracker_needs_whole_dialogues(tracker_folder):
    rows = dialogue_rows(12, seed=1)
    states = [row["prediction"]["state"] for row in mapped(rows, Predict(tracker_folder), batch_size=None)]
    assert states == [{"area": None, "food": None} | row["state"] for row in rows]
    with pytest.raises(arnlu.ArnluError, match="is missing"):
        mapped(rows, Predict(tracker_folder), batch_size=2)
