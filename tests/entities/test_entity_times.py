"""Transferred and predicted entities say when they were spoken, wherever a row has timed words."""

import re

import pyarrow as pa
import pytest
from helpers import marked_row, read_rows, slot_rows, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from speech.sounds import ToneRecogniser, record

import arnlu
from arnlu.records.hypotheses import Hypothesis, Word
from arnlu.records.times import with_times


def timed(row):
    """Word number n lasts from n to n + 0.5."""
    spans = (word.span() for word in re.finditer(r"\S+", row["asr"]))
    words = [{"start": start, "end": end, "time": [n, n + 0.5]} for n, (start, end) in enumerate(spans)]
    return row | {"asr_words": words}


def test_a_transferred_entity_lasts_as_long_as_its_words(cli, tmp_path):
    row = timed(marked_row("señor {Oleg} sent {$33}", "señor oh leg sent thirty three dollars"))
    untimed = {name: value for name, value in row.items() if name != "asr_words"}
    cli("align", write_rows(tmp_path / "in", [row, untimed, row | {"asr_words": None}]), "-o", tmp_path / "out")
    first, *others = read_rows(tmp_path / "out")
    assert [entity["time"] for entity in first["asr_entities"]] == [[1, 2.5], [4, 6.5]]
    assert not any("time" in entity for other in others for entity in other["asr_entities"])
    assert arnlu.align([row]) == [first]
    assert arnlu.batched.Align()(pa.Table.from_pylist([row]))["asr_entities"].to_pylist() == [first["asr_entities"]]


SECONDS = st.integers(-5, 5) | st.sampled_from([1e-7, 0.25, -0.5, 12.125, 3e20])
WORDS = st.builds(
    lambda start, length, time: Word(start, min(start + length, 13), time),
    st.integers(0, 12),
    st.integers(1, 8),
    st.none() | st.tuples(SECONDS, SECONDS),
)


@settings(max_examples=100)
@given(st.lists(WORDS, max_size=6))
def test_the_core_and_python_agree_on_words_in_any_order(words):
    row = marked_row("{one} {two} {three}", "one two three")
    plain = arnlu.align([row])[0]["asr_entities"]
    row["asr_words"] = [{"start": word.start, "end": word.end, "time": word.time} for word in words]
    assert arnlu.align([row])[0]["asr_entities"] == with_times(plain, words)


@pytest.mark.parametrize(
    ("word", "message"),
    [({"start": 0, "end": 9}, 'lies outside "asr"'), ({"start": 0, "end": 1, "time": [1]}, "asr_words[0].time")],
)
def test_align_explains_a_bad_word(refused, tmp_path, word, message):
    rows = write_rows(tmp_path / "in", [marked_row("{a}", "a") | {"asr_words": [word]}])
    assert message in refused("align", rows, "-o", "-")


def test_a_corrected_entity_takes_the_time_of_its_new_words():
    row = timed({"asr": "please call mirah holt now", "vocabulary": ["Mira Holt"]})
    row["asr_entities"] = [{"start": 18, "end": 22, "label": "name", "time": [3, 3.5]}]
    (corrected,) = arnlu.correct([row])
    assert corrected["asr"] == "please call Mira Holt now"
    assert corrected["asr_entities"] == [{"start": 12, "end": 21, "label": "name", "time": [2, 3.5]}]


@pytest.fixture(scope="module")
def finder(tmp_path_factory, tiny_encoder):
    options = {"learning_rate": 5e-3, "batch_size": 16, "noise": 0}
    folder = tmp_path_factory.mktemp("finder")
    return arnlu.train(slot_rows(96), folder, task="ner", encoder=tiny_encoder, epochs=12, settings=options)


ROW = {"asr": "play radio song for me"}


def test_a_predicted_entity_gets_its_time(finder):
    with_words, without = (row["prediction"]["entities"] for row in finder.predict([timed(ROW), ROW]))
    assert [(entity["text"], entity["time"]) for entity in with_words] == [("radio song", [1, 2.5])]
    assert "time" not in without[0]
    table = arnlu.batched.Predict(finder.folder)(pa.Table.from_pylist([timed(ROW)]))
    assert table["prediction"].to_pylist()[0]["entities"][0]["time"] == [1, 2.5]


def test_a_cascade_times_its_words_on_request(finder, tone_plugin, monkeypatch, cli, refused, tmp_path):
    def time_words(recogniser):
        words = tuple(Word(**word) for word in timed(ROW)["asr_words"])
        recogniser.transcribe = lambda clips: [[Hypothesis(ROW["asr"], None, words)] for _ in clips]

    monkeypatch.setattr(ToneRecogniser, "time_words", time_words, raising=False)
    rows = write_rows(tmp_path / "in", [{"audio": record(tmp_path / "a.wav", "one")}])
    cli("predict", finder.folder, rows, "-o", tmp_path / "out", "--asr", "tones", "--words")
    assert read_rows(tmp_path / "out")[0]["prediction"]["entities"][0]["time"] == [1, 2.5]
    assert "Add --asr" in refused("predict", finder.folder, rows, "-o", "-", "--words")
