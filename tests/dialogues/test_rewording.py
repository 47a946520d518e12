import random

import pytest

from arnlu.records import read_rows
from arnlu.tasks.dst.rewording import reword


def reworded(**fields):
    plain = {"text": "what is the time of the next train please " * 5, "state": {}}
    return reword(list(read_rows([{"state": {}, **fields}, plain])), 1, random.Random(0))[0].fields


@pytest.mark.parametrize(
    ("text", "state", "expected"),
    [
        ("I do not mind, for 2 nights.", {"stay": "2"}, "I don't mind, for two nights."),
        ("i'm alone, so one please", {"people": "1"}, "i am alone, so 1 please"),
        ("at 5:10, or 4.5, on 3/4, in cb2", {}, "at 5:10, or 4.5, on 3/4, in cb2"),
        ("the four seasons for four", {"name": "four seasons"}, "the four seasons for 4"),
        ("guest houses by john s", {"type": "guesthouse"}, "guesthouses by john's"),
    ],
)
def test_the_words_change_and_the_state_does_not(text, state, expected):
    assert reworded(text=text, state=state) == {"text": expected, "state": state}


def test_real_pairs_and_other_languages_stay():
    assert reworded(text="for 2", asr="for to")["text"] == "for 2"
    rows = list(read_rows([{"text": "bitte einen tisch für 2 personen reservieren", "state": {}}]))
    assert reword(rows, 1, random.Random(0)) == rows


def test_a_usual_value_is_respaced_even_where_it_is_not_the_label():
    rows = [{"text": "what is the name of the guest house", "state": state} for state in ({"type": "guesthouse"}, {})]
    texts = {row.fields["text"] for row in reword(list(read_rows(rows)), 1, random.Random(0))}
    assert texts == {"what's the name of the guesthouse"}
