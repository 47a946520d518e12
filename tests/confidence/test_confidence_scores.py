import math
import random

import pytest
from sklearn.metrics import roc_auc_score

import arnlu
from arnlu.tasks.postprocessing.calibration import calibration_error


def row(label, guess, confidence, understood=None, **more):
    said = {} if understood is None else {"understood": understood}
    return {"intent": label, "prediction": {"intent": guess, "confidence": confidence, **said}, **more}


def drawn(count, excess=0.0, seed=0):
    """Rows that are right `excess` less often than they say."""
    draw = random.Random(seed)
    confidences = [round(draw.uniform(0.3, 1), 4) for _ in range(count)]
    return [row("a", "a" if draw.random() < sure - excess else "b", sure, sure >= 0.5) for sure in confidences]


def test_the_calibration_error_is_the_usual_one_and_its_interval_covers_the_true_one():
    rows = drawn(3000, excess=0.1)
    error = arnlu.score(rows)["calibration_error"]
    predictions = [fields["prediction"] for fields in rows]
    expected = calibration_error([p["confidence"] for p in predictions], [p["intent"] == "a" for p in predictions])
    assert error.value == pytest.approx(expected)
    assert 0.07 < error.low < 0.1 < error.high < 0.13


def test_an_honest_models_error_lies_inside_its_interval():
    error = arnlu.score(drawn(500))["calibration_error"]
    assert 0 <= error.low < error.value < error.high


def test_copies_within_a_group_do_not_narrow_the_interval():
    rows = [fields | {"group": index} for index, fields in enumerate(drawn(1500))]
    once, thrice = (arnlu.score(rows * times)["accepted"] for times in (1, 3))
    assert thrice == once
    assert once.high - once.low == pytest.approx(2 * 1.96 * math.sqrt(5 / 7 * 2 / 7 / 1500), rel=0.15)


MIXED = [
    *[row("a", "a", 0.9, True)] * 6,
    row("a", "b", 0.8, True),
    row("b", "b", 0.3, False),
    row("oos", "a", 0.8, True),
    *[row("out_of_scope", "b", 0.1, False)] * 3,
]


def test_out_of_scope_rows_count_only_in_the_scores_of_confidence():
    scores, in_scope = arnlu.score(MIXED), arnlu.score(MIXED[:8])
    assert [scores[name].value for name in ("accuracy", "macro_f1")] == [7 / 8, in_scope["macro_f1"].value]
    assert [scores[name].value for name in ("accepted", "accuracy_if_accepted")] == [7 / 8, 6 / 8]
    assert (scores["out_of_scope_recall"].value, scores.out_of_scope) == (3 / 4, 4)
    assert "only in the scores of confidence: 4" in str(scores)
    assert "out_of_scope" not in str(in_scope)
    cutoffs = [
        (cutoff.confidence, cutoff.accepted.value, cutoff.accuracy.value, cutoff.out_of_scope_recall.value)
        for cutoff in scores.curves["intent"].acceptance
    ]
    assert cutoffs == [(0.9, 6 / 8, 1, 1), (0.8, 7 / 8, 6 / 8, 3 / 4), (0.3, 1, 7 / 9, 3 / 4)]


@pytest.mark.parametrize(("digits", "tolerance"), [(1, 1e-12), (9, 1e-3)])
def test_the_auroc_equals_scikit_learns(digits, tolerance):
    draw = random.Random(0)
    labels = draw.choices(["a", "oos"], k=3000)
    confidences = [round(draw.betavariate(4 if label == "a" else 2, 2), digits) for label in labels]
    scores = arnlu.score(row(label, "a", sure, True) for label, sure in zip(labels, confidences, strict=True))
    expected = roc_auc_score([label == "a" for label in labels], confidences)
    assert scores["out_of_scope_auroc"].value == pytest.approx(expected, abs=tolerance)


def test_with_no_understood_the_label_is_a_class_and_predicting_it_is_a_refusal():
    scores = arnlu.score([row("a", "a", 0.6), row("oos", "oos", 0.99), row("oos", "a", 0.5), row("a", "a", 0.7)])
    assert (scores["accuracy"].value, scores.out_of_scope) == (3 / 4, 0)
    assert (scores["out_of_scope_recall"].value, scores["out_of_scope_auroc"].value) == (1 / 2, 1)


def test_a_file_that_is_all_out_of_scope_needs_no_other_labels():
    prediction = {"intent": "a", "entities": [], "state": {}, "confidence": 0.1, "understood": False}
    scores = arnlu.score([{"text": "hm", "intent": "oos", "prediction": prediction}] * 2)
    assert scores["out_of_scope_recall"].value == 1
    assert all(math.isnan(scores[name].value) for name in ("accuracy", "value_f1", "jga", "accepted"))
    assert "n/a" in str(scores)


@pytest.mark.parametrize("confidence", [93, -0.2, "high", None, True, 10**400])
def test_another_systems_confidence_that_is_no_probability_has_no_calibration(confidence):
    scores = arnlu.score([row("a", "a", confidence)])
    assert list(scores.metrics) == ["accuracy", "macro_f1"]


def test_a_trackers_confidence_is_of_its_whole_state():
    guesses = [{"area": "north", "food": "thai"}] * 3 + [{"area": "north"}]
    scores = arnlu.score({"state": guesses[0], "prediction": {"state": guess, "confidence": 1}} for guess in guesses)
    assert scores["calibration_error"].value == 1 / 4


def test_an_entity_is_right_as_for_value_f1():
    guesses = [("15", 0.95), ("15", 0.25), ("Oslo", 0.55)]  # the second is one too many
    entities = [{"label": "count", "value": value, "score": score} for value, score in guesses]
    labelled = {"text": "fifteen", "entities": [{"start": 0, "end": 7, "label": "count"}]}
    scores = arnlu.score([labelled | {"prediction": {"entities": entities}}])
    assert scores["entity_calibration_error"].value == pytest.approx((0.05 + 0.25 + 0.55) / 3)
    assert [found.accuracy.value for found in scores.curves["entities"].reliability] == [0, 0, 1]
