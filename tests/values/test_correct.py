import copy
import doctest
import json
import pickle
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from helpers import read_rows, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import arnlu
from arnlu.records import MADE_FROM_ASR, Row
from arnlu.values import correction
from arnlu.values.edits import EditedText, Replacement

GLOSSARY = ["Moorpark", "Albuquerque", "Apple", "widget", "Q3 results", "7-Eleven", "ibuprofen", "Anna", "Hannah"]


def mended(asr, vocabulary=GLOSSARY, **options):
    return arnlu.correct([{"asr": asr}], vocabulary=vocabulary, **options)[0]["asr"]


@pytest.mark.parametrize(
    ("heard", "meant"),
    [
        ("Drive to more park, please.", "Drive to Moorpark, please."),
        ("albuquerky's airport", "Albuquerque's airport"),
        ("meet at the seven eleven", "meet at the 7-Eleven"),
        ("Ibuprofin helps. 😀 Take ibu profin.", "Ibuprofen helps. 😀 Take ibuprofen."),
    ],
)
def test_misheard_entries_are_mended(heard, meant):
    assert mended(heard) == meant
    assert mended(meant) == meant


@pytest.mark.parametrize(
    "asr",
    [
        "an apple a day",
        "we sold more widgets",
        "the Q2 results are in",
        "Anna met Hannah",
        "and a man will park more often, if he is able",
        "",
    ],
)
def test_words_that_were_rightly_heard_are_left_alone(asr):
    assert arnlu.correct([{"asr": asr}], vocabulary=GLOSSARY) == [{"asr": asr}]


def test_a_common_word_is_not_taken_for_a_name_that_sounds_the_same():
    names = ["Wright", "Cher", "Mark", "Reid", "Knight", "Ware", "Mundy"]
    asr = "that is right we share the work in march and read at night where we can on monday"
    assert arnlu.correct([{"asr": asr, "vocabulary": names}], vocabulary=names)[0]["asr"] == asr
    assert mended("it leads to bad weather", ["Leeds", "Wether"]) == "it leads to bad weather"
    assert mended("reden wir über alles", ["Uber"], language="de") == "reden wir über alles"


def test_a_synonym_is_written_and_not_its_value():
    glossary = [{"value": "acetaminophen", "synonyms": ["paracetamol"]}]
    assert mended("take para setamol", glossary) == "take paracetamol"


@pytest.mark.parametrize(
    ("language", "entry", "heard", "meant"),
    [
        ("de", "Mönchengladbach", "ich fahre nach mönchen glattbach", "ich fahre nach Mönchengladbach"),
        ("ru", "Новосибирск", "билет в нова сибирск на завтра", "билет в Новосибирск на завтра"),
        ("zh", "上海虹桥火车站", "导航到上海红桥火车站吧", "导航到上海虹桥火车站吧"),
    ],
)
def test_other_languages(language, entry, heard, meant):
    assert mended(heard, [entry], language=language) == meant


def test_a_rows_vocabulary_is_its_own_and_adds_to_the_glossary():
    asr = "call vladimeer in albuquerky"
    rows = [{"asr": asr, "vocabulary": ["Vladimir"]}, {"asr": asr}, {"asr": asr, "vocabulary": []}]
    assert [row["asr"] for row in arnlu.correct(rows, vocabulary=GLOSSARY)] == [
        "call Vladimir in Albuquerque",
        "call vladimeer in Albuquerque",
        "call vladimeer in Albuquerque",
    ]


def test_another_hypothesis_is_evidence():
    row = {"asr": "play some all quirky songs", "vocabulary": ["Albuquerque"]}
    assert arnlu.correct([row]) == [row]
    (result,) = arnlu.correct([row | {"nbest": ["", "play some albuquerky songs"], "asr_scores": [0.5, 0.2, 0.1]}])
    assert result["asr"] == "play some Albuquerque songs"
    assert (result["nbest"], result["asr_scores"]) == (["", "play some Albuquerque songs"], [0.5, 0.2, 0.1])


def test_gold_text_is_never_read():
    (row,) = arnlu.correct([{"asr": "to more park", "text": 7, "entities": "none"}], vocabulary=GLOSSARY)
    assert (row["asr"], row["text"], row["entities"]) == ("to Moorpark", 7, "none")


def timed_row():
    spans = [(0, 2), (3, 7), (8, 12), (13, 18)]
    return {
        "asr": "to more park today",
        "asr_words": [
            {"start": start, "end": end, "time": [at, at + 0.5], "confidence": 0.9, "speaker": "A"}
            for at, (start, end) in enumerate(spans)
        ],
        "asr_entities": [
            {"start": 8, "end": 12, "label": "city", "text": "park", "score": 0.8},
            {"start": 13, "end": 18, "label": "day", "score": 1.0},
        ],
        "dropped": [],
        "corrections": [{"start": 13, "end": 18, "heard": "to day", "score": 0.7}],
        "prediction": {"intent": "go"},
    }


def test_every_field_made_from_the_old_text_is_updated_or_removed():
    row = timed_row()
    before = copy.deepcopy(row)
    (result,) = arnlu.correct([row], vocabulary=GLOSSARY)
    assert row == before
    assert 0.11 <= result["corrections"][0].pop("score") <= 1
    assert result == {
        "asr": "to Moorpark today",
        "asr_words": [
            {"start": 0, "end": 2, "time": [0, 0.5], "confidence": 0.9, "speaker": "A"},
            {"start": 3, "end": 11, "time": [1, 2.5], "speaker": "A"},
            {"start": 12, "end": 17, "time": [3, 3.5], "confidence": 0.9, "speaker": "A"},
        ],
        "asr_entities": [
            {"start": 3, "end": 11, "label": "city", "text": "Moorpark", "time": [1, 2.5]},
            {"start": 12, "end": 17, "label": "day", "score": 1.0, "time": [3, 3.5]},
        ],
        "dropped": [],
        "corrections": [
            {"start": 3, "end": 11, "heard": "more park"},
            {"start": 12, "end": 17, "heard": "to day", "score": 0.7},
        ],
    }
    assert len(Row(result, None, 1).hypotheses()[0].words) == 3


