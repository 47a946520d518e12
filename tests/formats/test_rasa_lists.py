"""Rasa's synonyms, lookups and regexes become the first row's `catalogue`."""

import pytest
from helpers import read_rows

import arnlu


def entry(kind, name, *examples):
    return f"- {kind}: {name}\n  examples: |\n" + "".join(f"    - {example}\n" for example in examples)


def nlu(*entries):
    return "nlu:\n" + "".join(entries)


ORDERS = entry("intent", "order", "a [latte](drink) for [Ines](name)", "one [S](size) [tea](drink)", "[A12](seat)")


@pytest.fixture
def converted(saved, tmp_path):
    def convert(*lists):
        summary = arnlu.convert_file(saved("nlu.yml", nlu(ORDERS, *lists)), tmp_path / "rows.jsonl", "rasa")
        first, *others = read_rows(tmp_path / "rows.jsonl")
        assert summary.rows == 3 and not any("catalogue" in row for row in others)
        return first.get("catalogue"), str(summary)

    return convert


def test_a_file_with_no_lists_has_no_catalogue(converted):
    assert converted() == (None, "Converted 3 rows.")


def test_lookups_and_regexes_go_to_the_label_of_their_name(converted):
    lists = entry("lookup", "Name", "Uma", "007", "Uma"), entry("regex", "seat", r"[A-F]\d{2}", r"#\d - \d")
    assert converted(*lists)[0] == {
        "name": ["Uma", "007"],
        "seat": [{"pattern": r"[A-F]\d{2}"}, {"pattern": r"#\d - \d"}],
    }


@pytest.mark.parametrize(
    ("value", "synonym", "label"),
    [("Latte", "milky one", "drink"), ("S", "tiny", "size"), ("chai", "TEA", "drink")],
    ids=["labelled words", "one letter", "a labelled synonym"],
)
def test_a_synonym_goes_to_the_labels_that_have_it(converted, value, synonym, label):
    assert converted(entry("synonym", value, synonym))[0] == {label: [{"value": value, "synonyms": [synonym]}]}


def test_a_synonym_that_no_label_has_serves_any(converted):
    catalogue, summary = converted(entry("synonym", "espresso", "short black"))
    assert catalogue == {"": [{"value": "espresso", "synonyms": ["short black"]}]} and "for any label" in summary


def test_an_entity_with_a_value_is_a_synonym(saved):
    examples = (
        '[a pair]{"entity": "count", "value": 2}',
        "[big](size:L)",
        "[Big](size:L)",
        "[big](meal:XL)",
        "[M](size:M)",
    )
    rows = arnlu.convert(saved("nlu.yml", nlu(entry("intent", "a", *examples), entry("synonym", "L", "huge"))), "rasa")
    assert rows[0]["entities"][0]["value"] == 2
    assert rows[0]["catalogue"] == {
        "count": [{"value": "2", "synonyms": ["a pair"]}],
        "size": [{"value": "L", "synonyms": ["Big", "huge"]}],
        "meal": [{"value": "XL", "synonyms": ["big"]}],
    }


def test_a_synonym_in_a_lookup_is_not_a_value_of_its_own(converted):
    catalogue, _ = converted(entry("synonym", "cocoa", "choc"), entry("lookup", "drink", "Choc", "mocha"))
    assert catalogue == {"drink": [{"value": "mocha"}, {"value": "cocoa", "synonyms": ["choc"]}]}


def test_words_under_two_values_stand_for_the_last(converted):
    catalogue, summary = converted(entry("synonym", "tea", "brew", "cuppa"), entry("synonym", "latte", "brew"))
    assert [listed["synonyms"] for listed in catalogue["drink"]] == [["brew"], ["cuppa"]]
    assert "1 synonyms that were given another value" in summary


def test_a_lookup_of_another_name_is_known_by_its_entries(converted):
    catalogue, summary = converted(entry("lookup", "menu", "tea", "latte", "mocha"))
    assert catalogue == {"drink": ["tea", "latte", "mocha"]} and '"menu" for a list of "drink"' in summary


def test_what_cannot_be_used_is_named_and_counted(converted):
    lists = entry("lookup", "pets", "cat"), entry("regex", "hello", "hey+"), entry("regex", "seat", "[A-")
    catalogue, summary = converted(*lists, entry("lookup", "drink"))
    assert catalogue is None and "4 synonym, regex and lookup entries that cannot be used" in summary
    assert all(f'"{name}"' in summary for name in ("pets", "hello", "seat", "drink"))


def test_lists_may_be_spread_over_the_files_of_a_folder(saved):
    saved("data/a/drinks.yml", nlu(entry("lookup", "drink", "mocha")))
    saved("data/nlu.yml", nlu(ORDERS))
    folder = saved("data/z.yaml", nlu(entry("lookup", "drink", "juice"))).parent
    rows = arnlu.convert(folder, "rasa")
    assert len(rows) == 3 and sorted(rows[0]["catalogue"]["drink"]) == ["juice", "mocha"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (nlu(entry("lookup", "drink", "tea")), "No rows came from"),
        (nlu(ORDERS, entry("lookup", "", "tea")), 'line 7: the entry needs a name after "lookup:"'),
        (nlu(ORDERS, "  synonym: tea\n"), '"synonym" is inside another entry'),
        (nlu(entry("intent", "a", '[x]{"entity": "e", "value": [1]}')), "line 4: the entity .* is not valid"),
    ],
)
def test_refusals(saved, content, message):
    with pytest.raises(arnlu.ArnluError, match=message):
        arnlu.convert(saved("nlu.yml", content), "rasa")
