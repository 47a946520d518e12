"""The resolver, behind a finder whose answers the tests write themselves."""

import itertools
import json
import re
import sys

import pytest

from arnlu.errors import ArnluError, InputError, SettingsError
from arnlu.records import read_rows
from arnlu.tasks.postprocessing.pipeline import Pipeline
from arnlu.tasks.postprocessing.resolving.learning import complete_labels
from arnlu.tasks.postprocessing.resolving.phrases import Projection
from arnlu.tasks.predictor import Predictor
from arnlu.values.given import GivenLists, catalogue_of

SCHEMA = {"types": dict.fromkeys(["city", "person", "account", "size", "gate"], "")}
CITIES = ["Moorpark", "Newark", "York", "Riga", "Porto", {"value": "London", "synonyms": ["the big smoke"]}]
MARK = re.compile(r"\[(.+?)\]\((\w+)(?: ([\d.]+))?(?:=(.+?))?\)")


def marked(line, **fields):
    """`[more park](city)` is an entity, `(city 0.3)` a runner-up, and `(city=London)` has a value."""
    text, spans, copied = "", [], 0
    for mark in MARK.finditer(line):
        text += line[copied : mark.start()]
        span = {"start": len(text), "end": len(text) + len(mark[1]), "label": mark[2], "text": mark[1]}
        spans.append(span | {"score": float(mark[3] or 0.95)} | ({"value": mark[4]} if mark[4] else {}))
        text, copied = text + mark[1], mark.end()
    return {"text": text + line[copied:], "entities": spans, **fields}


class Finder(Predictor):
    predicts = ("entities",)

    def predict(self, rows):
        return [
            {
                "entities": [span for span in row.fields["entities"] if span["score"] > 0.5],
                "runners_up": [span for span in row.fields["entities"] if span["score"] <= 0.5],
            }
            for row in rows
        ]

    def adjust(self, key, value):
        assert key == "threshold"


def fitted(rows=(), schema=SCHEMA, dev=()):
    rows = list(read_rows(rows))
    pipeline = Pipeline.of(Finder(), schema, {})
    pipeline.fit(rows, list(read_rows(dev)), {}, GivenLists({}, catalogue_of(rows)))
    return Pipeline.of(Finder(), schema, json.loads(json.dumps(pipeline.state())))


@pytest.fixture
def listed(tmp_path):
    def make(lists, pipeline=None):
        (tmp_path / "lists.json").write_text(json.dumps(lists))
        pipeline = pipeline or Pipeline.of(Finder(), SCHEMA, {})
        pipeline.adjust("snap", tmp_path / "lists.json")
        return pipeline

    return make


def entities(pipeline, line, **fields):
    row = marked(line, **fields)
    (prediction,) = pipeline.predict(list(read_rows([row | {"asr": row["text"]}])))
    assert list(prediction) == ["entities"]
    assert all(row["text"][found["start"] : found["end"]] == found["text"] for found in prediction["entities"])
    return prediction["entities"]


def values(pipeline, line, **fields):
    return [(found["label"], found["text"], found["value"]) for found in entities(pipeline, line, **fields)]


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("weather in [more park](city)", ("more park", "Moorpark")),
        ("weather in [york](city)", ("york", "York")),
        ("a train to [the big smoke](city)", ("the big smoke", "London")),
        ("weather in more [park](city 0.75) today", ("more park", "Moorpark")),
        ("weather in [more park](city 0.3) today", ("more park", "Moorpark")),
        ("weather in moorpark today", ("moorpark", "Moorpark")),
        ("weather in [Paris](city)", ("Paris", "Paris")),
        ("weather in [north york](city 0.99)", ("north york", "north york")),
        ("weather in [Tokyo](city)", ("Tokyo", "Tokyo")),
        ("weather in [<unk>](city)", ("<unk>", "<unk>")),
    ],
)
def test_a_list_given_to_an_unfitted_model(listed, line, wanted):
    assert values(listed({"city": CITIES}), line) == [("city", *wanted)]


def test_a_synonym_that_is_also_listed_gives_its_value(listed):
    assert values(listed({"city": ["the big smoke", *CITIES]}), "to [the big smoke](city)")[0][2] == "London"


