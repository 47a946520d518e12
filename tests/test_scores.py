import json
import random

import pytest
from click.testing import CliRunner
from helpers import write_rows
from sklearn.metrics import accuracy_score, f1_score

import arnlu
from arnlu.cli import main
from arnlu.evaluation.metrics.bootstrap import PairedTally


def row(label, guess, **more):
    return {"intent": label, "prediction": {"intent": guess}, **more}


def test_scores_equal_scikit_learns():
    chooser = random.Random(0)
    labels = chooser.choices("aaaabbcd", k=300)
    guesses = [label if label != "d" and chooser.random() < 0.7 else chooser.choice("abce") for label in labels]
    scores = arnlu.score(map(row, labels, guesses))
    assert scores["accuracy"].value == pytest.approx(accuracy_score(labels, guesses))
    assert scores["macro_f1"].value == pytest.approx(f1_score(labels, guesses, average="macro"))


def test_the_interval_is_the_binomial_one_and_copies_within_a_group_do_not_narrow_it():
    rows = [row("a", "a" if number < 320 else "b", group=number) for number in range(400)]
    once, nine_times = (arnlu.score(rows * times)["accuracy"] for times in (1, 9))
    half_width = 1.96 * (0.8 * 0.2 / 400) ** 0.5
    assert (once.low, once.high) == pytest.approx((0.8 - half_width, 0.8 + half_width), abs=0.006)
    assert nine_times == once
    ungrouped = arnlu.score([{**fields, "group": None} for fields in rows * 9])["accuracy"]
    assert ungrouped.high - ungrouped.low == pytest.approx(2 * half_width / 3, abs=0.004)


def test_one_group_has_no_interval():
    assert str(arnlu.score([row("a", "a", group="g"), row("a", "b", group="g")])["accuracy"]) == "50.0"


def test_a_paired_difference_cancels_what_the_systems_share():
    paired = PairedTally()
    for number in range(200):
        paired.add(number, {"right": number < 110, "rows": 1}, {"right": number < 100, "rows": 1})
    difference = paired.estimate(lambda totals: {"accuracy": totals["right"] / totals["rows"]})["accuracy"]
    assert (difference.low, difference.value, difference.high) == pytest.approx((0.02, 0.05, 0.08), abs=0.006)


def test_a_row_with_no_prediction_is_wrong_and_counted():
    scores = arnlu.score([{"intent": "a"}, row(7, "7"), row("a", None), row("a", "a")])
    assert (scores["accuracy"].value, scores.unpredicted) == (0.5, 2)
    assert "counted as wrong: 2" in str(scores)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "has no rows"),
        ([{"intent": "a"}], 'no row has a "prediction"'),
        ([row("a", "a"), {"prediction": {"intent": "a"}}], 'line 2: the row has no "intent"'),
        ([row("a", ["a"])], '"prediction.intent" must be'),
    ],
)
def test_what_cannot_be_scored(rows, message, refused, tmp_path):
    assert message in refused("score", write_rows(tmp_path / "in.jsonl", rows))


MIXED = [
    {"text": "jazz", "intent": "a", "entities": [{"start": 0, "end": 4, "label": "g"}], "prediction": prediction}
    for prediction in ({"intent": "a"}, {"intent": "a", "entities": [{"label": "g", "text": "jazz"}]})
]


def test_what_only_a_later_row_predicts_is_scored_on_all_rows(cli, tmp_path):
    rows = [MIXED[0]] * 3000 + [MIXED[1]] * 1000  # past the first block of the file
    path = write_rows(tmp_path / "in.jsonl", rows)
    scores = arnlu.score(iter(rows))
    assert (scores["accuracy"].value, scores["end_to_end_f1"].value, scores.unpredicted) == (1, 0.4, 3000)
    assert cli("score", path).stdout == cli("score", "-", stdin=path.read_bytes()).stdout == f"{scores}\n"


def test_a_bad_line_in_a_pipe_is_named():
    lines = json.dumps(MIXED[0]) + "\n\n"
    result = CliRunner().invoke(main, ["score", "-"], input=lines * 3000 + "{oops\n")
    assert "standard input, line 6001: not valid JSON" in result.stderr


def test_spellings_of_a_label_are_one_label():
    def labels(name):
        return {"intent": name, "entities": [{"start": 0, "end": 4, "label": name}], "state": {name: "x"}}

    scores = arnlu.score(
        {"text": "jazz", **labels(name), "prediction": labels("genre ")} for name in ("Genre", "GENRE")
    )
    assert [scores[name].value for name in ("accuracy", "macro_f1", "end_to_end_f1", "jga")] == [1, 1, 1, 1]
    assert list(scores.by_label) == ["Genre"]
