import json
import math
import random
from itertools import combinations, permutations

import pytest
from helpers import write_rows
from rapidfuzz.distance import Levenshtein

import arnlu
from arnlu.alignment import value_matching as matching
from arnlu.alignment.spoken import spoken_form
from arnlu.alignment.written import same_value
from arnlu.evaluation.metrics.nearest import match_distances


def found(text, *phrases):
    return [
        {"start": text.index(phrase), "end": text.index(phrase) + len(phrase), "label": label}
        for label, phrase in phrases
    ]


def row(text, gold, asr, guesses):
    return {"text": text, "asr": asr, "entities": found(text, *gold), "prediction": {"entities": found(asr, *guesses)}}


def values(*rows):
    return {name: estimate.value for name, estimate in arnlu.score(rows).metrics.items()}


def test_the_transferred_score_hides_what_the_end_to_end_score_shows():
    scores = values(
        row(
            "ask Monro in Paris about Kowalczyk",
            [("ORG", "Monro"), ("GPE", "Paris"), ("PERSON", "Kowalczyk")],
            "ask Monroe in paris about",
            [("ORG", "Monroe"), ("GPE", "paris")],
        )
    )
    assert list(scores)[0] == "value_f1"  # noqa: RUF015
    # Paris is right; Monroe is one word and a sixth of its characters off; the name is missed in both passes.
    slu = 2 * 4 / (2 * 4 + 2 * (1 + 1 / 6) + 2)
    expected = {"end_to_end_f1": 2 / 5, "unpunctuated_f1": 2 / 5, "span_f1": 1, "label_f1": 4 / 5, "slu_f1": slu}
    assert scores == pytest.approx({"value_f1": 2 / 5, **expected})


def test_phrases_are_a_multiset_and_spans_are_not():
    gold = [{"start": 0, "end": 3, "label": "N"}, {"start": 4, "end": 7, "label": "N"}]
    guesses = [{"start": 8, "end": 11, "label": "N"}]
    scores = values({"text": "two two two", "entities": gold, "prediction": {"entities": guesses}})
    assert (scores["end_to_end_f1"], scores["span_f1"]) == pytest.approx((2 / 3, 0))


def test_punctuation_counts_only_in_the_score_that_slue_defines():
    scores = values(row("at Acme Inc. now", [("ORG", "Acme Inc.")], "at Acme, Inc. now", [("ORG", "Acme, Inc")]))
    assert (scores["end_to_end_f1"], scores["unpunctuated_f1"], scores["span_f1"]) == (0, 1, 1)


def test_slu_f1_takes_the_nearest_unused_filler_and_does_not_cap_word_distance():
    guesses = [{"label": "X", "text": "a b c"}, {"label": "X", "text": "<UNK>"}, {"label": "Y", "text": "a"}]
    scores = values(
        {"text": "unk a", "entities": found("unk a", ("X", "unk"), ("X", "a")), "prediction": {"entities": guesses}}
    )
    by_words, by_characters = 2 + 1, 4 / 5 + 5 / 5
    assert scores["slu_f1"] == pytest.approx(8 / (8 + 2 * (by_words + by_characters) + 2))
    assert "span_f1" not in scores


def test_scores_by_label_stand_beside_their_character_error_rate(cli, tmp_path):
    rows = [row("ask Monro in Paris", [("ORG", "Monro"), ("GPE", "Paris")], "ask Monroe in Paris.", [("GPE", "Paris")])]
    source = write_rows(tmp_path / "in.jsonl", rows * 3)
    labels = json.loads(cli("score", source, "--json").stdout)["by_label"]
    assert labels["ORG"]["mentions"] == 3
    assert [labels[name]["metrics"]["cer"]["value"] for name in ("ORG", "GPE")] == pytest.approx([0.2, 0])
    assert labels["GPE"]["metrics"]["end_to_end_f1"] == {"value": 1, "low": 1, "high": 1}
    assert "ORG" in cli("score", source).stdout


def test_no_entities_on_either_side_is_no_score(cli, tmp_path):
    rows = [row("hello", [], "hello", [])] * 2
    assert math.isnan(values(*rows)["end_to_end_f1"])
    source = write_rows(tmp_path / "in.jsonl", rows)
    assert "n/a" in cli("score", source).stdout
    assert json.loads(cli("score", source, "--json").stdout)["metrics"]["slu_f1"]["value"] is None


def test_a_row_with_no_prediction_misses_its_entities():
    right = row("in Paris", [("GPE", "Paris")], "in Paris", [("GPE", "Paris")])
    scores = arnlu.score([right, {**right, "prediction": None}])
    assert (scores["end_to_end_f1"].value, scores.unpredicted) == (pytest.approx(2 / 3), 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"entities": None}, 'no "entities" field'),
        ({"prediction": {"entities": [{"start": 0, "end": 99, "label": "X"}]}}, 'entity 0 ends at 99, but "asr" has 8'),
        ({"prediction": {"entities": [{"label": "X"}]}}, "has neither"),
        ({"prediction": {"entities": ["Paris"]}}, "prediction.entities[0]"),
        ({"text": None}, 'point into "text"'),
    ],
)
def test_what_cannot_be_scored(change, message, refused, tmp_path):
    bad = row("in Paris", [("GPE", "Paris")], "in Paris", []) | change
    assert message in refused("score", write_rows(tmp_path / "in.jsonl", [bad]))


