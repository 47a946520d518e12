"""A tracker reads the recogniser's other hypotheses, and is taught only what they show."""

import random

import pytest
import torch
from dialogues.talks import AREAS

import arnlu
from arnlu.records import read_rows
from arnlu.tasks.dst.codec import Exchange
from arnlu.tasks.dst.doubts import doubt_features, weighted_words, what_to_read
from arnlu.tasks.dst.objective import from_own_state, sample_stream
from arnlu.tasks.dst.replacement import replace_values
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.dst.turns import Step, next_exchange, read_steps

SETTINGS = DstSettings(streams="asr", reads="nbest", shown_only=True, own_states=1)


def words_read(settings=SETTINGS, **fields):
    exchange = next_exchange(None, next(read_rows([fields])), settings)
    return [(word, round(weight, 2)) for word, weight in weighted_words(exchange.user, exchange.doubts)]


def taught(*turns, copies=1):
    """The ASR stream's states, before and after each turn. A turn is (agent, text, hypotheses, state)."""
    rows = [
        {"dialogue": copy, "turn": turn, "agent": agent, "text": text, "asr": asr, "nbest": nbest, "state": state}
        for copy in range(copies)
        for turn, (agent, text, (asr, *nbest), state) in enumerate(turns)
    ]
    steps = [sample_stream(step, SETTINGS, random.Random(0)) for step in read_steps(list(read_rows(rows)), SETTINGS)]
    return [(step.before, step.after) for step in steps[: len(turns)]]


def test_an_alternative_follows_the_word_that_it_would_replace():
    row = {"asr": "tie, food", "nbest": ["thai, food", "tie food food", "uh tie food"], "asr_scores": [0.25] * 4}
    assert words_read(**row) == [("uh", -0.25), ("tie,", 0.75), ("thai", -0.25), ("food", 1)]
    assert words_read(asr="", nbest=["thai"], asr_scores=[0.5, 0.5]) == [("thai", -0.5)]
    assert words_read(DstSettings(), **row) == [("tie,", 1), ("food", 1)]


def test_confidences_are_read_and_certain_text_adds_nothing():
    row = {"asr": "tie food", "nbest": ["thai food"], "asr_words": [{"start": 0, "end": 3, "confidence": 0.3}]}
    assert words_read(DstSettings(reads="confidences"), **row) == [("tie", 0.3), ("food", 1)]
    assert not doubt_features([1.0, 1.0]).any()


def test_a_long_list_adds_at_most_half_as_many_words():
    best = [f"w{number}x" for number in range(40)]
    others = [" ".join(f"{letter}{word}" for word in best) for letter in "abcdefghi"]
    assert len(words_read(asr=" ".join(best), nbest=others)) == 60


@pytest.mark.parametrize(
    ("fields", "noise", "reads"),
    [
        ({"text": "a"}, 0.1, "nbest"),
        ({"text": "a"}, 0, "asr"),
        ({"asr": "a"}, 0.1, "asr"),
        ({"asr": "a", "nbest": ["b"]}, 0, "nbest"),
        ({"asr": "a", "asr_words": [{"start": 0, "end": 1, "confidence": 0.5}]}, 0.1, "confidences"),
    ],
)
def test_a_tracker_reads_only_what_training_can_teach(fields, noise, reads):
    assert what_to_read(list(read_rows([fields])), noise) == reads


@pytest.mark.parametrize(
    ("text", "hypotheses", "value", "is_taught"),
    [
        ("korean food", ["can i food"], "korean", False),
        ("korean food", ["can i food", "korean food"], "korean", True),
        ("korean food", ["corean food"], "korean", True),
        ("korean food", [""], "korean", False),
        ("i dont care", ["i don't care a"], "dontcare", True),
        ("i dont care", ["near here"], "dontcare", True),
        ("mid priced", ["near here"], "moderate", False),
        ("for 2 people", ["for two people"], "2", True),
        ("for 2 people", ["for people"], "2", False),
    ],
)
def test_a_change_is_taught_only_if_some_hypothesis_shows_it(text, hypotheses, value, is_taught):
    assert taught(("", text, hypotheses, {"slot": value})) == [({}, {"slot": value} if is_taught else {})]


