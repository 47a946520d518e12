"""doccano, Prodigy and Label Studio exports become one row for each item that was labelled."""

import csv
import io
import json
from random import Random

import pytest
from exports import converted, json_lines, marked, zipped

import arnlu
from arnlu.formats.offsets import Offsets

TEXT = "🙂🙂 fly to Oslo now"  # "Oslo" is 10 to 14 in code points, and 12 to 16 in UTF-16
OSLO = [("city", "Oslo")]


def test_utf16_offsets_agree_with_the_codec():
    random = Random(0)
    for _ in range(300):
        text = "".join(random.choices("a é中🙂𠀀\r\n", k=12))
        start, end = sorted(random.sample(range(13), 2))
        units = [len(text[:index].encode("utf-16-le")) // 2 for index in (start, end)]
        assert Offsets(text, utf16=True, is_certain=True).span(*units) == (start, end)


@pytest.mark.parametrize(
    "example",
    [
        {"text": TEXT, "label": [[12, 16, "city"]], "Comments": []},
        {"data": TEXT, "label": [[12, 16, "city"]]},
        {"text": TEXT, "labels": [[12, 16, "city"]], "meta": {}, "annotation_approver": None},
        {"text": TEXT, "entities": [{"id": 1, "label": "city", "start_offset": 12, "end_offset": 16}], "relations": []},
        {"text": TEXT, "annotations": [{"label": "city", "start_offset": 12, "end_offset": 16, "user": 1}]},
        {"text": TEXT, "label": [[10, 14, "city"]]},  # imported from Python, and never touched
    ],
)
def test_doccanos_shapes_of_spans(saved, example):
    (row,) = arnlu.convert(saved("all.jsonl", json_lines({"id": 1, **example})), "doccano")
    assert row == {"id": 1, "text": TEXT, "entities": [{"start": 10, "end": 14, "label": "city"}]}


def test_a_line_end_that_the_browser_counted_once(saved):
    example = {"text": "hello\r\nthere\r\nto Oslo now", "label": [[15, 19, "city"]]}
    assert marked(arnlu.convert(saved("all.jsonl", json_lines(example)), "doccano")[0]) == OSLO


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "all.jsonl",
            json_lines(
                {"text": "hi", "label": ["greet"]}, {"text": "eh", "label": []}, {"text": "x", "label": ["b", "a"]}
            ),
        ),
        (
            "all.json",
            [{"text": "hi", "label": "greet"}, {"text": "eh", "label": []}, {"text": "x", "label": ["b", "a"]}],
        ),
        ("all.csv", "id,text,label,Comments\n1,hi,greet,\n2,eh,,\n3,x,a#b,\n"),
        ("all.csv", "id,data,label\n1,hi,greet \n2,eh,\n3,x,a#b\n"),
        ("all.csv", "id,text,label,Comments\n1,hi,greet,[]\n2,eh,,[]\n3,x,a#b,[]\n"),
        ("all.csv", "annotation_approver,id,label,text,user\n,1,greet,hi,1\n,2,,eh,\n,3,a,x,1\n,3,b,x,1\n"),
        ("all.txt", "__label__greet hi \n eh \n__label__a __label__b x __comment__odd\n"),
    ],
)
def test_doccanos_classes_are_intents(saved, name, content):
    rows, summary = converted(saved("export.zip", zipped({name: content})), "doccano")
    assert [(row["text"], row["intent"]) for row in rows] == [("hi", "greet"), ("x", "a+b")]
    assert rows[0].keys() <= {"id", "text", "intent"} and "1 items that nobody has labelled" in summary


