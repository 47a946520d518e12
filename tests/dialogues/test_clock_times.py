"""A tracker reads the times that a recogniser wrote in one form."""

import pytest

from arnlu.records import read_rows
from arnlu.records.hypotheses import Hypotheses, Hypothesis, Word
from arnlu.tasks.dst.clock_times import with_clock_times
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.dst.task import DstTask
from arnlu.tasks.dst.turns import next_exchange


def texts_read(*texts):
    return [hypothesis.text for hypothesis in with_clock_times(Hypotheses(map(Hypothesis, texts)))]


@pytest.mark.parametrize(
    ("heard", "read"),
    [
        ("at 315 PM.", "at 3:15 pm."),
        ("at 1130a.m. please", "at 11:30 am please"),
        ("by 6.05pm", "by 6:05 pm"),
        ("by 6, 45, p.m", "by 6:45 pm"),
        ("after 009 am", "after 0:09 am"),
        ("after 12-20 A M", "after 12:20 am"),
        ("Nine forty-five pm or ten oh five am?", "9:45 pm or 10:05 am?"),
        ("for two 7.30 pm", "for two 7:30 pm"),
        ("for 4, 830 pm", "for 4, 8:30 pm"),
    ],
)
def test_a_time_is_written_with_a_colon(heard, read):
    assert texts_read(heard) == [read]


@pytest.mark.parametrize(
    "text",
    ["at 5 PM", "for 2, 10 pm", "at 17:45", "room 315", "315 amps", "for 120 a month", "at 399 am", "tr1230 am", ""],
)
def test_other_numbers_stay(text):
    assert texts_read(text) == [text]


def test_an_impossible_time_gives_way_to_a_possible_one():
    assert texts_read("at 399 am", "at three", "at 319 am", "at 380 am", "at 3 am") == ["at 3:19 am", "at 3 am"]
    assert texts_read("at 399 am", "at three") == ["at 399 am", "at three"]
    assert texts_read("at three", "at 319 am") == ["at three", "at 3:19 am"]


def test_words_keep_their_confidences():
    words = Word(0, 3, confidence=0.1), Word(4, 10, confidence=0.2), Word(11, 13), Word(14, 20, confidence=0.4)
    (read,) = with_clock_times(Hypotheses([Hypothesis("six thirty pm please", 0.5, words)]))
    spans = [(read.text[word.start : word.end], word.confidence) for word in read.words]
    assert spans == [("6:30 pm", 0.1), ("6:30 pm", 0.2), ("6:30 pm", None), ("please", 0.4)]


def test_two_ways_to_write_a_time_make_no_alternative():
    (row,) = read_rows([{"asr": "at 315 PM", "nbest": ["at 3.15pm"]}])
    exchange = next_exchange(None, row, DstSettings(reads="nbest", clock_times=True))
    assert (exchange.user, exchange.doubts) == ("at 3:15 pm", ())


@pytest.mark.parametrize(("value", "is_on"), [("15:15", True), ("315 pm", False)])
def test_it_is_on_only_where_the_labels_are_clock_times(value, is_on):
    rows = list(read_rows([{"text": "at 315 pm", "state": {"time": value}}]))
    assert DstTask.settings_for(rows, {"method": "default", "noise": 0}, ())["clock_times"] is is_on
