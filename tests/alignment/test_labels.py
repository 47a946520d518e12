"""Stored transfers are used only while they hold, and an entity's `text` must be what its offsets point at."""

import pytest
from helpers import marked_row, write_rows

import arnlu
from arnlu.alignment.mentions import labels_of
from arnlu.records import Row

GOLD, ASR = "fly from {Bergen} to {Porto} airport", "fly from burgen to porto airport"


def asr_labels(fields):
    asr = labels_of(Row(fields, None, 1)).asr
    return [(asr.text[mention.start : mention.end], mention.label) for mention in asr.mentions]


def entity(start, end, label):
    return {"start": start, "end": end, "label": label}


BERGEN, PORTO = entity(9, 15, "L0"), entity(19, 24, "L1")


@pytest.mark.parametrize(
    "edit",
    [
        {"entities": [BERGEN, PORTO, entity(0, 3, "mode")]},
        {"entities": [PORTO]},
        {"entities": []},
        {"entities": [BERGEN, entity(19, 24, "city")]},
        {"entities": [BERGEN, entity(19, 32, "L1")]},
        {"entities": [entity(19, 24, "L0"), entity(9, 15, "L1")]},
        {"asr_entities": [], "dropped": []},
        {"asr": "from burgen to portu"},
        {"asr": "we fly from burgen to portu airport"},
    ],
    ids=["added", "removed", "none", "relabelled", "widened", "swapped", "labelled late", "asr cut", "asr moved"],
)
def test_a_row_that_was_edited_after_alignment_is_aligned_anew(edit):
    edited = arnlu.align([marked_row(GOLD, ASR)])[0] | edit
    never_aligned = {name: edited[name] for name in ("text", "asr", "entities")}
    assert asr_labels(edited) == asr_labels(never_aligned)
    assert len(asr_labels(edited)) == len(edited["entities"])


def test_transfers_that_hold_are_kept():
    strict = arnlu.align([marked_row(GOLD, ASR)], min_score=1)[0]
    assert asr_labels(strict) == [("porto", "L1")]
    by_hand = marked_row(GOLD, ASR) | {"asr_entities": [entity(0, 3, "mode")]}
    assert asr_labels(by_hand) == [("fly", "mode")]


def test_the_gold_stream_has_no_asr_labels():
    assert labels_of(Row(arnlu.align([marked_row(GOLD, ASR)])[0], None, 1).reading("gold")).asr is None


@pytest.mark.parametrize("command", ["align", "wer", "noise", "score"])
def test_an_entity_that_quotes_other_words_is_refused(command, cli, refused, tmp_path):
    def file(start):
        entities = [{"text": "Malmö", **entity(start, start + 5, "city")}, {**entity(2, 4, "x"), "text": None}]
        row = {"entities": entities, "text": "🚆 to Malmö today", "asr": "to malmo", "prediction": {"entities": []}}
        return write_rows(tmp_path / "in.jsonl", [row])

    output = ["-o", tmp_path / "out"] if command in ("align", "noise") else []
    assert "entity 0 is 'Malmö', but its offsets point at 'almö '" in refused(command, file(6), *output)
    cli(command, file(5), *output)


def test_it_is_refused_from_python_too():
    with pytest.raises(arnlu.ArnluError, match="point at 'a'"):
        arnlu.align([{"text": "a b", "asr": "a b", "entities": [{**entity(0, 1, "x"), "text": "b"}]}])


def meaningful_row():
    row = marked_row("{uh} fly {two} from {Bergen} to {the big smoke} {now}", "fly to from burgen to the big smoke now")
    meanings = [{"value": "lost"}, {"value": 2}, {"role": "origin", "value": None}, {"value": 'L"ö', "role": 1}, {}]
    return row | {"entities": [label | meaning for label, meaning in zip(row["entities"], meanings, strict=True)]}


def meanings(entities):
    return {found["label"]: {key: found[key] for key in ("value", "role") if key in found} for found in entities}


@pytest.mark.parametrize("from_file", [False, True])
def test_transfer_keeps_value_and_role(from_file, tmp_path):
    rows = [meaningful_row(), marked_row(GOLD, ASR)]
    first, second = arnlu.align(write_rows(tmp_path / "in.jsonl", rows) if from_file else rows)
    kept = {"L1": {"value": 2}, "L2": {"role": "origin"}, "L3": {"value": 'L"ö', "role": 1}, "L4": {}}
    assert meanings(first["asr_entities"]) == kept
    assert meanings(second["asr_entities"]) == {"L0": {}, "L1": {}}


def test_value_and_role_survive_csv(tmp_path):
    rows = arnlu.align([meaningful_row()])
    arnlu.convert_file(write_rows(tmp_path / "in.jsonl", rows), tmp_path / "out.csv")
    assert arnlu.convert(tmp_path / "out.csv", "csv") == rows


@pytest.mark.parametrize(("value", "text"), [(2, "2"), (-2.5, "-2.5"), (False, "false"), (0, "0"), (" ", None)])
def test_both_streams_have_the_gold_value_and_role_even_if_they_were_added_after_transfer(value, text):
    row = arnlu.align([marked_row(GOLD, ASR)])[0]
    row["entities"][1] |= {"value": value, "role": "destination"}
    for marked in labels_of(Row(row, None, 1)):
        assert [(mention.value, mention.role) for mention in marked.mentions] == [(None, None), (text, "destination")]


@pytest.mark.parametrize("bad", [{"value": ["a"]}, {"value": {"from": 1}}, {"role": True}, {"role": 1.5}, {"role": []}])
def test_a_value_or_role_of_the_wrong_type_is_refused(bad, refused, tmp_path):
    row = {"text": "a b", "asr": "a b", "entities": [entity(0, 1, "x") | bad]}
    message = refused("align", write_rows(tmp_path / "in.jsonl", [row]), "-o", tmp_path / "out")
    assert f'line 1: "entities[0].{next(iter(bad))}" has the wrong type' in message