def test_a_lost_value_is_taught_when_a_later_turn_shows_it():
    cheap, dear = {"price": "cheap"}, {"price": "expensive"}
    turns = [
        ("", "cheap", ["cheap"], cheap),
        ("", "no expensive", ["no it is"], dear),
        ("cheap or expensive?", "what", ["what"], dear),
        ("this one is expensive", "good", ["good"], dear),
    ]
    assert taught(*turns) == [({}, cheap), (cheap, cheap), (cheap, cheap), (cheap, dear)]


def test_a_mishearing_that_recurs_is_taught():
    turn = "", "south please", ["sock please"], {"area": "south"}
    assert taught(turn, copies=2) == [({}, {})]
    assert taught(turn, copies=3) == [({}, {"area": "south"})]


def test_its_own_mistakes_are_kept_where_the_turn_can_mend_them():
    exchange, labels = Exchange((), "north is nice", "yes"), {"area": "north", "food": "thai"}
    step = from_own_state(Step(exchange, exchange, labels, labels), {"food": "greek"}, {"area": AREAS, "food": []})
    assert (step.before, step.after) == ({"food": "thai"}, labels)


def test_predicting_within_a_step_costs_no_weight_its_gradient(tracker_folder):
    rows = [
        {"dialogue": 0, "turn": 0, "text": "thanks", "state": {"area": "north"}},
        {"dialogue": 0, "turn": 1, "text": "north", "state": {"area": "north"}},
    ]
    task = arnlu.load(tracker_folder).task.train()
    task.settings = SETTINGS
    step = read_steps(list(read_rows(rows)), SETTINGS)[1]
    assert task._from_own_states([step])[0].before == {}
    with torch.autocast("cpu", torch.bfloat16):
        task.losses([step])["state"].backward()
    assert all(weight.grad is not None for name, weight in task.named_parameters() if "Dense" in name)


def test_replacing_a_value_rewrites_the_list():
    foods = [f"food{letter}" for letter in "abcdefghijklmnop"]
    heard = [{"asr": food, "nbest": [f"a {food}"], "asr_scores": [0.9, 0.1], "state": {"food": food}} for food in foods]
    rows = list(read_rows([{"dialogue": index, "turn": 0, **fields} for index, fields in enumerate(heard)]))
    replaced = [row.fields for row in replace_values(rows, 1, None, {}, random.Random(0))]
    assert [row["asr"] for row in replaced] != foods
    assert all(row["nbest"] == [f"a {row['state']['food']}"] and row["asr_scores"] == [0.9, 0.1] for row in replaced)


def test_a_value_is_taken_from_an_alternative(tiny_t5, tmp_path):
    rows = [
        {"dialogue": f"{area}{copy}", "turn": 0, "asr": "what", "nbest": [area], "state": {"area": area}}
        for area in AREAS
        for copy in range(8)
    ]
    settings = {"learning_rate": 4e-3, "dev_share": 0, "batch_size": 8, "precision": "fp32"}
    arnlu.train(rows, tmp_path / "m", task="dst", encoder=f"t5:{tiny_t5}", epochs=30, settings=settings)
    assert [row["prediction"]["state"] for row in arnlu.load(tmp_path / "m").predict(rows)] == [
        row["state"] for row in rows
    ]


def test_a_name_that_is_labelled_late_is_taught_where_it_was_said():
    turns = [("try the old mill", "where is it", {}), ("north", "book it", {"name": "old mill"})]
    rows = [
        {"dialogue": "late", "turn": turn, "agent": agent, "text": text, "state": state}
        for turn, (agent, text, state) in enumerate(turns)
    ]
    rows += [{"dialogue": name, "turn": 0, "text": "that one", "state": {"name": name}} for name in "abcdefghijkl"]
    steps = [(step.before, step.after) for step in read_steps(list(read_rows(rows)), SETTINGS)]
    assert steps[:3] == [({}, {"name": "old mill"}), ({"name": "old mill"}, {"name": "old mill"}), ({}, {"name": "a"})]


def test_an_unlikely_alternative_is_not_read():
    row = {"asr": "south", "nbest": ["east"], "asr_scores": [0.999, 0.001]}
    assert words_read(**row) == [("south", 0.99)]
