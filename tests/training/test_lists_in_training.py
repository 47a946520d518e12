import json

import numpy as np
import pytest
from helpers import write_rows

import arnlu
from arnlu.records import read_rows
from arnlu.training.swapping import EntitySwapper


def trip(city, heard=None, **fields):
    entity = {"start": 3, "end": 3 + len(city), "label": "city", "role": "destination", "value": city}
    day = {"start": 7 + len(city), "end": 13 + len(city), "label": "day"}
    row = {"text": f"To {city} on Monday", "entities": [entity, day], **fields}
    return row | ({"asr": f"to {heard} on monday"} if heard else {})


def swapped(rows, lists):
    rows = list(read_rows(rows))
    return [row.fields for row in EntitySwapper(rows, lists)(rows, np.random.default_rng(0))]


def test_listed_values_are_swapped_into_both_transcripts():
    rows = swapped([trip("York", "york")] * 60, {"city": ["York", "Moorpark", "Riga"]})
    assert {row["asr"] for row in rows} == {f"to {city} on monday" for city in ("york", "moorpark", "riga")}
    for row in rows:
        city, day = (row["text"][entity["start"] : entity["end"]] for entity in row["entities"])
        assert (row["text"], row["asr"], day) == (f"To {city} on Monday", row["text"].lower(), "Monday")
        assert row["entities"][0]["role"] == "destination"
        assert row["entities"][0].get("value", city) == city


def test_a_real_mishearing_is_not_swapped_away():
    rows = [trip("York", "your")] * 20
    assert swapped(rows, {"city": ["Riga"]}) == rows


def test_lists_are_saved_with_the_model_and_its_export(tmp_path, tiny_encoder):
    rows = [trip(city) for city in ("York", "Leeds", "Bath", "Hull")] * 10
    rows[0] = rows[0] | {"catalogue": {"day": [{"value": "MON", "synonyms": ["Monday"]}]}}
    (tmp_path / "cities.csv").write_text("label,value\ncity,Moorpark\ncity,York\n")
    settings = {"snap": str(tmp_path / "cities.csv"), "learning_rate": 3e-3, "batch_size": 8}
    arnlu.train(rows, tmp_path / "model", task="ner", encoder=tiny_encoder, epochs=12, settings=settings)
    (tmp_path / "cities.csv").unlink()
    arnlu.export(tmp_path / "model", tmp_path / "export")
    for folder in ("model", "export"):
        (row,) = arnlu.load(tmp_path / folder).predict([{"asr": "to moorpark on monday"}])
        assert [entity["value"] for entity in row["prediction"]["entities"]] == ["Moorpark", "MON"]


@pytest.mark.parametrize(
    ("task", "lists", "message"),
    [("ner", {"cty": ["York"]}, 'Did you mean "city"'), ("ner", 7, "lists of values"), ("intent", [], "no values")],
)
def test_wrong_lists_are_refused_before_training(tmp_path, refused, task, lists, message):
    (tmp_path / "lists.json").write_text(json.dumps(lists))
    path = write_rows(tmp_path / "rows.jsonl", [trip("York", intent="go")])
    options = "--task", task, "--train", path, "--out", tmp_path / "model", "--set", f"snap={tmp_path / 'lists.json'}"
    assert message in refused("train", *options)
    assert not (tmp_path / "model").exists()