def test_labels_are_left_to_label_transfer_if_one_was_dropped():
    (result,) = arnlu.correct([timed_row() | {"dropped": [{"source": 0}]}], vocabulary=GLOSSARY)
    assert result.keys() & set(MADE_FROM_ASR) == {"asr_words", "corrections"}


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.text("ab ", max_size=3), st.text("cd", min_size=1, max_size=3), st.integers(1, 4))))
def test_edits_carry_every_character(parts):
    old, expected, replacements = "", "", []
    for kept, heard, length in parts:
        old += kept
        replacements.append(Replacement(len(old), len(old) + len(heard), "X" * length, 1.0))
        old += heard
        expected += kept + "X" * length
    edited = EditedText(old, replacements)
    assert edited.new == expected
    for at, character in enumerate(old):
        start, end, is_edited = edited.carry(at, at + 1)
        assert is_edited == (character in "cd")
        assert set(edited.new[start:end]) == {"X" if is_edited else character}


@pytest.fixture
def glossary(tmp_path):
    (tmp_path / "glossary.txt").write_text("\n".join(GLOSSARY))
    return tmp_path / "glossary.txt"


def test_the_command_keeps_the_bytes_of_rows_that_need_nothing(cli, glossary):
    untouched = '{ "asr" : "hello", "n": 1.10, "prediction": {} }\n{"asr_error": "no audio"}\n'
    result = cli("correct", "-", "-o", "-", "--vocabulary", glossary, stdin=untouched + '{"asr":"more park","n":1.10}')
    assert result.stdout.startswith(untouched + '{"asr":"Moorpark","n":1.10,"corrections":[')
    assert "Made 1 corrections, in 1 of 3 rows." in result.stderr


def test_the_command_says_when_it_had_nothing_to_look_for(cli):
    assert "Give a glossary with --vocabulary" in cli("correct", "-", "-o", "-", stdin='{"asr":"hello"}').stderr


def test_threads_many_files_and_a_cluster_give_the_same_rows(tmp_path, glossary, monkeypatch):
    class PicklingCluster:
        def map(self, work, items, wants_gpu):
            return (pickle.loads(pickle.dumps(work))(item) for item in items)

    rows = [{"id": n, "asr": f"{n} to more park" if n % 3 else "ask vladimeer"} for n in range(90)]
    rows[::2] = [row | {"vocabulary": ["Vladimir"]} for row in rows[::2]]
    (tmp_path / "in").mkdir()
    for name, part in ("a", rows[:50]), ("b", []), ("c", rows[50:]):
        write_rows(tmp_path / "in" / f"{name}.jsonl", part)
    monkeypatch.setattr(correction, "_BATCH_BYTES", 200)
    expected = arnlu.correct(rows, vocabulary=GLOSSARY, threads=1)
    assert arnlu.correct_file(tmp_path / "in", tmp_path / "threads", vocabulary=glossary, threads=3).corrections == 75
    monkeypatch.setattr(correction, "connected", lambda address: nullcontext(PicklingCluster()))
    arnlu.correct_file(tmp_path / "in", tmp_path / "cluster", vocabulary=glossary, ray="auto")
    for folder in "threads", "cluster":
        assert [row for name in "abc" for row in read_rows(tmp_path / folder / f"{name}.jsonl")] == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "hello"}, 'no "asr" field'),
        ({"asr": "a", "vocabulary": "Leeds"}, '"vocabulary" has the wrong type'),
        ({"asr": "a", "nbest": [1]}, '"nbest[0]" has the wrong type'),
        ({"asr": "a", "vocabulary": ["x" * 300]}, "the limit is 256"),
        ({"asr": "a" * 1_000_001}, "the limit is 1,000,000"),
        ({"asr": "more park", "asr_words": [{"start": 0, "end": 99}]}, '"asr_words" lies outside'),
        ({"asr": "more park", "asr_entities": [{"start": 0}]}, 'no "end" field'),
    ],
)
def test_a_bad_row_is_named_and_the_old_file_kept(row, message, refused, tmp_path, glossary):
    path = write_rows(tmp_path / "rows.jsonl", [{"asr": "more park"}, row])
    before = path.read_bytes()
    error = refused("correct", path, "-o", path, "--vocabulary", glossary)
    assert "rows.jsonl, line 2: " in error
    assert message in error
    assert path.read_bytes() == before


def test_correcting_imports_neither_torch_nor_numpy(glossary):
    code = (
        "import sys, json, arnlu; "
        f"arnlu.correct([{{'asr': 'more park'}}], vocabulary={str(glossary)!r}); print(json.dumps(list(sys.modules)))"
    )
    modules = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert {"torch", "numpy"}.isdisjoint(modules)


def test_the_documented_examples_hold():
    page = Path(__file__).parents[2] / "docs" / "values.md"
    results = [doctest.testfile(str(page), module_relative=False)]
    results += [doctest.testmod(sys.modules[f"arnlu.values.{name}"]) for name in ("catalogue", "channel", "correction")]
    assert all(result.attempted and not result.failed for result in results)
