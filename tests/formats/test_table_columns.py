"""Which column is which field, what a blank cell means, and the round trip through CSV."""

import csv

import pytest
from helpers import phrases, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import arnlu


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,topic\nwhat time,clock\nwrite to Bo,text\nring Bo,call\n", "no header with a column named"),
        ("question;topic\n\nlouder;audio\nring Bo;call\n", "no header with a column named"),
        ("Reference,Body\nINV 12,where is my parcel\n", 'not clear that the column "Reference"'),
        ("gold,words\npositive,very good\n", 'not clear that the column "gold"'),
        ("utt,words,hyp\nspk1_001,ring Bo,ring bow\n", 'not clear that the column "utt"'),
    ],
)
def test_an_unclear_text_column_is_refused_until_it_is_named(saved, content, message):
    path = saved("a.csv", content)
    with pytest.raises(arnlu.ArnluError, match=message):
        arnlu.convert(path, "csv")
    header = next(title for title in ("question", "Body", "words") if title in content)
    assert all(
        " " in row["text"] or row["text"] == "louder" for row in arnlu.convert(path, "csv", columns={"text": header})
    )


def test_a_row_that_looks_like_a_header_stays_a_row(saved):
    rows = arnlu.convert(saved("a.csv", "sentence,topic\naudio,text\n"), "csv")
    assert rows == [{"text": "audio", "topic": "text"}]


def test_the_columns_that_were_chosen_are_printed(saved, cli):
    path = saved("a.csv", "Calls\nReference,Hyp,Class,note\nring Bo,ring bow,call,x\n")
    summary = cli("convert", "--from", "csv", path, "-o", "-").stderr
    assert '"Reference" as text, "Hyp" as asr, "Class" as intent' in summary
    assert "1 lines above the header" in summary


@pytest.mark.parametrize(
    "note", ["[unintelligible : 01:02]", "[Crosstalk:00:15]", "[Speaker 2 : Ann]", "[laughs 00:01:09]", "[see: ]"]
)
def test_a_transcribers_note_is_no_entity(saved, note):
    first, second = arnlu.convert(saved("a.csv", f"text\n{note} hello\nto [city : Oslo]\n"), "csv")
    assert (first, phrases(second)) == ({"text": f"{note} hello", "entities": []}, [("city", "Oslo")])


def test_only_a_spaced_colon_shows_that_a_table_has_markup(saved):
    assert arnlu.convert(saved("a.csv", "text\n[noise: cough] hi\n"), "csv") == [{"text": "[noise: cough] hi"}]
    rows = arnlu.convert(saved("b.csv", "text\nto [city:Rome]\n" + "hi\n" * 2000 + "to [city : Oslo]\n"), "csv")
    assert (phrases(rows[0]), rows[1]["entities"]) == ([("city", "Rome")], [])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("text,asr,agent\na, ,\nb,,\n", [{"text": "a"}, {"text": "b"}]),
        ("audio,text\na.wav,\n", [{"audio": "a.wav"}]),
        ("text,asr\na,\nb,be\n", [{"text": "a", "asr": ""}, {"text": "b", "asr": "be"}]),
        ("text,asr\n,a\nb,be\n", [{"asr": "a"}, {"text": "b", "asr": "be"}]),
        ("text,asr,asr_error\na,,cut\nb,be,\n", [{"text": "a", "asr_error": "cut"}, {"text": "b", "asr": "be"}]),
        ("text,turn\na,2.0\nb,3.00E+00\n", [{"text": "a", "turn": 2}, {"text": "b", "turn": 3}]),
    ],
)
def test_blank_cells_and_numbers(saved, content, expected):
    assert arnlu.convert(saved("a.csv", content), "csv") == expected


def test_one_late_value_shows_that_a_column_is_in_use(saved):
    rows = arnlu.convert(saved("a.csv", "text,asr\n" + "a,\n" * 2000 + "b,be\n"), "csv")
    assert (len(rows), rows[0]) == (2001, {"text": "a", "asr": ""})


def round_trip(rows, folder):
    arnlu.convert_file(write_rows(folder / "in.jsonl", rows), folder / "out.csv")
    return arnlu.convert(folder / "out.csv", "csv")


def test_every_field_of_a_record_survives_csv(tmp_path):
    entity = {"start": 4, "end": 7, "label": "city", "value": "Oslo", "role": "to"}
    full = {
        "id": 7,
        "text": " to Osl",
        "entities": [entity],
        "asr": "to us",
        "nbest": ["", "to us"],
        "asr_scores": [0.5, 0.25, 0.25],
        "asr_words": [{"start": 0, "end": 2, "time": [0.1, 0.3]}],
        "vocabulary": ["Oslo"],
        "corrections": [{"start": 3, "end": 5, "heard": "as", "score": 0.5}],
        "audio": {"path": "/a.wav", "start": 1.5},
        "turn": 0,
        "state": {},
        "prediction": {"intent": "go", "understood": False},
    }
    rows = [full, {"text": "no asr"}, {"text": "nothing heard", "asr": ""}, {"asr": "no text", "tags": "mine"}]
    assert round_trip(rows, tmp_path) == rows


CELLS = st.text(" a'=-\",\n\r\t[]{:é\ufeff", max_size=6) | st.just("[a : b]")
VALUES = CELLS | st.integers(-9, 9) | st.none() | st.booleans() | st.lists(CELLS, max_size=2)
OTHER_FIELDS = ("id", "intent", "label", "agent", "turn", "state", "tokens", "audio", "=x")


@settings(max_examples=100)
@given(
    st.lists(
        st.fixed_dictionaries({"text": CELLS}, optional={"asr": CELLS, **dict.fromkeys(OTHER_FIELDS, VALUES)}),
        min_size=1,
        max_size=3,
    )
)
def test_any_rows_survive_csv(tmp_path, rows):
    assert round_trip(rows, tmp_path) == rows


def test_an_exported_table_can_be_labelled_in_a_spreadsheet(tmp_path):
    round_trip([{"text": "to Oslo"}, {"text": "hi", "asr": "high"}], tmp_path)
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().replace("Oslo", "[city : Oslo]").splitlines())
    with (tmp_path / "out.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([[*header, "Label"], *([*row, "x"] for row in rows)])
    first, second = arnlu.convert(tmp_path / "out.csv", "csv")
    assert (phrases(first), first["intent"], "asr" in first, second["asr"]) == ([("city", "Oslo")], "x", False, "high")