@pytest.mark.parametrize("by_words", [True, False])
@pytest.mark.parametrize("size", [5, 40, 700])
def test_matching_agrees_with_slurps_definition_at_every_size(size, by_words):
    chooser = random.Random(size)

    def phrase():
        return " ".join("".join(chooser.choices("abé", k=chooser.randint(1, 4))) for _ in range(chooser.randint(1, 3)))

    def distance(wanted, guess):
        if by_words:
            return Levenshtein.distance(wanted.split(), guess.split()) / len(wanted.split())
        return Levenshtein.distance(wanted, guess) / max(len(wanted), len(guess))

    gold = [phrase() for _ in range(size)]
    guesses = [chooser.choice([wanted, phrase()]) for wanted in gold] + [phrase()]
    unused, expected = list(gold), []
    for guess in guesses[:size]:
        distances = [distance(wanted, guess) for wanted in unused]
        expected.append(min(distances))
        del unused[distances.index(expected[-1])]
    assert match_distances(gold, guesses, by_words=by_words) == expected


@pytest.mark.parametrize(("said", "found_as"), [("-18", "18"), (".5", "5"), ("#12", "12")])
def test_a_value_without_its_mark_is_another_value(said, found_as):
    text = f"set it to {said} now"
    scores = values(row(text, [("N", said)], text, [("N", found_as)]))
    assert [scores[name] for name in ("end_to_end_f1", "unpunctuated_f1", "span_f1", "label_f1")] == [0, 0, 0, 1]
    assert scores["slu_f1"] < 1


def value_f1(gold, guesses):
    """Each entity is its value, or its fields."""

    def entities(items):
        return [{"label": "X"} | (item if isinstance(item, dict) else {"value": item}) for item in items]

    labels = [{"start": 0, "end": 4, **entity} for entity in entities(gold)]
    return values({"text": "Wien", "entities": labels, "prediction": {"entities": entities(guesses)}})["value_f1"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("12%", "twelve per cent"),
        ("$4 billion", "four billion dollars"),
        ("$900.50", "nine hundred dollars and fifty cents"),
        ("Wi-Fi.", "wifi"),
        ("what's on", "what 's on"),
        ("北京", "北 京"),
        ("7.30 p.m.", "19:30"),
        ("7 am", "07:00"),
        ("half past seven", "seven thirty"),
        ("0142", "oh one four two"),
        ("555-0142", "5550142"),
        ("2024-03-05", "March 5th, 2024"),
        ("B7", "b as in bravo seven"),
        ("bo@example.net", "Bo at example dot net"),
        (5, "five"),
    ],
)
def test_one_value_in_two_forms_is_a_hit(first, second):
    assert value_f1([first], [second]) == value_f1([second], [first]) == 1


DIFFERENT = [
    *("15", "-15", "1.5", ".15", "150", "015", "1 5", "1/5", "1-5", "15%", "50%", "$15", "€15", "$1.50", "15th", "15M"),
    *("fifteen hundred", "$15 million", "$15 billion", "19:30", "1930", "7:30 am", "7:30", "7:13", "7 pm", "7", "A15"),
    *("3/5/2024", "5/3/2024", "March 5", "May 3", "a.b@example.net", "ab@example.net", "a_b@example.net"),
    *("C", "C#", "C++", "?", "!", "India", "I", "1.2.3", "12.3"),
]


def test_different_values_are_never_the_same():
    equal = [pair for pair in combinations(DIFFERENT, 2) if same_value(*pair) or same_value(*reversed(pair))]
    assert equal == [("1 5", "1-5")]  # a hyphen need not be spoken


def test_a_value_stands_in_for_the_words_on_either_side():
    assert value_f1([{}], [{"text": "Vienna", "value": "Wien"}]) == 1
    assert value_f1(["Vienna"], [{"text": "Wien"}]) == 0
    assert value_f1(["Vienna"], [{"start": 0, "end": 4, "value": "vienna"}]) == 1


def test_a_role_counts_where_the_label_has_one():
    origin, destination = {"value": "Oslo", "role": "from"}, {"value": "Oslo", "role": "to"}
    assert value_f1([origin], [destination]) == value_f1([origin], ["Oslo"]) == 0
    assert value_f1(["Oslo", origin], [origin, destination]) == 1


def test_words_that_fit_two_values_are_matched_once_and_in_any_order():
    assert value_f1(["19:30", "1930"], ["nineteen thirty"]) == pytest.approx(2 / 3)
    for gold in permutations(["half past seven", "seven thirty"]):
        assert [value_f1(gold, guesses) for guesses in permutations(["7:30", "730"])] == [1, 1]


def test_a_long_row_is_matched_with_few_comparisons(monkeypatch):
    gold = [f"in {number}" for number in range(1000, 2500)] + [f"{hour}:45" for hour in range(1, 12)]
    guesses = [spoken_form(f"in {number:,}") for number in range(1000, 2500)]
    guesses += [f"quarter to {spoken_form(str(hour))}" for hour in range(2, 13)]
    compared = []
    monkeypatch.setattr(matching, "same_value", lambda *pair: compared.append(pair) or same_value(*pair))
    assert matching.match_values(gold, [*reversed(guesses), "in 999"]) == ["in 999"]
    assert len(compared) < 50 * len(gold)
