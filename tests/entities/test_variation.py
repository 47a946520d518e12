"""A small set of typed rows is varied in each epoch, and its labels stay true."""

import numpy as np
from helpers import marked_row

from arnlu.alignment.mentions import labels_of
from arnlu.records import Row
from arnlu.tasks.ner.settings import METHODS, NerSettings
from arnlu.tasks.ner.task import NerTask
from arnlu.tasks.ner.variation import vary_small_set


def typed(gold, **entity_fields):
    fields = marked_row(gold, None)
    for entity in fields["entities"]:
        entity |= {"text": fields["text"][entity["start"] : entity["end"]], **entity_fields}
    return Row(fields, None, 1)


def variants(row, *others):
    random = np.random.default_rng(0)
    return [vary_small_set([row, *others], random)[0] for _ in range(300)]


def texts(rows):
    return {row.fields["text"] for row in rows}


def phrases(row):
    text, mentions = labels_of(row).gold
    return [text[mention.start : mention.end] for mention in mentions]


def test_words_come_and_go_but_entities_and_negations_stay():
    rows = variants(typed("I don't want tea, not now, make it {black {coffee}} for me"))
    assert all(phrases(row) == ["black coffee", "coffee"] for row in rows)
    assert all("don't" in text and "not " in text for text in texts(rows))
    assert "I don't want tea, not now, black coffee for me" in texts(rows)
    assert any(text.startswith("no, ") for text in texts(rows)) and any(text.endswith("thanks") for text in texts(rows))


def test_a_word_that_the_rows_have_is_not_added():
    assert not any(text.startswith(("no,", "no no")) for text in texts(variants(typed("a {tea}"), typed("No!"))))


def test_the_words_that_show_a_role_stay():
    assert all("leave here for there" in text for text in texts(variants(typed("leave {here} for {there}", role="a"))))


def test_directions_change_places_with_their_entities():
    rows = variants(typed("move {it} out of my {big bag} to {Oslo} now", role="a"))
    assert any("move it to Oslo out of my big bag now" in text for text in texts(rows))
    for row in rows:
        labelled = dict(zip(phrases(row), (entity["label"] for entity in row.fields["entities"]), strict=True))
        assert labelled == {"it": "L0", "big bag": "L1", "Oslo": "L2"}


def test_a_correction_is_said_in_other_ways():
    rows = variants(typed("a tea, sorry, {coffee} for {me}"))
    assert "a tea, no wait coffee for me" in texts(rows) and all(phrases(row) == ["coffee", "me"] for row in rows)


def test_digit_strings_are_drawn_anew_and_lose_their_value():
    rows = variants(typed("room 7781 has {AB-5531} {1999} {2500} {12}", value="kept", role="a"))
    codes = {phrases(row)[0] for row in rows}
    assert len(codes) > 100 and all(len(code) == 7 and code.startswith("AB-") for code in codes)
    for row in rows:
        assert "room 7781" in row.fields["text"] and phrases(row)[1:] == ["1999", "2500", "12"]
        assert ("value" in row.fields["entities"][0]) == (phrases(row)[0] == "AB-5531")


def test_other_rows_and_other_languages_are_left_alone():
    for row in Row(marked_row("play {jazz}", "play jars"), None, 1), typed("stop it"), typed("spiele etwas {Musik}"):
        assert texts(variants(row)) == texts([row])


def test_large_sets_and_the_papers_methods_are_left_alone():
    rows, random = [typed("play some {jazz}")] * 2001, np.random.default_rng(0)
    default, paper = (NerSettings(**METHODS[method]) for method in ("default", "paper"))
    assert NerTask.varied(rows, default, random) is rows
    assert (
        len(texts(NerTask.varied(rows[:50], paper, random)))
        == 1
        < len(texts(NerTask.varied(rows[:50], default, random)))
    )
