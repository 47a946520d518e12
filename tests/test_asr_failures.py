"""A row that the recogniser failed on is wrong on ASR text, and is never answered from its gold text."""

import pytest
from helpers import intent_rows, slot_rows, write_rows

import arnlu
from arnlu.records import Row
from arnlu.training.data import Data
from arnlu.training.settings import resolve


def failed(row):
    return {name: value for name, value in row.items() if name != "asr"} | {"asr_error": "no such file"}


def test_evaluate_counts_it_as_wrong_on_asr_text_and_still_scores_its_gold_text(model_folder):
    rows = intent_rows(30, seed=1)
    whole, rest = arnlu.evaluate(model_folder, rows), arnlu.evaluate(model_folder, rows[10:])
    result = arnlu.evaluate(model_folder, [*map(failed, rows[:10]), *rows[10:]])
    assert result.gold == whole.gold
    assert (result.asr.rows, result.asr.asr_failed, result.asr.unpredicted, result.cost.rows) == (30, 10, 10, 30)
    assert result.asr["accuracy"].value == pytest.approx(rest.asr["accuracy"].value * 20 / 30)
    assert '("asr_error"), counted as wrong: 10.' in str(result)


def test_it_needs_no_gold_text_to_be_wrong(model_folder):
    result = arnlu.evaluate(model_folder, [{"asr_error": "unreadable", "intent": "music"}])
    assert (result.gold, result.asr["accuracy"].value) == (None, 0)


def test_score_ignores_a_prediction_that_it_has():
    rows = [
        {**row, "asr": row["text"], "prediction": {"intent": row["intent"], "entities": row["entities"]}}
        for row in slot_rows(4)
    ]
    scores = arnlu.score([failed(rows[0]), *rows[1:]])
    assert (scores["accuracy"].value, scores.asr_failed) == (0.75, 1)
    assert (scores["end_to_end_f1"].value, scores["span_f1"].value) == pytest.approx((6 / 7, 6 / 7))
    assert "counted as wrong: 1." in str(scores)


def test_a_tracker_reads_the_turn_as_empty_and_goes_on(tracker_folder):
    turns = [
        {"dialogue": "x", "turn": turn, "text": text, "asr": text, "state": {"area": "south"}}
        for turn, text in enumerate(["south", "thanks", "thanks"])
    ]
    result = arnlu.evaluate(tracker_folder, [turns[0], failed(turns[1]), turns[2]])
    as_empty = arnlu.evaluate(tracker_folder, [turns[0], turns[1] | {"asr": ""}, turns[2]])
    assert result.gold["jga"].value == 1
    assert [turn["jga"].value for turn in result.asr.by_turn.values()] == [1, 0, as_empty.asr.by_turn[2]["jga"].value]


def test_a_reports_curve_ends_at_the_asr_column(model_folder, tmp_path):
    rows = [{**row, "nbest": ["x"], "asr_words": [{"start": 0, "end": len(row["asr"])}]} for row in intent_rows(30)]
    rows[:10] = map(failed, intent_rows(10))
    (figures,) = arnlu.report(model_folder, rows, tmp_path / "r.html").models
    assert figures.curve[-1].scores["accuracy"] == figures.evaluation.asr["accuracy"]
    assert figures.failures.flipped >= 10
    assert "count as wrong on ASR text: 10." in (tmp_path / "r.html").read_text()


def test_it_trains_as_gold_text_alone_and_stays_failed_among_the_dev_rows():
    rows = list(map(failed, intent_rows(6)))
    data = Data(rows, rows, resolve({}), None)
    assert [row.model_input() for row in data.train_rows] == [row["text"] for row in rows]
    assert all(row.asr_failed for row in data.dev_rows)


def test_with_no_gold_text_it_cannot_train(refused, tmp_path):
    path = write_rows(tmp_path / "in.jsonl", [*intent_rows(3), {"asr_error": "unreadable", "intent": "music"}])
    assert "line 4: the recogniser failed" in refused("train", "--train", path, "--out", tmp_path / "m")


def test_a_plugin_finds_nothing_made_by_asr_in_the_gold_stream():
    fields = {"text": "a", "asr": "b", "nbest": ["c"], "asr_entities": [], "asr_scores": [0.5, 0.5], "mine": 1}
    row = Row(fields, None, 1)
    assert row.reading("gold").fields == {"text": "a", "mine": 1}
    assert row.reading("audio").fields == row.fields == fields
