"""Published exports of bots and annotation tools through `convert`, and its speed on large generated ones.

Each expectation is read from the file in a way of its own.
"""

import json
import zipfile
from pathlib import Path

import generated_exports
import plain_exports
import pytest
from racing import race, run_python

import arnlu


@pytest.fixture
def tools(data):
    return data / "native" / "tools"


def phrases(row):
    return [(entity["label"], row["text"][entity["start"] : entity["end"]]) for entity in row["entities"]]


def json_lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


def test_dialogflow(tools):
    path = tools / "dialogflow/barista_432.zip"
    with zipfile.ZipFile(path) as archive:
        given = [one for name in archive.namelist() if "usersays" in name for one in json.loads(archive.read(name))]
    rows = arnlu.convert(path, "dialogflow")
    assert len(rows) == 449 and len(rows[0]["catalogue"]) == 6
    for row, phrase in zip(rows, given, strict=True):
        assert row["text"] == "".join(chunk["text"] for chunk in phrase["data"])
        assert phrases(row) == [(chunk["alias"], chunk["text"]) for chunk in phrase["data"] if "alias" in chunk]


def as_template(row):
    text = row["text"]
    for entity in reversed(row["entities"]):
        text = f"{text[: entity['start']]}{{{entity['label']}}}{text[entity['end'] :]}"
    return " ".join(text.split())


def test_luis(tools):
    """The app's examples mark nothing, but each was made from one of its patterns."""
    path = tools / "luis/barista.json"
    app = json.loads(path.read_text())
    patterns = {one["pattern"].replace("(a|an)", article) for one in app["patterns"] for article in ("a", "an")}
    rows = arnlu.convert(path, "luis")
    assert [row["text"] for row in rows if "group" not in row] == [one["text"] for one in app["utterances"]]
    assert len(rows) == 432 + 2 * 432 and set(map(as_template, rows)) == patterns


def test_lex(tools):
    path = tools / "lex/v2-ReminderBot.zip"
    with zipfile.ZipFile(path) as archive:
        intents = [json.loads(archive.read(name)) for name in archive.namelist() if name.endswith("/Intent.json")]
    given = {(one["name"], sample["utterance"]) for one in intents for sample in one["sampleUtterances"] or ()}
    restored = {(row["intent"], as_template(row)) for row in arnlu.convert(path, "lex")}
    assert restored == {(intent, " ".join(text.split())) for intent, text in given}


def test_clu(tools):
    path = tools / "clu/HomeAutomationDemo.json"
    for row, given in zip(
        arnlu.convert(path, "clu"), json.loads(path.read_text())["assets"]["utterances"], strict=True
    ):
        text = given["text"]
        labelled = [(one["category"], text[one["offset"] :][: one["length"]]) for one in given["entities"]]
        assert (row["text"], row["intent"]) == (text, given["intent"].replace("None", "out_of_scope"))
        assert sorted(phrase for phrase in phrases(row) if phrase[0].endswith("Location")) == sorted(labelled)


def test_doccano(tools):
    named, numbered, classes = (
        arnlu.convert(tools / f"doccano/{name}.jsonl", "doccano")
        for name in ("labeling_text_label", "labeling", "classification")
    )
    for row, other, given in zip(named, numbered, json_lines(tools / "doccano/labeling_text_label.jsonl"), strict=True):
        assert phrases(row) == [(label, given["text"][start:end]) for start, end, label in given["labels"]]
        assert [words for _, words in phrases(other)] == [words for _, words in phrases(row)]
    assert [row["intent"] for row in classes] == [15, 17, 17]


def test_prodigy(tools):
    path = tools / "prodigy/ner-fashion.jsonl"
    for row, given in zip(arnlu.convert(path, "prodigy"), json_lines(path), strict=True):
        tokens = given["tokens"]
        spans = [(tokens[one["token_start"]]["start"], tokens[one["token_end"]]["end"]) for one in given["spans"]]
        assert [(entity["start"], entity["end"]) for entity in row["entities"]] == spans


def test_label_studio(tools):
    (row,) = arnlu.convert(tools / "label-studio", "label-studio")
    assert row["text"].startswith("rawWork:") and row["intent"].startswith("Yes")


@pytest.mark.parametrize("format", generated_exports.WRITERS)
def test_speed(benchmark, report, tiny, tmp_path, format):
    count = 500 if tiny else 50_000
    generated_exports.write(format, count, source := tmp_path / "export")
    contenders = {
        "arnlu": lambda: run_python("-m", "arnlu", "convert", "--from", format, source, "-o", tmp_path / "ours"),
        "plain script": lambda: run_python(Path(plain_exports.__file__), format, source, tmp_path / "theirs"),
    }
    for name, usage in race(benchmark, contenders, rounds=1 if tiny else 3).items():
        report(f"arnlu convert --from {format}, {count:,} examples", name, usage.cpu_seconds, MB=round(usage.megabytes))
    ours, theirs = (json_lines(tmp_path / name) for name in ("ours", "theirs"))
    assert sorted((row["text"], phrases(row)) for row in ours) == sorted((row["text"], phrases(row)) for row in theirs)
