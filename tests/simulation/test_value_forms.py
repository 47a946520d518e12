import numpy as np
import pytest

import arnlu
from arnlu.alignment.mentions import labels_of
from arnlu.alignment.written import same_value
from arnlu.records import read_rows
from arnlu.simulation.value_forms import other_forms, vary_value_forms


def labelled(text, *phrases, **fields):
    spans = [(text.index(phrase), text.index(phrase) + len(phrase)) for phrase in phrases]
    entities = [
        {"start": start, "end": end, "label": "X", "role": "to", "text": text[start:end]} for start, end in spans
    ]
    return {"text": text, "entities": entities, **fields}


def varied(record, seed=0):
    return vary_value_forms(list(read_rows([record] * 60)), np.random.default_rng(seed))


def phrases(marked):
    return [marked.text[mention.start : mention.end] for mention in marked.mentions]


@pytest.mark.parametrize(
    ("phrase", "form"),
    [
        ("-18", "minus eighteen"),
        ("bo_wu@example.net", "bo underscore wu at example dot net"),
        ("55820017", "five five eight two zero zero one seven"),
        ("55820017", "double five eight two double oh one seven"),
        ("ST4", "sierra tango four"),
        ("B7", "b as in bravo seven"),
        ("07:30", "half past seven"),
        ("19:45", "quarter to eight"),
        ("19:45", "seven forty five pm"),
        ("$9.50", "nine dollars and fifty cents"),
        ("2024-03-05", "march fifth twenty twenty four"),
        ("twelve ounce", "12 ounce"),
        ("twelve ounce", "12-ounce"),
        ("seven thirty p m", "7:30 p.m."),
        ("bo at example dot net", "bo@example.net"),
    ],
)
def test_a_value_has_the_forms_that_people_and_recognisers_use(phrase, form):
    assert form in other_forms(phrase)


@pytest.mark.parametrize("phrase", ["Paris", "one", "that one", "三月5日", "hotel"])
def test_other_phrases_have_none(phrase):
    assert other_forms(phrase) == ()


def test_labels_follow_their_words_and_the_seed_decides():
    record = labelled("Mail bo@example.net at 07:30 in Oslo.", "bo@example.net", "07:30", "Oslo")
    rows = varied(record)
    assert rows == varied(record) != varied(record, seed=1)
    assert 15 < sum(row.fields == record for row in rows) < 45
    for row in rows:
        gold = labels_of(row).gold
        assert all(map(same_value, phrases(gold), ["bo@example.net", "07:30", "Oslo"]))
        assert [mention.role for mention in gold.mentions] == ["to"] * 3
        assert gold.text.startswith("Mail ") and gold.text.endswith(" in Oslo.")


@pytest.mark.parametrize("aligned", [False, True])
def test_real_asr_text_changes_form_and_keeps_its_errors(aligned):
    record = labelled("set it to -18 in Oslo", "-18", "Oslo", asr="sat it to -80 in oslo", nbest=["set it"])
    rows = varied(next(iter(arnlu.align([record]))) if aligned else record)
    assert {row.fields["asr"] for row in rows} == {"sat it to -80 in oslo", "sat it to minus eighty in oslo"}
    for row in rows:
        assert phrases(labels_of(row).asr)[-1] == "oslo"
        assert ("nbest" in row.fields) == ("-80" in row.fields["asr"])


@pytest.mark.parametrize("asr", ["", "set it to"])
def test_a_value_that_the_recogniser_lost_stays_lost(asr):
    rows = varied(labelled("set it to -18", "-18", asr=asr))
    assert {row.fields["asr"] for row in rows} == {asr}
    assert {row.fields["text"] for row in rows} == {"set it to -18", "set it to minus eighteen"}


def test_a_number_that_is_joined_to_something_or_holds_an_entity_is_left_alone():
    record = labelled("pay $40 for 12kg on 5 May", "40", "12", "5 May", "May")
    assert {row.fields["text"] for row in varied(record)} == {record["text"]}


def test_values_change_form_in_the_language_of_the_text():
    rows = varied(labelled("weck mich bitte gegen 7 auf", "7"))
    assert {row.fields["text"] for row in rows} == {"weck mich bitte gegen 7 auf", "weck mich bitte gegen sieben auf"}


def test_rows_with_no_values_are_not_copied():
    rows = list(read_rows([labelled("fly to Oslo", "Oslo")] * 20))
    assert vary_value_forms(rows, np.random.default_rng(0)) is rows


def test_simulated_errors_keep_values_and_roles():
    record = labelled("fly to Wien", "Wien")
    record["entities"][0]["value"] = "Vienna"
    (entity,) = arnlu.noise([record], wer=0)[0]["asr_entities"]
    assert (entity["value"], entity["role"]) == ("Vienna", "to")


def test_simulated_errors_do_not_turn_an_answer_into_silence():
    heard = {row["asr"] for row in arnlu.noise([{"text": "yes"}] * 500, wer=0.6, restyle=0)}
    assert len(heard) > 1 and heard.isdisjoint({"", "you", "uh"})
