import pytest
from helpers import write_rows

import arnlu


def scored(*pairs, **options):
    return arnlu.score([{"state": gold, "prediction": {"state": guess}} for gold, guess in pairs], **options)


@pytest.mark.parametrize(
    ("gold", "guess", "exact", "normalised"),
    [
        ({"a": "x", "b": "y"}, {"b": "y", "a": "x"}, 1, 1),
        ({"a": "", "b": "none", "c": "not mentioned", "d": None, "e": []}, {}, 1, 1),
        ({"a": "dontcare"}, {}, 0, 0),
        ({"a": 2, "b": True}, {"a": "2", "b": "true"}, 1, 1),
        ({"a": ["x", "y"]}, {"a": ["y", "x"]}, 1, 1),
        ({"a": "North", "b": "two"}, {"a": "north", "b": "2"}, 0, 1),
        ({"a": ["B", "a"]}, {"a": ["A", "b"]}, 0, 1),
        ({"a": "x"}, {"a": "x", "b": "y"}, 0, 0),
    ],
)
def test_what_counts_as_the_same_state(gold, guess, exact, normalised):
    assert scored((gold, guess))["jga"].value == exact
    assert scored((gold, guess), normalise=True)["jga"].value == normalised


def test_a_wrong_value_is_a_miss_and_a_false_alarm_and_an_omission_only_a_miss():
    scores = scored(({"a": "x", "b": "x"}, {"a": "x", "b": "x"}), ({"a": "x", "b": "x"}, {"a": "y"}))
    assert scores.by_label["a"]["slot_f1"].value == pytest.approx(2 / 4)
    assert scores.by_label["b"]["slot_f1"].value == pytest.approx(2 / 3)
    assert scores["slot_f1"].value == pytest.approx(4 / 7)
    assert scores["categorical_f1"].value == pytest.approx((2 / 4 + 2 / 3) / 2)


def test_slots_are_sorted_into_kinds_by_their_gold_values():
    golds = [{"day": "ab"[n % 2], "name": f"n{n}", "at": f"{n % 12}:30 pm"} for n in range(40)]
    scores = scored(*((gold, gold | {"name": "?"} | ({"at": "?"} if n % 2 else {})) for n, gold in enumerate(golds)))
    assert [scores[f"{kind}_f1"].value for kind in ("categorical", "open", "time")] == [1, 0, 0.5]


def test_intervals_are_over_dialogues_and_turns_are_scored_apart(cli, tmp_path):
    rows = [
        {"dialogue": name, "turn": turn, "state": {}, "prediction": {"state": {"a": "x"} if name and turn else {}}}
        for name in (0, 1)
        for turn in range(50)
    ]
    del rows[0]["prediction"]
    scores = arnlu.score(rows)
    assert (scores["jga"].low, scores["jga"].high, scores.unpredicted) == (0.02, 0.98, 1)
    assert [scores.by_turn[turn]["jga"].value for turn in (0, 1)] == [0.5, 0.5]
    path = write_rows(tmp_path / "rows", rows)
    assert "lower case" not in cli("score", path).stdout
    assert "compared in lower case" in cli("score", path, "--normalise").stdout


def test_normalising_what_has_no_normalisation_is_refused():
    with pytest.raises(arnlu.ArnluError, match="no normalisation"):
        arnlu.score([{"intent": "a", "prediction": {"intent": "a"}}], normalise=True)
