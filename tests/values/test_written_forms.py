import json
import random
import re
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import pytest

from arnlu.alignment.spoken import spoken_form
from arnlu.alignment.written import same_value
from arnlu.records import read_rows
from arnlu.tasks.postprocessing.step import Evidence
from arnlu.tasks.postprocessing.written import WrittenForms
from arnlu.values.given import GivenLists
from arnlu.values.written import learn_notation, written_forms

TRAINING_VALUES = {
    "number": ["4", "-12", "+2", "2.5"],
    "spelt number": ["four", "twelve", "a dozen"],
    "large number": ["2.5 million", "1,200", "30 million", "7"],
    "year": ["1984", "2011", "sixties"],
    "spelt year": ["twenty fifteen", "twenty twenty one"],
    "ordinal": ["2nd", "third"],
    "money": ["$5", "$12.50"],
    "percentage": ["5%", "12.5%"],
    "time": ["06:15", "18:00"],
    "12-hour time": ["6:15 pm", "11 am"],
    "spelt time": ["five p. m.", "nine am", "this evening", "two hours", "ten"],
    "iso date": ["2021-06-14"],
    "european date": ["14/06/2021", "02/03/2020"],
    "date": ["june third", "today", "tomorrow"],
    "digits": ["0831", "5520"],
    "phone": ["1-800-555-0100", "555-0199"],
    "code": ["C3", "KL9", "BO12"],
    "ticket": ["AB-1234", "XY-0021"],
    "email": ["ann@example.org"],
    "price": ["50", "1200", "19.99"],
    "count": ["3", "250", "1400"],
    "part of day": ["morning", "noon", "evening"],
    "weight": ["five pounds", "2 pounds", "5 kg"],
    "film": ["Seven", "U2", *(f"film {letter * 5}" for letter in "abcdefghijklmnopqrstuvwxyz")],
    "decimal comma": ["1,5", "2,25", "3", "4"],
}
NOTATIONS = {label: learn_notation(Counter(values)) for label, values in TRAINING_VALUES.items()}