def test_ordinary_words_propose_nothing(listed):
    assert values(listed({"city": CITIES}), "is there a car park near your work") == []


def test_without_lists_an_unfitted_model_keeps_its_entities():
    assert values(Pipeline.of(Finder(), SCHEMA, {}), "[more park](city) or [york](city 0.4)") == [
        ("city", "more park", "more park")
    ]


def test_other_hypotheses_are_searched(listed):
    pipeline = listed({"city": CITIES})
    assert values(pipeline, "go to [the dock](city) now") == [("city", "the dock", "the dock")]
    nbest = ["go to moorpark now", "go to more park now"]
    assert values(pipeline, "go to [the dock](city) now", nbest=nbest) == [("city", "the dock", "Moorpark")]


def test_a_number_is_never_taken_for_another(listed):
    pipeline = listed({"gate": ["gate 50", "gate 7"]})
    assert values(pipeline, "[gate fifteen](gate)")[0][2] == "gate fifteen"
    assert values(pipeline, "[gate fifty](gate)")[0][2] == "gate 50"


@pytest.mark.parametrize("vocabulary", [["Oleg Petrov", "Ana Diaz"], {"person": ["Oleg Petrov"], "city": None}])
def test_a_row_brings_its_own_list(vocabulary):
    pipeline = fitted()
    assert values(pipeline, "call [oh leg pet rough](person)", vocabulary=vocabulary)[0][2] == "Oleg Petrov"
    assert values(pipeline, "call [oh leg pet rough](person)")[0][2] == "oh leg pet rough"
    assert "Oleg" not in json.dumps(pipeline.state())


@pytest.mark.parametrize(("vocabulary", "message"), [({"persn": ["a"]}, '"person"'), ("Oleg", "lists of values")])
def test_a_wrong_vocabulary_is_refused_with_its_row(vocabulary, message):
    with pytest.raises(ArnluError, match=f"row 1.*{message}"):
        values(fitted(), "call me", vocabulary=vocabulary)


def test_patterns_match_the_words_or_their_written_form(listed):
    pipeline = listed({"account": [{"pattern": r"\d{6}"}]})
    assert values(pipeline, "balance of 991200 now") == [("account", "991200", "991200")]
    assert values(pipeline, "balance of 9912001 now") == []
    spoken = "nine nine one two zero zero"
    assert values(pipeline, f"balance of {spoken} now") == [("account", spoken, "991200")]


def test_a_pattern_that_the_training_rows_belie_proposes_nothing():
    rows = [marked(f"wait {count} minutes") for count in range(9)]
    rows.append(marked("[7](gate)", catalogue={"gate": [{"pattern": r"\d+"}]}))
    assert values(fitted(rows), "wait 12 minutes") == []
    assert values(fitted(rows), "go to [12](gate 0.48)") == [("gate", "12", "12")]


@pytest.mark.parametrize(("pattern", "message"), [("(a", "cannot be read"), ("(a|aa|a)+$", "takes too long")])
def test_a_bad_pattern_is_refused_when_it_is_read(listed, pattern, message):
    with pytest.raises(SettingsError, match=message):
        listed({"account": [{"pattern": pattern}]})


def test_a_wrong_catalogue_names_its_row():
    with pytest.raises(InputError, match=r'row 2: "catalogue"'):
        fitted([marked("a"), marked("b", catalogue={"city": [{"valeu": "York"}]})])


ORDERS = [
    marked(f"a [{size}](size) coffee for [{name}{letter}](person)", asr=f"a {heard} coffee for {name}{letter}")
    for size, heard, name in [("medium", "media", "Ann"), ("large", "large", "Bo"), ("small", "small", "Cy")]
    for letter in "abcdefghijkl"
]


def test_closed_sets_and_their_mishearings_are_learnt():
    pipeline = fitted(ORDERS, dev=[order | {"asr": order["text"]} for order in ORDERS[::4]])
    assert values(pipeline, "a [media](size) coffee for [Anne](person)") == [
        ("size", "media", "medium"),
        ("person", "Anne", "Anne"),
    ]
    assert values(pipeline, "a [lodge](size) coffee")[0][2] == "large"
    assert values(pipeline, "a [Large](size) coffee")[0][2] == "Large"
    assert values(pipeline, "a [gigantic](size) coffee")[0][2] == "gigantic"


