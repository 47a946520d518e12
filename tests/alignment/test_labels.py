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