def test_doccanos_annotators_vote_and_an_untouched_example_is_no_vote(saved):
    def file(*labels):
        return json_lines(
            *(
                {"id": index, "text": "to Oslo", "cats": cats, "entities": spans}
                for index, (cats, spans) in enumerate(labels)
            )
        )

    city, untouched = [[3, 7, "city"]], ([], [])
    files = {
        "ann.jsonl": file((["go"], city), untouched, (["go"], [])),
        "bo.jsonl": file((["go"], city), (["ask"], city), untouched),
        "cy.jsonl": file((["stay"], [[0, 7, "city"]]), untouched, untouched),
        "idle.jsonl": "",
    }
    rows, summary = converted(saved("export.zip", zipped(files)), "doccano")
    assert [(row["intent"], marked(row)) for row in rows] == [("go", OSLO), ("ask", OSLO), ("go", [])]
    assert "1 of those have answers that differ" in summary


def test_doccanos_transcripts(saved):
    clip = saved("clips/a.wav", b"")
    path = saved("all.jsonl", json_lines({"id": 1, "filename": "a.wav", "label": ["call Bo"]}))
    assert arnlu.convert(path, "doccano", audio_folder=clip.parent) == [
        {"id": 1, "audio": str(clip), "text": "call Bo"}
    ]


def task(text, view, answer="accept", **more):
    return {"text": text, "_input_hash": len(text), "_task_hash": 1, "_view_id": view, "answer": answer, **more}


def span(start, end, label="city", **more):
    return {"start": start, "end": end, "label": label, **more}


@pytest.fixture
def prodigy(saved):
    return lambda *tasks: converted(saved("db.jsonl", json_lines(*tasks)), "prodigy")


def test_prodigy_keeps_only_accepted_answers(prodigy):
    rows, summary = prodigy(
        task(TEXT, "ner_manual", spans=[span(10, 14)], tokens=[], meta={"call": 7}),
        task("none", "ner_manual"),
        task("bad", "ner_manual", "reject", spans=[span(0, 3)]),
        task("skipped", "ner_manual", "ignore"),
    )
    assert list(map(marked, rows)) == [OSLO, []] and set(rows[0]) == {"text", "meta", "entities"}
    assert "1 rejected" in summary and "1 ignored" in summary


def test_prodigys_passes_over_one_text_add_up(prodigy):
    (row,), _ = prodigy(
        task("Bo to Oslo", "ner", spans=[span(0, 2, "name")]),
        task("Bo to Oslo", "ner", "reject", spans=[span(3, 5)]),
        task("Bo to Oslo", "ner", spans=[span(6, 10)]),
        task("Bo to Oslo", "classification", "reject", label="stay"),
        task("Bo to Oslo", "classification", label="go", spans=[span(3, 5, "hint")]),
    )
    assert (row["intent"], marked(row)) == ("go", [("name", "Bo"), *OSLO])


def test_prodigys_annotators_vote_unless_there_is_a_review(prodigy):
    votes = [task("hi", "choice", accept=[name], _annotator_id=who) for who, name in zip("xyz", "aab", strict=True)]
    assert prodigy(*votes)[0] == [{"text": "hi", "intent": "a"}]
    rows, summary = prodigy(votes[0], votes[0] | {"accept": ["c"]})
    assert rows[0]["intent"] == "c" and "1 classes that the same annotator replaced" in summary
    review = task("hi", "review", accept=["b"], view_id="choice", versions=votes, _annotator_id="w")
    assert prodigy(review, *votes)[0] == [{"text": "hi", "intent": "b"}]


def test_prodigys_transcripts(prodigy):
    rows, _ = prodigy(task("clip", "blocks", audio="data:audio/wav;base64,AA", path="/c/clip.wav", transcript="yes"))
    assert rows == [{"audio": "/c/clip.wav", "text": "yes"}]


def result(kind, name="label", id=None, **value):
    return {"type": kind, "from_name": name, "to_name": "text", "id": id, "value": value}


def words(start, end, text="Oslo"):
    return result("labels", start=start, end=end, text=text, labels=["city"])


def choice(name, control="intent", **more):
    return result("choices", control, choices=[name], **more)


def answer(*results, **more):
    return {"result": results, **more}


@pytest.fixture
def studio(saved):
    def convert(data, *annotations, predictions=(), **options):
        tasks = [{"id": 1, "data": data, "annotations": annotations, "predictions": predictions}]
        return converted(saved("project.json", tasks), "label-studio", **options)

    return convert