WRITTEN = {
    "number": {
        "twenty one": "21",
        "Twenty-one.": "21",
        "minus eighteen": "-18",
        "negative 18": "-18",
        "\u221218": "-18",
        "plus four": "+4",
        "three and a half": "3.5",
        "point oh five": "0.05",
        "nought point five": "0.5",
        "zero": "0",
        "a hundred and five": "105",
        "twelve hundred": "1200",
        "1,200": "1200",
        "two point five million": "2500000",
        "half a million": "500000",
        "one million two hundred thousand": "1200000",
        "3.10": "3.10",
    },
    "spelt number": {"seven": "7"},
    "large number": {"four point two billion": "4.2 billion", "three thousand": "3,000"},
    "year": {"nineteen eighty four": "1984", "two thousand and seven": "2007", "twenty oh five": "2005"},
    "spelt year": {"twenty nineteen": "2019"},
    "ordinal": {"twenty first": "21st", "twelfth": "12th", "one hundred and third": "103rd"},
    "money": {
        "nine hundred dollars and fifty cents": "$900.50",
        "900 dollars and 5 cents": "$900.05",
        "a dollar fifty": "$1.50",
        "fifty cents": "$0.50",
        "five pounds twenty": "£5.20",
        "minus twenty euros": "-€20",
        "$1.2M": "$1200000",
        "fifty": "50",
    },
    "percentage": {"fifteen percent": "15%", "two and a half per cent": "2.5%", "15 %": "15%"},
    "time": {
        "half past seven": "07:30",
        "quarter to eight": "07:45",
        "a quarter to one": "12:45",
        "ten to eight in the evening": "19:50",
        "twenty five past six": "06:25",
        "seven thirty": "07:30",
        "seven thirty pm": "19:30",
        "7.30 p.m.": "19:30",
        "730 PM": "19:30",
        "7:30": "07:30",
        "seven oh five": "07:05",
        "seven o'clock": "07:00",
        "twelve fifteen a m": "00:15",
        "twelve pm": "12:00",
        "noon": "12:00",
        "five to midnight": "23:55",
        "nineteen thirty": "19:30",
        "twenty one fifteen": "21:15",
        "oh seven hundred": "07:00",
    },
    "12-hour time": {"seven thirty p m": "7:30 pm", "19:30": "7:30 pm", "half past seven": "7:30", "noon": "12 pm"},
    "spelt time": {"six p. m.": "6 pm"},
    "iso date": {
        "march fifth twenty twenty four": "2024-03-05",
        "the twenty first of May 2023": "2023-05-21",
        "March 5th, 2024": "2024-03-05",
        "march fifth": "March 5",
    },
    "european date": {"march fifth twenty twenty four": "05/03/2024"},
    "date": {"the third of june": "June 3", "june twenty one": "June 21"},
    "digits": {
        "oh one four two": "0142",
        "double four": "44",
        "double oh 71": "0071",
        "0-1-4-2": "0142",
        "0, 1, 4, 2": "0142",
        "twelve thirty four": "1234",
        "nine nine one two zero zero three four": "99120034",
        "four thousand and six": "4006",
    },
    "phone": {
        "five five five oh one four two": "555-0142",
        "one eight hundred five five five oh one four two": "1-800-555-0142",
    },
    "code": {
        "b as in bravo 7": "B7",
        "B for Bob, seven": "B7",
        "sierra tango four": "ST4",
        "x-ray double seven": "X77",
        "double a nine": "AA9",
        "st four": "ST4",
        "S.T. 4": "ST4",
        "k o twelve": "KO12",
    },
    "ticket": {"a b twelve thirty four": "AB-1234", "q r dash oh one four two": "QR-0142", "AB1234": "AB-1234"},
    "email": {
        "mira dot holt at example dot com": "mira.holt@example.com",
        "Mira.Holt at example.com.": "mira.holt@example.com",
        "bo underscore nash ninety two at example dot co dot uk": "bo_nash92@example.co.uk",
        "bo at sign example dot c o m": "bo@example.com",
        "b o at example dot net": "bo@example.net",
    },
}
AS_HEARD = {
    "number": ["two three", "twenty to", "minus", "five point", "a", "and", "5-10", "20 1", "1/2", "0142", "3½", "٣"],
    "spelt number": ["a million and a half", "one thousand thousand", "seven thirty", "five and six"],
    "ordinal": ["a second", "twenty"],
    "money": [
        "nineteen ninety nine",
        "five dollars and",
        "dollars",
        "two fifty dollars",
        "$5 or so",
        "five dollars two hundred",
    ],
    "time": ["half past", "nine to five", "ten to eleven", "25:00", "seven sixty", "13 am", "two at night", "5-10"],
    "spelt time": ["two hours", "this evening", "between three and four p. m."],
    "iso date": ["february thirtieth", "march twenty twenty", "3/5/2024", "may", "next friday"],
    "digits": ["oh one for two", "four double", "10-20", "-142", "eight hundred five five five"],
    "code": ["d as in bravo 7", "bravo", "to four", "double u four", "B-", "5 kg", "b 1.5"],
    "email": [
        "mira dot holt",
        "mira at example",
        "mira at example dot com please",
        "mira@example.com thanks",
        "at example dot com",
        "bo at capital one dot com",
        "bo uh at x dot com",
    ],
    "price": ["nineteen ninety nine"],
    "count": ["three four"],
    "part of day": ["noon"],
    "weight": ["six pounds"],
    "film": ["seven", "u two"],
    "decimal comma": ["1,250"],
}


@pytest.mark.parametrize("label", WRITTEN)
def test_what_was_said_is_written_as_the_training_values_are(label):
    assert {heard: NOTATIONS[label].write(heard) for heard in WRITTEN[label]} == WRITTEN[label]


