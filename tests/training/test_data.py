"""What training refuses in its rows, and how it holds some out."""

import pytest
from helpers import intent_rows, slot_rows

import arnlu
from arnlu.models.weights import build_encoder
from arnlu.training.coverage import check_script_coverage
from arnlu.training.data import Data
from arnlu.training.settings import resolve


def data_of(rows, dev=None, task="intent"):
    return Data(rows, dev, resolve({"task": task, "noise": 0}), None)


def values(rows, name):
    return {row.fields[name] for row in rows}


def test_copies_stay_on_one_side_whatever_their_case_punctuation_or_space():
    forms = ["play song {}", "Play  song {}!", " PLAY-SONG {}."]
    rows = [{"text": form.format(number), "intent": "a", "song": number} for form in forms for number in range(300)]
    data = data_of(rows)
    assert (len(data.train_rows), len(data.dev_rows)) == (810, 90)
    assert not values(data.train_rows, "song") & values(data.dev_rows, "song")


def test_groups_that_are_linked_through_copies_go_together():
    rows = [
        {"text": f"sentence {call // 3} {call % 3 + offset}", "intent": "a", "group": call, "chain": call // 3}
        for call in range(450)
        for offset in (0, 1)
    ]
    data = data_of(rows)
    assert (len(data.train_rows), len(data.dev_rows)) == (810, 90)
    assert not values(data.train_rows, "chain") & values(data.dev_rows, "chain")


def test_a_phrase_in_every_group_is_not_scored_and_leaves_the_rest_a_dev_set():
    rows = [
        {"text": f"call {call} line {line}" if line else "Thank you.", "intent": "a", "group": call}
        for call in range(100)
        for line in range(10)
    ]
    data = data_of(rows)
    assert (len(data.train_rows), len(data.dev_rows)) == (900, 90)
    for name in ("text", "group"):
        assert not values(data.train_rows, name) & values(data.dev_rows, name)


def test_a_set_of_nothing_but_copies_trains_whole():
    data = data_of([{"text": "yes", "intent": "a"}, {"text": "no", "intent": "b"}] * 400)
    assert (len(data.train_rows), data.dev_rows) == (800, [])


def test_only_whole_dialogues_are_copies():
    rows = [
        {"dialogue": number, "turn": turn, "text": text, "state": {"area": "south"}, "script": number // 2}
        for number in range(400)
        for turn, text in enumerate([f"table {number // 2}", "yes"])
    ]
    data = data_of(rows, task="dst")
    assert (len(data.train_rows), len(data.dev_rows)) == (720, 80)
    assert not values(data.train_rows, "script") & values(data.dev_rows, "script")


def labelled(task, label):
    entities = [{"start": 0, "end": 4, "label": label}]
    labels = {"intent": {"intent": label}, "ner": {"entities": entities}, "dst": {"state": {label: "x"}}}
    return {"text": "play", "dialogue": label, "turn": 0, **labels[task]}


@pytest.mark.parametrize("task", ["intent", "ner", "dst"])
@pytest.mark.parametrize("other", ["PlayMusic ", "playmusic"])
def test_two_spellings_of_a_label_are_refused_with_both_rows(task, other):
    first, second = labelled(task, "PlayMusic") | {"id": "one"}, labelled(task, other) | {"id": "two"}
    for rows, dev in (([first, second], None), ([first], [second])):
        with pytest.raises(arnlu.ArnluError, match=f'"two".*"{other}" is spelt "PlayMusic" in row 1 .id "one"'):
            data_of(rows, dev, task)


def test_an_intent_and_an_entity_label_may_differ_in_case_alone():
    rows = [row | {"intent": row["entities"][0]["label"].upper()} for row in slot_rows(6)]
    assert len(data_of(rows, task="joint").train) == 6


@pytest.mark.parametrize("text", ["请把闹钟关掉", "เปิดเพลง song ให้หน่อย"])
def test_a_script_that_the_encoder_lacks_is_refused_unless_it_is_rare(text, tiny_encoder):
    encoder = build_encoder(*tiny_encoder.split(":", 1))
    foreign = [{"text": text, "intent": "music"}]
    check_script_coverage(encoder, data_of(intent_rows(60) + foreign))
    with pytest.raises(arnlu.ArnluError, match=r"(?s)row 61: .* as \[UNK\].* 25% of .*--encoder multilingual"):
        check_script_coverage(encoder, data_of(intent_rows(60) + foreign * 20))