def as_table(row, delimiter):
    writer = csv.DictWriter(buffer := io.StringIO(), sorted(row), delimiter=delimiter)
    writer.writeheader()
    writer.writerow({name: json.dumps(cell) if isinstance(cell, list) else cell for name, cell in row.items()})
    return buffer.getvalue()


FULL = {"id": 1, "data": {"said": TEXT}, "annotations": [answer(words(10, 14), choice("go"))]}
FLAT = {"said": TEXT, "id": 1, "ner": [words(10, 14)["value"]], "intent": "go", "annotator": 1, "annotation_id": 5}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", [FULL]),
        ("a.json", json.dumps(FULL, indent=2)),
        ("a.json", [{"id": 1, "data": {"said": TEXT}, "completions": [answer(words(12, 16), choice("go"))]}]),
        ("5", {"id": 5, **FULL["annotations"][0], "task": {"id": 1, "data": {"said": TEXT}}}),
        ("a.json", [FLAT, FLAT | {"annotator": 2}]),
        ("a.json", [{name.replace("intent", "wish"): value for name, value in FLAT.items()}]),
        ("a.csv", as_table(FLAT, ",")),
        ("a.tsv", as_table(FLAT, "\t")),
    ],
    ids=["JSON", "one task", "old, in UTF-16", "storage", "JSON-MIN", "another name", "CSV", "TSV"],
)
def test_label_studios_shapes(saved, name, content):
    (row,) = arnlu.convert(saved(name, content), "label-studio")
    assert (str(row["id"]), row["text"], row["intent"], marked(row)) == ("1", TEXT, "go", OSLO)


def test_label_studios_annotations_are_settled(studio):
    def intent(*annotations):
        return studio({"text": "hi"}, *annotations)[0][0]["intent"]

    a, b = answer(choice("a"), updated_at="2024-02"), answer(choice("b"), updated_at="2024-01")
    assert intent(a, b) == "a" and intent(a, b, b) == "b"
    assert intent(a, a, b | {"ground_truth": True}) == "b"
    assert intent(a | {"was_cancelled": True}, a | {"last_action": "rejected"}, b) == "b"


def test_predictions_are_never_labels(studio):
    guess = answer(words(0, 2, "to"), choice("stay"))
    rows, _ = studio({"text": "to Oslo"}, answer(words(3, 7), choice("go")), predictions=[guess])
    assert marked(rows[0]) == OSLO and rows[0]["prediction"]["entities"][0]["text"] == "to"
    assert arnlu.score(rows)["accuracy"].value == 0
    with pytest.raises(arnlu.ArnluError, match="only predictions"):
        studio({"text": "to Oslo"}, answer(was_cancelled=True), predictions=[guess])


def test_label_studios_fields_are_found_or_asked_for(studio):
    data = {"title": "A trip", "body": "to Oslo"}
    (row,), _ = studio(data, answer(words(3, 7), choice("go"), choice("glad", "mood")))
    assert (row["text"], row["title"], row["intent"], row["choices"]) == ("to Oslo", "A trip", "go", {"mood": ["glad"]})
    two_sets = answer(choice("go", "wish"), choice("glad", "mood"))
    with pytest.raises(arnlu.ArnluError, match="--column text=KEY"):
        studio(data, two_sets)
    with pytest.raises(arnlu.ArnluError, match="--column intent=NAME"):
        studio(data, two_sets, columns={"text": "body"})
    assert studio(data, two_sets, columns={"text": "body", "intent": "wish"})[0][0]["intent"] == "go"


def test_saved_words_overrule_offsets_only_where_that_is_certain(studio):
    rows, summary = studio({"text": "to Oslo"}, answer(words(1, 5)))
    assert marked(rows[0]) == OSLO and "1 entities whose offsets missed" in summary
    with pytest.raises(arnlu.ArnluError, match=r"entry 1 \(id 1\): the entity \"city\" from 1 to 5 is 'Oslo'"):
        studio({"text": "to Oslo, Oslo"}, answer(words(1, 5)))