def test_a_few_typed_rows_do_not_close_a_set():
    pipeline = fitted([marked(f"in the [{room}](city)") for room in ("living room", "kitchen", "hall") * 6])
    assert values(pipeline, "in the [dining room](city)")[0][2] == "dining room"
    assert values(pipeline, "in the [kitchin](city)")[0][2] == "kitchen"


def test_a_new_list_takes_the_place_of_the_old_and_of_what_was_learnt(listed):
    pipeline = listed({"size": ["Grande", "Medium"]}, fitted(ORDERS))
    assert values(pipeline, "a [media](size) coffee")[0][2] == "Medium"
    listed({"size": ["Grande"]}, pipeline)
    assert values(pipeline, "a [media](size) coffee")[0][2] == "media"


def test_a_list_is_complete_if_enough_dev_rows_bear_that_out():
    lists = {"size": ["Small", "Medium", "Large"], "person": ["Anna", "Boa"]}
    assert complete_labels(lists, list(read_rows(ORDERS))) == ["size"]
    assert complete_labels(lists, list(read_rows(ORDERS[:5]))) == []


def test_labelled_values_are_learnt():
    rows = [marked(f"{verb} [the big smoke](city=London)") for verb in ("to", "from", "via")]
    assert values(fitted(rows), "leave [the big smoke](city)")[0][2] == "London"


def test_nothing_is_saved_that_few_groups_share():
    rows = [marked("tell [Zebedee Quill](person) of his gout", asr="tell zeppelin quill", group=1)] * 20
    rows += [marked("my [mum](person=Ottoline Frith)", group=group) for group in (2, 3)]
    saved = json.dumps(fitted([*ORDERS, *rows]).state()).lower()
    assert "medium" in saved
    assert not re.search("zebedee|zeppelin|quill|gout|ottoline|anna", saved)


@pytest.mark.parametrize("line", ["from more [park](city 0.75)", "from [more park](city 0.4)"])
def test_a_moved_or_rescued_entity_keeps_its_role(listed, line):
    row = marked(line)
    row["entities"][0]["role"] = "origin"
    (prediction,) = listed({"city": CITIES}).predict(list(read_rows([row])))
    assert [(found["text"], found["role"]) for found in prediction["entities"]] == [("more park", "origin")]


def test_a_raised_threshold_holds_for_proposals_too(listed):
    pipeline = listed({"city": CITIES})
    pipeline.adjust("threshold", "0.9999")
    assert values(pipeline, "weather in [more park](city 0.3) today") == []


def test_nested_entities_are_resolved_where_they_are(listed):
    row = marked("[bank of more park](account)")
    row["entities"].append({"start": 8, "end": 17, "label": "city", "text": "more park", "score": 0.9})
    pipeline = listed({"city": CITIES}, fitted(schema=SCHEMA | {"nested": True}))
    (prediction,) = pipeline.predict(list(read_rows([row])))
    assert [found["value"] for found in prediction["entities"]] == ["bank of more park", "Moorpark"]


def test_work_grows_with_the_text_and_no_faster(listed):
    pipeline = listed({"city": [*CITIES, {"pattern": r"\d+"}]})

    def lines_run(count):
        events = itertools.count()

        def trace(frame, event, argument):
            next(events)
            return trace

        earlier = sys.gettrace()
        sys.settrace(trace)
        try:
            assert len(values(pipeline, "go to [more park](city) or 12 and " * count)) == 2 * count
        finally:
            sys.settrace(earlier)
        return next(events)

    lines_run(1)
    assert lines_run(1000) < 11 * lines_run(100)


@pytest.mark.parametrize(
    ("source", "target", "wanted"),
    [("to [york](x) now", "two new ark now", "new ark"), ("[a b](x) c", "ab c", "ab"), ("to [york](x)", "", None)],
)
def test_spans_are_carried_to_another_transcript(source, target, wanted):
    row = marked(source)
    span = Projection(row["text"], target)(row["entities"][0]["start"], row["entities"][0]["end"])
    assert (span and target[slice(*span)]) == wanted
