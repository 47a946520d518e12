import pytest
from helpers import marked_row, transferred
from hypothesis import given
from hypothesis import strategies as st
from naive import edit_distance

import arnlu


@pytest.mark.parametrize(
    ("gold", "asr", "expected"),
    [
        ("the {EBRD} said", "the IBID said", "IBID"),  # both of the paper's examples sit on the bound
        ("ask {Oleg} now", "ask Eg now", "Eg"),
        ("ask {Oleg} now", "ask g now", None),
        ("up {33} points", "up thirty three points", None),
        ("see {New York}.", "Uh, see  new-york!", "new-york"),
        ("open {Facebook} now", "open face book now", "face book"),
        ("open {Facebook} now", "open facebok uh now", "facebok"),
    ],
)
def test_examples(gold, asr, expected):
    assert transferred(gold, asr, rule="paper") == [expected]


@given(st.text("abc", min_size=1, max_size=9), st.text("abc", min_size=1, max_size=9))
def test_a_word_is_kept_exactly_when_the_naive_distance_is_at_most_half(entity, heard):
    (row,) = arnlu.align([marked_row(f"xx {{{entity}}} yy", f"xx {heard} yy")], rule="paper")
    distance = edit_distance(entity, heard)
    expected = [pytest.approx(1 - distance / len(entity), abs=1e-3)] if 2 * distance <= len(entity) else []
    assert [span["score"] for span in row["asr_entities"]] == expected