def test_a_recordings_transcript_is_text_and_a_predicted_one_is_asr(studio, saved):
    clip = saved("clips/my call.wav", b"")
    said, heard = (answer(result("textarea", text=[text])) for text in ("call Bo", "call bow"))
    rows, _ = studio(
        {"audio": "/data/upload/3/0a1b2c3d-my%20call.wav"}, said, predictions=[heard], audio_folder=clip.parent
    )
    assert rows == [{"id": 1, "audio": str(clip), "asr": "call bow", "text": "call Bo"}]


def test_each_transcribed_region_is_a_row(studio, saved):
    regions = [("b", 2.5, 4, "bye"), ("a", 0, 1.25, "hi")]
    labels = [result("labels", id=name, start=start, end=end, labels=["Speech"]) for name, start, end, _ in regions]
    typed = [result("textarea", id=name, start=start, end=end, text=[text]) for name, start, end, text in regions]
    noise = result("labels", id="c", start=5, end=6, labels=["Noise"])
    rows, summary = studio({"url": "/c.mp3"}, answer(*labels, *typed, noise))
    assert [(row["id"], row["group"], row["text"]) for row in rows] == [("1-1", 1, "hi"), ("1-2", 1, "bye")]
    assert rows[1]["audio"] == {"path": "/c.mp3", "start": 2.5, "end": 4} and "1 regions of audio" in summary
    flat = {"url": "/c.mp3", "id": 1, "labels": [one["value"] for one in labels], "transcription": ["bye", "hi"]}
    assert arnlu.convert(saved("min.json", [flat | {"annotator": 1}]), "label-studio") == rows
    with pytest.raises(arnlu.ArnluError, match="2 regions and 1 answers"):
        arnlu.convert(saved("min.json", [flat | {"transcription": "hi", "annotator": 1}]), "label-studio")


def test_each_paragraph_of_a_dialogue_is_a_row(studio):
    dialogue = [{"author": "agent", "text": "Where to?"}, {"author": "caller", "text": "to Oslo"}]
    city = result("paragraphlabels", start="1", end="1", startOffset=3, endOffset=7, paragraphlabels=["city"])
    rows, _ = studio({"dialogue": dialogue}, answer(city, choice("go")))
    assert [(row["speaker"], marked(row), row["group_intent"]) for row in rows] == [
        ("agent", [], "go"),
        ("caller", OSLO, "go"),
    ]


@pytest.mark.parametrize(
    ("format", "content", "message"),
    [
        ("doccano", json_lines(task("hi", "classification", label="a")), "--from prodigy"),
        ("doccano", json.dumps([FULL | {"total_annotations": 1}]), "--from label-studio"),
        ("doccano", json_lines({"text": "hi", "label": [[0, 3, "a"]]}), 'line 1.*"a" from 0 to 3 does not fit'),
        ("doccano", json_lines({"text": "hi", "entities": [span(0, 2)]}), "start_offset"),
        ("doccano", zipped({"agent.json": {}, "intents/a.json": {}}), "--from dialogflow"),
        ("prodigy", json_lines({"text": "hi", "cats": []}), "--from doccano"),
        ("prodigy", json_lines(task("hi", "text", "maybe")), 'the answer is "maybe"'),
        ("prodigy", json_lines(task("hi", "ner_manual")) + '{"text": ', "line 2: not valid JSON"),
        ("label-studio", json_lines(task("hi", "text")), "--from prodigy"),
        ("label-studio", json_lines({"id": 1, "text": "hi", "label": [[0, 2, "a"]], "Comments": []}), "--from doccano"),
        ("label-studio", json.dumps({"luis_schema_version": "7"}, indent=1), "--from luis"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "zip",
)
def test_refusals_name_the_cause(saved, format, content, message):
    with pytest.raises(arnlu.ArnluError, match=message):
        arnlu.convert(saved("export", content), format)