@pytest.mark.parametrize("label", AS_HEARD)
def test_what_is_unclear_or_partial_stays_as_heard(label):
    assert [NOTATIONS[label].write(heard) for heard in AS_HEARD[label]] == AS_HEARD[label]


def random_value(label, chooser):
    number = chooser.randrange(10 ** chooser.randint(1, 10))
    if label == "number":
        return chooser.choice(["", "-"]) + str(number) + chooser.choice(["", f".{chooser.randrange(1000)}"])
    if label == "money":
        return f"{chooser.choice('$€£')}{number}" + chooser.choice(["", f".{chooser.randint(1, 99):02}"])
    if label == "percentage":
        return f"{chooser.randrange(200)}{chooser.choice(['', '.5', '.25'])}%"
    if label == "time":
        return f"{chooser.randrange(24):02}:{chooser.randrange(60):02}"
    if label == "digits":
        return f"0{chooser.randrange(10**6):03}"
    return f"{chooser.choice(['bo', 'mira.holt', 'cy_wu', 'al-ray'])}{chooser.randrange(100)}@example.net"


@pytest.mark.parametrize("label", ["number", "money", "percentage", "time", "digits", "email"])
def test_a_value_comes_back_from_its_spoken_form_and_equals_no_other(label):
    chooser = random.Random(label)
    values = [random_value(label, chooser) for _ in range(300)]
    for value, other in pairwise(values):
        grouped = re.sub(r"^(-?\d)(\d{3})\b", r"\1,\2", value) if label == "number" else value  # not said as a year
        spoken = spoken_form(grouped)
        if value[0] in "-$" and chooser.random() < 0.5:
            spoken = spoken_form(grouped, like=f"{spoken} and cents")
        assert NOTATIONS[label].write(spoken) == value, spoken
        assert same_value(value, other) == (value == other)


def test_any_words_give_a_value_that_says_the_same():
    chooser = random.Random(0)
    words = (
        "oh one five twenty hundred million and a half point minus to past pm at dot double bravo may third 7 0.5 $ %"
    )
    for _ in range(3000):
        heard = " ".join(chooser.choices(words.split(), k=chooser.randint(0, 5)))
        assert all(same_value(heard, notation.write(heard)) for notation in NOTATIONS.values())


def test_a_phrase_has_forms_of_every_kind_that_it_may_be():
    assert {"07:30", "730"} <= set(written_forms("seven thirty"))
    assert written_forms("green tea") == []


def fitted(part, records):
    """As a saved model opens it."""
    step = WrittenForms({}, None)
    step.fit(Evidence(list(read_rows(records)), [], {}, SimpleNamespace(predicts=(part,)), None, GivenLists()))
    return WrittenForms({}, json.loads(json.dumps(step.state())))


def test_entities_get_values_by_label_and_a_model_that_learnt_none_keeps_the_words():
    entities = [{"start": 0, "end": 7, "label": "count", "value": 12}, {"start": 8, "end": 12, "label": "item"}]
    step = fitted("entities", [{"text": "a dozen eggs", "entities": entities}])
    prediction = {"intent": "buy", "entities": [{"label": label, "text": "six"} for label in ("count", "item")]}
    for model, expected in ((step, ["6", "six"]), (WrittenForms({}, None), ["six", "six"])):
        (answer,) = model([], [prediction])
        assert [entity["value"] for entity in answer["entities"]] == expected
        assert answer["intent"] == "buy" and answer["entities"][0]["text"] == "six"
    assert "12" not in json.dumps(step.state())


def test_a_tracker_writes_only_what_its_labels_write():
    step = fitted("state", [{"text": "", "state": {"at": "18:15", "by": "19:00", "people": "4", "stars": "four"}}])
    state = {"at": "half past seven pm", "by": "7:30 pm", "people": "two", "stars": "two"}
    assert step([], [{"state": state}]) == [{"state": state | {"at": "19:30", "people": "2"}}]
    assert WrittenForms({}, None)([], [{"state": state}]) == [{"state": state}]
