"""Recognisers are compared on the same rows, and a row that only some have is named."""

import json
from itertools import product

import pytest
from helpers import intent_rows, marked_row, write_rows

import arnlu
from arnlu.evaluation.metrics.paired import PairedTest


def calls(*heard):
    gold = marked_row("Send {$33} to {Oleg}.", "")
    gold["entities"][0]["label"], gold["entities"][1]["label"] = "MONEY", "PERSON"
    return [gold | {"id": number, "asr": asr} for number, asr in enumerate(heard)]


RIGHT, WRONG = "send thirty three dollars to oleg", "Send $33 to Alec."


def test_errors_on_words_and_on_values():
    first, second = calls(*[WRONG] * 8), calls(*[RIGHT] * 8)
    bare = [{"id": str(row["id"]), "asr": row["asr"]} for row in reversed(second)]
    result = arnlu.compare_recognisers({"a": first, "b": bare})
    assert (result.rows, result.groups, result.mentions) == (8, 8, {"MONEY": 8, "PERSON": 8})
    for name, rows in ("a", first), ("b", second):
        assert result[name]["wer"].estimate.value == arnlu.wer(rows, normalise=True).wer
        assert result[name]["wer_as_written"].estimate.value == arnlu.wer(rows).wer
    assert result["b"]["value_error_rate"].difference.value == -0.5
    by_label = {label: scores["value_error_rate"] for label, scores in result["b"].by_label.items()}
    assert (by_label["PERSON"].difference.value, by_label["PERSON"].p) == (-1, 2 / 2**8)
    assert (by_label["MONEY"].difference.value, by_label["MONEY"].p) == (0, 1)
    assert (result.disagreements[0].said, result.disagreements[0].are_wrong) == ("Oleg", [True, False])


def test_the_gold_text_may_have_a_file_of_its_own():
    gold = [{name: row[name] for name in ("id", "text", "entities")} for row in calls(RIGHT)]
    result = arnlu.compare_recognisers({"gold": gold, "a": [{"id": 0, "asr": WRONG}], "b": [{"id": 0, "asr": RIGHT}]})
    assert (result.only_gold, [scores.name for scores in result.recognisers]) == (["gold"], ["a", "b"])
    assert result["b"]["wer"].difference.value == -0.25


def test_rows_of_one_call_are_one_piece_of_evidence():
    first, second = ([row | {"group": row["id"] % 2} for row in calls(*[asr] * 40)] for asr in (WRONG, RIGHT))
    result = arnlu.compare_recognisers({"a": first, "b": second})
    assert result["b"]["wer"].p == 0.5
    assert "fewer than 6 groups" in str(result)


@pytest.mark.parametrize("groups", [7, 12])
def test_p_is_the_share_of_swaps_with_as_large_a_difference(groups):
    first, second = [3, 0, 2, 5, 1, 4, 2, 6, 0, 3, 1, 2][:groups], [1, 1, 0, 2, 2, 1, 2, 3, 1, 0, 2, 0][:groups]
    gaps = [ours - theirs for ours, theirs in zip(first, second, strict=True)]
    sums = [abs(sum(map(int.__mul__, gaps, signs))) for signs in product((1, -1), repeat=groups)]
    test = PairedTest(range(groups))
    _, other = test.compare([{"errors": test.total(counts)} for counts in (first, second)], dict)
    assert other["errors"].p == pytest.approx(sum(found >= sums[0] for found in sums) / len(sums), abs=0.03)
    assert other["errors"].difference.low < -sum(gaps) < other["errors"].difference.high


def test_no_row_is_lost_in_silence(cli, tmp_path):
    first = calls(RIGHT, RIGHT, RIGHT)
    second = [{"id": 0, "asr": RIGHT}, {"id": 1, "asr_error": "timed out"}, {"id": "stray", "asr": "hello"}]
    files = write_rows(tmp_path / "a.jsonl", first), write_rows(tmp_path / "b.jsonl", second)
    printed = cli("wer", *files, "--report", tmp_path / "page.html").stdout
    for text in (printed, (tmp_path / "page.html").read_text()):
        assert "1 rows have no transcript from b, and are left out of every figure: 2." in text
        assert "1 rows have no gold text, and are left out of every figure: stray." in text
    figures = json.loads(cli("wer", *files, "--json").stdout)
    scores = figures["recognisers"][1]
    assert (figures["rows"], scores["missing"], scores["asr_failed"]) == (2, ["2"], 1)
    assert scores["metrics"]["wer"]["estimate"]["value"] == 0.5


def test_files_with_no_id_in_common_are_paired_only_if_their_gold_texts_are_the_same():
    first, second = calls(RIGHT, WRONG), [row | {"id": f"b{row['id']}"} for row in calls(WRONG, WRONG)]
    assert arnlu.compare_recognisers({"a": first, "b": second}).paired_by == "position"
    with pytest.raises(arnlu.ArnluError, match="share no id"):
        arnlu.compare_recognisers({"a": first, "b": second[:1]})


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ([{"id": 0, "asr": "a"}, {"id": "0", "asr": "b"}], "line 1 has the same id"),
        ([{"id": 0, "asr": "a"}, {"asr": "b"}], 'has no "id" field'),
        ([{"id": 0, "text": "Other words", "asr": "a"}], '"text" differs from that of'),
        ([{"id": 0}, {"id": 1, "asr": "a"}], "No utterance has"),
        ([], "has no rows"),
    ],
)
def test_what_cannot_be_paired_is_refused(refused, tmp_path, second, message):
    assert message in refused("wer", write_rows(tmp_path / "a", calls(RIGHT)), write_rows(tmp_path / "b", second))


def test_the_page_escapes_transcripts_and_overwrites_no_input(refused, tmp_path):
    first, second = calls(RIGHT), calls(WRONG)
    arnlu.compare_recognisers({"<b>": first, "b": second}, report=tmp_path / "page.html")
    assert "<b>" not in (tmp_path / "page.html").read_text()
    files = write_rows(tmp_path / "a", first), write_rows(tmp_path / "b", second)
    assert "would overwrite" in refused("wer", *files, "--report", files[1])


def test_a_model_is_scored_as_evaluate_scores_it(cli, model_folder, tmp_path):
    first = intent_rows(30, seed=1)
    second = [row | {"asr": row["text"] if number % 2 else ""} for number, row in enumerate(first)]
    files = write_rows(tmp_path / "a.jsonl", first), write_rows(tmp_path / "b.jsonl", second)
    figures = json.loads(cli("evaluate", model_folder, *files, "--json", "--report", tmp_path / "page.html").stdout)
    for scores, rows in zip(figures["recognisers"], (first, second), strict=True):
        expected = arnlu.evaluate(model_folder, rows).asr["accuracy"].value
        assert scores["metrics"]["accuracy"]["estimate"]["value"] == pytest.approx(expected)
    assert "accuracy" in (tmp_path / "page.html").read_text()


def test_a_tracker_reads_the_turns_that_only_one_recogniser_has(tracker_folder):
    turns = [
        {"id": turn, "dialogue": "x", "turn": turn, "text": text, "asr": text, "state": {"area": "south"}}
        for turn, text in enumerate(["south", "thanks", "thanks"])
    ]
    result = arnlu.compare_recognisers({"a": turns, "b": turns[1:]}, tracker_folder)
    assert (result.rows, result["a"]["jga"].estimate.value, result["b"]["jga"].estimate.value) == (2, 1, 0)
